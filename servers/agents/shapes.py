"""Hand-built graphs of the usual shapes."""

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from providers import gpt


def chain(state, *nodes, **schemas):
    builder = StateGraph(state, **schemas).add_sequence(nodes)
    return builder.add_edge(START, nodes[0][0]).compile()


def speaking(name):
    model = gpt(name)

    async def node(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    return node


def tool_loop(name, tools, state=MessagesState):
    builder = StateGraph(state).add_node("agent", speaking(name)).add_node("tools", ToolNode(tools))
    return (
        builder.add_edge(START, "agent")
        .add_conditional_edges("agent", tools_condition)
        .add_edge("tools", "agent")
        .compile()
    )
