// The steps of the run, and the line to Python. Steps are arrays, in the form of trace/events.py.
"use strict";

const { readSync, writeSync } = require("node:fs");
const { stringify, parse } = JSON;
const { reallyExit } = process;

const settings = parse(process.argv[2]);
const inbox = Buffer.allocUnsafe(1 << 16);

const log = {
  settings,
  steps: [],
  /** How many steps there have been, and at which count they are next sent. */
  count: 0,
  due: settings.batch,
  /** What Python must know of the timers, in order. */
  notes: [],
  lateJobs: [],
  /** Counts what the program has learned or changed that no step shows. */
  unseen: 0,

  add(step) {
    log.steps[log.steps.length] = step;
    log.count++;
  },

  note(...note) {
    log.notes[log.notes.length] = note;
  },

  /** Send the steps so far with a request, and do not wait for an answer. */
  tell(...request) {
    send(request, false);
  },

  /** The same, and wait. To stop the run, Python ends the process instead of answering. */
  ask(...request) {
    send(request, true);
    const pieces = [];
    for (;;) {
      const size = attempt(readSync, settings.answers, inbox) || leave();
      pieces[pieces.length] = Buffer.from(inbox.subarray(0, size));
      if (inbox[size - 1] === 10) return parse(Buffer.concat(pieces).toString());
    }
  },

  /** Called wherever a program may loop, once the steps are due. */
  check() {
    log.tell("check");
    log.due = log.count + settings.batch;
  },
};

function send(request, waits) {
  needStack(200);
  const message = [log.steps, log.notes, log.lateJobs, log.unseen, waits, request];
  const bytes = Buffer.from(`${encode(message)}\n`);
  log.steps = [];
  log.notes = [];
  log.lateJobs = [];
  for (let sent = 0; sent < bytes.length;) {
    sent += attempt(writeSync, settings.requests, bytes, sent);
  }
}

/** A `toJSON` that the program gives to all arrays or objects must not reshape a message. */
function encode(message) {
  if (!("toJSON" in message)) return stringify(message);
  const bare = (part) => {
    if (typeof part !== "object" || part === null) return part;
    const copy = Object.setPrototypeOf(Array.isArray(part) ? [] : {}, null);
    for (const key of Object.keys(part)) copy[key] = bare(part[key]);
    return copy;
  };
  return stringify(bare(message));
}

/** A program that overflows the stack must do so before a message, and not in the middle of one. */
function needStack(frames) {
  return frames && needStack(frames - 1) + 1;
}

function attempt(call, ...args) {
  for (;;) {
    try {
      return call(...args);
    } catch (error) {
      if (error.code !== "EINTR") leave();
    }
  }
}

/** Python has gone. */
function leave() {
  reallyExit(1);
}

/** Replace a method with `make(original)`, which then has the original's name and properties. */
function patch(owner, name, make) {
  const original = owner[name];
  if (typeof original !== "function") return;
  const replacement = make(original);
  const { prototype, ...properties } = Object.getOwnPropertyDescriptors(original);
  for (const key of Reflect.ownKeys(properties)) {
    Reflect.defineProperty(replacement, key, properties[key]);
  }
  owner[name] = replacement;
}

/** Have `hook` called with the arguments of a method, before the method runs. */
function before(owner, name, hook) {
  patch(
    owner,
    name,
    (original) =>
      function (...args) {
        hook(...args);
        return Reflect.apply(original, this, args);
      },
  );
}

module.exports = { log, patch, before };
