// What rewritten code calls. A hook that wraps an expression returns its value.
"use strict";

const { log } = require("./log.cjs");
const changes = require("./changes.cjs");
const promises = require("./promises.cjs");
const stack = require("./stack.cjs");
const turns = require("./turns.cjs");
const { isObject, same, write } = require("./values.cjs");

const { Frame, script } = stack;

function arrive(frame) {
  if (promises.isBehind) promises.catchUp();
  if (stack.top !== frame) stack.reach(frame);
}

function endStatement(frame) {
  arrive(frame);
  const { call } = frame;
  if (call.lent !== null || call.iterates) stack.endStatement(call);
}

/** These arguments have gone to code whose changes are logged, so they need no comparison. */
function takeBack(args) {
  const lent = stack.top?.call.lent;
  while (lent?.length && args.includes(lent[lent.length - 1])) lent.length--;
}

function writeAll(values) {
  for (let at = 0; at < values.length; at++) values[at] = write(values[at]);
  return values;
}

const hooks = {
  /** A module starts. It has a `task` name if it awaits at its top level. */
  module(number, file, task) {
    if (promises.isBehind) promises.catchUp();
    const frame = file === 0 ? script : new Frame(file);
    if (script.id < 0) turns.timersComeNext();
    stack.isMuted = false;
    frame.isModule = true;
    if (frame === script) {
      stack.reach(script);
    } else {
      stack.needTick();
      if (task !== null) stack.spawn(frame, task);
      stack.push(frame);
    }
    stack.open(frame, number, [], null);
    return frame;
  },

  /** A function starts. An async one has a `task` name. */
  enter(number, file, outer, args, task, isGenerator) {
    if (promises.isBehind) promises.catchUp();
    if (log.count >= log.due) log.check();
    const frame = new Frame(file);
    const { fresh } = promises;
    stack.needTick();
    takeBack(args);
    if (fresh !== null && promises.resolvers(fresh, args)) frame.executes = fresh;
    const values = writeAll(args);
    if (task !== undefined) {
      stack.spawn(frame, task);
      if (!isGenerator) promises.claim(frame);
    }
    promises.fresh = null;
    stack.push(frame);
    stack.open(frame, number, values, outer);
    return frame;
  },

  block(outer, number, args) {
    arrive(outer);
    const frame = new Frame(outer.file, outer.call);
    stack.push(frame);
    stack.open(frame, number, writeAll(args), outer);
    return frame;
  },

  line(frame, line) {
    endStatement(frame);
    if (log.count >= log.due) log.check();
    promises.fresh = null;
    promises.awaitsImplicitly = false;
    log.add(["line", frame.file, (frame.line = line)]);
  },

  /** A `for…of` begins a pass. The first is still on the line that the loop began with. */
  pass(frame, line) {
    if (frame.line !== line || log.count >= log.due) hooks.line(frame, line);
    else endStatement(frame);
  },

  give(frame, value) {
    return (frame.call.result = value);
  },

  fail(frame, error) {
    stack.fail(frame, error);
  },

  exit(frame) {
    if (promises.isBehind) promises.catchUp();
    stack.exit(frame);
    if (frame.promise !== null) promises.resolves(frame);
  },

  wait(frame, value) {
    endStatement(frame);
    promises.awaits(frame.call, value);
    return value;
  },

  pause(frame, value) {
    endStatement(frame);
    stack.suspend(frame.call, "yield", frame.call.task < 0 ? [] : [write(value)]);
    promises.awaitsImplicitly = frame.call.task >= 0;
    return value;
  },

  back(frame, value) {
    arrive(frame);
    return value;
  },

  iterate(frame, value) {
    endStatement(frame);
    frame.call.iterates = true;
    return value;
  },

  /** In a circle of imports, a module's functions can run before it has a frame. */
  set(result, frame, slot, name, value) {
    if (promises.isBehind) promises.catchUp();
    if (frame === undefined) return result;
    const written = write(value);
    if (!same(frame.values[slot], written))
      log.add(["set", frame.id, name, (frame.values[slot] = written)]);
    return result;
  },

  put(result, object, key) {
    changes.stored(object, key);
    return result;
  },

  hide(result, object, name, value) {
    changes.storedPrivately(object, name, value);
    return result;
  },

  /** A class has set its fields. The private ones follow, each name with its value. */
  fields(object, ...fields) {
    write(object);
    const record = changes.tracked(object);
    if (record) changes.compare(record);
    for (let at = 0; at < fields.length; at += 2)
      changes.storedPrivately(object, fields[at], fields[at + 1]);
  },

  lend(value, callee) {
    if (!isObject(value) || stack.top === null) return value;
    if (callee !== undefined) promises.passes(callee, value);
    if (typeof value === "function") return value;
    const lent = (stack.top.call.lent ??= []);
    lent[lent.length] = value;
    return value;
  },
};

module.exports = { hooks, takeBack };
