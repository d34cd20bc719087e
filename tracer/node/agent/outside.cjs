// Tells Python what the program prints, and what it is about to do beyond its own process.
"use strict";

const childProcess = require("node:child_process");
const dgram = require("node:dgram");
const dns = require("node:dns");
const fs = require("node:fs");
const net = require("node:net");
const { resolve } = require("node:path");
const { Writable } = require("node:stream");
const { StringDecoder } = require("node:string_decoder");
const { fileURLToPath } = require("node:url");
const workerThreads = require("node:worker_threads");
const { log, patch, before } = require("./log.cjs");
const clock = require("./clock.cjs");
const promises = require("./promises.cjs");
const stack = require("./stack.cjs");
const timers = require("./timers.cjs");
const { clean } = require("./values.cjs");

const { nextTick } = process;
const FILE_USES = {
  look: [
    "read",
    "readFile",
    "readdir",
    "opendir",
    "stat",
    "lstat",
    "exists",
    "access",
    "createReadStream",
  ],
  write: ["writeFile", "appendFile", "mkdir", "truncate", "createWriteStream"],
  deleting: ["unlink", "rm", "rmdir"],
  renaming: ["rename"],
  scratch: ["mkdtemp"],
};
/** False once no contact can change anything. */
let isWatching = true;

function report(...request) {
  if (!isWatching) return;
  if (promises.isBehind) promises.catchUp();
  const change = log.ask("outside", ...request, clock.hasDrawn, ...stack.place());
  if (change === null) return;
  isWatching = false;
  clock.isSeeded &&= change.keepsSeed;
  if (change.isLive && !clock.isLive) timers.goLive();
}

clock.onLongCall = (duration) => {
  if (!isWatching || !log.ask("outside", "work", "", false, ...stack.place())) return;
  clock.moveTo(clock.now + duration);
  timers.goLive();
};

function watchContacts() {
  const watch = (what, owner, ...names) => {
    for (const name of names) before(owner, name, () => report("contact", what));
  };
  watch("a socket", net.Socket.prototype, "connect");
  watch("a socket", net.Server.prototype, "listen");
  before(net.Server.prototype, "listen", () => log.tell("listen"));
  watch("a socket", dgram.Socket.prototype, "bind");
  watch("fetch", globalThis, "fetch");
  for (const owner of [dns, dns.promises])
    watch("a DNS lookup", owner, "lookup", "resolve", "resolve4", "resolve6");
  watch("a subprocess", childProcess.ChildProcess.prototype, "spawn");
  watch("a subprocess", childProcess, "spawnSync", "execSync", "execFileSync");
  watch("a file watcher", fs, "watch", "watchFile");
  workerThreads.Worker = new Proxy(workerThreads.Worker, {
    construct(...args) {
      report("contact", "a worker thread");
      return Reflect.construct(...args);
    },
  });
}

function useFile(use, path) {
  if (path === 0) path = "/dev/stdin";
  if (!stack.isVisible()) return;
  log.unseen++;
  if (path instanceof URL && path.protocol === "file:") path = fileURLToPath(path);
  if (typeof path === "string" || Buffer.isBuffer(path)) report(use, clean(resolve(`${path}`)));
}

function watchFiles() {
  const watch = (name, hook) => {
    for (const [owner, key] of [
      [fs, name],
      [fs, `${name}Sync`],
      [fs.promises, name],
    ])
      before(owner, key, hook);
  };
  for (const [use, names] of Object.entries(FILE_USES)) {
    for (const name of names) watch(name, (path) => useFile(use, path));
  }
  for (const name of ["copyFile", "cp", "link", "symlink"])
    watch(name, (_, path) => useFile("write", path));
  watch("open", (path, flags) => {
    const writes =
      typeof flags === "string" ? /[wa+]/.test(flags) : typeof flags === "number" && flags & 3;
    useFile(writes ? "write" : "look", path);
  });
}

/** The program's streams are no terminal, so that its output is the same wherever it runs. */
function capture(name, fd) {
  const decoder = new StringDecoder();
  const print = (data, encoding) => {
    const isText =
      typeof data === "string" && (typeof encoding !== "string" || /^utf-?8$/i.test(encoding));
    const text = isText ? data : decoder.write(Buffer.from(data, encoding));
    if (!text) return;
    if (promises.isBehind) promises.catchUp();
    stack.needTick();
    log.add(["output", clean(text), fd === 2]);
    // A subprocess may print next, and must not overtake this.
    (isWatching ? log.tell : log.ask)("print");
  };
  const stream = Object.assign(new Writable({ write: (data, _, done) => done(void print(data)) }), {
    fd,
  });
  stream.write = (data, encoding, callback = encoding) => {
    if (typeof data !== "string" && !ArrayBuffer.isView(data))
      return Writable.prototype.write.call(stream, data);
    print(data, encoding);
    if (typeof callback === "function") nextTick(callback);
    return true;
  };
  Object.defineProperty(process, name, { configurable: true, enumerable: true, get: () => stream });
  patch(fs, "writeSync", (original) => (target, data, ...rest) => {
    if (target !== fd || rest.length) return original(target, data, ...rest);
    print(data);
    return Buffer.byteLength(data);
  });
}

function install() {
  capture("stdout", 1);
  capture("stderr", 2);
  watchContacts();
  watchFiles();
  const { get } = Object.getOwnPropertyDescriptor(process, "stdin");
  Object.defineProperty(process, "stdin", {
    get: () => (report("look", "/dev/stdin"), get.call(process)),
  });
  if (log.settings.startsLive) timers.goLive();
}

module.exports = { install };
