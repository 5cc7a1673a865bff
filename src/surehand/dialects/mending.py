"""From a model's reply to the calls that it meant. Every door that sees a whole reply does this in the same way.

Calls are read from the text if there are no others. What a server or a client did to their names and ids is repaired,
and a write that stands twice is marked, so that it acts once.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from time import monotonic
from typing import TYPE_CHECKING, Any, Protocol

from surehand.arguments.fingerprint import digest, fingerprint
from surehand.arguments.parse import as_text
from surehand.arguments.reader import Reader
from surehand.arguments.refusal import Refusal
from surehand.arguments.spelling import find_key, key_words
from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.core.names import wire_keys, wire_name
from surehand.core.result import Repair
from surehand.core.skill import Skill
from surehand.dialects.base import Reply, ToolCall
from surehand.schema.shape import Shape, kind_of
from surehand.text import clip, did_you_mean, dumps

if TYPE_CHECKING:
    from surehand.dialects.formats import WrittenCall, WrittenParameter

REPEATED = (
    "This call is the same as an earlier one in the same reply, so it was not run again. See that one's result. "
    "If it must really happen once more, send it in your next reply."
)
_NOT_A_SKILL = "That tool cannot be called in the text of a message, so nothing was run. Send it as a tool call."

_TOKEN_BEFORE = re.compile(r"\A(?:\s|<[^<>=]*+>|<function=|\[[A-Z_]++\]|to=)++")
_TOKEN_AFTER = re.compile(r"""(?:[<>\n"]|\[[A-Z_]++\]|\(\)\Z|\.call\Z|:\d++\Z).*""", re.DOTALL)
_NAMESPACE = re.compile(r"\A(?:functions?|tools?|default_api)[.:/]")
_LONGEST_NAME = 300
_MOST_NEAR = 10
_SECONDS_TO_COMPARE = 0.25


class Skills(Protocol):
    """What is needed here of a `SkillSet`."""

    @property
    def limits(self) -> Limits: ...
    def visible(self, context: Context | None) -> list[Skill]: ...
    def __contains__(self, name: object) -> bool: ...
    def __getitem__(self, name: str) -> Skill: ...


@dataclass(frozen=True, slots=True)
class Mended:
    """A reply as it was meant.

    Attributes:
        prose: Its text, without any call markup.
        in_text: Whether the calls were read from the text, so that the provider knows nothing of them.
        problem: Words that ask the model for a call again. There are then no calls.
    """

    calls: list[ToolCall]
    prose: str
    in_text: bool = False
    problem: str | None = None


@dataclass
class ReplyMender:
    """Mends the replies of one caller's model.

    Attributes:
        offered: The names of the request's tools, where a framework chose them. The calls of its own tools are left
            as they are. Default: the skills that the caller is told of.
        used_ids: Those of the conversation's earlier calls, where the door knows them.
        seed: Names this reply, where a framework may replay it and new ids must then be the same.
    """

    skills: Skills
    context: Context | None = None
    offered: Collection[str] | None = None
    used_ids: Collection[str | None] = ()
    seed: str = ""
    _near: dict[str, bool] = field(default_factory=dict, init=False)
    _readers: dict[Skill, Reader] = field(default_factory=dict, init=False)

    def mend(self, reply: Reply, *, needs_ids: bool = True, prompted: bool = False) -> Mended:
        """The calls that `reply` meant, each with an id of its own."""
        if reply.calls:
            calls = [each for call in reply.calls for each in self._named(call)]
            mended = Mended(calls, reply.text)
        else:
            mended = self._read_text(reply, prompted)
        mended.calls[:] = self.mark_repeats(self._with_ids(mended.calls, needs_ids))
        return mended

    def prose(self, text: str) -> str:
        """`text` without call markup. Some servers leave that in, beside the calls that they read from it."""
        from surehand.dialects.text import read_text

        return read_text(text, self).prose

    # Names

    def find(self, name: str) -> Skill | None:
        """The one skill that `name` means, apart from case, style, a namespace or a chat template's token."""
        if name in self.skills:
            return self.skills[name]
        if name in self._other_tools or len(name) > _LONGEST_NAME:
            return None
        bare = _TOKEN_AFTER.sub("", _TOKEN_BEFORE.sub("", name)).strip()
        for spelling in (bare, _NAMESPACE.sub("", bare)):
            if spelling in self._other_tools:
                return None
            if spelling in self._listed:
                return self._listed[spelling]
            found = self._by_words.get(key_words(spelling.replace(".", "_")), ())
            if found:
                return next(iter(found)) if len(found) == 1 else None
        return None

    @cached_property
    def _other_tools(self) -> set[str]:
        return {name for name in self.offered or () if name not in self.skills}

    @cached_property
    def _listed(self) -> dict[str, Skill]:
        if self.offered is None:
            listed = self.skills.visible(self.context)
        else:
            listed = [self.skills[name] for name in self.offered if name in self.skills]
        return {name: skill for skill in listed for name in (skill.name, wire_name(skill.name))}

    @cached_property
    def _by_words(self) -> dict[tuple[str, ...], set[Skill | None]]:
        table: dict[tuple[str, ...], set[Skill | None]] = {}
        for name, skill in (dict.fromkeys(self._other_tools) | self._listed).items():
            table.setdefault(key_words(name.replace(".", "_")), set()).add(skill)
        return table

    def _named(self, call: ToolCall) -> list[ToolCall]:
        if call.name in self.skills or call.name in self._other_tools:
            return [call]
        skill = self.find(call.name)
        if skill is None:
            return self._taken_apart(call) or [call]
        return [_renamed(call, skill)]

    def _taken_apart(self, call: ToolCall) -> list[ToolCall]:
        """A client joins streamed fragments by their index, so a name sent twice, or two calls, come out as one."""
        names = self._joined_names(call.name)
        distinct = [name for name, _ in groupby(names)]
        objects = _objects(call.arguments) if isinstance(call.arguments, str) and names else []
        if len(distinct) == 1:
            if len(objects) < 2 or "{}" in objects:
                return [_renamed(call, self._listed[names[0]])]
            names = names[: len(objects)]
        elif len(distinct) == len(objects):
            names = distinct
        if len(names) != len(objects):
            return []
        calls = []
        for number, (name, arguments) in enumerate(zip(names, objects, strict=True), 1):
            repairs = (Repair("", "joined_calls"),)
            cut_off = call.cut_off and number == len(names)
            calls.append(replace(call, name=name, arguments=arguments, cut_off=cut_off, repairs=repairs))
        return calls

    def _joined_names(self, joined: str) -> list[str]:
        """The names that `joined` is made of, if there is exactly one way to cut it."""
        lengths = set(map(len, self._listed))
        ways, previous = Counter({0: 1}), {}
        for start in range(len(joined)):
            for length in lengths if ways[start] else ():
                if start + length <= len(joined) and joined[start : start + length] in self._listed:
                    ways[start + length] = min(ways[start + length] + ways[start], 2)
                    previous[start + length] = start
        names, end = [], len(joined)
        while end and ways[len(joined)] == 1:
            names.append(joined[previous[end] : end])
            end = previous[end]
        return names[::-1]

    # Calls in text

    def _read_text(self, reply: Reply, prompted: bool) -> Mended:
        from surehand.dialects.text import CUT_OFF, read_text

        reading = read_text(reply.text, self, reasoning=reply.reasoning, prompted=prompted, cut_off=reply.cut_off)
        problem = reading.problem
        if (reading.calls and reply.cut_off) or (reply.malformed and not reading.calls):
            problem = problem or CUT_OFF
        if any(call.name in self._other_tools for call in reading.calls):
            problem = problem or _NOT_A_SKILL
        calls = [] if problem else [self._from_text(call) for call in reading.calls]
        return Mended(calls, reading.prose, in_text=True, problem=problem)

    def knows(self, name: str) -> bool:
        """Whether `name` means a skill or another tool."""
        return name in self._other_tools or self.find(name) is not None

    def nearly_knows(self, name: str) -> bool:
        """Whether it looks like a skill's name. That is slow to tell, so only a reply's first few names are tried."""
        if name not in self._near and len(self._near) < _MOST_NEAR:
            self._near[name] = bool(did_you_mean(name, self._listed))
        return self._near.get(name, False)

    def knows_beginning(self, beginning: str) -> bool:
        """Whether a skill's name begins so."""
        return any(name.startswith(beginning) for name in self._listed)

    def _from_text(self, written: "WrittenCall") -> ToolCall:
        skill = self.find(written.name)
        arguments = written.arguments
        if isinstance(arguments, list):
            shape = self._reader(skill).shape if skill else Shape({})
            pairs = (f"{dumps(each.name)}:{_typed(each, shape)}" for each in arguments)
            arguments = f"{{{','.join(pairs)}}}"
        name = skill.name if skill else written.name
        return ToolCall(None, name, arguments or "{}", repairs=(Repair("", "call_in_text"),))

    def _reader(self, skill: Skill) -> Reader:
        if skill not in self._readers:
            self._readers[skill] = Reader(skill, self.skills.limits)
        return self._readers[skill]

    # Ids and repeats

    def _with_ids(self, calls: list[ToolCall], needs_ids: bool) -> list[ToolCall]:
        seen: set[str | None] = set()
        result: list[ToolCall] = []
        for call in calls:
            is_taken = call.id in seen or call.id in self.used_ids
            if is_taken if call.id else needs_ids:
                # Nine letters and digits: Mistral takes no other id, and every other provider takes these.
                new = digest(self.seed or os.urandom(8).hex(), len(result))[:9]
                repair = () if call.repairs and not call.id else (Repair("", "id", call.id and clip(call.id), new),)
                call = replace(call, id=new, repairs=call.repairs + repair)
            seen.add(call.id)
            result.append(call)
        return result

    def mark_repeats(self, calls: list[ToolCall]) -> list[ToolCall]:
        """Mark each write that an earlier call of the same reply already asks for, unless it has a new reason.

        Another skill's write in between is one ("build, edit, build"), if that is not repeated too, as it is in a
        loop. For an idempotent skill, so is any other write ("on, off, on").
        """
        if len(calls) < 2:
            return calls
        called = {place: self._target(call)[0] for place, call in enumerate(calls) if self._may_run(call)}
        writes = {place: skill for place, skill in called.items() if skill.effect != "read"}
        uses = Counter(writes.values())
        requests = {
            place: self.request(calls[place]) if uses[skill] > 1 else skill.name for place, skill in writes.items()
        }
        times_asked = Counter(requests.values())

        marked, latest = list(calls), -1
        ran_at: dict[str, int] = {}
        changed_at: dict[Skill, int] = {}  # Each skill's latest write that the reply asks for only once.
        for place, skill in writes.items():
            request = requests[place]
            if request not in ran_at:
                runs = True
            elif skill.effect == "idempotent":
                runs = latest > ran_at[request]
            else:
                runs = any(at > ran_at[request] for other, at in changed_at.items() if other is not skill)
            if runs:
                ran_at[request] = latest = place
            else:
                marked[place] = replace(calls[place], is_repeat=True)
            if times_asked[request] == 1:
                changed_at[skill] = place
        return marked

    def _may_run(self, call: ToolCall) -> bool:
        return call.name in self.skills and not call.cut_off

    def _target(self, call: ToolCall) -> tuple[Skill, Any]:
        """The skill that will run, and its arguments. For `call_skill`, that is the skill which it names."""
        skill = self.skills[call.name]
        if skill.forwards is not None:
            reader = self._reader(skill)
            with suppress(Refusal):
                sent = reader.read(as_text(call.arguments, reader.limits), self._frozen_context, [])
                if sent["name"] in skill.forwards:
                    return skill.forwards[sent["name"]], sent["arguments"]
        return skill, call.arguments

    def request(self, call: ToolCall) -> str:
        """Equal for two calls that ask for the same thing, however their arguments are spelled."""
        if call.name not in self.skills:
            return f"{call.name} {call.arguments}"
        skill, arguments = self._target(call)
        reader, repairs = self._reader(skill), list[Repair]()
        with suppress(Refusal):
            text = as_text(arguments, reader.limits)
            values = reader.read(text, self._frozen_context, repairs, monotonic() + _SECONDS_TO_COMPARE)
            return fingerprint(reader.shape, values, repairs, skill.name).meant
        return f"{skill.name} {arguments}"

    @cached_property
    def _frozen_context(self) -> Context:
        """So that "in an hour" is one instant in all of a reply's calls."""
        context = self.context or Context()
        return replace(context, now=context.local_now())


def _renamed(call: ToolCall, skill: Skill) -> ToolCall:
    return replace(call, name=wire_name(skill.name), repairs=(Repair("", "name", clip(call.name), skill.name),))


def _objects(text: str) -> list[str]:
    """The objects that `text` is made of. Nothing, if it has anything else."""
    from surehand.dialects.formats import Broken, members, skip_space

    objects, position = [], skip_space(text, 0)
    with suppress(Broken):
        while text.startswith("{", position):
            end = members(text, position)[1]
            objects.append(text[position:end])
            position = skip_space(text, end)
    return objects if position == len(text) else []


def _typed(parameter: "WrittenParameter", shape: Shape) -> str:
    """A value without quotes as JSON text. It is a string unless the schema takes what it spells."""
    kinds = set[str]().union(*(member.kinds for member in _members(shape, parameter.name)))
    if parameter.is_text or kinds == {"string"}:
        return dumps(parameter.value)
    spelled = parameter.value.strip()
    takes_text = "string" in kinds or not kinds
    if not takes_text:
        spelled = {"True": "true", "False": "false", "None": "null"}.get(spelled, spelled)
    with suppress(ValueError, RecursionError):
        value = json.loads(spelled)
        if not takes_text or _is_meant(value, spelled, kinds):
            return spelled
    return dumps(parameter.value)


def _is_meant(value: Any, spelled: str, kinds: set[str]) -> bool:
    """Where text would do too, whether the value is allowed and loses nothing: the version 1.10 is not 1.1."""
    if isinstance(value, str) or (kinds and kind_of(value) not in kinds):
        return False
    return not isinstance(value, int | float) or isinstance(value, bool) or repr(value) == spelled


def _members(shape: Shape, key: str) -> Iterator[Shape]:
    """What the schema says of a parameter, under any spelling of its name and in any branch."""
    for each in (shape, *shape.branches):
        real = {sent: name for name, sent in wire_keys(each.properties).items()}
        name = key if key in each.properties else real.get(key) or find_key(each, key)
        member = each.member(name or key)
        if member and (name or not shape.branches):
            yield member
