// Runners take queued tasks, or sleep until one comes.

const CONCURRENCY = 2;
const TASKS = 10;
const FAIL = 0;

const taskQueue = [];
const consumerQueue = [];

function takeTask(resolve) {
  if (taskQueue.length > 0) resolve(taskQueue.shift());
  else consumerQueue.push(resolve);
}

async function runner() {
  for (;;) {
    const job = await new Promise(takeTask);
    try {
      await job();
    } catch {}
  }
}

function addTask(task) {
  return new Promise((resolve, reject) => {
    function job() {
      const outcome = task();
      outcome.then(resolve, reject);
      return outcome;
    }
    if (consumerQueue.length > 0) consumerQueue.shift()(job);
    else taskQueue.push(job);
  });
}

const createTask = (number) => () =>
  new Promise((resolve, reject) => {
    if (number === FAIL) setTimeout(reject, 2000, new Error(`Task: ${number} failed`));
    else setTimeout(resolve, 2000, `Task: ${number} done`);
  });

for (let started = 0; started < CONCURRENCY; started++) runner();
for (let number = 1; number <= TASKS; number++) {
  addTask(createTask(number))
    .then(console.log)
    .catch((error) => console.log(error.message));
}
