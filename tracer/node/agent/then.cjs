// Notes what a promise's job is for, which V8's hooks do not tell: a handler, or a combination.
"use strict";

const { patch } = require("./log.cjs");
const promises = require("./promises.cjs");
const stack = require("./stack.cjs");
const { Records, callbackSite } = require("./values.cjs");

const { apply } = Reflect;
const { chaining } = promises;

/** Whether a handler is the rest of the script's own work. */
const isContinuation = (handler) =>
  typeof handler === "function" &&
  stack.task() === stack.script &&
  callbackSite(handler, stack.place()) !== null;

function install() {
  patch(
    Promise.prototype,
    "then",
    (then) =>
      ({
        then(onFulfilled, onRejected) {
          if (promises.isBehind) promises.catchUp();
          const outer = chaining.label;
          const handler = typeof onFulfilled === "function" ? onFulfilled : onRejected;
          if (chaining.label === null)
            [chaining.label, chaining.handlers] = [
              handler === onFulfilled ? "then" : "catch",
              [onFulfilled, onRejected],
            ];
          try {
            const result = apply(then, this, [onFulfilled, onRejected]);
            const [record, feeds] = [Records.of(result), Records.of(handler)?.settles];
            if (feeds && record) record.feeds = feeds;
            else if (record?.handlers && outer === null && isContinuation(onFulfilled)) {
              promises.continuations.set(record, { startedAfter: stack.scriptWaits });
            }
            return result;
          } finally {
            chaining.label = outer;
          }
        },
      }).then,
  );
  patch(
    Promise.prototype,
    "finally",
    (original) =>
      function (...args) {
        chaining.handlers = [args[0], args[0]];
        return labelled("finally", null, original, this, args);
      },
  );
  for (const name of ["all", "allSettled", "race", "any"]) {
    patch(
      Promise,
      name,
      (original) =>
        function (...args) {
          let whole = null;
          const collect = (record, source) => {
            if (whole === null) Object.assign((whole = record), { label: name, inputs: [] });
            else if (source && stack.top === top)
              [record.feeds, record.label, record.handlers] = [whole, `Promise.${name}`, null];
            if (record.feeds) whole.inputs?.push(source);
          };
          if (promises.isBehind) promises.catchUp();
          const { top } = stack;
          return labelled(null, collect, original, this, args);
        },
    );
  }
  patch(
    Promise,
    "withResolvers",
    (original) =>
      function () {
        const made = apply(original, this, []);
        promises.resolvers(promises.recordOf(made.promise), [made.resolve, made.reject]);
        return made;
      },
  );
}

function labelled(label, collect, method, receiver, args) {
  const outer = [chaining.label, chaining.combination];
  [chaining.label, chaining.combination] = [label, collect];
  try {
    return apply(method, receiver, args);
  } finally {
    [chaining.label, chaining.combination] = outer;
  }
}

module.exports = { install };
