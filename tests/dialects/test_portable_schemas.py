"""What only some providers refuse is avoided in every dialect, since any of them may lead to that provider."""

import json
import re

import pytest
from support import from_fields

from surehand import DefinitionError, Skill, SkillSet
from surehand.dialects.base import warn_of_too_many
from surehand.dialects.flatten import inlined

SCHEMA_AT = {
    "openai": lambda tools: tools[0]["function"]["parameters"],
    "openai-responses": lambda tools: tools[0]["parameters"],
    "anthropic": lambda tools: tools[0]["input_schema"],
    "gemini": lambda tools: tools[0]["functionDeclarations"][0]["parametersJsonSchema"],
    "bedrock": lambda tools: tools[0]["toolSpec"]["inputSchema"]["json"],
    "mcp": lambda tools: tools[0]["inputSchema"],
}


def one(parameters, name="probe"):
    return Skill.from_schema(name=name, description="Probe.", parameters=parameters, handler=lambda **sent: sent)


@pytest.mark.parametrize("dialect", SCHEMA_AT)
async def test_no_dialect_sends_what_some_provider_refuses(dialect):
    fields = {
        "城市": {"type": "string"},
        "choice": {"enum": ["a", "b"]},
        "anything": {},
        "rows": {"type": "array"},
        "to": {"$ref": "#/$defs/Place", "description": "Where."},
        "bracket": {"type": "string", "pattern": r"^[a-z[\]]+$"},
        "letters": {"type": "string", "pattern": r"^\p{L}+$"},
        "plain": {"type": "string", "pattern": r"^[a-z\[]+[0-9]$"},
    }
    place = {"type": "object", "properties": {"city": {"maxLength": 9}}}
    skills = SkillSet([one({"properties": fields, "required": ["城市"], "$defs": {"Place": place}})])
    schema = SCHEMA_AT[dialect](skills.tools(dialect))
    sent = schema["properties"]
    assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in sent)
    assert (sent["choice"]["type"], len(sent["anything"]["type"]), sent["rows"]["items"]) == ("string", 6, {})
    assert sent["to"] == {"description": "Where.", "anyOf": [{"$ref": "#/$defs/Place"}]}
    assert schema["$defs"]["Place"]["properties"]["city"]["type"] == "string"
    assert [name for name in sent if "pattern" in sent[name]] == ["plain"]
    assert r"\p{L}" in sent["letters"]["description"]
    assert (await skills.call("probe", {schema["required"][0]: "北京"})).value == {"城市": "北京"}
    assert inlined(schema)["properties"]["to"] == schema["$defs"]["Place"] | {"description": "Where."}


def test_inlining_stops_at_recursion_and_at_a_size():
    def link(number):
        return {"$ref": f"#/$defs/N{number % 40}"}

    defs = {f"N{n}": {"type": "object", "properties": {"a": link(n + 1), "b": link(n + 1)}} for n in range(40)}
    text = json.dumps(inlined({"type": "object", "properties": {"root": link(0)}, "$defs": defs}))
    assert "$ref" not in text and len(text) < 500_000


def test_a_very_large_enum_breaks_openais_strict_limit():
    with pytest.raises(DefinitionError, match="18,000 characters in an enum"):
        from_fields({"sku": {"enum": [f"{n:060}" for n in range(300)]}}).tools("openai", strict=True)


def test_too_many_tools_are_warned_of_once(caplog):
    warn_of_too_many.cache_clear()
    skills = SkillSet(one({"type": "object"}, f"t{n}") for n in range(129))
    assert len(skills.tools("openai")) == len(skills.tools("mcp")) == 129
    assert caplog.text.count("at most 128") == 1


async def test_a_gemini_result_with_a_ref_key_goes_as_text():
    call = {"functionCall": {"name": "probe", "args": {"$ref": "#/a"}}}
    (message,) = await SkillSet([one({"type": "object"})]).answer([call], "gemini")
    assert json.loads(message["parts"][0]["functionResponse"]["response"]["output"])["value"] == {"$ref": "#/a"}


@pytest.mark.parametrize("dialect", SCHEMA_AT)
def test_a_very_large_enum_goes_in_words_and_is_still_enforced(dialect):
    fields = {"sku": {"enum": [f"sku-{n}" for n in range(1001)]}, "size": {"enum": list(range(1000))}}
    skills = SkillSet([one({"properties": fields})])
    sku, size = SCHEMA_AT[dialect](skills.tools(dialect))["properties"].values()
    assert (
        "enum" not in sku and sku["type"] == "string" and 'One of 1001 values, such as ["sku-0"' in sku["description"]
    )
    assert len(size["enum"]) == 1000
    assert [skills.call_sync("probe", {"sku": sku}).ok for sku in ("sku-1000", "other")] == [True, False]
