// `node:timers/promises` and `AbortSignal.timeout`, on the agent's timers and with Node's turns.
"use strict";

const nodeTimers = require("node:timers");
const timerPromises = require("node:timers/promises");
const { AbortError } = require("internal/errors");
const { patch } = require("./log.cjs");
const promises = require("./promises.cjs");
const { Timeout } = require("./timers.cjs");

const areValid = (options) =>
  typeof options === "object" &&
  options !== null &&
  !options.signal?.aborted &&
  (options.signal === undefined || "aborted" in Object(options.signal));

const aborted = (signal) => new AbortError(undefined, { cause: signal.reason });

/** `start` sets a timer or an immediate that calls `resolve`, and `clear` cancels it. */
function waitFor(start, clear, { signal, ref = true }) {
  const { promise, resolve, reject } = withResolvers();
  const handle = start(resolve);
  if (!ref) handle.unref();
  if (!signal) return promise;
  const abort = () => {
    clear(handle);
    reject(aborted(signal));
  };
  signal.addEventListener("abort", abort);
  // Node passes the result through three more promises, which takes as many turns as this.
  const outer = withResolvers();
  const inner = new Promise((...settlers) => promise.then(...settlers));
  inner.finally(() => signal.removeEventListener("abort", abort)).then(outer.resolve, outer.reject);
  promises.recordOf(outer.promise).cause = promises.recordOf(promise).cause;
  return outer.promise;
}

function withResolvers() {
  let settlers;
  const promise = new Promise((...given) => (settlers = given));
  promises.resolvers(promises.recordOf(promise), settlers);
  return { promise, resolve: settlers[0], reject: settlers[1] };
}

async function* every(delay, value, { signal, ref = true }) {
  let [owed, wake] = [0, null];
  const timer = nodeTimers.setInterval(() => {
    owed++;
    wake?.();
  }, delay);
  if (!ref) timer.unref();
  const abort = () => {
    timer.close();
    wake?.(Promise.reject(aborted(signal)));
  };
  signal?.addEventListener("abort", abort);
  try {
    while (!signal?.aborted) {
      if (owed === 0) await new Promise((resolve) => (wake = resolve));
      for (wake = null; owed > 0; owed--) yield value;
    }
    throw aborted(signal);
  } finally {
    timer.close();
    signal?.removeEventListener("abort", abort);
  }
}

/** Node's own functions are left to refuse bad arguments. */
function install() {
  patch(timerPromises, "setTimeout", (original) => (delay, value, options = {}) => {
    if (!areValid(options)) return original(delay, value, options);
    return waitFor(
      (resolve) => nodeTimers.setTimeout(resolve, delay, value),
      nodeTimers.clearTimeout,
      options,
    );
  });
  patch(timerPromises, "setImmediate", (original) => (value, options = {}) => {
    if (!areValid(options)) return original(value, options);
    return waitFor(
      (resolve) => nodeTimers.setImmediate(resolve, value),
      nodeTimers.clearImmediate,
      options,
    );
  });
  patch(
    timerPromises,
    "setInterval",
    (original) =>
      (delay, value, options = {}) =>
        (areValid(options) ? every : original)(delay, value, options),
  );
  const scheduler = Object.getPrototypeOf(timerPromises.scheduler);
  patch(
    scheduler,
    "wait",
    () => (delay, options) => timerPromises.setTimeout(delay, undefined, options),
  );
  patch(scheduler, "yield", () => () => timerPromises.setImmediate());
  patch(AbortSignal, "timeout", (original) => (delay) => {
    if (delay !== delay >>> 0) return original.call(AbortSignal, delay);
    const controller = new AbortController();
    const timeout = () =>
      controller.abort(
        new DOMException("The operation was aborted due to timeout", "TimeoutError"),
      );
    new Timeout(timeout, delay, [], "deadline").unref();
    return controller.signal;
  });
}

module.exports = { install };
