// The stack of the user's calls, and the tick that it is in.
//
// Every hook names its frame. So a suspension or a resumption that has no hook of its own, such
// as an `await` that throws, is noticed at the next one.
"use strict";

const { log } = require("./log.cjs");
const { reviewKept, reviewLent } = require("./changes.cjs");
const { newId, promiseDetails, write } = require("./values.cjs");

/** One call of a function, one run of a module, or one pass through a block with its own scope. */
class Frame {
  constructor(file, call) {
    this.id = -1;
    this.file = file;
    this.line = 0;
    this.values = [];
    this.caller = null;
    this.call = call ?? this;
    this.isModule = false;
    this.task = -1;
    /** For a task that the script has started, how often the script had waited by then. */
    this.startedAfter = -1;
    /** While it is suspended, the innermost of its blocks, or else itself. */
    this.resumesAt = null;
    this.result = undefined;
    this.hasThrown = false;
    /** The objects that its current statement has passed to a call. */
    this.lent = null;
    /** Whether a `for await` or an `await using` of its own is about to wait. */
    this.iterates = false;
    /** Records of promises: its own, the one that it waits for, the one whose executor it is. */
    this.promise = null;
    this.awaited = null;
    this.executes = null;
  }
}

const [NO_TICK, UNANNOUNCED, JOB] = [0, 1, 2];
const script = new Frame(0);
let [lastTask, lastJob] = [-1, -1];
/** The jobs in the microtask queue, from `first` on. */
const microtasks = [];
let first = 0;

const stack = {
  Frame,
  script,
  top: null,
  tick: NO_TICK,
  /** Whether Node is at work for tracer or for an import, so that its jobs are not the program's. */
  isMuted: false,
  /** The frames of the tasks that have not ended. */
  tasks: new Set(),
  isInMicrotask: false,
  scriptWaits: 0,
  lastSettled: null,
  beforeMacrotask() {},

  /** Whether what is queued now is the program's doing. */
  isVisible: () => !stack.isMuted && (stack.top === null ? stack.tick === JOB : stack.top.id >= 0),

  /** The innermost task, as a frame. */
  task() {
    let frame = stack.top;
    while (frame !== null && frame.task < 0) frame = frame.caller;
    return frame;
  },

  place: () => [stack.top?.file ?? 0, stack.top?.line ?? 0],

  /** Where the newest task waits. */
  lastWait() {
    const at = [...stack.tasks].at(-1)?.resumesAt;
    return [at?.file ?? 0, at?.line || 1];
  },

  enqueue(queue, task, label, due = null, site = null) {
    stack.needTick();
    const step = ["enqueue", ++lastJob, queue, task, label, due];
    if (site !== null) step[6] = site;
    log.add(step);
    if (queue === "microtasks") microtasks[microtasks.length] = lastJob;
    return lastJob;
  },

  /** Queue a microtask that is about to run. Python moves its step ahead of those that wait. */
  enqueueLate(label) {
    if (first < microtasks.length) log.lateJobs.push([log.count, microtasks[first]]);
    log.add(["enqueue", ++lastJob, "microtasks", null, label, null]);
    return lastJob;
  },

  /** A job starts. If it is a task's wake-up, `call` is that task's frame. */
  beginTick(job, call = null) {
    while (stack.top !== null) leave(stack.top.call);
    if (microtasks[first] === job && ++first === microtasks.length) first = microtasks.length = 0;
    else if (first > 100_000 && first > microtasks.length / 2)
      first -= microtasks.splice(0, first).length;
    if (log.count >= log.due) log.check();
    log.add(["tick", job]);
    stack.tick = JOB;
    if (call?.resumesAt) restore(call);
  },

  endTick() {
    while (stack.top !== null && stack.top.id >= 0) leave(stack.top.call);
    if (stack.tick !== NO_TICK) reviewKept();
    stack.tick = NO_TICK;
  },

  /** Untraced code has reached the program, from a job that is not in the trace. */
  needTick() {
    if (stack.top !== null || stack.tick !== NO_TICK) return;
    stack.tick = UNANNOUNCED;
    if (!stack.isInMicrotask) stack.beforeMacrotask();
    log.add([
      "tick",
      stack.isInMicrotask ? stack.enqueueLate("library") : stack.enqueue("ready", null, "Node"),
    ]);
  },

  spawn(frame, name) {
    stack.tasks.add(frame);
    if (stack.task() === script) frame.startedAfter = stack.scriptWaits;
    frame.task = ++lastTask;
    log.add(["spawn", frame.task, name, frame === script]);
    log.add(["run", frame.task]);
  },

  push(frame) {
    frame.caller = stack.top;
    stack.top = frame;
  },

  /** Log the start of a frame. `values` are its written arguments. */
  open(frame, number, values, outer) {
    frame.values = values.slice();
    log.add([
      "call",
      (frame.id = newId()),
      number,
      values,
      !outer || outer.isModule ? null : outer.id,
    ]);
  },

  /** Make a frame the running one. */
  reach(frame) {
    const { call } = frame;
    if (call.resumesAt !== null) resume(call);
    while (stack.top !== frame && stack.top !== null) {
      if (stack.top.call !== call) {
        leave(stack.top.call);
      } else {
        log.add(["return", stack.top.id, null, false]);
        stack.top = stack.top.caller;
      }
    }
  },

  /** The running statement is over, or is about to wait. */
  endStatement(call) {
    const { lent } = call;
    call.lent = null;
    call.iterates = false;
    if (lent !== null) for (const object of lent) reviewLent(object);
  },

  /** A task waits, or a generator yields. */
  suspend(call, reason, on) {
    if (call.task >= 0) log.add(["wait", call.task, reason, on]);
    else for (let at = stack.top; at !== call.caller; at = at.caller) log.add(["yield", at.id]);
    if (call === script) stack.scriptWaits++;
    call.resumesAt = stack.top;
    pop(call);
  },

  exit(call) {
    stack.reach(call);
    stack.endStatement(call);
    const result = write(call.result);
    call.result = undefined;
    log.add(["return", call.id, result, call.hasThrown]);
    if (call.task >= 0) log.add(["end", call.task, call.hasThrown ? "raised" : "returned", result]);
    if (call.task >= 0) stack.tasks.delete(call);
    pop(call);
  },

  fail(call, error) {
    call.result = error;
    call.hasThrown = true;
  },
};

function pop(call) {
  stack.top = call.caller;
  call.caller = null;
  if (stack.top === null && stack.tick === UNANNOUNCED) stack.endTick();
}

function restore(call) {
  call.caller = stack.top;
  stack.top = call.resumesAt;
  call.resumesAt = call.awaited = null;
  call.iterates = false;
}

function resume(call) {
  stack.needTick();
  const frames = [];
  for (let at = call.resumesAt; at !== null; at = at.caller) frames.unshift(at);
  if (call.task >= 0) log.add(["run", call.task]);
  else for (const frame of frames) log.add(["resume", frame.id]);
  restore(call);
}

/** A call is no longer running, and no hook has said so. */
function leave(call) {
  if (call.id < 0) {
    const imports = [...stack.tasks].filter((each) => each.isModule && each !== call);
    return stack.suspend(
      call,
      "task",
      imports.map((each) => ["task", each.task]),
    );
  }
  // An ES module cannot be put in a `try`. When it throws, the promise of its run is rejected.
  const [state, reason] =
    call.isModule && stack.lastSettled ? promiseDetails(stack.lastSettled) : [];
  if (state !== 2) return stack.suspend(call, "promise", []);
  stack.fail(call, reason);
  stack.exit(call);
}

module.exports = stack;
