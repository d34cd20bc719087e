// In which order do the letters print?

async function greet() {
  console.log("A");
  await Promise.resolve();
  console.log("B");
}

function firstTimer() {
  console.log("C");
  Promise.resolve().then(() => console.log("D"));
}

setTimeout(firstTimer, 0);
setTimeout(() => console.log("E"), 0);
Promise.resolve().then(() => console.log("F")).then(() => console.log("G"));
greet();
process.nextTick(() => console.log("H"));
console.log("I");
