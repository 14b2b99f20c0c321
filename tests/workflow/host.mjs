// Stands in for the Workflow tool: runs each script with an agent() that answers as, and when, it is told.
import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";

const settled = () => new Promise(setImmediate);

async function run({ script, args, answers }) {
  const calls = [];
  const unanswered = new Map();
  let spent = 0;
  const agent = (prompt, options) => {
    calls.push({ prompt, ...options });
    return new Promise((resolve, reject) => unanswered.set(options.label, { resolve, reject }));
  };
  const body = script.replace(/^export const meta/m, "const meta");
  const globals = { agent, args, budget: { spent: () => spent } };
  const ending = runInNewContext(`(async () => {"use strict";${body}\n})()`, globals).then(
    (result) => ({ result }),
    (error) => ({ error: error.message }),
  );
  for (const [label, answer] of answers) {
    await settled();
    const asked = unanswered.get(label);
    if (!asked) return { calls, error: `${label} was not asked for` };
    unanswered.delete(label);
    spent += answer?.tokens ?? 0;
    if (answer?.throws) asked.reject(new Error(answer.throws));
    else asked.resolve(answer);
  }
  for (await settled(); unanswered.size; await settled()) {
    for (const { resolve } of unanswered.values()) resolve(null);
    unanswered.clear();
  }
  return { calls, ...(await ending) };
}

const results = [];
for (const each of JSON.parse(readFileSync(0, "utf8"))) results.push(await run(each));
process.stdout.write(JSON.stringify(results));
