"""Read a public page's main text."""

import asyncio
import warnings
from typing import Any

from pydantic import PositiveInt
from pydantic_settings import BaseSettings

from surehand import Inject, SkillError
from surehand.bundled._public_web import PublicWeb
from surehand.bundled._setup import needs_extra

from .download import HTML, Page, download

warnings.filterwarnings("ignore", "SOCKS support in urllib3")  # From Trafilatura's downloader, which is not used.
with needs_extra():
    import trafilatura
    from w3lib.encoding import html_to_unicode

MOST_ELEMENTS = 60_000


class Settings(BaseSettings, env_prefix="FETCH_", env_ignore_empty=True):
    allowed_hosts: str = ""
    max_bytes: PositiveInt = 5_000_000


async def run(url: str, max_length: int, web: Inject[PublicWeb], settings: Inject[Settings]) -> dict[str, Any]:
    allowed = frozenset(settings.allowed_hosts.lower().replace(",", " ").split())
    page = await download(web.pool(allowed), url, settings.max_bytes)
    title, text = await asyncio.to_thread(read, page)
    if not text:
        raise SkillError(f"{page.url} has no text to read. It may need JavaScript or a login.", "not_found")
    return {"url": page.url, "title": title, "text": text[:max_length], "truncated": len(text) > max_length}


def read(page: Page) -> tuple[str, str]:
    """The title, and the text as Markdown."""
    _, source = html_to_unicode(page.content_type, page.body, url=page.url)
    if not page.content_type.startswith(HTML):
        return "", source.strip()
    # Without a doctype, Trafilatura takes a bare fragment for something that is not HTML.
    if (tree := trafilatura.load_html(f"<!DOCTYPE html>\n{source}")) is None:
        return "", ""
    if sum(1 for _ in tree.iter()) > MOST_ELEMENTS:  # A timeout could not stop this thread.
        raise SkillError(f"The page has more than {MOST_ELEMENTS:,} elements.", "too_large")
    title = " ".join(tree.findtext(".//title", "").split())
    # `fast` leaves out the fallback extractors, whose time grows faster than the page.
    text = trafilatura.extract(
        tree, url=page.url, fast=True, output_format="markdown", include_links=True, include_comments=False
    )
    return title, text or ""
