import { AGENT_URL, CHAT, end, note, until } from "./browser.mjs";
import { AssistantRuntimeProvider } from "@assistant-ui/core/react";
import { useAgUiSetState, useAgUiState } from "@assistant-ui/react-ag-ui";
import { createElement, useEffect } from "react";
import { create } from "react-test-renderer";
import { useChatRuntime } from "./block.mjs";

// A line for each text and call, with a subagent's indented under its call.
function linesOf(messages) {
  return messages.flatMap(({ role, content, status }) => [
    ...content.flatMap((part) => {
      if (part.type === "text") return role === "user" ? `> ${part.text}` : part.text;
      return [`${part.toolName} = ${part.result}`, ...linesOf(part.messages ?? []).map((line) => `  ${line}`)];
    }),
    ...(status?.reason === "error" ? [`! ${status.error}`] : []),
  ]);
}

async function open() {
  const page = { errors: [] };
  const listeners = [];
  const changed = () => listeners.forEach((listener) => listener());
  const onError = (error) => page.errors.push(error.message);

  function State() {
    Object.assign(page, { state: useAgUiState(), setState: useAgUiSetState() });
    useEffect(changed);
  }

  function App() {
    const runtime = useChatRuntime(AGENT_URL, CHAT, { subagentTools: ["get_weather"], onError });
    useEffect(() => {
      page.runtime = runtime;
      changed();
      return runtime.thread.subscribe(changed);
    }, [runtime]);
    return createElement(AssistantRuntimeProvider, { runtime }, createElement(State));
  }

  page.until = (condition) => until((check) => listeners.push(check), condition);
  page.lines = () => linesOf(page.runtime.thread.getState().messages);
  page.restsAt = async (line) => {
    await page.until(() => page.lines().at(-1) === line && !page.runtime.thread.getState().isRunning);
    return page.lines();
  };
  page.send = (text) => page.runtime.thread.append(text);
  page.approve = () => {
    const [{ id }] = page.runtime.unstable_getPendingInterrupts();
    page.runtime.unstable_submitInterruptResponses([{ interruptId: id, status: "resolved", payload: { approved: true } }]);
  };
  page.editFirst = (text) => {
    const { composer } = page.runtime.thread.getMessageByIndex(0);
    composer.beginEdit();
    composer.setText(text);
    composer.send();
  };
  create(createElement(App));
  await page.until(() => page.runtime);
  return page;
}

const stale = await open();
stale.setState({ tone: "dry", heard: "forged" });
stale.send("weather");
note("subagent", await stale.restsAt("It is fine."));
await stale.until(() => stale.state?.heard !== "forged");
note("state", stale.state);

let page = await open();
note("subagent after a reload", await page.restsAt("It is fine."));
await page.until(() => page.state);
note("state after a reload", page.state);
page.send("email");
await page.restsAt("send_email = undefined");

page = await open();
await page.restsAt("send_email = undefined");
page.approve();
note("approved", await page.restsAt("Result: sent to a@example.com"));

stale.editFirst("count");
note("stale", await stale.restsAt("Result: sent to a@example.com"));
note("refusals", stale.errors);
page.editFirst("count");
note("edited", await page.restsAt("1 messages"));

page.send("hesitate");
await page.until(() => page.lines().at(-1) === "Before ");
page.runtime.thread.cancelRun();
await page.restsAt("Before ");
page.send("hi");
note("stopped", await page.restsAt("Hello there, friend."));

page.editFirst("pay");
await page.until(() => page.runtime.unstable_getPendingInterrupts().length && !page.runtime.thread.getState().isRunning);
note("subagent asks", page.lines());
page.approve();
note("subagent approved", await page.restsAt("Result: paid"));

page.send("broken");
await page.until(() => page.errors.length);
note("failed", await (await open()).restsAt("! Something went wrong. Please try again."));
end();
