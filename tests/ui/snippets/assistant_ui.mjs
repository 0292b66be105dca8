// Says hello, edits that into a request for an email, reloads, approves, and then stops a reply.
import { setTimeout as sleep } from "node:timers/promises";
import { useAgUiRuntime } from "@assistant-ui/react-ag-ui";
import { createElement } from "react";
import { create } from "react-test-renderer";
import { optionsFor } from "./block.mjs";

const { fetch: plainFetch } = globalThis;
let hasAskedForHistory;
globalThis.fetch = (url, options) => {
  hasAskedForHistory ||= String(url).endsWith("/messages");
  return plainFetch(url, { ...options, headers: { ...options?.headers, cookie: "user=ana" } });
};

let runtime;
const state = () => runtime.thread.getState();
const shows = (text) => JSON.stringify(state().messages).includes(text);

async function until(condition) {
  for (const deadline = Date.now() + 30_000; !(runtime && condition()); await sleep(20)) {
    if (Date.now() > deadline) throw new Error(`Never ${condition}: ${JSON.stringify(runtime && state().messages)}`);
  }
}

function open() {
  const options = optionsFor(process.env.AGENT_URL, process.env.CHAT);
  runtime = undefined;
  hasAskedForHistory = false; // `isLoading` is also false before the loading begins
  create(createElement(() => void (runtime = useAgUiRuntime(options))));
  return until(() => hasAskedForHistory && !state().isLoading);
}

await open();
runtime.thread.append("hi");
await until(() => shows("friend") && !state().isRunning);
const { composer } = runtime.thread.getMessageByIndex(0);
composer.beginEdit();
composer.setText("email");
composer.send();
await until(() => runtime.unstable_getPendingInterrupts().length && !state().isRunning);

await open();
await until(() => runtime.unstable_getPendingInterrupts().length);
const [{ id }] = runtime.unstable_getPendingInterrupts();
await runtime.unstable_submitInterruptResponses([{ interruptId: id, status: "resolved", payload: { approved: true } }]);
await until(() => shows("Result: sent") && !state().isRunning);

runtime.thread.append("hesitate");
await until(() => shows("Before"));
runtime.thread.cancelRun();
await until(() => !state().isRunning);
await sleep(200);
process.exit();
