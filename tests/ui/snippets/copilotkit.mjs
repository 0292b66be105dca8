import { AGENT_URL, CHAT, end, network, note, plainFetch, until } from "./browser.mjs";
import { CopilotKitCore } from "@copilotkit/core";
import { copilotRuntimeNextJSAppRouterEndpoint } from "@copilotkit/runtime";
import { answer, catchUp, edit, keepInStep, loadSubagent, runtimeFor } from "./block.mjs";

// The page's requests go straight to the route that hosts the runtime. Its own get no cookie but what it passes on.
const runtimeUrl = "http://127.0.0.1/copilotkit";
const asPage = network.send;
let onAppResponse;
network.send = async (url, options) => {
  if (String(url).includes("/messages?")) return asPage(url, options);
  if (String(url) !== runtimeUrl) return plainFetch(url, options).then((response) => (onAppResponse?.(response), response));
  const request = new Request(url, options);
  request.headers.set("cookie", "user=ana");
  return copilotRuntimeNextJSAppRouterEndpoint({ runtime: runtimeFor(request), endpoint: "/copilotkit" }).handleRequest(request);
};
globalThis.window = { location: new URL(runtimeUrl) }; // without one, the core never connects

async function open() {
  const copilotkit = new CopilotKitCore({ runtimeUrl, runtimeTransport: "single" });
  await until((check) => copilotkit.subscribe({ onAgentsChanged: check }), () => copilotkit.getAgent("default"));
  const agent = Object.assign(copilotkit.getAgent("default"), { threadId: CHAT });
  keepInStep(copilotkit, agent);
  await catchUp(copilotkit, agent);

  function send(content) {
    agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return copilotkit.runAgent({ agent });
  }

  const shows = (text) =>
    until(
      (check) => agent.subscribe({ onRunFinalized: check }),
      () => agent.messages.at(-1)?.content === text && !agent.isRunning,
    );

  return { copilotkit, agent, send, shows };
}

const stale = await open();
stale.agent.setState({ tone: "dry", heard: "forged" });
await stale.send("hi");
note("state", stale.agent.state);

await (await open()).send("email");
const { copilotkit, agent, send } = await open();
note("state after a reload", agent.state);
await answer(copilotkit, agent, { [agent.pendingInterrupts[0].id]: { approved: true } });
note("approved", agent.messages);

await edit(stale.copilotkit, stale.agent, stale.agent.messages[0].id, "count");
await stale.shows("Result: sent to a@example.com");
note("stale", stale.agent.messages);

await send("email");
await edit(copilotkit, agent, agent.messages[0].id, "count");
note("edited", agent.messages);

// What CopilotKit's own Regenerate button does, in a tab that has missed that edit.
stale.agent.setMessages(stale.agent.messages.slice(0, 1));
await stale.copilotkit.runAgent({ agent: stale.agent });
await stale.shows("1 messages");
note("stale regeneration", stale.agent.messages);

const reply = send("hesitate");
await until((check) => agent.subscribe({ onMessagesChanged: check }), () => agent.messages.at(-1).content === "Before ");
copilotkit.stopAgent({ agent });
await reply;
await send("weather");
note("stopped", agent.messages);

const reloaded = (await open()).agent;
await loadSubagent(reloaded, AGENT_URL, reloaded.messages.findLast(({ toolCalls }) => toolCalls).toolCalls[0].id);
note("reloaded", reloaded.messages);

const suggested = new Promise((resolve) => (onAppResponse = resolve));
copilotkit.addSuggestionsConfig({ instructions: "email", available: "always" });
copilotkit.reloadSuggestions("default");
note("suggestions", (await suggested).status);
end();
