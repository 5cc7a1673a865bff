"""Generated workflows as programs of code mode, in the real sandbox."""

from functools import cache, partial
from types import SimpleNamespace

import pydantic_monty as monty

from surehand import CodeMode, SkillSet

from .programs import call_of
from .world import World

_PRELUDE = """import asyncio
told = []
async def caught(part):
    try:
        await part()
    except SkillError as error:
        return error
"""


def can_run(program):
    """A program cannot submit a job of its own, give a key or cancel a call."""
    if program.root.kind != "flow":
        return False
    return not any(node.kind in ("job", "keyed", "hurry") for node in _own_parts(program.root.parts[0]))


def as_code(program, skills, *, is_rewritten=False):
    world = World.current
    sets = vars(world).setdefault("code_sets", {})
    if skills not in sets:
        middleware = [partial(_around_the_root, each) for each in (*world.middleware, _watching)]
        sets[skills] = SkillSet([CodeMode(skills, timeout=6).tools()], skills.store, middleware=middleware)
    code = _PRELUDE + "".join(_function(node) for node in _own_parts(program.root.parts[0]))
    code += f"await part{program.root.parts[0].number}()\ntold"
    tools = SimpleNamespace(call=partial(_send_rewritten, sets[skills])) if is_rewritten else sets[skills]
    return tools, "run_code", {"code": code}


CODE_WAYS = {"as code": (as_code, can_run), "as mended code": (partial(as_code, is_rewritten=True), can_run)}


async def _send_rewritten(tools, name, arguments, **options):
    """Each try has a new text, unless it follows a pause for approval: other code may ask for another call.

    Told that its key is another text's, the caller goes back to that one.
    """
    latest, is_paused = 0, False
    for _, _, event, *words in World.current.log:
        if event == "HEARD":
            is_paused = words[1].startswith("approval_required")
        latest += event == "SEND" and not is_paused
    for version in range(latest, 0, -1):
        result = await tools.call(name, {"code": f"{arguments['code']}  # {version}"}, **options)
        if result.ok or "This key was used before" not in result.error.message:
            break
    return result


def _own_parts(node):
    yield node
    if node.kind not in ("flow", "flow_in_thread", "with_id"):
        for part in node.parts:
            yield from _own_parts(part)


def _function(node):
    """What `interpret` does, as source."""
    kind, parts = node.kind, [f"part{part.number}" for part in node.parts]
    if kind == "read":
        lines = ["await toss()"]
    elif kind == "put":
        lines = [f"await put({node.number})"]
    elif kind == "think":
        lines = ["await asyncio.sleep(0.03)", f"await {parts[0]}()"]
    elif kind == "with_id":
        lines = [f"told.append(await {node.parts[0].kind}({node.parts[0].tag!r}, await fresh_id()))"]
    elif kind == "gather":
        lines = [f"await asyncio.gather({parts[0]}(), {parts[1]}())"]
    elif kind == "gather_all":
        lines = [f"for error in await asyncio.gather(caught({parts[0]}), caught({parts[1]})):"]
        lines += ["    if error:", "        raise error"]
    elif kind in ("series", "loop"):
        lines = [f"await {part}()" for part in parts * (2 if kind == "loop" else 1)]
    elif kind == "branch":
        lines = [f"await ({parts[1]} if await toss() else {parts[0]})()"]
    elif kind in ("fallback", "insist"):
        lines = [f"if await caught({parts[0]}):", f"    told.append({{'passed': {node.parts[0].number}}})"]
        lines += [f"    await {parts[-1]}()"]
    else:
        name, arguments = call_of(node)
        lines = [f"told.append(await {name}(**{arguments}))"]
    return f"async def part{node.number}():\n" + "".join(f"    {line}\n" for line in lines)


def _around_the_root(middleware, call, proceed):
    return middleware(call, proceed) if call.name == "run_code" else proceed(call)


async def _watching(call, proceed):
    with World.current.handling(SimpleNamespace(call_id=call.id)) as handling:
        result = await proceed(call)
        handling.value = result.value
        return result


# The simulated loop has no I/O, so the sandbox is driven through its blocking interface.


class _Awaitable:
    """A blocking session or snapshot, with the methods of an async one."""

    allow_eager_await = False

    def __init__(self, inner):
        self._inner = inner

    @property
    def __class__(self):
        return getattr(monty, f"Async{type(self._inner).__name__}")

    def __getattr__(self, name):
        found = getattr(self._inner, name)

        async def call(*arguments, **options):
            state = found(*arguments, **options)
            return state if isinstance(state, monty.MontyComplete) else _Awaitable(state)

        return call if callable(found) else found

    async def __aenter__(self):
        return _Awaitable(self._inner.__enter__())

    async def __aexit__(self, *error):
        self._inner.__exit__(*error)


@cache
def _workers():
    return monty.Monty(max_processes=64).__enter__()


async def blocking_pool():
    return SimpleNamespace(checkout=lambda **options: _Awaitable(_workers().checkout(**options)))
