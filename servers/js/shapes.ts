/** Graphs of the shapes that a stream can get wrong: parallel nodes, retries, and subgraphs that do more than talk. */

import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { interrupt, type LangGraphRunnableConfig, START, StateGraph } from "@langchain/langgraph";
import { z } from "zod";

import { agent, approve, chain, fail, reply, say, Schema, Scripted, type State, tools, words } from "./graphs.ts";

function sideBySide(name: string, nodes: Record<string, any>) {
  const builder: any = new StateGraph(Schema).addNode(nodes);
  for (const node of Object.keys(nodes)) builder.addEdge(START, node);
  return builder.compile({ name });
}

export const parallel = sideBySide("parallel", { left: say("l"), right: say("r") });

export const clashingWrites = sideBySide("clashing_writes", { left: () => ({ tokens: 1 }), right: () => ({ tokens: 2 }) });

const ask = (question: string) => () => ({ log: [`${question}=${interrupt({ question })}`] });

export const twoQuestions = sideBySide("two_questions", { first: ask("first"), second: ask("second") });

const failedOnce = new Set<string>();

function flaky(state: State, config: LangGraphRunnableConfig) {
  const thread = config.configurable?.thread_id;
  if (failedOnce.delete(thread)) return say("good")(state);
  failedOnce.add(thread);
  return reply(new Scripted([{ content: "bad " }], 0, "try again"), state);
}

export const retried = new StateGraph(Schema)
  .addNode("answer", flaky, { retryPolicy: { initialInterval: 10, jitter: false, logWarning: false } })
  .addEdge(START, "answer")
  .compile({ name: "retried" });

/** One node calls a model for itself, then two at once for its replies. */
export const twoCalls = chain("two_calls", {
  async answer(state: State) {
    await new Scripted(words("aside", 2)).invoke(state.messages);
    const models = ["a", "b"].map((prefix) => new Scripted(words(prefix, 3), 0.01));
    return { messages: await Promise.all(models.map((model) => model.invoke(state.messages))) };
  },
});

export const unstreamed = chain("unstreamed", { canned: () => ({ messages: [new AIMessage("Hello.")] }) });

export const rewrapped = chain("rewrapped", {
  answer: async (state: State) => ({ messages: [new AIMessage((await new Scripted(words("w", 5)).invoke(state.messages)).text)] }),
});

export const nestedTools = chain("nested_tools", { worker: tools, wrap_up: say("end") });
export const nestedApprove = chain("nested_approve", { child: approve });
export const nestedFail = chain("nested_fail", { child: fail });

const explode = tool(
  () => {
    throw new Error("no such city");
  },
  { name: "explode", description: "Fail.", schema: z.object({}) },
);

export const brokenTool = agent("broken_tool", [["explode", {}]], [explode]);

export const customEvents = chain("custom_events", {
  work(_: State, config: LangGraphRunnableConfig) {
    for (const data of [{ name: "step", payload: 1 }, { name: "step", count: 2 }, { payload: 3 }, "four"]) {
      config.writer?.(data);
    }
    return {};
  },
});

export const whoami = chain("whoami", {
  look: (_: State, config: LangGraphRunnableConfig) => ({ log: [String(config.context?.user)] }),
});
