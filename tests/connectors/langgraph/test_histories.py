import sqlite3
from contextlib import closing

from langchain_core.messages import AIMessage, RemoveMessage

from tests.kit import Chat, agent, one_node


def history(c):
    state = c.desk.view.agents["agent"].graph.get_state({"configurable": {"thread_id": c.thread}})
    return [message.text for message in state.values["messages"]]


def test_a_message_is_stored_once_however_many_checkpoints_hold_it(open_desk, database):
    c = Chat(open_desk(agent("Fine")))
    said = [f"Message number {n}" for n in range(5)]
    for message in said:
        c.send(message)
    c.desk.close()
    with closing(sqlite3.connect(database)) as raw:
        holding = "SELECT count(*) FROM {} WHERE instr({}, CAST('Message number 0' AS BLOB))"
        places = [("hitl_messages", "body"), ("checkpoints", "checkpoint")]
        # The one checkpoint is the turn's input, before it joins the history.
        assert [raw.execute(holding.format(*p)).fetchone()[0] for p in places] == [1, 1]
    assert history(Chat(open_desk(agent()), c.thread))[::2] == said


def test_messages_that_are_changed_or_removed_stay_whole_in_earlier_checkpoints(chat):
    def rewrite(state):
        first, *rest = state["messages"]
        if not rest:
            return {"messages": [AIMessage("Draft", id="reply")]}
        return {"messages": [RemoveMessage(first.id), AIMessage("Final", id="reply")]}

    c = chat(one_node(rewrite))
    c.send("One")
    c.send("Two")
    assert history(c) == ["Final", "Two"]
    b = Chat(c.desk, c.desk.lab("ana").reword(c.thread, c.transcript[2].id, "Other"))
    assert b.wait() == "idle"
    assert history(b) == ["Final", "Other"]
    graph = c.desk.view.agents["agent"].graph
    past = graph.get_state_history({"configurable": {"thread_id": c.thread}})
    assert ["One", "Draft"] in [[m.text for m in state.values["messages"]] for state in past]
