// Sends the route that hosts the runtime one message, as CopilotKit's page would. Stops at STOP_AT. Prints the response.
import { copilotRuntimeNextJSAppRouterEndpoint } from "@copilotkit/runtime";
import { runtimeFor } from "./block.mjs";

const messages = [{ id: "first", role: "user", content: process.env.STOP_AT ? "hesitate" : "hi" }];
const body = { threadId: process.env.CHAT, runId: "run", messages, tools: [], context: [], state: {} };

function post(call) {
  const headers = { "content-type": "application/json", cookie: "user=ana" };
  const request = new Request("http://127.0.0.1/copilotkit", { method: "POST", headers, body: JSON.stringify(call) });
  const route = copilotRuntimeNextJSAppRouterEndpoint({ runtime: runtimeFor(request), endpoint: "/copilotkit" });
  return route.handleRequest(request);
}

const response = await post({ method: "agent/run", params: { agentId: "default" }, body });
for await (const piece of response.body) {
  const text = Buffer.from(piece).toString();
  process.stdout.write(text);
  if (process.env.STOP_AT && text.includes(process.env.STOP_AT)) {
    await post({ method: "agent/stop", params: { agentId: "default", threadId: process.env.CHAT } });
  }
}
