"""A LangGraph tool loop in 1,500 tokens, on synthetic data. Set MODEL and OPENAI_BASE_URL."""

import os
from datetime import date, timedelta

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from tradebrief import fit, sections, trim

NOW, DAYS = "2024-03-01T12:00Z", [date(2024, 2, 29) - timedelta(n) for n in range(365)]
NEWS = [{"time": f"2024-03-0{day}T09:00Z", "headline": f"ACME update {day}"} for day in (1, 2)]
TASK = sections.instructions("task", "Look up prices, then answer buy, hold or sell.")


def prices(symbol: str) -> str:
    """A year of daily closes, as CSV."""
    return "date,close\n" + "\n".join(f"{day},{180 + day.day / 4}" for day in sorted(DAYS))


def analyst(state: MessagesState) -> dict[str, object]:
    brief = fit([TASK, sections.dated("news", NEWS, now=NOW, role="system")], 300)
    history = trim(state["messages"], 1_500 - brief.tokens.total)  # LangChain messages, in and out.
    return {"messages": [model.invoke([*brief.messages, *history])]}


model = ChatOpenAI(model=os.environ["MODEL"]).bind_tools([prices])
graph = StateGraph(MessagesState).add_node(analyst).add_node("tools", ToolNode([prices]))
graph.add_edge(START, "analyst").add_edge("tools", "analyst")
graph.add_conditional_edges("analyst", tools_condition)
final = graph.compile().invoke({"messages": [("user", "Rate ACME against its peers.")]})
print(final["messages"][-1].content)
