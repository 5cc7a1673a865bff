"""A model by name. Pydantic AI has the providers' code; this only finds the address and the key."""

import asyncio
import inspect
import os
from typing import Any

from pydantic_ai import UserError
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import infer_provider_class

from surehand.errors import DefinitionError
from surehand.inject.sources import SettingSources
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import learn, learn_url
from surehand.store import Store

_OTHER_NAMES = {"qwen": "alibaba", "dashscope": "alibaba", "gemini": "google", "claude": "anthropic"}
_KEYS = {
    "openai": ("OPENAI_API_KEY",),
    "openai-chat": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "deepseek": ("DEEPSEEK_API_KEY",),
    "alibaba": ("DASHSCOPE_API_KEY", "ALIBABA_API_KEY"),
}


class NamedModel:
    """The key is looked up at each run, in the environment, `.env` and the vault, so it rotates with no restart."""

    def __init__(self, name: str, base_url: str | None, key_variable: str | None, store: Store) -> None:
        provider, _, rest = name.partition(":")
        provider = _OTHER_NAMES.get(provider, provider)
        self._variables = (key_variable,) if key_variable else _KEYS.get(provider, ()) if rest else ()
        self._needs_key = bool(key_variable or (self._variables and not base_url))
        if base_url and (not rest or provider not in _KEYS):  # Such as `llama3:8b`. It gets no provider's key.
            provider, rest = "openai-chat", name
        elif not rest:
            raise DefinitionError(f"Write the model as provider:name, such as deepseek:{name}, or give a base_url.")
        # Compatible servers speak Chat Completions, and few of them the Responses API.
        self._name = f"{'openai-chat' if base_url and provider == 'openai' else provider}:{rest}"
        self._base_url = base_url
        self._sources = SettingSources(store)
        self._made: tuple[object, Model] | None = None
        learn_url(base_url or "")

    async def current(self) -> Model:
        """Its connections belong to one event loop."""
        await in_thread(self._sources.refresh)
        found = (os.environ.get(name) or self._sources.values.get(name) for name in self._variables)
        if (key := next(filter(None, found), None)) is None and self._needs_key:
            raise DefinitionError(f"{self._name} needs {self._variables[0]}, in the environment, .env or the vault.")
        learn(key or "")
        mark = (key, asyncio.get_running_loop())
        if (made := self._made) is None or made[0] != mark:
            try:
                made = self._made = (
                    mark,
                    await in_thread(lambda: infer_model(self._name, lambda n: self._provider(n, key))),
                )
            except (UserError, ValueError, ImportError) as error:
                raise DefinitionError(f"The model {self._name} cannot be used: {error}") from None
        return made[1]

    def _provider(self, name: str, key: str | None) -> Any:
        kind: Any = infer_provider_class(name)
        if not self._base_url:
            return kind(api_key=key) if key else kind()
        options = {"base_url": self._base_url, "api_key": key or "none"}
        if "base_url" in inspect.signature(kind).parameters:
            return kind(**options)
        from openai import AsyncOpenAI

        return kind(openai_client=AsyncOpenAI(base_url=options["base_url"], api_key=options["api_key"]))
