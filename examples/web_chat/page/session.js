// The open chat, and all that keeps it in step with the server. Nothing here draws.
import { Chat } from "@ai-sdk/react";
import { generateId } from "ai";
import { useSyncExternalStore } from "react";

// The chat's id is in the address, so a reload comes back to the same chat.
export const id = new URLSearchParams(location.search).get("chat") || generateId();
history.replaceState(null, "", `?${new URLSearchParams({ chat: id })}`);
export const pathOf = (chatId) => `/api/chat/${encodeURIComponent(chatId)}`;

export async function request(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

// `unsent` has each message until the server is seen to have it. It is stored, so that a reload loses none.
let view = { isLoading: true, unsent: JSON.parse(localStorage.getItem(`unsent ${id}`) ?? "[]") };
const listeners = new Set();
const subscribe = (listener) => (listeners.add(listener), () => listeners.delete(listener));
export const useSession = () => useSyncExternalStore(subscribe, () => view);

function update(changes) {
  view = { ...view, ...changes };
  listeners.forEach((listener) => listener());
}

function setUnsent(unsent) {
  update({ unsent });
  const texts = unsent.map((message) => ({ ...message, parts: message.parts.filter((part) => part.type === "text") }));
  localStorage.setItem(`unsent ${id}`, JSON.stringify(texts)); // files would not fit
}

function isEveryApprovalAnswered({ messages }) {
  const states = messages.at(-1).parts.map((part) => part.state);
  return states.includes("approval-responded") && !states.includes("approval-requested");
}

// `edits` has the arguments that a person has changed, by approval.
let edits = {};
const newChat = (messages) => new Chat({ id, messages, onFinish, onError, onData });
const isBusy = () => ["submitted", "streaming"].includes(view.chat.status);
export const textOf = (message) => message.parts.map((part) => (part.type === "text" ? part.text : "")).join("");
view.chat = newChat([]);

function onFinish({ isError }) {
  if (isError) setTimeout(catchUp, 500);
  else load().catch(catchUp);
}

function onError(error) {
  if (!(error instanceof TypeError)) update({ problem: error.message }); // that is a cut stream, which is resumed
}

// What subagents say while they work, by the call that started each.
const callOfSubagent = {};
function onData({ type, data }) {
  if (type !== "data-subagent") return;
  const callId = (callOfSubagent[data.id] ??= data.toolCallId);
  const { name = data.name, text = "" } = view.subagents?.[callId] ?? {};
  const news = { text: data.delta, "tool-input": `\n\n\`${data.toolName}\`\n\n` }[data.event] ?? "";
  update({ subagents: { ...view.subagents, [callId]: { name, text: data.event === "start" ? "" : text + news } } });
}

async function load() {
  await stopping; // the text so far is stored by then
  const { messages: shown } = view.chat;
  const stored = await request(`${pathOf(id)}/messages`);
  if (isBusy() || view.chat.messages !== shown) return;
  const isStored = (sent) => stored.some((message) => message.id === sent.id && textOf(message) === textOf(sent));
  setUnsent(view.unsent.filter((message) => !isStored(message)));
  // After an error a `Chat` would add a resumed stream to the half that it has, so a new one takes over.
  if (view.chat.error) update({ chat: newChat(stored) });
  else view.chat.messages = stored;
  update({ isLoading: false, isOffline: false });
}

// A stream only adds to the last message. Loading shows the rest, such as another tab's turns.
let retry;
let isCatchingUp = false;
async function catchUp() {
  if (isBusy() || isCatchingUp) return;
  clearTimeout(retry);
  isCatchingUp = true;
  try {
    await load();
    if (!isBusy()) await view.chat.resumeStream();
    await load(); // for a run that has ended between the first two requests
  } catch {
    update({ isOffline: true });
  }
  isCatchingUp = false;
  if (view.isOffline || view.chat.error) retry = setTimeout(catchUp, 2000);
}
catchUp();
document.addEventListener("visibilitychange", () => document.hidden || catchUp());

// With `lastSeen`, the server refuses to drop turns that this tab has not shown.
function begin(body) {
  update({ problem: null });
  return { body: { lastSeen: view.chat.messages.findLast((message) => message.role === "user")?.id, ...body } };
}

export function send(parts, messageId = generateId()) {
  const message = { id: messageId, role: "user", parts };
  const isEdit = view.chat.messages.some((shown) => shown.id === messageId);
  setUnsent([...view.unsent.filter((other) => other.id !== messageId), message]);
  view.chat.sendMessage(isEdit ? { ...message, messageId } : message, begin());
}

export const discard = (message) => setUnsent(view.unsent.filter((other) => other !== message));
export const regenerate = () => view.chat.regenerate(begin());
export const answer = (resume) => view.chat.sendMessage(undefined, begin({ resume }));

export async function decide(approvalId, { editedArgs, ...verdict }) {
  if (editedArgs) edits[approvalId] = { ...verdict, editedArgs };
  await view.chat.addToolApprovalResponse({ id: approvalId, ...verdict });
  if (!isEveryApprovalAnswered(view.chat) || isBusy()) return;
  answer(edits);
  edits = {};
}

// `chat.stop()` would only close the response. This stops the run, and the response then ends by itself.
let stopping;
export function stop() {
  const failed = () => update({ problem: "The agent could not be stopped, and may still be working." });
  stopping = request(`${pathOf(id)}/stop`, { method: "POST" }).catch(failed);
}
