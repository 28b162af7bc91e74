const { execFileSync } = require("child_process");
const fs = require("fs");
const { Worker } = require("worker_threads");

const sides = fs.readFileSync("/dev/stdin", "utf8").trim().split(" ").map(Number);
const source = "const w = require('worker_threads'); w.parentPort.postMessage(Math.hypot(...w.workerData))";
new Worker(source, { eval: true, workerData: sides }).on("message", async (length) => {
  await fs.promises.writeFile("é.txt", `héllo ${length}\n`);
  process.stdout.write(execFileSync("cat", ["é.txt"]));
});
