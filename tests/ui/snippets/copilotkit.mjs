// Sends the route that hosts the runtime one message, as CopilotKit's page would. Prints the response.
import { copilotRuntimeNextJSAppRouterEndpoint } from "@copilotkit/runtime";
import { runtimeFor } from "./block.mjs";

const messages = [{ id: "first", role: "user", content: "hi" }];
const body = { threadId: process.env.CHAT, runId: "run", messages, tools: [], context: [], state: {} };
const request = new Request("http://127.0.0.1/copilotkit", {
  method: "POST",
  headers: { "content-type": "application/json", cookie: "user=ana" },
  body: JSON.stringify({ method: "agent/run", params: { agentId: "default" }, body }),
});
const route = copilotRuntimeNextJSAppRouterEndpoint({ runtime: runtimeFor(request), endpoint: "/copilotkit" });
console.log(await (await route.handleRequest(request)).text());
