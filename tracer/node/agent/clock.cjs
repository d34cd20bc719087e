// The time and the random numbers that the program reads. Times are nanoseconds since the start.
"use strict";

const { log, patch } = require("./log.cjs");

const { epoch, isDatePinned, seed } = log.settings;
const MILLISECOND = 1e6;
/** Where `process.hrtime` starts. Programs take 0 for "long ago". */
const UPTIME = 100_000_000_000_000n;
/** A reading takes this long. After so many without a rest, each takes longer than the last. */
const [READING, FREE_READINGS, READINGS_TO_DOUBLE] = [1000, 250_000, 25_000];

const realHrtime = process.hrtime.bigint;
const realDate = Date.now;
const realTime = () => Number(realHrtime() - started);
const started = realHrtime();
/** The real time that a step may take without counting as untraced work. */
const STEP_ALLOWANCE = 100_000;
/** The real time of the last reading, less that of the steps before it. */
let untracedTime = null;
let liveOffset = 0;
/** The time that readings have taken, and that timers have not yet seen. */
let owed = 0;
let [readings, idleCost, lastReading] = [0, READING, -1];

const clock = {
  MILLISECOND,
  realTime,
  now: 0,
  isLive: false,
  isSeeded: seed !== null,
  hasDrawn: false,
  wasRead: false,
  onCharge() {},
  onLongCall() {},

  moveTo(now) {
    if (now <= clock.now) return;
    log.add(["clock", (clock.now = now)]);
  },

  /** The program has waited, which ends any spin on the clock. */
  rest() {
    [readings, idleCost] = [0, READING];
    clock.excuse();
  },

  /** The real time since the last reading is none of the program's. */
  excuse() {
    untracedTime = null;
  },

  keepUp() {
    if (clock.isLive) clock.moveTo(present());
  },

  goLive() {
    liveOffset = clock.now + owed - realTime();
    clock.isLive = true;
  },
};

const present = () => (clock.isLive ? realTime() + liveOffset : clock.now + owed);

/** Whether the program has done nothing since its last reading but come round to this one. */
function onlyWaits() {
  const { steps, count } = log;
  const since = count - lastReading;
  lastReading = count;
  if (since > 4) return false;
  return steps
    .slice(steps.length - Math.min(since, steps.length))
    .every(([kind]) => kind === "line");
}

/** A program that times a long call of a library must not be told that it took no time. */
function noticeLongCall() {
  const before = untracedTime;
  untracedTime = realTime() - log.count * STEP_ALLOWANCE;
  if (before !== null && untracedTime - before >= 1e9) clock.onLongCall(untracedTime - before);
}

function read() {
  log.unseen++;
  clock.wasRead = true;
  if (!clock.isLive) noticeLongCall();
  if (clock.isLive) return present();
  const doublings = Math.min(
    Math.floor(Math.max(++readings - FREE_READINGS, 0) / READINGS_TO_DOUBLE),
    10,
  );
  idleCost = onlyWaits() ? Math.min(idleCost * 1.01, MILLISECOND) : READING;
  owed += Math.max(Math.floor(idleCost), READING << doublings);
  if (owed >= MILLISECOND) {
    clock.moveTo(clock.now + owed);
    owed = 0;
    log.note("clock", clock.now);
    clock.onCharge();
  }
  return present();
}

function date() {
  const elapsed = read();
  return clock.isLive && !isDatePinned ? realDate() : Math.floor(epoch + elapsed / MILLISECOND);
}

function patchClocks() {
  patch(Date, "now", () => date);
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: (real) => new real(date()).toString(),
    construct: (real, args, subclass) =>
      Reflect.construct(real, args.length ? args : [date()], subclass),
  });
  const hrtime = () => UPTIME + BigInt(read());
  patch(Object.getPrototypeOf(performance), "now", () => () => read() / MILLISECOND);
  patch(process, "uptime", () => () => read() / 1e9);
  patch(process, "hrtime", () => ([seconds, nanoseconds] = [0, 0]) => {
    const time = hrtime() - BigInt(seconds) * 1_000_000_000n - BigInt(nanoseconds);
    return [Number(time / 1_000_000_000n), Number(time % 1_000_000_000n)];
  });
  process.hrtime.bigint = hrtime;
}

/** A Weyl sequence through MurmurHash3's finaliser. Two draws fill a double's 53 bits. */
function patchRandom() {
  let state = seed;
  const draw = () => {
    let bits = (state = (state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  };
  patch(Math, "random", (random) => () => {
    log.unseen++;
    if (!clock.isSeeded) return random();
    clock.hasDrawn = true;
    return ((draw() >>> 5) * 2 ** 26 + (draw() >>> 6)) / 2 ** 53;
  });
}

clock.install = () => {
  patchClocks();
  patchRandom();
};

module.exports = clock;
