"""Properties of repair, over random schemas with values that fit them."""

import json
from datetime import datetime

from hypothesis import given
from hypothesis import strategies as st
from support import from_schema

from surehand import Context

CONTEXT = Context(now=datetime(2026, 12, 31, 10), timezone="Asia/Shanghai")
TEXT = st.text(st.sampled_from("a1 ,:{}[]'\"\\\n`，明天"), max_size=6) | st.sampled_from(["null", "true", "[1]", "5"])
KEYS = st.sampled_from(["a", "b", "page_size", "name", "arguments", "type", "城市"])
LEAVES = st.one_of(
    st.tuples(st.just({"type": "string"}), TEXT),
    st.tuples(st.just({"type": "integer"}), st.integers()),
    st.tuples(st.just({"type": "number"}), st.floats(allow_nan=False, allow_infinity=False)),
    st.tuples(st.just({"type": "boolean"}), st.booleans()),
    st.tuples(st.just({"enum": ["Red", "dark blue"]}), st.sampled_from(["Red", "dark blue"])),
    st.tuples(st.just({"type": "string", "format": "date"}), st.dates().map(str)),
)


def objects(members):
    return st.dictionaries(KEYS, members, min_size=1, max_size=3).map(
        lambda pairs: (
            {"type": "object", "properties": {key: schema for key, (schema, _) in pairs.items()}},
            {key: value for key, (_, value) in pairs.items()},
        )
    )


def nested(inner):
    lists = st.builds(lambda pair, n: ({"type": "array", "items": pair[0]}, [pair[1]] * n), inner, st.integers(0, 2))
    nullable = inner.map(lambda pair: ({"anyOf": [pair[0], {"type": "null"}]}, pair[1]))
    return lists | nullable | objects(inner)


CALLS = objects(st.recursive(LEAVES, nested, max_leaves=5))
SPELLINGS = [
    json.dumps,
    repr,
    lambda value: f"```json\n{json.dumps(value, indent=1)}\n```",
    lambda value: json.dumps(value, ensure_ascii=False, separators=("，", "：")),
    lambda value: json.dumps(json.dumps(value)),
]


def call(schema, raw):
    return from_schema(schema).call_sync("probe", raw, context=CONTEXT)


def soil(value, random):
    """The value with random damage, some of which has no repair."""
    if isinstance(value, dict):
        value = {random.choice([key, key.upper()]): soil(member, random) for key, member in value.items()}
    elif isinstance(value, list):
        value = [soil(item, random) for item in value]
    return random.choice([value] * 4 + [[value], json.dumps(value), str(value).upper(), None, "明天"])


@given(CALLS)
def test_valid_input_is_untouched(case):
    schema, value = case
    result = call(schema, json.dumps(value))
    assert (json.dumps(result.value), result.repairs) == (json.dumps(value), ())


@given(CALLS, st.sampled_from(SPELLINGS))
def test_every_spelling_reads_the_same(case, spell):
    schema, value = case
    assert json.dumps(call(schema, spell(value)).value) == json.dumps(value)


@given(CALLS, st.randoms())
def test_repair_is_idempotent(case, random):
    schema, value = case
    first = call(schema, json.dumps({key: soil(member, random) for key, member in value.items()}))
    if first.ok:
        second = call(schema, json.dumps(first.value))
        assert (second.value, second.repairs) == (first.value, ())
    else:
        assert first.error.code == "invalid_arguments"


@given(CALLS, st.sampled_from(SPELLINGS))
async def test_no_proper_prefix_runs(case, spell):
    schema, value = case
    skills, raw = from_schema(schema), spell(value)
    for end in range(1, len(raw)):  # Empty text alone is a call, with no arguments.
        assert (await skills.call("probe", raw[:end])).error.code == "invalid_arguments"
