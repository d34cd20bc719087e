// Tells Python how the run ends: with an exception, with a call of `exit`, or with nothing to do.
"use strict";

const { inspect, types } = require("node:util");
const { log, patch, before } = require("./log.cjs");
const changes = require("./changes.cjs");
const clock = require("./clock.cjs");
const promises = require("./promises.cjs");
const stack = require("./stack.cjs");
const timers = require("./timers.cjs");
const { clean, newId, write } = require("./values.cjs");

let [unhandled, hasCrashed, hasExited, isIdle] = [null, false, false, false];

function crash(error, origin) {
  hasCrashed = true;
  const record = origin === "unhandledRejection" ? unhandled : null;
  if (record) error = record.reason;
  const isError = error instanceof Error || types.isNativeError(error);
  const stackText = isError ? `${error.stack}` : "";
  const kind =
    isError &&
    (error.name === "Error" ? error.constructor.name : error.name).replace("NodeError", "Error");
  const text = isError
    ? [kind, error.message].filter(Boolean).join(": ")
    : inspect(error, { breakLength: Infinity });
  const { written = null, settled = null } = record?.promise ?? {};
  log.ask("crash", {
    text: clean(text),
    stack: clean(stackText),
    value: write(error),
    promise: written,
    rejected: settled,
  });
  process.exit(1);
}

/** Whether every use of a promise's result ends in a promise that has settled without it. */
function isGivenUp(record) {
  const waiting = new Set([record]);
  for (const each of waiting) {
    if (!each?.reactions) return false;
    for (const next of each.reactions) {
      const user = next.feeds ?? (next.wakes ? next.wakes.promise : next);
      if (!user?.isSettled) waiting.add(user);
    }
  }
  return true;
}

/** What each waiting task waits for, and so on, down to the promises that nothing will settle. */
function pendingPromises() {
  const names = new Map();
  const nameOf = (record) => {
    if (!names.has(record)) names.set(record, record.written ?? ["ref", newId()]);
    return names.get(record);
  };
  const open = (records) => records.filter((each) => each && !each.isSettled).map(nameOf);
  const entry = (name, sources, record, call) => {
    const reactions = record?.reactions ?? [];
    const isAwaited = reactions.some(({ label }) => !/^(catch|finally)/.test(label));
    const made = record?.line ? ["line", record.file, record.line] : null;
    const isTopLevel = call?.startedAfter === stack.scriptWaits;
    return [
      name,
      sources,
      record?.resolver?.written ?? null,
      made,
      isTopLevel,
      isTopLevel && isGivenUp(record),
      isAwaited,
    ];
  };
  const waiting = [...stack.tasks].filter((call) => call.awaited);
  const entries = waiting.map((call) =>
    entry(["task", call.task], open([call.awaited]), call.promise, call),
  );
  const own = new Set(waiting.map((call) => call.promise));
  const starts = new Map([...promises.adopting, ...promises.continuations]);
  open([...starts.keys()]);
  for (const [record, name] of names) {
    if (!own.has(record))
      entries.push(entry(name, open(record.inputs ?? [record.source]), record, starts.get(record)));
  }
  return entries;
}

function exit(status) {
  if (hasExited) return;
  hasExited = true;
  if (promises.isBehind) promises.catchUp();
  changes.reviewKept(true);
  log.ask("exit", hasCrashed ? 0 : Number(status) & 255 || 0, clock.wasRead);
}

function install() {
  patch(
    process,
    "emit",
    (emit) =>
      function (event, ...args) {
        if (promises.isBehind) promises.catchUp();
        const isHeard = process.listenerCount(event) > 0;
        if (event === "beforeExit") {
          if (timers.jump()) return true;
          isIdle = true;
        } else if (event === "unhandledRejection" && !isHeard) {
          unhandled = { reason: args[0], promise: promises.recordOf(args[1]) };
        } else if (event === "uncaughtException" && !isHeard) {
          crash(...args);
        } else if (event === "exit" && isIdle && !hasCrashed && stack.top === null) {
          log.ask("drained", pendingPromises());
        } else if (args[0] === "SIGINT" && (event === "newListener" || event === "removeListener")) {
          log.ask("sigint", event === "newListener" || process.listenerCount("SIGINT") > 0);
        }
        const result = Reflect.apply(emit, this, [event, ...args]);
        if (event === "exit") exit(process.exitCode);
        return result;
      },
  );
  before(process, "exit", () => (isIdle = false));
  before(process, "reallyExit", exit);
  for (const name of ["kill", "abort"]) before(process, name, () => log.ask("flush"));
}

module.exports = { install };
