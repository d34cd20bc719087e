// The agent: Node starts here, and runs the user's program under these patches.
"use strict";

const { log, patch } = require("./log.cjs");

if (parseInt(process.versions.node) < 20)
  log.ask("refuse", `needs Node 20 or later, and this is ${process.version}`);

const changes = require("./changes.cjs");
const clock = require("./clock.cjs");
const ending = require("./ending.cjs");
const { hooks, takeBack } = require("./hooks.cjs");
const modules = require("./modules.cjs");
const outside = require("./outside.cjs");
const promises = require("./promises.cjs");
const stack = require("./stack.cjs");
const then = require("./then.cjs");
const timerPromises = require("./timer_promises.cjs");
const timers = require("./timers.cjs");

const { program, argv } = log.settings;
const ADDED = / \/\*<\*\/.*?(\/\*>\*\/|$)/gs;

process.argv.splice(1, Infinity, program, ...argv);
process.execArgv.length = 0;
Object.defineProperty(globalThis, "$tracer$", { value: hooks });
patch(
  Function.prototype,
  "toString",
  (original) =>
    function () {
      return original.call(this).replace(ADDED, "");
    },
);

outside.install();
clock.install();
timers.install(modules.isLoading);
timerPromises.install();
ending.install();
changes.watchBuiltIns(takeBack);
then.install();
promises.watch();

stack.script.isModule = true;
stack.spawn(stack.script, "script");
stack.push(stack.script);
modules.runProgram(program, log.ask("load", program).format === "module");
