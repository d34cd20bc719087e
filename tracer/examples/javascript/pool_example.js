// A pool of workers runs tasks with a concurrency limit.

const LIMIT = 2;
const TICKS = [10, 1, 2, 1];

let running = 0;
let peak = 0;
const finished = [];

async function waitTurns(turns) {
  while (turns-- > 0) await null;
}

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

const task = (name, turns) => async () => {
  peak = Math.max(peak, ++running);
  await waitTurns(turns);
  running -= 1;
  finished.push(name);
  return name.toUpperCase();
};

const tasks = TICKS.map((turns, position) => task(String.fromCharCode(97 + position), turns));
pool(tasks, LIMIT).then((results) => {
  console.log(`results in input order: ${results}`);
  console.log(`finished order: ${finished}`);
  console.log(`peak concurrency: ${peak}`);
});
