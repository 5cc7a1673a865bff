"""Images, sounds and files in results.

In a result's JSON a medium is a short note. Its bytes travel beside the JSON, and the id in the note ties the two.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Self

from surehand.secrets.redaction import redact
from surehand.text import clip

NOTE = re.compile(r"\[media ([0-9a-f]{12}): ")

UNKNOWN_TYPE = "application/octet-stream"
_MIME_TYPE = re.compile(r"[\w.+-]{1,100}/[\w.+-]{1,100}(?: *;[ -~]{0,200})?", re.ASCII)
_SIGNATURES = {
    rb"\x89PNG\r\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"RIFF....WAVE": "audio/wav",
    rb"ID3[\x02-\x04]": "audio/mpeg",
    rb"%PDF-": "application/pdf",
}


class Media:
    """An image, sound or file, as a skill's result or anywhere inside one.

    Args:
        data: The content itself, not Base64 and not a path.
        mime_type: Such as `image/png`.
        name: A file name to show.
    """

    def __init__(self, data: bytes | bytearray | memoryview, mime_type: str, name: str | None = None) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"Media takes bytes, not {type(data).__name__}. Read the file, or decode the Base64.")
        if not _MIME_TYPE.fullmatch(mime_type):
            raise ValueError(f"{clip(mime_type)!r} is not a MIME type, such as 'image/png'.")
        self.data = bytes(data)
        self.mime_type = mime_type
        self.name = None if name is None else str(name)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray) -> Self | None:
        """The medium that bare bytes are, typed by how they begin. None if they are only text."""
        for signature, mime_type in _SIGNATURES.items():
            if re.match(signature, data, re.DOTALL):
                return cls(data, mime_type)
        return cls(data, UNKNOWN_TYPE) if _as_text(data) is None else None

    @cached_property
    def id(self) -> str:
        """Names it in its note. Equal media have equal ids."""
        from hashlib import sha256

        digest = sha256(self.data)
        digest.update(ascii((self.mime_type, self.name)).encode())
        return digest.hexdigest()[:12]

    @property
    def note(self) -> str:
        """What stands for it in JSON."""
        name = f", {clip(self.name, 200)}" if self.name else ""
        return f"[media {self.id}: {self.mime_type}, {len(self.data)} bytes{name}]"

    @property
    def essence(self) -> str:
        """The MIME type in lower case, without parameters."""
        return self.mime_type.partition(";")[0].strip().lower()

    @property
    def text(self) -> str | None:
        """The content, if it is UTF-8 text."""
        return _as_text(self.data)

    @property
    def base64(self) -> str:
        """The content in Base64."""
        return b64encode(self.data).decode()

    @property
    def data_url(self) -> str:
        """The content as a `data:` URL."""
        return f"data:{self.essence};base64,{self.base64}"

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, with `data` in Base64."""
        return {"id": self.id, "mime_type": self.mime_type, "name": self.name, "data": self.base64}

    @classmethod
    def from_dict(cls, form: Mapping[str, Any]) -> Self:
        """The reverse of `to_dict`."""
        return cls(b64decode(form["data"]), form["mime_type"], form["name"])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Media):
            return NotImplemented
        return (self.data, self.mime_type, self.name) == (other.data, other.mime_type, other.name)

    def __hash__(self) -> int:
        return hash(self.data)

    def __repr__(self) -> str:
        return self.note

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        text = core_schema.str_schema()
        to_note = core_schema.wrap_serializer_function_ser_schema(_serialise, return_schema=text, when_used="json")
        # JSON holds only the note. Whoever reads a stored result back puts the medium in its place.
        return core_schema.json_or_python_schema(text, core_schema.is_instance_schema(cls), serialization=to_note)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        if handler.mode == "validation":
            from pydantic import PydanticInvalidForJsonSchema

            raise PydanticInvalidForJsonSchema("Media can be a result, but not a parameter.")
        return {"type": "string", "description": "A note that names an attached image, sound or file."}


# The media that were met, by id, while a result is being written as JSON.
collected: ContextVar[dict[str, Media]] = ContextVar("surehand_media")


def attach(media: Media) -> str:
    """Add a medium to the result that is being written, and return its note. A text file is redacted."""
    found = collected.get(None)
    if found is None:
        return media.note
    data = media.data
    if media.essence.startswith("text/") or media.text:  # In GBK or Latin-1 too, a secret is spelled in ASCII.
        data = redact(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    clean = Media(data, media.mime_type, media.name and clip(redact(media.name), 2000))
    found[clean.id] = clean
    return clean.note


def _serialise(value: Any, otherwise: Any) -> Any:
    return attach(value) if isinstance(value, Media) else otherwise(value)


def _as_text(data: bytes | bytearray) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None
