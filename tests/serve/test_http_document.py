from datetime import date, datetime
from typing import Annotated, Literal

import schemathesis
from doors.contract import Shop
from doors.serving import serving, signed
from hypothesis import HealthCheck, Phase, given, settings
from pydantic import BaseModel, Field
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from surehand import Context, SkillSet, skill
from surehand.serve import create_app

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]


class Box(BaseModel):
    kind: Literal["box"]
    packed: date
    inner: "Box | None" = None


class Result(BaseModel):  # The name of one of the document's own schemas.
    kind: Literal["bag"]
    grams: Annotated[int, Field(ge=0)]


@skill(name="post/pack", effect="idempotent")
def pack(parcel: Annotated[Box | Result, Field(discriminator="kind")], at: datetime | None = None) -> Box | Result:
    """Pack a parcel."""
    return parcel


def test_generated_requests_get_no_server_error_and_replies_fit_the_document():
    shop = Shop()
    skills = SkillSet([shop.order, shop.who, shop.pay, shop.refund, pack])
    headers = signed(skills, Context(user="li", roles=["clerk", "approver", "operator"]))
    with serving(create_app(skills), headers=headers) as client:
        document = client.get("/openapi.json").json()
        body = document["paths"]["/skills/pay"]["post"]["requestBody"]["content"]["application/json"]["schema"]
        assert body["properties"]["amount"]["type"] == "integer"
        schema = schemathesis.openapi.from_dict(document)
        schema.validate()
        succeeded = set()
        for operation in (found.ok() for found in schema.get_all_operations()):
            can_be_wrong = "{" not in operation.path and bool([*operation.body, *operation.query])  # Any text is an id.
            for mode in [GenerationMode.POSITIVE, GenerationMode.NEGATIVE][: 1 + can_be_wrong]:

                @settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
                @given(case=operation.as_strategy(generation_mode=mode))
                def send(case):
                    response = case.call(base_url=str(client.base_url), headers=headers)
                    case.validate_response(response, checks=CHECKS)
                    if response.status_code == 200:
                        succeeded.add(case.path)

                send()
    assert len([path for path in succeeded if path.startswith("/skills/") and "{" not in path]) == 4
