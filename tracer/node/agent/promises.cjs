// Derives the microtask queue from V8's promise hooks.
//
// `then` and `await` each make a promise whose parent is the one that they wait for, and its job is
// queued as soon as that parent has settled. A promise that is resolved with another has a job
// too, in which it adopts that one. No hook tells of this, but it shows: the promise stays pending.
// The jobs of untraced code are left out, unless they call the program or settle its promises.
"use strict";

const { types } = require("node:util");
const { promiseHooks } = require("node:v8");
const { log } = require("./log.cjs");
const stack = require("./stack.cjs");
const {
  Record,
  Records,
  callbackSite,
  isNative,
  nameOf,
  promiseDetails,
  promiseFields,
  write,
} = require("./values.cjs");

/** A job that was set up this many steps ago is work in store, and so no part of a spin. */
const OLD = 1000;

class PromiseRecord {
  constructor(promise, isSettled) {
    this.object = promise;
    this.written = this.shape = null;
    this.isSettled = isSettled;
    this.isVisible = stack.isVisible();
    /** The steps at which it was made, and settled. */
    this.born = this.settled = log.count - 1;
    this.file = stack.top?.file ?? 0;
    this.line = stack.top?.line ?? 0;
    /** The records of the promises whose jobs wait for it, and of those that it waits for. */
    this.reactions = this.source = this.inputs = null;
    /** Its job: the number once queued, and a label or else the frame of the task that it wakes. */
    this.job = -1;
    this.label = "await";
    this.wakes = null;
    /** What `then` was given, and whether any of its own reactions has such. */
    this.handlers = null;
    this.hasHandlers = false;
    this.adopts = false;
    /** The promise that its job settles, for `Promise.all` or `then(resolve)`. */
    this.feeds = null;
    /** What settles it: the reason and operands for a wait, and the written `resolve` function. */
    this.cause = this.resolver = null;
    this.onSettled = null;
    new Records(promise, this);
  }
}

const promises = {
  /** Whether `catchUp` has work to do. */
  isBehind: false,
  /** The promise that has just been made, for its async function or its executor to claim. */
  fresh: null,
  /** For the job that `then` sets up: its label and handlers, and the combination that it serves. */
  chaining: { label: null, handlers: null, combination: null },
  /** Whether V8 is about to await for an async generator or a `for await` of the user's. */
  awaitsImplicitly: false,
  /** The frames of the tasks that have ended by returning a promise, by their own promises. */
  adopting: new Map(),
  /** The same, for the promises of the `then`s that the script has called. */
  continuations: new Map(),
};

/** A promise that has settled by the next hook, and an async call whose own has then been resolved. */
let [settling, resolving] = [null, null];
/** The wait that a task is entering. */
let [waiter, awaited, wrapper, waitReason, waitOn] = [null, undefined, null, "", null];
let [reaction, reactionStep] = [null, null];
const { chaining } = promises;
let running = null;

function recordOf(promise) {
  const record = Records.of(promise);
  if (record instanceof PromiseRecord) return record;
  // One that is older than the hooks.
  return !record && types.isPromise(promise)
    ? new PromiseRecord(promise, promiseDetails(promise)[0] > 0)
    : null;
}

function enqueue(record) {
  if (!record.isVisible) return;
  const { wakes, handlers } = record;
  record.handlers = null;
  if (wakes !== null) return void (record.job = stack.enqueue("microtasks", wakes.task, ""));
  const sites = handlers?.map((each) =>
    typeof each === "function" ? callbackSite(each, [record.file, record.line]) : undefined,
  );
  const outcome = sites && promiseDetails(record.source.object)[0] - 1;
  const site = sites?.[outcome] ?? null;
  if (site === null && sites?.includes(null)) return void (record.isVisible = false);
  const isNamed = site !== null && record.label !== "finally";
  record.job = stack.enqueue(
    "microtasks",
    null,
    isNamed ? `${record.label} ${nameOf(handlers[outcome])}` : record.label,
    null,
    site,
  );
}

function adopt(record) {
  if (record.isSettled || record.adopts) return;
  [record.adopts, record.label, record.wakes, record.handlers] = [true, "adopt", null, null];
  enqueue(record);
}

function wakeReactions(record) {
  const { reactions } = record;
  record.reactions = null;
  if (reactions !== null) for (const each of reactions) if (!each.isSettled) enqueue(each);
}

/** V8 calls its hook before it sets a promise's state, so the rest is done here. */
function finishSettling() {
  if (settling !== null) {
    const record = settling;
    settling = null;
    if (record.written?.[0] === "ref") {
      stack.needTick();
      const [id, [, state, key, result]] = [record.written[1], promiseFields(record.object)];
      log.add([
        "batch",
        id,
        [
          ["set", id, "state", state],
          ["set", id, key, result],
        ],
      ]);
    }
    wakeReactions(record);
  }
  if (resolving !== null) {
    const call = resolving;
    resolving = null;
    adopt(call.promise);
    promises.adopting.set(call.promise, call);
  }
}

function finishWaiting() {
  const call = waiter;
  waiter = wrapper = reaction = reactionStep = awaited = null;
  stack.suspend(call, waitReason, waitOn ?? [write(call.awaited.object)]);
}

promises.catchUp = () => {
  promises.isBehind = false;
  finishSettling();
  if (waiter !== null) finishWaiting();
};

/** The promise whose job is running subscribes to the one that it adopts. */
function follow(record, source) {
  [running.source, record.label, record.handlers, record.feeds] = [source, "adopt", null, running];
}

function onInit(promise, parent) {
  if (promises.isBehind) finishSettling();
  const record = new PromiseRecord(promise, false);
  if (parent === undefined) {
    promises.fresh = record;
    chaining.combination?.(record);
    return;
  }
  promises.fresh = null;
  const source = (record.source = recordOf(parent));
  const call = stack.top?.call;
  let isLast = false;
  if (chaining.label !== null) {
    [record.label, record.handlers, source.hasHandlers] = [chaining.label, chaining.handlers, true];
    chaining.combination?.(record, source);
    if (running?.adopts && stack.top === null) follow(record, source);
  } else if (waiter !== null && !waiter.iterates) {
    // `await` first wraps whatever is not a plain promise in one.
    if (parent !== awaited && source !== wrapper) return void (wrapper = record);
    if (source === wrapper) adopt(wrapper);
    [record.wakes, waiter.awaited, isLast] = [waiter, source, true];
  } else if (call?.iterates && source !== call.promise) {
    // The iterator may make promises too. The last is the one that `for await` waits with.
    if (reaction) reaction.wakes = null;
    if (reactionStep) [reactionStep[3], reactionStep[4]] = [null, "await"];
    [waiter, waitReason, waitOn, reaction, reactionStep] = [call, "promise", null, record, null];
    [record.wakes, call.awaited, promises.isBehind] = [call, source, true];
  } else if (running?.adopts && stack.top === null) {
    follow(record, source);
  } else if (!promises.awaitsImplicitly) {
    record.isVisible = false;
  }
  if (source.isSettled) {
    enqueue(record);
    if (reaction === record && record.job >= 0) reactionStep = log.steps.at(-1);
  } else if (source.reactions === null) {
    source.reactions = [record];
  } else {
    source.reactions[source.reactions.length] = record;
  }
  if (isLast) finishWaiting();
}

function onSettled(promise) {
  const record = recordOf(promise);
  if (resolving?.promise === record) resolving = null;
  if (promises.isBehind) finishSettling();
  stack.lastSettled = promise;
  record.isSettled = true;
  record.settled = log.count - 1;
  record.source = record.inputs = null;
  record.onSettled?.();
  if (promises.continuations.size) promises.continuations.delete(record);
  if (record.adopts) promises.adopting.delete(record);
  if (record.hasHandlers || record.written?.[0] === "ref")
    [settling, promises.isBehind] = [record, true];
  else wakeReactions(record);
}

function onBefore(promise) {
  if (promises.isBehind) promises.catchUp();
  const record = recordOf(promise);
  stack.lastSettled = null;
  // A job that was not foreseen adopts a promise that untraced code has passed to `resolve`.
  if (record.job < 0 && record.isVisible) {
    [record.adopts, record.label, record.wakes] = [true, "adopt", null];
    record.job = stack.enqueueLate("adopt");
  }
  running = record;
  stack.isInMicrotask = true;
  promises.awaitsImplicitly = record.isVisible && record.wakes === null && record.label === "await";
  if (!record.isVisible || log.count - record.born > OLD) log.unseen++;
  if (!record.isVisible) return stack.endTick();
  stack.beginTick(record.job, record.wakes);
  record.job = -1;
  promises.fresh = record.adopts ? record : null;
}

function onAfter() {
  if (promises.isBehind) promises.catchUp();
  if (running !== null) adopt(running);
  running = promises.fresh = null;
  stack.isInMicrotask = promises.awaitsImplicitly = false;
  stack.endTick();
}

/** An async function has started, just after V8 made its promise. */
promises.claim = (call) => {
  const record = promises.fresh;
  if (record === null || record.isSettled || record.written !== null || record.adopts) return;
  record.written = ["task", call.task];
  call.promise = record;
};

/** Note the functions that settle a promise, if that is what these are. */
promises.resolvers = (record, [resolve, reject]) => {
  if (typeof resolve !== "function" || Records.of(resolve) || !isNative(resolve)) return false;
  for (const [label, settle] of [
    ["resolve", resolve],
    ["reject", reject],
  ]) {
    if (typeof settle === "function" && !Records.of(settle))
      Object.assign(new Record(settle), { label, settles: record });
  }
  record.resolver = Records.of(resolve);
  return true;
};

/** An async function has ended, so its promise settles next, or adopts the result. */
promises.resolves = (call) => {
  [resolving, promises.isBehind] = [call, true];
};

/** The program is about to call `callee` with `value`. */
promises.passes = (callee, value) => {
  const record = Records.of(callee);
  if (!record?.settles || record.label !== "resolve" || !types.isPromise(value)) return;
  if (promises.isBehind) promises.catchUp();
  adopt(record.settles);
};

/** A task is about to await a value. Its step is logged once V8 has set up the wake-up. */
promises.awaits = (call, value) => {
  const record = recordOf(value);
  if (record?.written?.[0] === "task") [waitReason, waitOn] = ["task", [record.written]];
  else if (record === null || record.isSettled) [waitReason, waitOn] = ["turn", []];
  else if (record.inputs)
    [waitReason, waitOn] = [record.label, record.inputs.map((each) => write(each.object))];
  else [waitReason, waitOn] = record.cause ?? ["promise", [write(value)]];
  [waiter, awaited, wrapper, promises.isBehind] = [call, value, null, true];
};

promises.recordOf = recordOf;

promises.watch = () => {
  promiseHooks.createHook({ init: onInit, settled: onSettled, before: onBefore, after: onAfter });
};

module.exports = promises;
