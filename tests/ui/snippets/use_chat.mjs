import { CHAT, end, network, note, until } from "./browser.mjs";
import { openChat } from "./block.mjs";

async function open() {
  const { chat, stop } = await openChat(CHAT);
  let loaded; // the messages that the recipe last loaded
  const { get, set } = Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Object.getPrototypeOf(chat)), "messages");
  Object.defineProperty(chat, "messages", { get, set: (messages) => set.call(chat, (loaded = messages)) });

  // Does something, and waits until its turn is over and the page has loaded the chat again.
  async function turn(act) {
    loaded = undefined;
    await act(chat);
    await until(chat["~registerMessagesCallback"], () => loaded);
    return chat.messages;
  }

  const approve = () =>
    chat.addToolApprovalResponse({ id: chat.lastMessage.parts.findLast((part) => part.approval).approval.id, approved: true });
  return { chat, stop, turn, approve, send: (text) => turn(() => chat.sendMessage({ text })) };
}

// Holds the next message back until a stop has been answered, as when the two reach different workers.
const { send } = network;
let posts;
function letStopOvertake() {
  posts = 0;
  let release;
  const stopped = new Promise((resolve) => (release = resolve));
  return new Promise((isHeld) => {
    network.send = (url, options) => {
      if (url.endsWith("/stop")) return send(url, options).finally(release);
      posts += url === "/api/chat";
      isHeld();
      return stopped.then(() => send(url, options));
    };
  });
}

await (await open()).send("hi");
const stale = await open();
await (await open()).send("email");
const page = await open();
note("approved", await page.turn(page.approve));

const edit = (chat) => chat.sendMessage({ text: "count", messageId: chat.messages[0].id });
note("stale", await stale.turn(edit));
note("refusal", stale.chat.error.message);
note("edited", await stale.turn(edit));

async function stopAtOnce(act) {
  const isHeld = letStopOvertake();
  return stale.turn(() => Promise.all([act(), isHeld.then(stale.stop)]));
}

note("stopped", await stopAtOnce(() => stale.chat.sendMessage({ text: "hesitate" })));
await stale.send("email");
note("stopped approval", await stopAtOnce(stale.approve));
note("posts", posts);
end();
