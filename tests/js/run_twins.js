// Reads a JSON list of programs, runs them all in this one process, and prints each one's log.
// Each starts in a macrotask of its own, as a CommonJS script does.

const sources = JSON.parse(require("fs").readFileSync(0, "utf8"));
const runs = [];
let current;

function show(value) {
  if (value instanceof AggregateError) return `Aggregate${show(value.errors)}`;
  if (value instanceof Error) return `Error:${value.message}`;
  if (value === null || value === undefined) return "-";
  if (typeof value === "object") return `[${Object.values(value).map(show)}]`;
  return String(value);
}

function start(index) {
  const run = (current = runs[index] = { lines: [], disturbed: false });
  const immediates = new Set();
  let latestDelay = 0;

  // Node's own timers, watched for a stall of this process that lets one overtake earlier work.
  const watched = (set) => (callback, delay, ...args) =>
    set(() => {
      current = run;
      run.disturbed ||= immediates.size > 0 || delay < latestDelay;
      latestDelay = delay;
      callback(...args);
    }, delay);
  const log = (...values) => void run.lines.push(values.map(show).join(":"));
  const names = {
    log,
    console: { log },
    process: { nextTick: process.nextTick },
    setTimeout: watched(setTimeout),
    setInterval: watched(setInterval),
    setImmediate(callback, ...args) {
      const immediate = setImmediate(() => {
        current = run;
        immediates.delete(immediate);
        callback(...args);
      });
      immediates.add(immediate);
      return immediate;
    },
    clearImmediate(immediate) {
      immediates.delete(immediate);
      clearImmediate(immediate);
    },
    fail() {
      throw new Error("failed");
    },
  };
  const prelude = "async function tick(n) { for (let i = 0; i < n; i++) await null; }";
  new Function(...Object.keys(names), `${prelude}\n{${sources[index]}\n}`)(...Object.values(names));
}

process.on("unhandledRejection", (reason) => current.lines.push(`unhandled:${show(reason)}`));
process.on("rejectionHandled", () => {});
process.on("beforeExit", function startWhatIsLeft() {
  const left = [...sources.keys()].filter((index) => runs[index]?.disturbed ?? true);
  for (const index of left) setImmediate(start, index);
  if (left.length === 0) {
    process.off("beforeExit", startWhatIsLeft);
    console.log(JSON.stringify(runs.map((run) => run.lines.join(" "))));
  }
});
