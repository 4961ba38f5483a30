from langchain_core.messages import AIMessage

from tests.kit import Script, one_node


def test_a_model_call_that_a_node_keeps_to_itself_is_in_the_timeline_alone(chat):
    async def node(state):
        model = Script(turns=["A private draft"])
        async for _ in model.astream(state["messages"], {"tags": ["nostream"]}):
            pass
        return {"messages": [AIMessage("Ready")]}

    c = chat(one_node(node))
    c.send()
    events = c.desk.lab("ana").timeline(c.thread).events
    assert [event.text for event in events] == ["Go", "A private draft", "Ready"]
    assert [entry.text for entry in c.transcript] == ["Go", "Ready"]
