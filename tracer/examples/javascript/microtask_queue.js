// A listener that awaits a resolved promise still starves the loop.

const queue = [];

async function listen() {
  for (;;) {
    if (queue.length === 0) {
      await Promise.resolve();
      continue;
    }
    await queue.shift()();
  }
}

function sleep3Seconds() {
  const expire = (resolve) => resolve(console.log("Time expired. Resolving!"));
  return new Promise((resolve) => setTimeout(expire, 3000, resolve));
}

queue.push(...Array(4).fill(sleep3Seconds));
listen();

setTimeout(console.log, 10_000, "First timeout run");
setTimeout(console.log, 15_000, "Second timeout run");
