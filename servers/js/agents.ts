/** Agents made by `createAgent`, on a model that chunks its replies as Anthropic's client does. */

import { randomUUID } from "node:crypto";

import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type AIMessageChunkFields, type BaseMessage } from "@langchain/core/messages";
import { createAgent, humanInTheLoopMiddleware, tool } from "langchain";
import { z } from "zod";

import { add, Scripted, search } from "./graphs.ts";

/** Thinks, then asks for `calls`. Once a result is in, it says `answer`. */
class Provider extends Scripted {
  constructor(
    private calls: [string, object][],
    private answer: string[],
  ) {
    super([]);
  }

  bindTools() {
    return this;
  }

  _streamResponseChunks(messages: BaseMessage[], options: unknown, run?: CallbackManagerForLLMRun) {
    const isAnswered = messages.at(-1)?.type === "tool";
    const body = isAnswered ? this.answer.map((text) => ({ content: [{ type: "text", index: 0, text }] })) : this.asking();
    const chunks = [
      {
        id: `msg_${randomUUID()}`,
        content: [],
        response_metadata: { model_name: "scripted-1" },
        usage_metadata: { input_tokens: 10, output_tokens: 0, total_tokens: 10 },
      },
      ...body,
      {
        content: [],
        additional_kwargs: { stop_reason: isAnswered ? "end_turn" : "tool_use" },
        usage_metadata: { input_tokens: 0, output_tokens: 4, total_tokens: 4 },
      },
    ].map((chunk: any) => ({ ...chunk, response_metadata: { ...chunk.response_metadata, model_provider: "anthropic" } }));
    return new Scripted(chunks)._streamResponseChunks(messages, options, run);
  }

  private asking(): AIMessageChunkFields[] {
    const thoughts = ["Let me ", "see."].map((reasoning) => ({ content: [{ type: "reasoning", index: 0, reasoning }] }));
    const pieces = this.calls.flatMap(([name, args], position) => [
      { index: position + 1, name, id: `toolu_${randomUUID()}`, args: "" },
      { index: position + 1, args: JSON.stringify(args).slice(0, 4) },
      { index: position + 1, args: JSON.stringify(args).slice(4) },
    ]);
    return [...thoughts, ...pieces.map((piece) => ({ content: [], tool_call_chunks: [piece] }))];
  }
}

/** A model that does not stream. */
class Whole extends BaseChatModel {
  _llmType() {
    return "whole";
  }

  bindTools() {
    return this;
  }

  async _generate(messages: BaseMessage[]) {
    const call = { id: randomUUID(), name: "add", args: { a: 2, b: 3 } };
    const isAnswered = messages.at(-1)?.type === "tool";
    const message = new AIMessage(isAnswered ? { content: "Five." } : { content: "Adding.", tool_calls: [call] });
    return { generations: [{ message, text: message.text }] };
  }
}

export const wholeReplies = createAgent({ model: new Whole({}), tools: [add] }).graph;

const sendEmail = tool(({ to }) => `sent to ${to}`, {
  name: "send_email",
  description: "Send an email.",
  schema: z.object({ to: z.string() }),
});

export const assistant = createAgent({
  model: new Provider([["send_email", { to: "ana" }]], ["It is ", "done."]),
  tools: [sendEmail],
  middleware: [humanInTheLoopMiddleware({ interruptOn: { send_email: true } })],
}).graph;

const researcher = createAgent({
  name: "researcher",
  model: new Provider([["search", { query: "otters" }]], ["They ", "float."]),
  tools: [search],
});

const research = tool(
  async ({ topic }) => (await researcher.invoke({ messages: [{ role: "user", content: topic }] })).messages.at(-1)?.text,
  { name: "research", description: "Ask the researcher.", schema: z.object({ topic: z.string() }) },
);

export const supervisor = createAgent({
  model: new Provider(
    [
      ["research", { topic: "otters" }],
      ["research", { topic: "seals" }],
    ],
    ["Both ", "float."],
  ),
  tools: [research],
}).graph;
