"""Images and files reach the model as parts of their own, never as Base64 in its text."""

import json
from io import BytesIO

import pytest
from PIL import Image
from pydantic import BaseModel, TypeAdapter
from support import from_schema

from surehand import DefinitionError, Jobs, Media, SkillSet, Worker, Workflow, job_status, skill
from surehand.core import outcome
from surehand.dialects import get_dialect
from surehand.dialects.base import ToolCall
from surehand.secrets.redaction import learn

CHART = Media(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "image/png", "销量.png")
PDF = Media(b"%PDF-1.4 all of it is ASCII", "application/pdf")
TABLE = Media("城市,n\n北京,1\n".encode(), "text/csv; charset=utf-8", "sales.csv")
SOUND = Media(b"RIFF\0\0\0\0WAVE" + bytes(60), "audio/wav")
ARCHIVE = Media(b"PK\x03\x04" + bytes(range(255, 0, -1)), "application/zip")


def giving(value, **options):
    return from_schema({}, handler=lambda: value, **options)


def written(dialect, *values):
    calls = [(ToolCall(f"c{n}", "probe", {}), giving(value).call_sync("probe")) for n, value in enumerate(values)]
    return get_dialect(dialect).write_results(calls)


def test_a_note_stands_in_the_text():
    result = giving({"charts": [CHART, CHART], "file": PDF}).call_sync("probe")
    assert result.media == (CHART, PDF)
    assert json.loads(result.text)["value"] == {"charts": [CHART.note] * 2, "file": PDF.note}
    assert result.data() == result.value
    assert list(map(Media.from_dict, result.to_dict()["media"])) == [CHART, PDF]


@pytest.mark.parametrize("returns", [object, bytes])
@pytest.mark.parametrize("media", [CHART, PDF, SOUND])
def test_bare_bytes_are_known_by_how_they_begin(media, returns):
    assert giving(media.data, output_model=returns).call_sync("probe").media == (Media(media.data, media.mime_type),)


@pytest.mark.parametrize("returns", [object, Image.Image])
@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_a_pil_image(mode, returns):
    (media,) = giving(Image.new(mode, (3, 2)), output_model=returns).call_sync("probe").media
    assert (media.mime_type, Image.open(BytesIO(media.data)).size) == ("image/png", (3, 2))


class Report(BaseModel):
    chart: Media | None
    scan: bytes


def test_a_replay_has_the_media_but_not_those_that_the_type_leaves_out():
    value = {"chart": CHART, "scan": PDF.data, "private": SOUND}
    results = []
    for _ in range(2):
        with giving(value, effect="write", output_model=Report) as skills:
            results.append(skills.call_sync("probe", key="k"))
    first, again = results
    assert again.replayed and (again.text, again.media) == (first.text, (CHART, PDF))
    assert again.value == Report(chart=CHART, scan=PDF.data)


def test_a_replay_says_what_was_too_large_to_keep(monkeypatch):
    monkeypatch.setattr(outcome, "MOST_STORED_MEDIA", 100)
    with giving([CHART, PDF], effect="write") as skills:
        first, again = (skills.call_sync("probe", key="k") for _ in range(2))
    assert (first.media, again.media) == ((CHART, PDF), (PDF,))
    assert "too large to keep" in again.message


def test_media_outlast_the_cache_a_workflow_and_a_job():
    @skill(effect="read", cache=60)
    def draw() -> dict:
        """Draw."""
        return {"chart": CHART}

    flow = Workflow({"a": {"skill": "draw"}}, output="${{ steps.a.chart }}")
    with SkillSet([draw, flow.skill([draw], name="flow", description="Draw.")]) as skills:
        for name in ("draw", "draw", "flow", "flow"):
            assert skills.call_sync(name, key=name if name == "flow" else None).media == (CHART,)
        skills.add(job_status)
        with Worker(skills):
            job = Jobs(skills).submit_sync("draw").unwrap()
            Jobs(skills).wait_sync(job.id)
        assert skills.call_sync("job_status", {"id": job.id}).media == (CHART,)


def test_a_text_file_is_redacted():
    learn("sk-inside-a-file")
    (media,) = giving(Media(b"key,sk-inside-a-file", "text/csv", "sk-inside-a-file.csv")).call_sync("probe").media
    assert (media.data, media.name) == (b"key,[redacted]", "[redacted].csv")


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="takes bytes"):
        Media("chart.png", "image/png")
    with pytest.raises(ValueError, match="MIME type"):
        Media(b"", "png")
    with pytest.raises(DefinitionError, match="not a parameter"):

        @skill
        def describe(image: Media) -> str:
            """Describe."""


ALL = [CHART, PDF, TABLE, SOUND, ARCHIVE]


def checked(kind, items):
    return [TypeAdapter(kind).validate_python(item) for item in items]


def test_anthropic():
    from anthropic.types.tool_result_block_param import Content

    with_media, without = written("anthropic", ALL, [ARCHIVE])[0]["content"]
    _, image, pdf, table = checked(Content, with_media["content"])
    assert image["source"] == {"type": "base64", "media_type": "image/png", "data": CHART.base64}
    assert (pdf["type"], pdf["source"]["data"]) == ("document", PDF.base64)
    assert "北京,1" in table["text"] and ARCHIVE.note in without["content"]


def test_openai_chat_has_them_after_all_the_tool_messages():
    from openai.types.chat import ChatCompletionContentPartParam

    first, second, user = written("openai", ALL, 1)
    assert (first["role"], second["role"], user["role"]) == ("tool", "tool", "user")
    _, image, _, pdf = checked(ChatCompletionContentPartParam, user["content"])
    assert (image["image_url"]["url"], pdf["file"]["file_data"]) == (CHART.data_url, PDF.data_url)
    assert "北京,1" in first["content"]


def test_openai_responses():
    from openai.types.responses import ResponseFunctionCallOutputItemParam

    _, image, pdf, table = checked(ResponseFunctionCallOutputItemParam, written("openai-responses", ALL)[0]["output"])
    assert (image["image_url"], pdf["file_data"]) == (CHART.data_url, PDF.data_url) and "北京,1" in table["text"]


def test_gemini():
    from google.genai.types import Content

    (part,) = Content.model_validate(written("gemini", ALL)[0]).parts
    assert [each.inline_data.data for each in part.function_response.parts] == [CHART.data, PDF.data, TABLE.data]


def test_bedrock():
    import botocore.session
    from botocore.validate import validate_parameters

    (message,) = written("bedrock", ALL, PDF)
    validate_parameters(
        message, botocore.session.get_session().get_service_model("bedrock-runtime").shape_for("Message")
    )
    (_, image, pdf, _), (_, same_pdf) = (block["toolResult"]["content"] for block in message["content"])
    assert image["image"] == {"format": "png", "source": {"bytes": CHART.data}}
    assert pdf["document"]["name"] != same_pdf["document"]["name"]


def test_mcp():
    from mcp.types import CallToolResult

    _, image, pdf, table, sound, archive = CallToolResult.model_validate(written("mcp", ALL)[0]).content
    assert (image.data, sound.data, table.resource.text) == (CHART.base64, SOUND.base64, TABLE.text)
    assert (pdf.resource.blob, archive.resource.blob) == (PDF.base64, ARCHIVE.base64)


def test_elsewhere_there_is_only_the_note():
    huge = Media(bytes(4_000_000), "image/png")
    for text in (str(written("prompt", [CHART, huge])), str(written("anthropic", huge))):
        assert huge.note in text and len(text) < 500
