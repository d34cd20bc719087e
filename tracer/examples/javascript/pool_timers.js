// The pool on timers instead of ticks.

const LIMIT = 2;
const DELAYS = [1000, 100, 200, 100];

let running = 0;
let peak = 0;
const finished = [];

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function pool(tasks, size) {
  const results = new Array(tasks.length);
  let nextIndex = 0;
  async function worker() {
    while (nextIndex < tasks.length) {
      const index = nextIndex; // trace: claims task {index}
      nextIndex += 1;
      results[index] = await tasks[index](); // trace: stores the result at index {index}
    }
  }
  await Promise.all(Array.from({ length: size }, () => worker()));
  return results;
}

const task = (name, delay) => async () => {
  peak = Math.max(peak, ++running);
  await sleep(delay);
  running -= 1;
  finished.push(name);
  return name.toUpperCase();
};

const tasks = DELAYS.map((delay, position) => task(String.fromCharCode(97 + position), delay));
pool(tasks, LIMIT).then((results) => {
  console.log(`results in input order: ${results}`);
  console.log(`finished order: ${finished}`);
  console.log(`peak concurrency: ${peak}`);
});
