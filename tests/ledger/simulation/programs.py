"""Generated workflows, and what each may do."""

import asyncio
import random
from collections import Counter
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache

from surehand import SkillError

from .runtime import IS_RELEASE

WRITES = ("write", "write_in_thread", "pay", "bundle")


@dataclass(frozen=True)
class Node:
    """A part of a program. Its kind is one of these:

    write, write_in_thread, pay: One effect, named by `tag`. `pay` needs approval.
    bundle: A write that is no workflow, and calls `write` twice.
    read, put: A step with no effect, and one that is idempotent.
    keyed: Its part, a write, under a key that the handler gives.
    think: The handler waits for something of its own, and then goes on with its part.
    hurry: The handler cancels its part after a second, and fails.
    with_id: Reads a fresh id from a skill, and sends it with its one part, a write.
    series, gather, gather_all: All parts, in turn or together. `gather_all` waits for all before it fails.
    branch: One of two parts, by a read whose answer keeps changing.
    fallback: The first part, and the second if that fails.
    loop: Its part twice, with identical arguments.
    insist: Its part, a write, and once more if that fails.
    flow, flow_in_thread: Its part, as a workflow of its own.
    graph: The workflow.yaml that `graph_steps(tag)` gives.
    job: Submits its part, a write or a flow.
    """

    kind: str
    number: int
    tag: str = ""
    parts: tuple = ()

    def __repr__(self):
        return f"{self.kind}({self.tag}{', '.join(map(repr, self.parts))})"

    def walk(self):
        yield self
        for part in self.parts:
            yield from part.walk()

    def most_effects(self):
        """How often one request may make each effect."""
        if self.kind == "graph":
            return Counter(graph_steps(self.tag)[1])
        if self.kind in WRITES:
            return Counter({self.tag: 2 if self.kind == "bundle" else 1})
        once = sum((part.most_effects() for part in self.parts), Counter())
        return once + once if self.kind == "loop" else once

    def most_unreported(self):
        """The effects that may stand without a receipt if this part fails: those of parts that can fail halfway."""
        if self.kind in ("flow", "flow_in_thread", "graph", "gather"):
            return self.most_effects()
        once = sum((part.most_unreported() for part in self.parts), Counter())
        return once + once if self.kind == "loop" else once


class Program:
    """One generated request. `nodes` has its parts by number."""

    request = 0
    """Counts the requests of a run, so that the keys which a handler gives are those of one request."""

    def __init__(self, rng):
        Program.request = 0
        self._rng, self.nodes, self._tags = rng, [], []
        self._kinds = ["series", "gather", "gather_all", "branch", "fallback", "loop", "insist", "with_id", "flow"]
        self._kinds += ["read", "put", "keyed", "think", "hurry", "graph"] + (
            [] if IS_RELEASE else ["job", "flow_in_thread"]
        )
        # Few kinds in each program, so that each pair of them meets often.
        self._kinds = ["series", *rng.sample(self._kinds, 3)]
        self._writes = ["write", "write", rng.choice(WRITES)]
        kind = rng.choice(["flow"] * 7 + ["write", "write", "graph"] + ([] if IS_RELEASE else ["job"]))
        self.root = self._make(kind, 3)

    def _add(self, kind, tag="", parts=()):
        self.nodes.append(Node(kind, len(self.nodes), tag, tuple(parts)))
        return self.nodes[-1]

    def _any(self, depth):
        is_leaf = depth <= 0 or self._rng.random() < 0.9 - 0.3 * depth
        return self._make("write" if is_leaf else self._rng.choice(self._kinds), depth)

    def _make(self, kind, depth):
        rng = self._rng
        if kind == "write":
            is_identical = self._tags and rng.random() < 0.15
            self._tags.append(rng.choice(self._tags) if is_identical else f"t{len(self._tags)}")
            return self._add(rng.choice(self._writes), self._tags[-1])
        if kind == "graph":
            return self._add(kind, f"g{rng.randrange(100)}")
        if kind == "keyed" and "loop" in self._kinds:  # The key would make one write of two.
            kind = "with_id"
        if kind in ("insist", "with_id", "keyed"):
            return self._add(kind, parts=[self._make("write", 0)])
        if kind == "job":
            return self._add(kind, parts=[self._make(rng.choice(["write", "flow"]), depth - 1)])
        if kind in ("flow", "flow_in_thread"):
            return self._add(kind, parts=[self._make(rng.choice(["series", *self._kinds[:2]]), depth - 1)])
        width = {"read": 0, "put": 0, "loop": 1, "think": 1, "hurry": 1}.get(kind, 2)
        return self._add(kind, parts=[self._any(depth - 1) for _ in range(width)])


@cache
def graph_steps(name):
    """The steps of a workflow.yaml, and the effects that it may make."""
    rng, steps, effects = random.Random(name), {}, []
    for number in range(rng.randint(2, 4)):
        tag = f"{name}.{number}"
        step = {"skill": rng.choice(["write"] * 4 + ["write_in_thread", "pay"]), "arguments": {"tag": tag}}
        step["needs"] = [other for other in steps if other.startswith("w") and rng.random() < 0.5]
        step["may_fail"] = rng.random() < 0.25
        shape = rng.choice(["plain", "plain", "when", "id", "each"])
        if shape == "when":
            steps[f"r{number}"] = {"skill": "toss"}
            step["when"] = f"steps.r{number}"
        elif shape == "id":
            steps[f"r{number}"] = {"skill": "fresh_id"}
            step["arguments"]["id"] = f"${{{{ steps.r{number} }}}}"
        elif shape == "each":
            step["for_each"] = "`[1, 2]`"
        steps[f"w{number}"] = step
        effects += [tag] * (2 if shape == "each" else 1)
    return steps, effects


def call_of(node, id=0):
    """The skill and the arguments of a part that is one call."""
    if node.kind == "graph":
        return node.tag, {}
    return node.kind, {"tag": node.tag, "id": id} if node.kind in WRITES else {"number": node.number}


async def interpret(node, told, call, submit, *, has_tasks=True):
    """Be the handler of a workflow.

    Args:
        told: Gets the value of each write, `{"job": id}` for each job, and `{"passed": number}` for each part whose
            failure was passed over. The oracle holds it against what really happened.
    """

    def run(part):
        return interpret(part, told, call, submit, has_tasks=has_tasks)

    kind, parts = node.kind, node.parts
    if kind == "read":
        (await call("toss")).unwrap()
    elif kind == "put":
        (await call("put", {"number": node.number})).unwrap()
    elif kind == "keyed":
        key = f"request {Program.request}, step {node.number}"
        told.append((await call(*call_of(parts[0]), key=key)).unwrap())
    elif kind == "hurry":
        try:
            async with asyncio.timeout(1) if has_tasks else nullcontext():
                await run(parts[0])
        except TimeoutError:
            raise SkillError("That took too long.", "timeout") from None
    elif kind == "think":
        if has_tasks:
            await asyncio.sleep(0.03)
        await run(parts[0])
    elif kind == "with_id":
        id = (await call("fresh_id")).unwrap()
        told.append((await call(*call_of(parts[0], id))).unwrap())
    elif kind == "gather" and has_tasks:
        await asyncio.gather(*map(run, parts))
    elif kind == "gather_all" and has_tasks:
        for error in await asyncio.gather(*map(run, parts), return_exceptions=True):
            if error:
                raise error
    elif kind in ("series", "gather", "gather_all", "loop"):
        for part in parts * (2 if kind == "loop" else 1):
            await run(part)
    elif kind == "branch":
        await run(parts[(await call("toss")).unwrap()])
    elif kind in ("fallback", "insist"):
        with suppress(SkillError):
            return await run(parts[0])
        told.append({"passed": parts[0].number})
        await run(parts[-1])
    elif kind == "job":
        told.append({"job": (await submit(*call_of(parts[0]))).unwrap().id})
    else:
        told.append((await call(*call_of(node))).unwrap())
    return None


def as_written(program, skills):
    """The default way to run a program. Returns the set to call, the skill's name and its arguments."""
    root = program.root
    return skills, *call_of(root.parts[0] if root.kind == "job" else root)


WAYS = {"as written": (as_written, lambda program: True)}
"""The ways to run a program, each with the test of whether it can run a given one. A seed picks among those that can.

A way is called once for each process, with that process's `SkillSet`. The value of its call must hold what `interpret`
puts in `told`, at any depth. A way that runs no `flow` for the root tells the world with `World.handling`.
"""
