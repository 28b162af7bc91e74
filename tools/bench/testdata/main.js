const [n, ...numbers] = require("fs").readFileSync(0, "utf8").trim().split(/\s+/).map(Number);
const values = [...new Set(numbers.slice(0, n))].sort((a, b) => a - b);
const sum = values.reduce((total, x, i) => (total + x * (i + 1)) % 1000000007, 0);
console.log(`${values.length} ${sum}`);
