// Asks for an email, reloads during the pause and approves. Prints the last message's parts.
import { openChat } from "./block.mjs";

// What a browser adds: the page's origin, and its cookie.
const { fetch: plainFetch } = globalThis;
globalThis.fetch = (path, options) =>
  plainFetch(process.env.AGENT_URL + path.replace("/api/chat", ""), {
    ...options,
    headers: { ...options?.headers, cookie: "user=ana" },
  });

await (await openChat(process.env.CHAT)).sendMessage({ text: "email" });
const chat = await openChat(process.env.CHAT);
const { approval } = chat.lastMessage.parts.find((part) => part.approval);
chat["~registerStatusCallback"](() => {
  if (chat.error) throw chat.error;
  if (chat.status === "ready") console.log(JSON.stringify(chat.lastMessage.parts));
});
await chat.addToolApprovalResponse({ id: approval.id, approved: true });
