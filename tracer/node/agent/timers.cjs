// Timers and the other queues. While the run is sealed, Python says which timers fire, and when.
"use strict";

const { AsyncResource } = require("node:async_hooks");
const nodeTimers = require("node:timers");
const { log, patch } = require("./log.cjs");
const clock = require("./clock.cjs");
const promises = require("./promises.cjs");
const stack = require("./stack.cjs");
const turns = require("./turns.cjs");
const { Records, callbackSite, nameOf } = require("./values.cjs");

const real = { ...nodeTimers };
const { MILLISECOND } = clock;
const { apply } = Reflect;
const LONGEST_DELAY = 2 ** 31 - 1;
const IMMEDIATES_TO_REPORT = 50;
/** Milliseconds. Work outside the loop takes no virtual time, unless it outlasts the grace. */
const [HEARTBEAT, GRACE] = [10, 100];

/** The timers that are set, by their jobs, and how many of them keep the process alive. */
const pending = new Map();
let holding = 0;
const byNumber = new Map();
const immediates = new WeakMap();
let [immediatesRun, immediatesWaiting, lastTimer] = [0, 0, 0];
let [stalledSince, stalledBeats, isPaced, isOverdue] = [null, 0, false, false];
/** Whether Node is reading a module, which takes no time. */
let isLoading;

/** Whether any work outside the loop may yet end. Node does not list that of `crypto` and `zlib`. */
const isBusy = () =>
  isLoading() ||
  process.getActiveResourcesInfo().some((kind) => kind !== "Immediate") ||
  process.moduleLoadList.some(
    (name) => name === "NativeModule crypto" || name === "NativeModule zlib",
  );

function runJob(job, callback, receiver, args) {
  if (promises.isBehind) promises.catchUp();
  stack.beginTick(job);
  try {
    apply(callback, receiver, args);
  } finally {
    if (promises.isBehind) promises.catchUp();
    stack.endTick();
  }
}

/** Log a callback as queued. One that a promise's executor sets is what that promise waits for. */
function enqueue(queue, callback, due, cause, place = stack.place()) {
  if (promises.isBehind) promises.catchUp();
  const promise = cause && (Records.of(callback)?.settles ?? stack.top?.call.executes);
  if (promise) promise.cause ??= cause;
  const owner = promise ? (stack.task()?.task ?? null) : null;
  const site = callbackSite(callback, place);
  log.unseen += site === null;
  return stack.enqueue(queue, owner, site === null ? "library" : nameOf(callback), due, site);
}

class Timeout {
  #number = ++lastTimer;
  #job = -1;
  #due = 0;
  #holds = true;
  #real = null;
  /** Carries `AsyncLocalStorage` over to the callback. */
  #context = new AsyncResource("Timeout", { requireManualDestroy: true });
  #place = stack.place();
  #callback;
  #args;
  #delay;
  #kind;

  /** `kind` is "sleep", "interval", or "deadline" for one that a search never lengthens. */
  constructor(callback, delay, args, kind) {
    delay *= 1;
    this.#delay = (delay >= 1 && delay <= LONGEST_DELAY ? Math.trunc(delay) : 1) * MILLISECOND;
    [this.#callback, this.#args, this.#kind] = [callback, args, kind];
    this.refresh();
  }

  refresh() {
    if (this.#callback === null) return this;
    this.#drop();
    clock.keepUp();
    return this.#set(clock.now);
  }

  #set(start) {
    const isChosen = log.settings.choosesSleeps && this.#kind !== "deadline";
    const length = isChosen
      ? log.ask("sleep", stack.task()?.task ?? 0, stack.place()[1], this.#delay)
      : this.#delay;
    this.#due = start + length;
    this.#job = enqueue("timers", this.#callback, this.#due, ["timer", [this.#delay]], this.#place);
    pending.set(this.#job, this);
    holding += this.#holds;
    log.note("set", this.#job, this.#due, length);
    if (clock.isLive) Timeout.arm(this);
    return this;
  }

  #unset() {
    pending.delete(this.#job);
    holding -= this.#holds;
    real.clearTimeout(this.#real);
    this.#job = -1;
  }

  #drop() {
    if (this.#job < 0) return;
    stack.needTick();
    log.add(["drop", this.#job]);
    log.note("drop", this.#job);
    this.#unset();
  }

  #hold(holds) {
    if (this.#job >= 0) holding += holds - this.#holds;
    this.#holds = holds;
    this.#real?.[holds ? "ref" : "unref"]();
    return this;
  }

  ref() {
    return this.#hold(true);
  }
  unref() {
    return this.#hold(false);
  }
  hasRef() {
    return this.#holds;
  }

  close() {
    this.#drop();
    this.#callback = null;
    byNumber.delete(`${this.#number}`);
    return this;
  }

  [Symbol.dispose]() {
    this.close();
  }

  [Symbol.toPrimitive]() {
    byNumber.set(`${this.#number}`, this);
    return this.#number;
  }

  static isZero(timer) {
    return timer.#delay === MILLISECOND;
  }

  /** Hand a timer to Node's own clock. */
  static arm(timer) {
    timer.#real = real.setTimeout(
      Timeout.fire,
      Math.ceil((timer.#due - clock.now) / MILLISECOND),
      timer.#job,
    );
    if (!timer.#holds) timer.#real.unref();
  }

  static fire(job) {
    const timer = pending.get(job);
    if (timer === undefined) return;
    timer.#unset();
    if (!isPaced) stalledSince = null;
    clock.keepUp();
    const began = clock.now;
    runJob(
      job,
      () => {
        try {
          timer.#context.runInAsyncScope(timer.#callback, timer, ...timer.#args);
        } finally {
          if (timer.#kind === "interval" && timer.#callback !== null && timer.#job < 0)
            timer.#set(began);
        }
      },
      undefined,
      [],
    );
  }
}

/** Ask Python for the timers to fire. Each gets a macrotask, so that microtasks run in between. */
function wake(schedule, ...request) {
  const [now, jobs] = log.ask(...request);
  clock.moveTo(now);
  for (const job of jobs) schedule(Timeout.fire, job);
  if (jobs.length) clock.rest();
}

/** The program has watched the clock for so long that a timer may be due. */
clock.onCharge = () => {
  if (isOverdue || !pending.size || !(isOverdue = log.ask("is_overdue"))) return;
  real.setTimeout(fireOverdue, 1);
  // Node's next phase for timers then has that one, whatever the speed of the machine.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
};

function fireOverdue() {
  isOverdue = false;
  if (!clock.isLive) fireAtOnce("turns", 0, true);
}

function raceImmediates() {
  const zero = [...pending].find(([, timer]) => Timeout.isZero(timer));
  if (zero && immediatesWaiting && !clock.isLive) fireAtOnce("race", zero[0]);
}

/** These timers come before the immediates that are waiting, unless one of them throws. */
function fireAtOnce(...request) {
  const jobs = [];
  wake((fire, job) => jobs.push(job) && real.setImmediate(fire, job), ...request);
  for (const job of jobs) {
    Timeout.fire(job);
    process._tickCallback();
  }
}

/** Sends the steps of a run that is waiting, and moves the clock if it waits for long. */
function heartbeat() {
  if (promises.isBehind) promises.catchUp();
  if (log.steps.length) log.tell("flush");
  if (process.ppid !== log.settings.parent) process.reallyExit(1);
  const now = clock.realTime();
  if (clock.isLive || isLoading()) stalledSince = null;
  if (stalledSince === null) {
    [stalledSince, stalledBeats] = [now, 0];
  } else if (++stalledBeats >= GRACE / HEARTBEAT) {
    // Beats are counted, since one long callback also puts much time between two of them.
    wake(real.setImmediate, "paced", now - stalledSince, ...stack.lastWait());
    [stalledSince, isPaced] = [now, true];
  }
}

function patchQueues() {
  const setter =
    (kind) =>
    (original) =>
    (callback, delay, ...args) =>
      typeof callback === "function"
        ? new Timeout(callback, delay, args, kind)
        : original(callback);
  const clearer = (original) => (timer) => {
    const ours = typeof timer === "object" ? timer : byNumber.get(`${timer}`);
    if (ours instanceof Timeout) ours.close();
    else original(timer);
  };
  patch(nodeTimers, "setTimeout", setter("sleep"));
  patch(nodeTimers, "setInterval", setter("interval"));
  patch(nodeTimers, "clearTimeout", clearer);
  patch(nodeTimers, "clearInterval", clearer);
  patch(nodeTimers, "setImmediate", (original) => (callback, ...args) => {
    if (typeof callback !== "function") return original(callback);
    const job = enqueue("immediates", callback, null, ["immediate", []]);
    turns.beforeImmediate(raceImmediates);
    immediatesWaiting++;
    const immediate = original(() => {
      immediates.delete(immediate);
      immediatesWaiting--;
      turns.timersComeNext();
      stalledSince = null;
      clock.keepUp();
      if (++immediatesRun % IMMEDIATES_TO_REPORT === 0 && !clock.isLive)
        wake(original, "turns", IMMEDIATES_TO_REPORT, isBusy());
      runJob(job, callback, immediate, args);
    });
    immediates.set(immediate, job);
    return immediate;
  });
  patch(nodeTimers, "clearImmediate", (original) => (immediate) => {
    const job = immediates.get(immediate);
    if (immediates.delete(immediate)) {
      immediatesWaiting--;
      log.add(["drop", job]);
    }
    original(immediate);
  });
  for (const name of Object.keys(real))
    if (/^(set|clear)/.test(name)) globalThis[name] = nodeTimers[name];
  for (const [owner, name, queue] of [
    [process, "nextTick", "next-tick"],
    [globalThis, "queueMicrotask", "microtasks"],
  ]) {
    patch(owner, name, (original) => (callback, ...args) => {
      if (
        typeof callback !== "function" ||
        !stack.isVisible() ||
        callbackSite(callback, stack.place()) === null
      ) {
        log.unseen++;
        return original(callback, ...args);
      }
      const job = enqueue(queue, callback, null, null);
      original(() => runJob(job, callback, undefined, owner === process ? args : []));
    });
  }
}

module.exports = {
  Timeout,

  install(isImporting) {
    isLoading = isImporting;
    patchQueues();
    stack.beforeMacrotask = clock.keepUp;
    real.setInterval(heartbeat, HEARTBEAT).unref();
  },

  /** Node has nothing left to do. Say whether a timer gives it something. */
  jump() {
    [stalledSince, isPaced] = [null, false];
    if (clock.isLive || !holding) return false;
    wake(real.setImmediate, "idle");
    return true;
  },

  goLive() {
    clock.goLive();
    for (const timer of pending.values()) Timeout.arm(timer);
  },
};
