// Finds the turns of the loop in which a zero timer races an immediate, for a search to decide.
//
// An immediate that a timer or an I/O callback sets runs before Node looks at its timers again. One
// that the script or another immediate sets does not: it loses if that turn starts late.
"use strict";

const { setImmediate } = require("node:timers");
const { log } = require("./log.cjs");

const { nextTick } = process;
const { queueMicrotask } = globalThis;
let [areTimersNext, isAwaited] = [false, false];

module.exports = {
  /** The script or an immediate starts. What is noted here lasts until its microtasks have run. */
  timersComeNext() {
    if (!log.settings.choosesSleeps) return;
    areTimersNext = true;
    queueMicrotask(() => nextTick(() => (areTimersNext = false)));
  },

  /** An immediate is about to be set. If timers can overtake it, `decide` runs just before it. */
  beforeImmediate(decide) {
    if (!areTimersNext || isAwaited) return;
    isAwaited = true;
    setImmediate(() => {
      isAwaited = false;
      decide();
    });
  },
};
