// Writes the program's values down, as in trace/values.py. No getter or proxy trap is called.
"use strict";

const { types } = require("node:util");
const { log } = require("./log.cjs");

const { getOwnPropertyDescriptor, getPrototypeOf, keys } = Object;
const { toString: sourceOf } = Function.prototype;
const { forEach: eachEntry } = Map.prototype;
const { forEach: eachMember } = Set.prototype;
const { getTime, toISOString } = Date.prototype;
const { limits } = log.settings;

const MARK = "/*<*/";
const [NULL, NAN, MINUS_ZERO, HOLE] = ["null", "NaN", "-0", "_"].map((source) => [
  "literal",
  source,
]);
const ACCESSOR = ["opaque", "<getter>"];
const [FREE_CHARACTERS, CHARACTERS_PER_STEP] = [100_000_000, 1000];
const STATES = ["pending", "fulfilled", "rejected"];

/** Node has no public way to read a promise's state, except as text. */
const promiseDetails = (() => {
  const { emitWarning } = process;
  process.emitWarning = () => {};
  const { internalBinding } = require("internal/test/binding");
  process.emitWarning = emitWarning;
  return internalBinding("util").getPromiseDetails;
})();

/** Ties a record to any object by a private field: unseen, and much faster than a WeakMap. */
class Records extends class {
  constructor(object) {
    return object;
  }
} {
  #record;

  constructor(object, record) {
    super(object);
    this.#record = record;
  }

  static of(value) {
    return isObject(value) && #record in value ? value.#record : undefined;
  }
}

/** An object that the trace knows. `shadow` is its content as the steps have it so far. */
class Record {
  constructor(object) {
    this.object = object;
    this.written = null;
    this.shape = null;
    this.shadow = null;
    /** For a `resolve` or a `reject`, the record of its promise. */
    this.settles = null;
    new Records(object, this);
  }
}

let [lastId, born] = [-1, 0];
const unborn = [];

const newId = () => ++lastId;
const isObject = (value) =>
  (typeof value === "object" && value !== null) || typeof value === "function";
const clean = (text) => (text.isWellFormed() ? text : text.toWellFormed());

/** A value's written form. The objects that it leads to are logged first, if they are new. */
function write(value) {
  const written = refer(value);
  if (unborn.length) {
    while (born < unborn.length) logBirth(unborn[born++]);
    unborn.length = born = 0;
  }
  return written;
}

function refer(value) {
  switch (typeof value) {
    case "number":
      if (value !== value) return NAN;
      if (value === 0) return 1 / value < 0 ? MINUS_ZERO : 0;
      return value - value === 0 ? value : ["literal", `${value}`];
    case "string":
      if (value.length <= limits.text) return clean(value);
      log.unseen++;
      return ["cut", "str", headOf(value), value.length];
    case "boolean":
      return value;
    case "undefined":
      return null;
    case "bigint":
      return ["literal", `${value}n`];
    case "symbol":
      return ["opaque", clean(String(value))];
  }
  if (value === null) return NULL;
  const record = Records.of(value) ?? new Record(value);
  return (record.written ??= firstSight(record));
}

let charactersRead = 0;

/** Slicing copies a string that was built by `+=`, so a run can afford only so much of it. */
function headOf(text) {
  if (charactersRead > FREE_CHARACTERS + log.count * CHARACTERS_PER_STEP) return "";
  charactersRead += text.length;
  return clean(text.slice(0, limits.text));
}

/** In Python, `true` and 1 would be one key. */
const writeKey = (key, how = write) =>
  typeof key === "boolean" ? ["literal", `${key}`] : how(key);

function firstSight(record) {
  const { object } = record;
  const text = types.isProxy(object) ? null : textOf(object);
  if (text !== null) return ["opaque", clean(text.slice(0, limits.text))];
  unborn[unborn.length] = record;
  return ["ref", newId()];
}

function textOf(object) {
  if (types.isNativeError(object)) {
    const [name, message] = [inherited(object, "name"), inherited(object, "message")];
    const kind = name === "Error" || typeof name !== "string" ? className(object) : name;
    return message && typeof message === "string" ? `${kind}: ${message}` : kind;
  }
  return types.isRegExp(object) && getPrototypeOf(object) === RegExp.prototype ? `${object}` : null;
}

const writeTime = (date) => [
  "opaque",
  Number.isNaN(getTime.call(date)) ? "Invalid Date" : toISOString.call(date),
];

function logBirth(record) {
  const { object } = record;
  let [shape, type] = kindOf(object);
  let items = [];
  if (type === "Promise") {
    items = promiseFields(object, refer);
  } else if (types.isDate(object)) {
    [shape, type, items] = [null, "Date", ["time", writeTime(object)]];
  } else if (shape === "list" && object.length > limits.items) {
    [shape, type] = [null, `${type} of ${object.length} items`];
  } else if (shape === "list") {
    record.shadow = contentOf(object, refer);
    items = Array.from(record.shadow);
  } else if (shape) {
    record.shadow = new Map();
    eachField(object, shape, (value, key) => {
      const written = shape === "set" ? null : value === ACCESSOR ? value : refer(value);
      record.shadow.set(key, written);
      items[items.length] = writeKey(key, refer);
      if (shape !== "set") items[items.length] = written;
    });
  }
  record.shape = shape;
  log.add([
    "new",
    record.written[1],
    shape === "map" ? "dict" : (shape ?? "object"),
    clean(type),
    items,
  ]);
}

/** A shape and a type. What has no shape is known by its type alone, as a library's objects are. */
function kindOf(object) {
  if (types.isProxy(object)) return [null, "Proxy"];
  if (typeof object === "function") {
    const name = Records.of(object).label ?? nameOf(object);
    const isClass = getOwnPropertyDescriptor(object, "prototype")?.writable === false;
    return [isUsers(object) ? "object" : null, `${isClass ? "class" : "function"} ${name}`];
  }
  if (types.isPromise(object)) return [null, "Promise"];
  const type = className(object);
  if (Array.isArray(object) || (types.isTypedArray(object) && type !== "Buffer"))
    return ["list", type];
  if (types.isMap(object)) return ["map", type];
  if (types.isSet(object)) return ["set", type];
  if (object === globalThis || types.isModuleNamespaceObject(object)) return [null, "module"];
  if (types.isGeneratorObject(object)) return [null, "Generator"];
  const prototype = getPrototypeOf(object);
  if (type === "Object" && !inherited(prototype, Symbol.toStringTag)) return ["dict", type];
  return [isUsers(inherited(prototype, "constructor")) ? "object" : null, type];
}

function promiseFields(promise, how = write) {
  const [state, result] = promiseDetails(promise);
  const fields = ["state", STATES[state]];
  return state ? [...fields, state === 1 ? "value" : "reason", how(result)] : fields;
}

function contentOf(list, how = write) {
  const content = [];
  for (let at = 0; at < list.length; at++) {
    content[at] = itemOf(list, at, how);
  }
  return content;
}

function itemOf(list, index, how = write) {
  const property = getOwnPropertyDescriptor(list, index);
  return property === undefined
    ? HOLE
    : property.get || property.set
      ? ACCESSOR
      : how(property.value);
}

function eachField(object, shape, visit) {
  if (shape === "map") eachEntry.call(object, visit);
  else if (shape === "set") eachMember.call(object, visit);
  else for (const key of keys(object)) visit(own(object, key), key);
}

function own(object, key) {
  const property = getOwnPropertyDescriptor(object, key);
  return property && (property.get || property.set ? ACCESSOR : property.value);
}

function inherited(object, key) {
  for (let at = object; at && !types.isProxy(at); at = getPrototypeOf(at)) {
    if (Object.hasOwn(at, key)) return own(at, key);
  }
}

function className(object) {
  const maker = inherited(getPrototypeOf(object), "constructor");
  return typeof maker === "function" ? nameOf(maker) : "Object";
}

function nameOf(callable) {
  const name = types.isProxy(callable)
    ? ""
    : (Records.of(callable)?.label ?? own(callable, "name"));
  return name && typeof name === "string" ? clean(name) : "<anonymous>";
}

const users = new WeakMap();

function isUsers(callable) {
  if (typeof callable !== "function") return false;
  if (!users.has(callable)) users.set(callable, sourceOf.call(callable).includes(MARK));
  return users.get(callable);
}

const sites = new Map();

/** Where one of the user's functions is written, as the rewriter has noted at its start. */
function siteOf(callable) {
  const source = sourceOf.call(callable);
  const start = source.indexOf("/*@") + 3;
  if (start < 3 || source[start - 4] !== "(") return null;
  const numbers = source.slice(start, source.indexOf("*", start));
  if (!sites.has(numbers)) sites.set(numbers, numbers.split(",").map(Number));
  return sites.get(numbers);
}

/** The `site` of a callback that is passed at `place`, or null for a library's. */
function callbackSite(callback, place) {
  if (!Records.of(callback)?.settles) {
    const site = siteOf(callback);
    if (site !== null) return site;
    const isNamed = place[1] && nameOf(callback) !== "<anonymous>";
    if (!(isNamed && sourceOf.call(callback).endsWith("[native code] }"))) return null;
  }
  return place[1] ? place : [];
}

const isNative = (callable) => sourceOf.call(callable) === "function () { [native code] }";

/** Whether two written values are alike. Only the forms of objects are made once. */
function same(a, b) {
  return (
    a === b || (isObject(a) && isObject(b) && a[0] === "literal" && a[1] === b[1] && b[0] === a[0])
  );
}

module.exports = {
  ACCESSOR,
  Record,
  Records,
  callbackSite,
  clean,
  contentOf,
  eachField,
  isNative,
  isObject,
  itemOf,
  nameOf,
  newId,
  promiseDetails,
  promiseFields,
  same,
  write,
  writeKey,
  writeTime,
};
