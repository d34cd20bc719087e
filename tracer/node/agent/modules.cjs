// Has Node load the user's files as Python has rewritten them.
"use strict";

const Module = require("node:module");
const { pathToFileURL } = require("node:url");
const { MessageChannel } = require("node:worker_threads");
const { log, patch } = require("./log.cjs");
const clock = require("./clock.cjs");
const { hooks } = require("./hooks.cjs");
const loader = require("./loader.cjs");
const promises = require("./promises.cjs");
const stack = require("./stack.cjs");

const { nextTick } = process;
const { then } = Promise.prototype;
let [isRegistered, importsUnderWay] = [false, 0];

/** A file's `code` and `format`, or else an `error`. */
const rewritten = (path) => log.ask("load", path);

/** Run `work` for Node's loader, whose jobs and looks at files are not the program's. */
function muted(work) {
  const { isMuted } = stack;
  stack.isMuted = true;
  try {
    return work();
  } finally {
    stack.isMuted = isMuted;
    clock.excuse();
  }
}

function hookCommonJs() {
  for (const suffix of [".js", ".ts", ".cts", ".mts"]) {
    const original = Module._extensions[suffix] ?? Module._extensions[".js"];
    Module._extensions[suffix] = (module, path) => {
      if (!loader.isTraced(path)) return original(module, path);
      const { code, format } = loader.checked(rewritten(path));
      const { top } = stack;
      if (format === "module") hookEsModules();
      try {
        module._compile(code, path, format);
      } catch (error) {
        const call = stack.top?.call;
        if (call?.isModule && call.id >= 0 && (call === stack.script || call !== top?.call)) {
          hooks.fail(call, error);
          hooks.exit(call);
        }
        throw error;
      }
    };
  }
  patch(
    Module,
    "_resolveFilename",
    (original) =>
      (request, ...rest) =>
        loader.orTypeScript(request, (each) => original.call(Module, each, ...rest)),
  );
  patch(
    Module,
    "_load",
    (original) =>
      (...args) =>
        muted(() => original.apply(Module, args)),
  );
}

/** Before Node 22.15, hooks for ES modules run on a thread of their own, which is slow to start. */
function hookEsModules() {
  if (isRegistered) return;
  isRegistered = true;
  Module.syncBuiltinESMExports();
  if (Module.registerHooks) return void Module.registerHooks(loader.inThread(rewritten));
  const { port1, port2 } = new MessageChannel();
  port1.on("message", (path) => port1.postMessage(rewritten(path))).unref();
  Module.register(pathToFileURL(require.resolve("./loader.cjs")), {
    data: { port: port2, project: log.settings.project },
    transferList: [port2],
  });
}

hooks.importing = (specifier) => {
  if (promises.isBehind) promises.catchUp();
  stack.isMuted = true;
  hookEsModules();
  return specifier;
};

hooks.imported = (promise) => {
  stack.isMuted = false;
  importsUnderWay++;
  promises.recordOf(promise).onSettled = () => {
    importsUnderWay--;
    clock.excuse();
  };
  return promise;
};

module.exports = {
  isLoading: () => importsUnderWay > 0 || stack.script.id < 0,

  runProgram(path, isEsModule) {
    loader.initialize({ project: log.settings.project });
    hookCommonJs();
    if (!isEsModule) return void Module._load(path, null, true);
    hookEsModules();
    then.call(import(pathToFileURL(path)), undefined, (error) =>
      nextTick(() => {
        throw error;
      }),
    );
  },
};
