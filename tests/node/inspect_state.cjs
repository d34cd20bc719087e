// Preloaded into plain Node. At each `debugger; [a, b];` it prints those variables, as the
// inspector sees them.
const { readFileSync } = require("node:fs");
const { Session } = require("node:inspector");

const lines = readFileSync(process.argv[1], "utf8").split("\n");

globalThis.describe = function describe(value) {
  if (typeof value === "number" && !Number.isFinite(value)) return "nan";
  if (typeof value !== "object" || value === null) return value ?? null;
  if (Array.isArray(value)) return Array.from(value, describe);
  if (value instanceof Set) return { set: [...value].sort() };
  const entries = value instanceof Map ? [...value] : Object.entries(value);
  return Object.fromEntries(entries.map(([key, item]) => [key, describe(item)]));
};

const session = new Session();
session.connect();
session.post("Debugger.enable");
session.on(
  "Debugger.paused",
  ({
    params: {
      callFrames: [{ callFrameId, location }],
    },
  }) => {
    const expression = `JSON.stringify(describe(${lines[location.lineNumber].slice(10, -1)}))`;
    session.post("Debugger.evaluateOnCallFrame", { callFrameId, expression }, (_, { result }) => {
      console.log(`[${location.lineNumber + 1}, ${result.value}]`);
    });
  },
);
