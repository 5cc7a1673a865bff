"""Which of a result's media a model is sent. For the rest it has only the notes in the text."""

from collections.abc import Iterator
from typing import Literal

from surehand.core.media import Media
from surehand.core.result import Result

Kind = Literal["image", "pdf", "audio", "text"]

MOST_MEDIA = 20
# A provider refuses the whole request for one part that is too large, and then every later turn as well.
_MOST_BYTES: dict[Kind, int] = {"image": 3_750_000, "pdf": 4_500_000, "audio": 10_000_000, "text": 100_000}
_KINDS: dict[str, Kind] = {
    "image/png": "image",
    "image/jpeg": "image",
    "image/gif": "image",
    "image/webp": "image",
    "application/pdf": "pdf",
    "audio/wav": "audio",
    "audio/mpeg": "audio",
}


def sendable(result: Result, *kinds: Kind) -> Iterator[tuple[Kind, Media]]:
    """The result's media that are of these kinds, and of a format and size that providers take."""
    count = 0
    for media in result.media if result.error is None else ():
        kind = _KINDS.get(media.essence) or ("text" if media.text else None)
        if kind and kind in kinds and 0 < len(media.data) <= _MOST_BYTES[kind] and count < MOST_MEDIA:
            count += 1
            yield kind, media


def as_text(media: Media) -> str:
    """A text file under its note, for a plain text part."""
    return f"{media.note}\n{media.text}"


def with_text_files(result: Result) -> str:
    """The result's text and then its text files, for where a result can only be one text."""
    return "\n".join([result.text, *(as_text(media) for _, media in sendable(result, "text"))])


def attachments(result: Result) -> list[Media]:
    """The images and PDFs to send beside `with_text_files`, where the provider is not known."""
    return [media for _, media in sendable(result, "image", "pdf")]


def is_image(media: Media) -> bool:
    """Of an attachment: whether it is an image, rather than a PDF."""
    return _KINDS.get(media.essence) == "image"


def pdf_name(media: Media) -> str:
    """The file name that some providers require."""
    return media.name if media.name and media.name.endswith(".pdf") else f"{media.id}.pdf"
