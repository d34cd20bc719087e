// The listener runs only while there are tasks.

const FAIL = 0;

const queue = [];
let isProcessing = false;

function enqueue(task) {
  queue.push(task);
  if (isProcessing) return;
  isProcessing = true;
  listen();
}

async function listen() {
  while (queue.length > 0) await queue.shift()();
  isProcessing = false;
}

function sleep3Seconds(number) {
  function expire(resolve, reject) {
    if (number === FAIL) reject(new Error(`task ${number} failed`));
    else resolve(console.log("Time expired. Resolving!"));
  }
  return () => new Promise((resolve, reject) => setTimeout(expire, 3000, resolve, reject));
}

for (const number of [1, 2, 3, 4]) enqueue(sleep3Seconds(number));

setTimeout(console.log, 10_000, "First timeout run");
setTimeout(console.log, 15_000, "Second timeout run");
