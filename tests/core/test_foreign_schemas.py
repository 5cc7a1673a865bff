from surehand import AllowList, Skill, SkillSet
from surehand.core.skill import without_defaults


def echo(schema, **options):
    return Skill.from_schema(
        name="echo", description="Echo.", parameters=schema, handler=lambda **said: said, **options
    )


def test_a_null_root_type_is_an_object():
    skills = SkillSet([echo({"type": None, "properties": {"city": {"type": "string"}}})])
    assert skills.call_sync("echo", {"city": "Leeds"}).value == {"city": "Leeds"}


def test_only_the_components_in_use_reach_the_model():
    components = {"schemas": {"City": {"type": "string"}, "Unused": {"type": "integer"}}}
    schema = echo(
        {"properties": {"components": {"$ref": "#/components/schemas/City"}}, "components": components}
    ).schema
    assert "components" not in schema
    assert (list(schema["properties"]), list(schema["$defs"])) == (["components"], ["City"])


def test_unsent_defaults_reach_guards_but_not_the_handler():
    patch = {"type": "object", "properties": {"size": {"type": "integer"}, "owner": {"default": None}}}
    schema = {"properties": {"branch": {"type": "string", "default": "main"}, "patch": patch}}
    skills = SkillSet([without_defaults(echo(schema, guard=AllowList("branch", ["draft"])))])
    assert skills.call_sync("echo", {}).error.code == "forbidden"
    result = skills.call_sync("echo", {"branch": "draft", "patch": {"size": 5.0}})
    assert repr(result.value) == "{'branch': 'draft', 'patch': {'size': 5}}"
