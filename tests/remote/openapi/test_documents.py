"""Documents as they really are: every style, and every way of breaking the specification."""

import json
from copy import deepcopy
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surehand import DefinitionError
from surehand.adapters.openapi import openapi_skills
from surehand.remote.openapi import api, document
from surehand.schema.validator import compile_schema

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
NOWHERE = "http://127.0.0.1:9"


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def obj(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def posting(schema, media_type="application/json", encoding=None, **schemas):
    body = {"required": True, "content": {media_type: {"schema": schema, "encoding": encoding}}}
    return one({"requestBody": body}, components={"schemas": schemas})


def one(operation, path="/x", **rest):
    return {"openapi": "3.0.3", "paths": {path: {"post": {"operationId": "op", **operation}}}, **rest}


async def call(data, arguments, **options):
    """What arrives at an ASGI app that serves this document, or the code of the refusal."""

    async def echo(scope, receive, send):
        body = b""
        while (message := await receive()).get("more_body"):
            body += message["body"]
        target = b"?".join(filter(None, [scope["raw_path"], scope["query_string"]]))
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        seen = {"target": target.decode(), "body": (body + message["body"]).decode(), **headers}
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send(
            {"type": "http.response.body", "body": json.dumps(data if scope["method"] == "GET" else seen).encode()}
        )

    result = await openapi_skills(echo, repair=False).call("op", arguments, **options)
    return result.value if result.ok else result.error.code


LIST, OBJECT = ["a", "b c"], {"R": 1, "G": 2}


@pytest.mark.parametrize(
    ("place", "style", "explode", "of_list", "of_object"),
    [
        ("path", "simple", False, "/a,b%20c", "/R,1,G,2"),
        ("path", "simple", True, "/a,b%20c", "/R=1,G=2"),
        ("path", "label", False, "/.a,b%20c", "/.R,1,G,2"),
        ("path", "label", True, "/.a.b%20c", "/.R=1.G=2"),
        ("path", "matrix", False, "/;v=a,b%20c", "/;v=R,1,G,2"),
        ("path", "matrix", True, "/;v=a;v=b%20c", "/;R=1;G=2"),
        ("query", "form", False, "/?v=a,b%20c", "/?v=R,1,G,2"),
        ("query", "form", True, "/?v=a&v=b%20c", "/?R=1&G=2"),
        ("query", "pipeDelimited", False, "/?v=a%7Cb%20c", "/?v=R%7C1%7CG%7C2"),
        ("query", "spaceDelimited", False, "invalid_arguments", "/?v=R%201%20G%202"),
        ("query", "deepObject", True, "/?v%5B0%5D=a&v%5B1%5D=b%20c", "/?v%5BR%5D=1&v%5BG%5D=2"),
        ("header", "simple", False, "a,b c", "R,1,G,2"),
        ("header", "simple", True, "a,b c", "R=1,G=2"),
        ("cookie", "form", False, "v=a,b%20c", "v=R,1,G,2"),
    ],
)
async def test_styles(place, style, explode, of_list, of_object):
    parameter = {"name": "v", "in": place, "style": style, "explode": explode, "schema": {}}
    data = one({"parameters": [parameter]}, "/{v}" if place == "path" else "/")
    key = {"header": "v", "cookie": "cookie"}.get(place, "target")
    seen = [await call(data, {"v": value}) for value in (LIST, OBJECT)]
    assert [each if isinstance(each, str) else each[key] for each in seen] == [of_list, of_object]


async def test_parameters_that_collide_or_are_not_declared():
    parameters = [
        {"name": "id", "in": "query", "content": {"application/json": {"schema": {"type": "object"}}}},
        {"name": "body", "in": "query", "required": True, "schema": TEXT},
        {"name": "more", "in": "query", "schema": {"type": "object"}},
        {"name": "gone", "in": "path", "required": True},
        {"name": "Host", "in": "header", "required": True},
    ]
    data = one({"parameters": parameters, "requestBody": {"content": {"text/plain": {}}}}, "/{id}?acl#Put")
    seen = await call(data, {"id": "a b", "query_id": {"a": 1}, "query_body": "q", "body": "茶"})
    assert (seen["target"], seen["body"]) == ("/a%20b?acl&id=%7B%22a%22%3A1%7D&body=q", "茶")
    assert await call(data, {"id": "a", "query_body": "q", "more": {"body": "other"}}) == "invalid_arguments"


async def test_a_declared_idempotency_key_is_ours_to_send():
    data = one(
        {"parameters": [{"name": "Idempotency-Key", "in": "header", "required": True, "schema": {"maxLength": 40}}]}
    )
    keys = [(await call(data, {}, key=key))["idempotency-key"] for key in ("k1", "k" * 50, None)]
    assert keys[0] == "k1" and len(keys[1]) == len(keys[2]) == 36


async def test_swagger_bodies_and_forms():
    def swagger(*parameters):
        return {"swagger": "2.0", "paths": one({"parameters": list(parameters)})["paths"]}

    ids = {"name": "ids", "in": "query", "type": "array", "items": NUMBER}
    seen = await call(swagger(ids, {"in": "body", "name": "it", "schema": obj(a=TEXT)}), {"ids": [1, 2], "a": "b"})
    assert (seen["target"], seen["body"], seen["content-type"]) == ("/x?ids=1,2", '{"a":"b"}', "application/json")
    form = swagger(ids | {"in": "formData", "collectionFormat": "multi", "required": True})
    assert (await call(form, {"ids": [1, 2]}))["body"] == "ids=1&ids=2" and await call(form, {}) == "invalid_arguments"
    seen = await call(swagger({"name": "f", "in": "formData", "type": "file"}), {"f": {"name": "a.txt", "text": "hi"}})
    assert 'name="f"; filename="a.txt"\r\nContent-Type: text/plain\r\n\r\nhi\r\n' in seen["body"]


async def test_nested_forms_and_raw_files():
    data = posting(obj(a={}, b={}), "application/x-www-form-urlencoded", {"a": {"style": "deepObject"}})
    assert (await call(data, {"a": {"k": [1]}, "b": {"k": 1}}))["body"] == "a%5Bk%5D%5B0%5D=1&b=%7B%22k%22%3A1%7D"
    seen = await call(posting({"format": "binary"}, "image/*"), {"body": {"base64": "aGk=", "mime_type": "image/png"}})
    assert (seen["body"], seen["content-type"]) == ("hi", "image/png")


PET = obj("kind", kind=TEXT) | {"oneOf": [ref("Cat")], "discriminator": {"propertyName": "kind"}}


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"type": "null"}, None, 1),
        (TEXT | {"nullable": True, "enum": ["a"]}, None, "b"),
        ({"allOf": [ref("Node")], "nullable": True}, None, 1),
        ({"type": "array", "items": [NUMBER]}, [1, 2], [1, "b"]),
        ({"type": "array", "items": [NUMBER, TEXT]}, [1, "b"], [1, 2]),
        ({"type": "array", "items": TEXT, "enum": ["a"]}, ["a"], ["b"]),
        (TEXT | {"enum": [1, True]}, "true", "2"),
        (NUMBER | {"enum": ["1"]}, 1, 2),
        (NUMBER | {"maximum": "10", "nullable": "true"}, None, 11),
        (TEXT | {"enum": [], "anyOf": [], "examples": {"a": {"$ref": "x"}}, "required": False}, "a", 1),
        (TEXT | {"pattern": r"^\p{javaLetter}++("}, "a", 1),
        (TEXT | {"pattern": "/^a$/i", "maxLength": "many", "minLength": -1}, "a", 1),
        (NUMBER | {"minimum": 1, "exclusiveMinimum": True, "multipleOf": 0}, 2, 1),
        (obj(a=True, b=False), {"a": 1}, {"b": 1}),
        (obj("id", "a", id=ref("Id"), a=TEXT), {"a": ""}, {"a": "", "id": 1}),
        ({"properties": {"a": TEXT | {"required": True}}}, {"a": ""}, {}),
        (ref("Node"), {"next": {"next": {"n": 1}, "extra": 1}}, {"next": {"next": {"n": "x"}}}),
        (ref("Pet"), {"kind": "cat", "lives": 9}, {"kind": "cat", "wings": 2}),
        (ref("Loop"), "a", 1),
        ({"$dynamicRef": "#node"}, {"n": 1}, {"n": "x"}),
        ({"oneOf": [obj(a=TEXT), obj(a=TEXT, b=TEXT)]}, {"a": ""}, {"c": ""}),
        (obj(a=TEXT, b=TEXT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": ""}, {"a": "", "b": ""}),
        ({"allOf": [obj(a=NUMBER | {"maximum": 5}), obj(a={"maximum": 9}, b=TEXT)]}, {"a": 5, "b": ""}, {"a": 6}),
        (obj(a={"$ref": f"{NOWHERE}/a.json"}, b=ref("Missing")), {"a": 1, "b": 2}, {"c": 3}),
    ],
)
async def test_odd_schemas_take_what_is_meant_and_no_more(schema, valid, invalid):
    data = posting(
        obj("v", v=schema),
        Id=NUMBER | {"readOnly": True},
        Node=obj(n=NUMBER, next={"allOf": [ref("Node"), obj(extra=NUMBER)]}) | {"$dynamicAnchor": "node"},
        Pet=PET,
        Cat={"allOf": [ref("Pet"), obj(lives=NUMBER)]},
        Loop={"anyOf": [ref("Loop"), TEXT]},
    )
    assert json.loads((await call(data, {"v": valid}))["body"]) == {"v": valid}
    assert await call(data, {"v": invalid}) == "invalid_arguments"


async def test_rules_of_the_whole_body_hold_when_its_fields_are_spread():
    data = posting(obj(a=TEXT, b=TEXT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]})
    assert (await call(data, {"a": ""}))["body"] == '{"a":""}'
    assert await call(data, {}) == await call(data, {"a": "", "b": ""}) == "invalid_arguments"


async def test_a_schema_too_large_to_show_is_still_enforced(monkeypatch):
    monkeypatch.setattr(api, "LARGEST_SCHEMA", 300)
    data = posting(ref("S0"), **{f"S{n}": obj(v=ref(f"S{n + 1}")) for n in range(10)}, S10=NUMBER)
    assert len(json.dumps(openapi_skills(data, base_url=NOWHERE)["op"].schema)) < 450
    value = json.loads('{"v":' * 10 + "1" + "}" * 10)
    assert json.loads((await call(data, value))["body"]) == value
    assert await call(data, json.loads('{"v":' * 10 + "[]" + "}" * 10)) == "invalid_arguments"


def test_long_chains_and_doubling_schemas_stay_small():
    chain = {f"S{n}": obj(v=ref(f"S{n + 1}")) for n in range(1500)}
    assert len(openapi_skills(posting(ref("S0"), **chain), base_url=NOWHERE)["op"].schema["$defs"]) > 1000
    schema = TEXT
    for _ in range(60):
        schema = obj(a=schema, b=schema)  # As YAML's aliases can.
    assert len(json.dumps(openapi_skills(posting(schema), base_url=NOWHERE)["op"].schema)) < 50_000


def test_names_and_an_operation_that_costs_only_itself():
    paths = {
        "/pets/{id}": {"get": {}, "put": {"operationId": "same"}, "post": {"operationId": "same"}, "delete": "odd"},
        "/long": {"get": {"operationId": "x" * 300}, "trace": {}},
        "/shared": {"$ref": "#/paths/~1long"},
        "x-note": {"get": {}},
    }
    skills = openapi_skills({"openapi": "3.1.0", "paths": paths}, base_url=NOWHERE)
    names = [each.name for each in skills]
    assert names[:3] == ["get_pets_by_id", "same", "same_post_pets_by_id"] and len(set(names)) == 5
    assert ["DELETE /pets/{id}" in str(problem) for problem in skills.problems] == [True]


YAML = """\
openapi: 3.0.0
x-text: &text {type: string}
paths:
  /茶:
    get:
      operationId: op
      x-example: {{template}}
      summary: Once.
      summary: Twice.
      parameters:
        - {name: no, in: query, schema: {<<: *text, enum: [no, on, 010, 12:30, 2027-01-01, =]}}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_is_version_1_2(encoding):
    Path("api.txt").write_bytes(YAML.replace("\n", "\r\n").encode(encoding))
    fields = openapi_skills("api.txt", base_url=NOWHERE)["op"].schema["properties"]
    assert fields == {"no": TEXT | {"enum": ["no", "on", "010", "12:30", "2027-01-01", "="]}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", 'no "paths"'),
        (b"<html>Swagger UI</html>", 'no "paths"'),
        (b'{"paths": {},}', "not JSON"),
        (b'// Ours.\n{"paths": {}}', "no comments"),
        (b"paths:\n\t/a: {}", "Line 2: .*not tabs"),
        ("标题: a".encode("gbk"), "not Unicode"),
        (b"a: " + b"[" * 900, "levels deep"),
        (b" " * 1001, "larger than"),
        (b"paths: {/a: {get: {}}}", "Pass base_url"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_says_why(content, cause, monkeypatch):
    monkeypatch.setattr(document, "LARGEST_DOCUMENT", 1000)
    Path("api.yaml").write_bytes(content)
    with pytest.raises(DefinitionError, match=rf"api\.yaml.*{cause}"):
        openapi_skills("api.yaml")


@pytest.mark.parametrize(
    ("said", "address"),
    [
        (
            {"servers": [{"url": "https://{r}.a.test/v1", "variables": {"r": {"default": "eu"}}}]},
            "https://eu.a.test/v1",
        ),
        ({"servers": [{"url": "/v1"}]}, "http://docs.test/v1"),
        ({"swagger": "2.0", "host": "a.test", "basePath": "/v2", "schemes": ["http", "https"]}, "https://a.test/v2"),
        ({"swagger": "2.0", "basePath": "/v2"}, "http://docs.test/v2"),
    ],
)
def test_the_documents_own_server(said, address):
    assert (
        api.Api(document.OpenApiDocument(one({}) | said), None, {}, "http://docs.test/a.json", None).server() == address
    )


WHOLE = posting(
    ref("Pet"), "multipart/form-data", {"kind": {"contentType": "a/b"}}, Pet=PET, Cat={"allOf": [ref("Pet")]}
)
WHOLE["paths"]["/y/{id}"] = {
    "parameters": [{"name": "id", "in": "path", "schema": {"type": "array", "items": TEXT, "enum": ["a"], "not": {}}}],
    "put": {"tags": ["a"], "security": [{"k": []}], "responses": {200: {"content": {"a/json": {}}}}}
    | {"requestBody": {"content": {"application/json": {"schema": {"allOf": [ref("Cat"), obj(kind=NUMBER)]}}}}},
}
WHOLE["components"]["securitySchemes"] = {"k": {"type": "apiKey", "in": "query", "name": "k"}}
JUNK = [
    None,
    True,
    0,
    float("nan"),
    "",
    "x",
    date(2027, 1, 1),
    [],
    [None],
    [[]],
    [{}],
    {},
    {1: 2},
    ref("Pet"),
    ref("Cat"),
]


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 200), st.sampled_from(JUNK)), min_size=1, max_size=3))
def test_junk_anywhere_never_costs_another_operation(changes):
    data = deepcopy(WHOLE)
    found = list(places(data))
    for index, junk in changes:
        holder, key = found[index % len(found)]
        holder[key] = deepcopy(junk)
    data["paths"] = document.as_mapping(data["paths"]) | {"/sound": {"get": {}}}
    skills = openapi_skills(data, base_url=NOWHERE)
    assert "get_sound" in skills
    for each in skills:
        compile_schema(json.loads(json.dumps(each.schema, allow_nan=False)))
    assert skills.tools("gemini") and skills.tools("openai", strict=True)


@pytest.mark.parametrize(
    ("path", "said", "target"),
    [
        ("/{v}", {"example": "x/y"}, "/a%2Fb%20c"),
        ("/{v:[a-z/ ]{1,9}}", {}, "/a%2Fb%20c"),
        ("/:v/x:v", {"example": "x/y"}, "/a%2Fb%20c/x:v"),
        ("/{v}{?page,size}", {"example": "x/y"}, "/a%2Fb%20c"),
        ("/{+v}:cancel", {}, "/a/b%20c:cancel"),
        ("/{v+}", {}, "/a/b%20c"),
        ("/{v=projects/*}", {}, "/a/b%20c"),
        ("/{v:path}", {}, "/a/b%20c"),
        ("/{v}", {"x-ms-skip-url-encoding": True}, "/a/b%20c"),
    ],
)
async def test_a_path_may_be_a_template_of_its_server(path, said, target):
    data = one({"parameters": [{"name": "v", "in": "path", "schema": TEXT, **said}]}, path)
    assert (await call(data, {"v": "a/b c"}))["target"] == target
    assert await call(data, {"v": "a/../b"}) == "invalid_arguments"


@pytest.mark.parametrize(
    ("said", "is_sent"),
    [
        ({}, False),
        ({"description": "The user/group id, in the path. See [ids](/docs/ids) or https://example.com/{a}/b."}, False),
        ({"description": "A name, which must not hold a slash."}, False),
        ({"description": "名称，不能包含斜杠"}, False),
        ({"schema": {"pattern": "/^.+$/"}, "example": "tea"}, False),
        ({"schema": {"pattern": "^[^/]+$|b"}}, False),
        ({"description": "The ID or URL-encoded path of the project"}, True),
        ({"description": "The repository, e.g. octo/cat. It is not case sensitive."}, True),
        ({"description": "Written as `owner/name`."}, True),
        ({"examples": {"nested": {"value": "group/project"}}}, True),
        ({"schema": {"enum": ["a/b"]}}, True),
        ({"schema": {"anyOf": [{"type": "integer"}, {"type": "string", "pattern": "^[a-z/]+$"}]}}, True),
        ({"schema": {"type": "string", "format": "uri-reference"}}, True),
        ({"name": "filePath"}, True),
    ],
)
async def test_a_slash_is_sent_only_where_the_document_shows_one(said, is_sent):
    parameter = {"name": "v", "in": "path", "schema": TEXT} | said
    name = parameter["name"]
    seen = await call(one({"parameters": [parameter]}, f"/{{{name}}}"), {name: "a/b"})
    assert seen["target"] == "/a%2Fb" if is_sent else seen == "invalid_arguments"


async def test_a_value_of_several_segments_reaches_no_other_operation():
    data = one({}, "/{+name}")
    data["paths"]["/{+name}/purge"] = {"post": {}}
    assert (await call(data, {"name": "projects/7"}))["target"] == "/projects/7"
    assert await call(data, {"name": "projects/7/purge"}) == "invalid_arguments"


@pytest.mark.parametrize("value", [None, [], {}, {"a][b": 1}])
async def test_a_query_value_that_would_not_arrive_as_it_was_said_is_refused(value):
    parameter = {"name": "v", "in": "query", "required": True, "style": "deepObject", "schema": {}}
    assert await call(one({"parameters": [parameter]}), {"v": value}) == "invalid_arguments"


@pytest.mark.parametrize("media_type", ["application/vnd.shop+json; version=2", "application/x-amz-json-1.1"])
async def test_a_json_body_keeps_its_media_type(media_type):
    seen = await call(posting(obj(a=TEXT), media_type), {"a": "b"})
    assert (seen["content-type"], seen["body"]) == (media_type, '{"a":"b"}')
