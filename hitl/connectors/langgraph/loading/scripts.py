"""Tells a script that runs its agent from a file that only makes one, without running either."""

import ast
from collections.abc import Iterator
from pathlib import Path

from hitl.errors import SetupError

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_BUILDERS = {"create_agent", "create_deep_agent", "create_react_agent", "compile"}
_RUNNERS = {"invoke", "ainvoke", "stream", "astream", "astream_events"}
_CHANGE = """{problem} Build the agent at the top of the file, and keep the rest for when the \
file is run:

    {name} = {call}(...)  # not inside a function

    if __name__ == "__main__":
        {main}()

Then name it as {file}:{name}. The desk runs it, pauses it and resumes it."""


def refuse_script(path: Path, attribute: str) -> None:
    """Raise a `SetupError` that shows what to change, if this attribute cannot be served."""
    if path.suffix != ".py" or not path.is_file():
        return
    module = ast.parse(path.read_bytes(), path)
    # A decorator, such as `@entrypoint`, may make anything of a function.
    functions = {
        f.name: f for f in module.body if isinstance(f, _Function) and not f.decorator_list
    }

    def refusal(problem: str, function: _Function | None) -> SetupError:
        built = [*(_built(function) if function else ()), *_built(module)]
        name, call = built[0] if built else ("agent", "create_agent")
        main = function.name if function else "main"
        words = {"name": name, "call": call, "main": main, "file": path.name}
        return SetupError(_CHANGE.format(problem=problem, **words))

    for name, function in functions.items():
        built = [variable for variable, _call in _built(function)]
        is_inside = (
            built and (not attribute or attribute in built) and not _binds(module, attribute)
        )
        if (is_inside or name == attribute) and _is_script(function):
            problem = f"{name}() in {path.name} keeps its agent to itself, so it was not called."
            raise refusal(problem, function)
    unguarded = ast.Module([node for node in module.body if not isinstance(node, ast.If)], [])
    for call in _calls(unguarded):
        called = functions.get(ast.unparse(call.func))
        if _resumes(call) or (called and _is_script(called) and any(map(_resumes, _calls(called)))):
            problem = f"importing {path.name} would run its agent, in line {call.lineno}."
            raise refusal(problem, called)


def _is_script(function: _Function) -> bool:
    """Return whether the function runs or builds an agent, and gives none back."""
    built = {name for name, _call in _built(function)}
    runs = any(_method(call) in _RUNNERS for call in _calls(function))
    given = [n.value for n in _own(function) if isinstance(n, ast.Return | ast.Yield) and n.value]
    if all(isinstance(value, ast.Constant) for value in given):
        return bool(runs or built or function.name == "main")
    runs_own = any(
        ast.unparse(call.func) in {f"{name}.{runner}" for name in built for runner in _RUNNERS}
        for call in _calls(function)
    )
    return runs_own and built.isdisjoint(ast.unparse(one).partition(".with_")[0] for one in given)


def _built(scope: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield each variable that is given a graph here, and the function that makes it."""
    for node in _own(scope):
        if isinstance(node, ast.Assign) and isinstance(call := node.value, ast.Call):
            maker = ast.unparse(call.func)
            if _method(call) in _BUILDERS and maker not in ("re.compile", "compile"):
                yield ast.unparse(node.targets[0]), maker


def _binds(module: ast.Module, name: str) -> bool:
    """Return whether the module has this name, or a graph if there is no name."""
    if not name:
        return any(_built(module))
    everywhere = (node.names for node in ast.walk(module) if isinstance(node, ast.Global))
    return any(name in names for names in everywhere) or any(
        {name, "*"} & {getattr(node, field, None) for field in ("id", "name", "asname")}
        for node in _own(module)
    )


def _resumes(call: ast.Call) -> bool:
    return _method(call) == "Command" and any(word.arg == "resume" for word in call.keywords)


def _method(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _calls(scope: ast.AST) -> Iterator[ast.Call]:
    return (node for node in _own(scope) if isinstance(node, ast.Call))


def _own(scope: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes that run with this scope, and not the insides of what it defines."""
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, _Function | ast.Lambda | ast.ClassDef):
            yield from _own(node)
