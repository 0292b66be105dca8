// Answers each line of `[page, method, arguments]` on stdin with one of `{ result }` or `{ error }`.
import { createInterface } from "node:readline";
import { openPage } from "./pages.mjs";

const pages = new Map();
const warnings = []; // the AG-UI client only warns of what it has had to strip or skip
console.warn = (...words) => warnings.push(words.join(" "));

for await (const line of createInterface({ input: process.stdin })) {
  const [name, method, values] = JSON.parse(line);
  let timer;
  const late = new Promise((_, reject) => (timer = setTimeout(reject, 60_000, new Error(`${method} never ended`))));
  const call = async () =>
    method === "open" ? void pages.set(name, await openPage(...values)) : pages.get(name)[method](...values);
  const reply = await Promise.race([call(), late]).then(
    (result) => ({ result }),
    (error) => ({ error: error.stack }),
  );
  clearTimeout(timer);
  console.log(JSON.stringify({ ...reply, warnings: warnings.splice(0) }));
}
process.exit();
