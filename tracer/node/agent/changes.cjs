// Logs changes to objects. A store or a built-in method says what it changed. After untraced code,
// the objects that it was given are compared with their shadows.
"use strict";

const { types } = require("node:util");
const { log, patch } = require("./log.cjs");
const {
  ACCESSOR,
  Records,
  contentOf,
  eachField,
  isObject,
  itemOf,
  same,
  write,
  writeKey,
  writeTime,
} = require("./values.cjs");

const { apply } = Reflect;
const { splice, shift } = Array.prototype;
const { limits } = log.settings;

/** Comparing may read this many items, and then one for each step, so its cost stays linear. */
const ALLOWANCE = 200_000;
const MOST_HOLES = 10_000;
const MOST_KEPT = 16;
const MOST_REVIEWED = 200;
let itemsRead = 0;
/** What untraced code was given last, and may change at any time. */
const kept = new Set();
/** What is still to be compared, when the allowance has grown again. */
const overdue = new Set();

const allowance = () => ALLOWANCE + log.count - itemsRead;

/** The record of an object whose content is in the trace. A change to any other goes unseen. */
function tracked(object) {
  const record = Records.of(object);
  if (record !== undefined && record.shape !== null) return record;
  log.unseen++;
}

function logEdits(record, edits) {
  if (edits.length) log.add(edits.length === 1 ? edits[0] : ["batch", record.written[1], edits]);
}

/** The edit that gives a key this written value, if it has another. */
function setting(record, key, written) {
  const { shadow } = record;
  if (shadow.has(key) && same(shadow.get(key), written)) return [];
  shadow.set(key, written);
  return [["set", record.written[1], writeKey(key), written]];
}

function removing(record, key) {
  return record.shadow.delete(key) ? [["delete", record.written[1], writeKey(key)]] : [];
}

function splicing(record, start, removed, items) {
  const { shadow } = record;
  if (!removed && !items.length) return [];
  if (start + removed === shadow.length) {
    shadow.length = start;
    for (const item of items) shadow[shadow.length] = item;
  } else if (start === 0 && removed === 1 && !items.length) {
    apply(shift, shadow, []);
  } else if (items.length < 1000) {
    apply(splice, shadow, [start, removed, ...items]);
  } else {
    record.shadow = [...shadow.slice(0, start), ...items, ...shadow.slice(start + removed)];
  }
  return [["splice", record.written[1], start, removed, items]];
}

const writeField = (value) => (value === ACCESSOR ? value : write(value));

/** Log how an object differs from its shadow. */
function compare(record) {
  const { object, shape, shadow } = record;
  if (shape === "list") {
    if (object.length > limits.items) return;
    const now = contentOf(object);
    let [start, end] = [0, 0];
    const most = Math.min(now.length, shadow.length);
    while (start < most && same(now[start], shadow[start])) start++;
    while (end < most - start && same(now.at(-1 - end), shadow.at(-1 - end))) end++;
    itemsRead += now.length;
    logEdits(
      record,
      splicing(record, start, shadow.length - start - end, now.slice(start, now.length - end)),
    );
    return;
  }
  const edits = [];
  const gone = new Set(shadow.keys());
  eachField(object, shape, (value, key) => {
    gone.delete(key);
    for (const edit of setting(record, key, shape === "set" ? null : writeField(value)))
      edits[edits.length] = edit;
  });
  const isPrivate = (key) => shape === "object" && key[0] === "#";
  itemsRead += shadow.size;
  logEdits(
    record,
    [...gone].flatMap((key) => (isPrivate(key) ? [] : removing(record, key))).concat(edits),
  );
}

/** A property has been assigned or deleted. */
function stored(object, key) {
  const record = tracked(object);
  if (record === undefined) return;
  const { shape, shadow } = record;
  if (shape === "list") {
    if (typeof key === "number" && key < shadow.length && key === key >>> 0) {
      const written = itemOf(object, key);
      if (!same(shadow[key], written))
        log.add(["set", record.written[1], key, (shadow[key] = written)]);
    } else if (typeof key === "number" && key + 1 === object.length && key - shadow.length < MOST_HOLES) {
      const items = [];
      for (let at = shadow.length; at <= key; at++) items[items.length] = itemOf(object, at);
      logEdits(record, splicing(record, shadow.length, 0, items));
    } else if (key === "length" && object.length <= shadow.length) {
      logEdits(record, splicing(record, object.length, shadow.length - object.length, []));
    } else {
      review(object);
    }
  } else if (shape === "map" || shape === "set" || typeof key === "symbol") {
    log.unseen++;
  } else if (isObject(key)) {
    compare(record); // Its name would take the program's `toString` to learn.
  } else {
    const property = Object.getOwnPropertyDescriptor(object, key);
    if (!property?.enumerable) logEdits(record, removing(record, `${key}`));
    else if ("value" in property)
      logEdits(record, setting(record, `${key}`, write(property.value)));
  }
}

/** A private field has been assigned. Only the class's own code can read one. */
function storedPrivately(object, name, value) {
  write(object);
  const record = tracked(object);
  if (record?.shape === "object") logEdits(record, setting(record, name, write(value)));
}

/** Compare an object that untraced code may have changed, and the nearest of those in it. */
function review(root, isForced = false) {
  if (allowance() <= 0 && !isForced) return void overdue.add(root);
  const found = new Set([root]);
  for (const object of found) {
    const record = Records.of(object);
    const isUnseenLiteral = !record && !types.isProxy(object) && isLiteral(object);
    if (!record?.shape && !isUnseenLiteral) continue;
    if (record) compare(record);
    itemsRead += 8;
    if (record && (record.shadow.length ?? record.shadow.size) > MOST_REVIEWED) continue;
    eachField(object, record?.shape, (value) => {
      if (found.size < MOST_REVIEWED && isObject(value) && value !== ACCESSOR) found.add(value);
    });
  }
}

function isLiteral(object) {
  return Array.isArray(object)
    ? object.length < MOST_REVIEWED
    : Object.getPrototypeOf(object) === Object.prototype;
}

function reviewLent(object) {
  review(object);
  if (!Records.of(object)?.shape) return;
  kept.delete(object);
  kept.add(object);
  if (kept.size > MOST_KEPT) kept.delete(kept.values().next().value);
}

/** Between callbacks, and with `isLast` at the end of the run. */
function reviewKept(isLast = false) {
  if (overdue.size) {
    for (const object of overdue) {
      if (allowance() <= 0 && !isLast) return;
      overdue.delete(object);
      review(object, true);
    }
  }
  if (kept.size && (isLast || allowance() > ALLOWANCE / 2))
    for (const object of kept) review(object, true);
}

/** Watch a built-in method. `editsOf` gives its edits, or nothing if they take a comparison. */
function watch(prototype, name, shape, editsOf, called) {
  patch(
    prototype,
    name,
    (original) =>
      ({
        method(...args) {
          const record = Records.of(this);
          if (record === undefined || record.shape !== shape) return apply(original, this, args);
          called(args);
          const isInStep = shape !== "list" || record.shadow.length === this.length;
          const result = apply(original, this, args);
          const edits = isInStep && editsOf?.(record, args, result);
          if (edits) logEdits(record, edits);
          else review(this);
          return result;
        },
      }).method,
  );
}

function watchDate(setter) {
  patch(
    Date.prototype,
    setter,
    (original) =>
      function (...args) {
        const result = apply(original, this, args);
        const written = Records.of(this)?.written;
        if (written) log.add(["set", written[1], "time", writeTime(this)]);
        return result;
      },
  );
}

/** `called` hears the arguments of each watched call, which are then known to be unchanged. */
function watchBuiltIns(called) {
  const all = (values) => values.map((value) => write(value));
  const lists = {
    push: (record, args) => splicing(record, record.shadow.length, 0, all(args)),
    unshift: (record, args) => splicing(record, 0, 0, all(args)),
    pop: (record) => record.shadow.length && splicing(record, record.shadow.length - 1, 1, []),
    shift: (record) => record.shadow.length && splicing(record, 0, 1, []),
    splice(record, [start, , ...items], removed) {
      const { length } = record.shadow;
      const at = start < 0 ? Math.max(length + start, 0) : Math.min(start, length);
      return Number.isInteger(start) && splicing(record, at, removed.length, all(items));
    },
  };
  const plain = (key) => (key === 0 ? 0 : key);
  const collections = {
    set: (record, [key, value]) => setting(record, plain(key), write(value)),
    add: (record, [key]) => setting(record, plain(key), null),
    delete: (record, [key]) => removing(record, plain(key)),
    clear: (record) =>
      record.shadow.size && (record.shadow.clear(), [["clear", record.written[1]]]),
  };
  const shuffles = ["sort", "reverse", "fill", "copyWithin"];
  for (const name of [...Object.keys(lists), ...shuffles])
    watch(Array.prototype, name, "list", lists[name], called);
  for (const name of [...shuffles, "set"])
    watch(Object.getPrototypeOf(Int8Array.prototype), name, "list", null, called);
  for (const [name, editsOf] of Object.entries(collections)) {
    watch(Map.prototype, name, "map", editsOf, called);
    watch(Set.prototype, name, "set", editsOf, called);
  }
  for (const name of Object.getOwnPropertyNames(Date.prototype))
    if (name.startsWith("set")) watchDate(name);
  for (const name of ["assign", "defineProperty", "defineProperties", "set", "deleteProperty"]) {
    for (const owner of [Object, Reflect]) {
      patch(owner, name, (original) => (...args) => {
        const result = apply(original, owner, args);
        if (Records.of(args[0])?.shape) review(args[0]);
        return result;
      });
    }
  }
}

module.exports = {
  compare,
  reviewKept,
  reviewLent,
  stored,
  storedPrivately,
  tracked,
  watchBuiltIns,
};
