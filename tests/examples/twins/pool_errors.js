const { on_error: onError = "reject", limit = 2, fail = "b" } = JSON.parse(process.argv[2] ?? "{}");

async function waitTurns(turns) {
  while (turns-- > 0) await null;
}

async function pool(tasks, size) {
  const results = tasks.map(() => null);
  const errors = [];
  let nextIndex = 0;
  const worker = async () => {
    while (nextIndex < tasks.length && errors.length === 0) {
      const index = nextIndex++;
      try {
        results[index] = await tasks[index]();
      } catch (error) {
        if (onError === "reject") throw error;
        if (onError === "stop") errors.push(error);
        else results[index] = error.message;
      }
    }
  };
  await Promise.all([...Array(size)].map(worker));
  if (errors.length > 0) throw errors[0];
  return results;
}

const task = (name, turns) => async () => {
  await waitTurns(turns);
  if (name === fail) throw new Error(`${name} failed`);
  console.log(`${name} finished`);
  return name.toUpperCase();
};

pool([task("a", 10), task("b", 1), task("c", 2), task("d", 1)], limit).then(
  (results) => console.log(`results: ${results}`),
  (error) => console.log(`pool rejected: ${error.message}`),
);
