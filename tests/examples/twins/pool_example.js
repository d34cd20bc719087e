const { limit = 2, ticks = [10, 1, 2, 1] } = JSON.parse(process.argv[2] ?? "{}");

let running = 0;
let peak = 0;
const finished = [];

async function waitTurns(turns) {
  while (turns-- > 0) await null;
}

async function pool(tasks, size) {
  const results = tasks.map(() => null);
  let nextIndex = 0;
  const worker = async () => {
    while (nextIndex < tasks.length) {
      const index = nextIndex;
      nextIndex += 1;
      results[index] = await tasks[index]();
    }
  };
  const workers = [];
  while (workers.length < size) workers.push(worker());
  await Promise.all(workers);
  return results;
}

const tasks = ticks.map((turns, position) => async () => {
  const name = String.fromCharCode(97 + position);
  peak = Math.max(peak, ++running);
  await waitTurns(turns);
  running -= 1;
  finished.push(name);
  return name.toUpperCase();
});

pool(tasks, limit).then((results) => {
  console.log(`results in input order: ${results}`);
  console.log(`finished order: ${finished}`);
  console.log(`peak concurrency: ${peak}`);
});
