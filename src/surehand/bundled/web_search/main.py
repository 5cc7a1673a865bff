"""Search the web through Serper, or else a SearXNG instance."""

import re
from typing import Any

from pydantic import HttpUrl, SecretStr
from pydantic_settings import BaseSettings

from surehand import Inject, SkillError
from surehand.bundled._services import Client, json_of, outages
from surehand.bundled._setup import not_set_up

Found = tuple[list[dict[str, str]], Any]


class Settings(BaseSettings, env_ignore_empty=True):
    serper_api_key: SecretStr | None = None
    serper_base_url: HttpUrl = HttpUrl("https://google.serper.dev")
    searxng_url: HttpUrl | None = None


async def run(query: str, num_results: int, client: Inject[Client], settings: Inject[Settings]) -> dict[str, Any]:
    if key := settings.serper_api_key:
        provider, search = "Serper", serper(client, settings.serper_base_url, key, query, num_results)
    elif settings.searxng_url:
        provider, search = "SearXNG", searxng(client, settings.searxng_url, query)
    else:
        raise not_set_up("SERPER_API_KEY or SEARXNG_URL must be set")
    with outages(provider):
        results, total = await search
    # SearXNG says 0 where it has no estimate.
    estimate = int(total) if str(total).isdecimal() and int(total) >= max(len(results), 1) else None
    return {"query": query, "results": results[:num_results], "estimated_total": estimate, "provider": provider}


async def serper(client: Client, base: HttpUrl, key: SecretStr, query: str, count: int) -> Found:
    language = {"hl": "zh-cn"} if re.search("[\u4e00-\u9fff]", query) else {}
    response = await client.post(
        endpoint(base), json={"q": query, "num": count, **language}, headers={"X-API-KEY": key.get_secret_value()}
    )
    if response.status_code == 400 and "credits" in response.text:
        raise not_set_up("the Serper account of SERPER_API_KEY has no credits left")
    reply = json_of(response, "Serper", "SERPER_API_KEY")
    return hits(reply["organic"], "link", "snippet"), reply.get("searchInformation", {}).get("totalResults")


async def searxng(client: Client, base: HttpUrl, query: str) -> Found:
    # To SearXNG, a word such as !important or :root picks an engine or a language, unless it is quoted.
    words = re.sub(r"(?<!\S)[!:<]\S+", r'"\g<0>"', query)
    response = await client.get(endpoint(base), params={"q": words, "format": "json"})
    reply = json_of(response, "SearXNG", "SEARXNG_URL, and that the instance lists json in search.formats")
    if not reply["results"] and reply.get("unresponsive_engines"):
        raise SkillError("SearXNG's engines did not answer, so it is unknown whether there are results.", "unavailable")
    return hits(reply["results"], "url", "content"), reply.get("number_of_results")


def endpoint(base: HttpUrl) -> str:
    return f"{str(base).rstrip('/').removesuffix('/search')}/search"


def hits(rows: list[dict[str, Any]], link: str, snippet: str) -> list[dict[str, str]]:
    return [
        {"title": row.get("title") or "", "link": row[link], "snippet": row.get(snippet) or ""}
        for row in rows
        if row.get(link)
    ]
