// What a page does with each real client, behind one set of methods. The tests call them through `main.mjs`.
import { setTimeout as sleep } from "node:timers/promises";
import { HttpAgent } from "@ag-ui/client";
import * as ai6 from "ai6";
import * as ai7 from "ai7";

class Page {
  work = Promise.resolve();
  errors = [];
  events = [];
  waiters = new Set();
  extras = () => ({});

  constructor(url, id, user) {
    Object.assign(this, { url, id, headers: { "x-user": user } });
  }

  fetch(route, method = "GET") {
    return fetch(`${this.url}/${encodeURIComponent(this.id)}/${route}`, { method, headers: this.headers });
  }

  async stored() {
    return (await this.fetch("messages")).json();
  }

  async workOf(toolCallId) {
    return (await this.fetch(`messages?${new URLSearchParams({ toolCallId })}`)).json();
  }

  async stores(text) {
    while (!JSON.stringify(await this.stored()).includes(text)) await sleep(100);
  }

  // The client's `fetch`.
  request = async (...values) => {
    const response = await fetch(...values);
    this.isAnswered = true;
    this.lastSeen = response.headers.get("x-chat-version") ?? this.lastSeen;
    this.changed();
    return response;
  };

  // The response has begun, so its run exists or has long been waiting for its turn.
  hasResponse() {
    return this.when(() => this.isAnswered);
  }

  // From now on it does as the manual's recipes do. Until then its client is as it comes.
  sayLastSeen() {
    this.extras = () => ({ lastSeen: this.lastSeen });
  }

  pressStop() {
    this.stopping = this.fetch("stop", "POST");
  }

  async stop() {
    await this.fetch("stop", "POST");
  }

  // Approves the cards that show `text`, and rejects the others.
  approve(text) {
    return this.decide(this.cards().map((card) => ({ approved: card.includes(text) })));
  }

  async load() {
    const response = await this.fetch("messages");
    this.lastSeen = response.headers.get("x-chat-version");
    return response.json();
  }

  async shown() {
    await this.stopping;
    this.isAnswered = false;
    const stored = await this.stored();
    return { messages: this.messages, stored, errors: this.errors.splice(0), events: this.events.splice(0) };
  }

  changed = () => this.waiters.forEach((check) => check());

  when(condition) {
    return new Promise((resolve) => {
      const check = () => condition() && this.waiters.delete(check) && resolve();
      this.waiters.add(check);
      check();
    });
  }

  sees(text) {
    return this.when(() => JSON.stringify(this.messages).includes(text));
  }
}

class AiSdkPage extends Page {
  async open(ai, tools) {
    const page = this;
    const state = new Proxy(
      {
        status: "ready",
        messages: await this.load(),
        pushMessage(message) {
          this.messages = [...this.messages, structuredClone(message)];
        },
        replaceMessage(index, message) {
          this.messages = this.messages.with(index, structuredClone(message));
        },
        snapshot: (value) => structuredClone(value),
      },
      { set: (target, key, value) => (Reflect.set(target, key, value), page.changed(), true) },
    );
    this.ai = ai;
    this.chat = new (class extends ai.AbstractChat {})({
      id: this.id,
      state,
      transport: new ai.DefaultChatTransport({
        api: this.url,
        headers: this.headers,
        fetch: this.request,
        body: () => this.extras(),
      }),
      sendAutomaticallyWhen: (chat) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
      onToolCall: ({ toolCall: { toolName, toolCallId } }) => {
        const { output, error } = tools[toolName] ?? { error: `${toolName} is not the page's to run` };
        const result = error ? { state: "output-error", errorText: error } : { output };
        this.events.push({ type: "ran", toolName });
        this.chat.addToolOutput({ tool: toolName, toolCallId, ...result });
      },
      onData: (part) => this.events.push(part),
      onError: (error) => this.errors.push(error.message),
    });
  }

  get messages() {
    return this.chat.messages;
  }

  send(text, files = []) {
    this.work = this.chat.sendMessage({ text, files: files.map((file) => ({ type: "file", ...file })) });
  }

  edit(index, text) {
    this.work = this.chat.sendMessage({ text, messageId: this.messages.filter(isUsers)[index].id });
  }

  regenerate() {
    this.work = this.chat.regenerate();
  }

  get asked() {
    return this.messages.at(-1).parts.filter((part) => part.state === "approval-requested");
  }

  cards() {
    return this.asked.map((part) => JSON.stringify(part.input));
  }

  async decide(verdicts) {
    const { asked } = this;
    if (asked.length !== verdicts.length) throw new Error(`${asked.length} approvals are pending`);
    if (verdicts.some((verdict) => verdict.editedArgs)) {
      const resume = Object.fromEntries(asked.map((part, index) => [part.approval.id, verdicts[index]]));
      return void (this.work = this.chat.sendMessage(undefined, { body: { resume } }));
    }
    this.work = this.when(() => this.chat.status === "submitted"); // the client sends them by itself
    for (const [index, part] of asked.entries()) {
      await this.chat.addToolApprovalResponse({ id: part.approval.id, ...verdicts[index] });
    }
  }

  answer(value) {
    const [{ id }] = this.messages.at(-1).metadata.interrupts;
    this.work = this.chat.sendMessage(undefined, { body: { resume: { [id]: value } } });
  }

  resume() {
    this.work = this.chat.resumeStream();
  }

  leave() {
    return this.chat.stop();
  }

  async finish() {
    await this.work;
    do {
      await this.when(() => ["ready", "error"].includes(this.chat.status));
      await new Promise(setImmediate); // a request that the client makes by itself has begun by then
    } while (!["ready", "error"].includes(this.chat.status));
    const shown = await this.shown();
    const messages = shown.stored.filter((message) => message.parts.length);
    if (messages.length) await this.ai.validateUIMessages({ messages });
    return shown;
  }
}

class AgUiPage extends Page {
  async open(tools) {
    const messages = await this.load();
    this.tools = tools;
    this.agent = new HttpAgent({ url: this.url, threadId: this.id, headers: this.headers, initialMessages: messages });
    this.agent.fetch = this.request;
    this.agent.pendingInterrupts = messages.at(-1)?.metadata?.interrupts ?? [];
    this.agent.subscribe({
      onEvent: ({ event }) => {
        this.events.push(event);
        this.lastSeen = event.metadata?.chatVersion ?? this.lastSeen;
      },
      onMessagesChanged: this.changed,
      onRunErrorEvent: ({ event }) => void this.errors.push(event.message),
      onRunFinishedEvent: ({ pendingToolCallIds }) => void (this.pending = pendingToolCallIds),
    });
  }

  get messages() {
    return this.agent.messages;
  }

  run(parameters) {
    this.work = this.runWithTools(parameters).catch((error) => this.errors.push(error.message));
  }

  async runWithTools(parameters) {
    this.pending = [];
    const tools = Object.keys(this.tools).map((name) => ({ name, description: name }));
    await this.agent.runAgent({ tools, forwardedProps: this.extras(), ...parameters });
    const calls = this.messages.flatMap((message) => message.toolCalls ?? []);
    for (const toolCallId of this.pending ?? []) {
      const toolName = calls.find((call) => call.id === toolCallId).function.name;
      const { output = "", error } = this.tools[toolName];
      this.events.push({ type: "ran", toolName });
      this.agent.addMessage({ id: crypto.randomUUID(), role: "tool", toolCallId, content: output, error });
    }
    if (this.pending?.length) await this.runWithTools();
  }

  send(text, files = []) {
    const parts = files.map(({ url, mediaType, filename }) => ({
      type: mediaType.startsWith("image/") ? "image" : "document",
      source: { type: url.startsWith("data:") ? "data" : "url", value: url.split(",").at(-1), mimeType: mediaType },
      metadata: filename && { filename },
    }));
    const content = files.length ? [...parts, { type: "text", text }] : text;
    this.agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    this.run();
  }

  edit(index, content) {
    const message = this.messages.filter(isUsers).at(index);
    const earlier = this.messages.slice(0, this.messages.indexOf(message));
    this.agent.setMessages([...earlier, { ...message, content: content ?? message.content }]);
    this.run({ resume: this.agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "cancelled" })) });
  }

  regenerate() {
    this.edit(-1);
  }

  cards() {
    const calls = this.messages.flatMap((message) => message.toolCalls ?? []);
    const callOf = ({ toolCallId }) => calls.find((call) => call.id === toolCallId);
    return this.agent.pendingInterrupts.map((interrupt) => callOf(interrupt).function.arguments);
  }

  catchUp() {
    this.agent.setMessages([]);
    this.run();
  }

  decide(payloads) {
    const asked = this.agent.pendingInterrupts;
    if (asked.length !== payloads.length) throw new Error(`${asked.length} interrupts are pending`);
    const answers = payloads.map((payload) => (payload ? { status: "resolved", payload } : { status: "cancelled" }));
    this.run({ resume: asked.map(({ id }, index) => ({ interruptId: id, ...answers[index] })) });
  }

  answer(value) {
    this.decide([value]);
  }

  resume() {
    this.work = (async () => {
      const response = await this.fetch("stream");
      if (response.status === 204) return;
      this.agent.pendingInterrupts = []; // a run is going, so they have been answered
      const { fetch } = this.agent;
      this.agent.fetch = async () => ((this.agent.fetch = fetch), response);
      await this.runWithTools();
    })().catch((error) => this.errors.push(error.message));
  }

  leave() {
    this.agent.abortRun();
  }

  async finish() {
    await this.work;
    return this.shown();
  }
}

const isUsers = (message) => message.role === "user";

export async function openPage(client, url, id, user, tools) {
  const page = new (client === "ag-ui" ? AgUiPage : AiSdkPage)(url, id, user);
  await (client === "ag-ui" ? page.open(tools) : page.open({ ai6, ai7 }[client], tools));
  return page;
}
