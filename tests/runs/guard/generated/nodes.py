"""A hand-written tool node, with the habits of ordinary code. Each case chooses among them."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from langchain_core.messages import ToolMessage

from .world import ask, read, turns_taken, world_of

POOL = ThreadPoolExecutor(4)
THREADED = ("own pool", "pool made at import", "run_in_executor")
SYNC = ("in turn", "own pool", "pool made at import")
ASYNC = ("awaited in turn", "gather", "run_in_executor")
TIDY = {
    None: lambda args: args,
    "drops None": lambda args: {k: v for k, v in args.items() if v is not None},
    "fills in defaults": lambda args: {"note": None, **args},
    "lower-cases": lambda args: {**args, "to": args["to"].lower()},
    "makes numbers": lambda args: {**args, "amount": int(args["amount"])},
    "makes text": lambda args: {**args, "amount": str(args["amount"])},
}


def tidied(case, call):
    return {**call, "args": TIDY[case.tidy](call["args"])} if call["name"] == "pay" else call


class Job:
    """One of the model's calls, as the node makes it."""

    def __init__(self, case, call, tools):
        self.case, self.id, self.got, self.done = case, call["id"], [], False
        self.tool = next(tool for tool in tools if tool.name == call["name"])
        if case.shape.review == "node" and call["name"] == "pay":
            args = ask(call["args"])
            call = {**call, "args": args or call["args"]}
            if not args and not case.heedless:
                self.got, self.done = ["Kept"], True
        call = tidied(case, call)
        self.input = {**call, "type": "tool_call"} if case.passes_id else call["args"]

    def attempts(self):
        return (n for n in range(3 if self.case.retry == "loop" else 1) if not self.done)

    @contextmanager
    def attempt(self):
        try:
            yield
            self.done = True
        except Exception as error:
            if not self.case.catches:
                raise
            self.got.append(f"{type(error).__name__}: {error}")

    def run(self):
        for _ in self.attempts():
            with self.attempt():
                self.got.append(self.tool.invoke(self.input))
        return self.message()

    async def arun(self):
        for _ in self.attempts():
            with self.attempt():
                self.got.append(await self.tool.ainvoke(self.input))
        return self.message()

    def message(self):
        text = " ".join(got.text if isinstance(got, ToolMessage) else got for got in self.got)
        return ToolMessage(text, tool_call_id=self.id)


@contextmanager
def reading(messages):
    """Read twice before the payments and once after them, always with the same arguments."""
    world, got = world_of(messages), []
    if not world.case.reads or turns_taken(messages) != world.case.paying_turn:
        yield
        return
    args = {"case": world.case.seed}
    for _ in range(2):
        try:
            got.append(read.invoke(args))
        except ConnectionError as error:
            if world.case.retry == "policy":
                raise
            got.append(str(error))
    yield
    world.readings = [*got, read.invoke(args)]


def sync_node(tools):
    def node(state):
        messages = state["messages"]
        case = world_of(messages).case
        with reading(messages):
            jobs = (Job(case, call, tools) for call in messages[-1].tool_calls)
            if case.calling == "in turn":
                return {"messages": [job.run() for job in jobs]}
            if case.calling == "pool made at import":
                return {"messages": list(POOL.map(Job.run, list(jobs)))}
            with ThreadPoolExecutor() as pool:
                return {"messages": list(pool.map(Job.run, list(jobs)))}

    return node


def async_node(tools):
    async def node(state):
        messages, loop = state["messages"], asyncio.get_running_loop()
        case = world_of(messages).case
        with reading(messages):
            jobs = (Job(case, call, tools) for call in messages[-1].tool_calls)
            if case.calling == "awaited in turn":
                return {"messages": [await job.arun() for job in jobs]}
            begun = [
                job.arun() if case.calling == "gather" else loop.run_in_executor(None, job.run)
                for job in list(jobs)
            ]
            return {"messages": await asyncio.gather(*begun)}

    return node
