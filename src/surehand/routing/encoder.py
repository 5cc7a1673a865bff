"""A sentence-embedding model, from a folder or by its hub name."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from surehand.core.extras import needs_extra
from surehand.errors import DefinitionError

with needs_extra("embed", "An embedding model"):
    import huggingface_hub
    from huggingface_hub.errors import HfHubHTTPError
    from tokenizers import Tokenizer

_LONGEST = 128
_BATCH = 32
_HAN = re.compile("[\u4e00-\u9fff]")
_COMMON_HAN = "请帮查询订单提醒设置销售数据闹钟邮件"


class Encoder:
    """Runs the model's ONNX file. One that has only safetensors weights works too, if it is a BERT."""

    def __init__(self, model: str) -> None:
        find = partial(_find, model)
        tokenizer = find("tokenizer.json")
        weights = tokenizer and (find("onnx/model.onnx") or find("model.onnx") or find("model.safetensors"))
        if not tokenizer or not weights:
            raise DefinitionError(f"{model} is not a folder or a hub model with tokenizer.json and onnx/model.onnx.")
        self.identity = f"{model} {weights.stat().st_size} {weights.stat().st_mtime}"
        self._tokenizer = _tokenizer(tokenizer)
        pooling = find("1_Pooling/config.json")
        self._first_token = bool(pooling and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token"))
        self._run: Callable[[Any, Any], Any]
        if weights.suffix == ".onnx":
            self._run = _onnx(weights)
        else:
            from surehand.routing.bert import Bert

            self._run = Bert(weights, find("config.json"))
        ids = list(self._tokenizer.encode(_COMMON_HAN).ids)
        self._reads_chinese = max(map(ids.count, ids)) < 3  # The characters that it does not know all get one id.

    def knows(self, text: str) -> float:
        """The share of a text that the model can read."""
        if self._reads_chinese or not (characters := len(_HAN.findall(text))):
            return 1.0
        words = len(re.findall("[A-Za-z]+", text))
        return words / (words + characters)

    def __call__(self, texts: list[str]) -> list[Any]:
        tokens = [self._tokenizer.encode(text.encode(errors="replace").decode()).ids for text in texts]
        order = sorted(range(len(texts)), key=lambda at: len(tokens[at]))  # So that a batch needs little padding.
        vectors: dict[int, Any] = {}
        for start in range(0, len(order), _BATCH):
            batch = order[start : start + _BATCH]
            ids, mask = np.zeros((2, len(batch), len(tokens[batch[-1]])), np.int64)
            for row, at in enumerate(batch):
                ids[row, : len(tokens[at])], mask[row, : len(tokens[at])] = tokens[at], 1
            states = self._run(ids, mask)
            if states.ndim == 3:
                states = states[:, 0] if self._first_token else (states * mask[..., None]).sum(axis=1)
            vectors.update(zip(batch, states, strict=True))
        return [vectors[at] for at in range(len(texts))]


def _tokenizer(file: Path) -> Any:
    """Set up through its JSON, which tokenizers 1 shares with the older versions that transformers requires."""
    truncation = {"max_length": _LONGEST, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
    settings = json.loads(file.read_bytes()) | {"padding": None, "truncation": truncation}
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _onnx(file: Path) -> Callable[[Any, Any], Any]:
    with needs_extra("embed", "An embedding model"):
        import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Idle threads would burn a core each.
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    wanted = [each.name for each in session.get_inputs()]

    def run(ids: Any, mask: Any) -> Any:
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return session.run(None, {name: given[name] for name in wanted})[0]

    return run


def _find(model: str, name: str) -> Path | None:
    if Path(model).is_dir():
        file = Path(model, name)
        return file if file.is_file() else None
    try:
        cached = huggingface_hub.try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(model, name))
    except (HfHubHTTPError, OSError, ValueError):
        return None
