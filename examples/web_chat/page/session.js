// The open chat, and all that keeps it in step with the server. Nothing here draws.
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, generateId } from "ai";
import { useSyncExternalStore } from "react";
import { pathOf, request } from "./api.js";
import { markUsed, newChatId, read, write } from "./storage.js";

// The chat's id is in the address, so a reload comes back to the same chat.
export const id = new URLSearchParams(location.search).get("chat") || newChatId();
history.replaceState(null, "", `?${new URLSearchParams({ chat: id })}`);

let view = { chat: new Chat({ id }), isLoading: true, unsent: [], decisions: {}, subagents: {} };
const listeners = new Set();
const subscribe = (listener) => (listeners.add(listener), () => listeners.delete(listener));
export const useSession = () => useSyncExternalStore(subscribe, () => view);

function update(changes) {
  view = { ...view, ...changes };
  listeners.forEach((listener) => listener());
}

// --- Showing what the server has ---

let isAccepted; // whether the server took the latest request
let isWhole; // whether its stream came to its end
let lastSeen; // the version of the chat that is shown. With it, the server refuses to drop what this tab has missed.
let response; // to the latest request, once it has begun
const noteVersion = ({ headers }) => (lastSeen = headers.get("x-chat-version") ?? lastSeen);

const transport = new DefaultChatTransport({
  // The server has the history, so only the last message is posted.
  prepareSendMessagesRequest: ({ messages, trigger, messageId, body }) => ({
    body: { id, message: messages.at(-1), trigger, messageId, lastSeen, ...body },
  }),
  async fetch(url, options) {
    const got = await (response = fetch(url, options));
    isAccepted = got.ok;
    noteVersion(got);
    if (got.status === 200) {
      markUsed(id);
      update({ changedAt: Date.now() });
    }
    return got;
  },
});

// Each request gets a `Chat` of its own, so a late answer to an earlier one cannot write over it.
function show(messages) {
  view.chat.stop();
  const onFinish = ({ finishReason }) => chat === view.chat && (isWhole = Boolean(finishReason));
  const chat = new Chat({ id, messages, transport, onData, onFinish });
  update({ chat, speaker: undefined });
  return chat;
}

// One task at a time changes the page. The signal tells it that a later one has begun.
let task = new AbortController();
function takeOver() {
  task.abort();
  task = new AbortController();
  return task.signal;
}

async function load(signal) {
  await stopping; // the text so far is stored by then
  const got = await request(`${pathOf(id)}/messages`, { signal });
  const messages = await got.json();
  signal.throwIfAborted();
  noteVersion(got);
  if (messages.length) markUsed(id);
  for (const sent of readUnsent()) if (isAmong(messages, sent)) discard(sent.id);
  update({ isLoading: false, isOffline: false, unsent: readUnsent() });
  return show(messages);
}

// A stream only adds to the last message. Loading shows the rest, such as another tab's turns.
async function catchUp({ mayBeRunning = true } = {}) {
  const signal = takeOver();
  try {
    if (mayBeRunning) {
      const chat = await load(signal);
      isWhole = true;
      await chat.resumeStream();
      if (chat.error || !isWhole) return retry(signal);
    }
    await load(signal);
    update({ changedAt: Date.now() });
  } catch {
    if (!signal.aborted) update({ isOffline: true });
    retry(signal);
  }
}
const retry = (signal) => setTimeout(() => signal.aborted || catchUp(), 1000);

// What subagents say while they work, by the call that started each. One that is a node speaks as the assistant.
const callOfSubagent = {};
function onData({ type, data }) {
  if (type !== "data-subagent") return;
  if (data.event === "start") callOfSubagent[data.id] = data.toolCallId;
  const callId = callOfSubagent[data.id];
  if (!callId) return update({ speaker: data.name });
  const { name, text } = data.event === "start" ? { name: data.name, text: "" } : view.subagents[callId];
  const news = { text: data.delta, "tool-input": `\n\n\`${data.toolName}\`\n\n` }[data.event] ?? "";
  update({ subagents: { ...view.subagents, [callId]: { name, text: text + news } } });
}

// --- Messages that the server has not been seen to have ---

export const textOf = (message) => message.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
export const isAmong = (messages, sent) => messages.some((one) => one.id === sent.id && textOf(one) === sent.text);
export const unsentFiles = {}; // by message. They would not fit in the browser's storage, so a reload drops them.

const readUnsent = () => read(`unsent ${id}`) ?? []; // afresh each time, since other tabs write it too

function setUnsent(messageId, ...replacement) {
  const unsent = [...readUnsent().filter((sent) => sent.id !== messageId), ...replacement];
  write(`unsent ${id}`, unsent.length ? unsent : undefined);
  update({ unsent });
}

export function discard(messageId) {
  setUnsent(messageId);
  if (messageId === view.sentId) update({ problem: undefined });
}

// --- What a person does ---

// Gives whether the server has answered in full.
async function submit(start, { sentId, resume } = {}) {
  const signal = takeOver();
  const { messages } = view.chat;
  const chat = show(messages);
  update({ sentId, problem: undefined, hasStopFailed: false });
  isAccepted = isWhole = false;
  await start(chat, { body: { resume } });
  update({ decisions: {} });
  if (signal.aborted) return false;
  if (!isAccepted) {
    update({ problem: chat.error?.statusCode < 500 ? chat.error.message : "That did not reach the agent." });
    show(messages);
  }
  catchUp({ mayBeRunning: !isWhole });
  return isWhole;
}

export async function send(text, files = [], messageId = generateId()) {
  unsentFiles[messageId] = files;
  setUnsent(messageId, { id: messageId, text, names: files.map((file) => file.filename) });
  const message = { id: messageId, role: "user", parts: text ? [...files, { type: "text", text }] : files };
  const isEdit = view.chat.messages.some((shown) => shown.id === messageId);
  const start = (chat, options) => chat.sendMessage(isEdit ? { ...message, messageId } : message, options);
  if (await submit(start, { sentId: messageId })) discard(messageId);
}

export const regenerate = () => submit((chat, options) => chat.regenerate(options));
export const answer = (resume) => submit((chat, options) => chat.sendMessage(undefined, options), { resume });

// The agent takes all of a pause's decisions at once, so they are held until the last is made.
export function decide(approvalId, decision) {
  const decisions = { ...view.decisions, [approvalId]: decision };
  update({ decisions });
  const asked = view.chat.lastMessage.parts.filter((part) => part.state === "approval-requested");
  if (!asked.every((part) => decisions[part.approval.id])) return;
  answer(Object.fromEntries(asked.map(({ approval }) => [approval.id, decisions[approval.id]])));
}

// `chat.stop()` would only close the response. This stops the run, and the response then ends by itself.
let stopping;
export function stop() {
  update({ hasStopFailed: false });
  const post = () => request(`${pathOf(id)}/stop`, { method: "POST" });
  // A stop can overtake its message on the way to another worker, so an early one is repeated once the run exists.
  const early = view.chat.status === "submitted" && response;
  stopping = post()
    .then(() => early && early.then(post, () => {}))
    .catch(() => update({ hasStopFailed: true }));
}

catchUp();
// A hidden tab's stream may have died with no sign. But to close a request that waits its turn would withdraw it.
document.addEventListener("visibilitychange", () => document.hidden || view.chat.status === "submitted" || catchUp());
