// A pool's task fails: reject, stop or collect.

const ON_ERROR = "reject";
const LIMIT = 2;
const FAIL = "b";

async function waitTurns(turns) {
  while (turns-- > 0) await null;
}

async function pool(tasks, size) {
  const results = new Array(tasks.length);
  const errors = [];
  let nextIndex = 0;
  async function worker() {
    while (nextIndex < tasks.length && errors.length === 0) {
      const index = nextIndex++; // trace: claims task {index}
      try {
        results[index] = await tasks[index](); // trace: stores the result at index {index}
      } catch (error) {
        if (ON_ERROR === "reject") throw error;
        if (ON_ERROR === "stop") errors.push(error);
        else results[index] = error.message;
      }
    }
  }
  await Promise.all(Array.from({ length: size }, () => worker()));
  if (errors.length > 0) throw errors[0];
  return results;
}

const task = (name, turns) => async () => {
  await waitTurns(turns);
  if (name === FAIL) throw new Error(`${name} failed`);
  console.log(`${name} finished`);
  return name.toUpperCase();
};

pool([task("a", 10), task("b", 1), task("c", 2), task("d", 1)], LIMIT).then(
  (results) => console.log(`results: ${results}`),
  (error) => console.log(`pool rejected: ${error.message}`),
);
