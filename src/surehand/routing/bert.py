"""BERT in NumPy, for a model that is published with no ONNX file. The alternative would be to install PyTorch."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from surehand.core.extras import needs_extra
from surehand.errors import DefinitionError

with needs_extra("embed", "An embedding model"):
    from safetensors.numpy import load_file


class Bert:
    """From token ids and their mask to the last hidden states."""

    def __init__(self, weights: Path, config: Path | None) -> None:
        self._config = json.loads(config.read_bytes()) if config else {}
        if (self._config.get("model_type"), self._config.get("hidden_act")) != ("bert", "gelu"):
            raise DefinitionError(
                "This model has no ONNX file and is not a BERT. Name its ONNX export, or pass a function."
            )
        self._weights = {name.removeprefix("bert."): values for name, values in load_file(weights).items()}

    def __call__(self, ids: Any, mask: Any) -> Any:
        table = {
            kind: self._weights[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
        }
        states = self._norm(
            table["word"][ids] + table["position"][: ids.shape[1]] + table["token_type"][0], "embeddings"
        )
        padding = np.where(mask[:, None, None, :], 0, -1e9).astype(np.float32)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._dense(self._attend(states, padding, layer), f"{layer}.attention.output.dense")
            states = self._norm(states + attended, f"{layer}.attention.output")
            wide = self._dense(states, f"{layer}.intermediate.dense")
            wide *= 0.5 + 0.5 * np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide))
            states = self._norm(states + self._dense(wide, f"{layer}.output.dense"), f"{layer}.output")
        return states

    def _attend(self, states: Any, padding: Any, layer: str) -> Any:
        heads = (*states.shape[:2], self._config["num_attention_heads"], -1)
        query, key, value = (
            self._dense(states, f"{layer}.attention.self.{part}").reshape(heads).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        weights = query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5 + padding
        weights = np.exp(weights - weights.max(axis=-1, keepdims=True))
        return (weights / weights.sum(axis=-1, keepdims=True) @ value).swapaxes(1, 2).reshape(states.shape)

    def _dense(self, states: Any, name: str) -> Any:
        flat = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return flat.reshape(*states.shape[:2], -1)

    def _norm(self, states: Any, name: str) -> Any:
        spread = np.sqrt(states.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        scaled = (states - states.mean(axis=-1, keepdims=True)) / spread * self._weights[f"{name}.LayerNorm.weight"]
        return scaled + self._weights[f"{name}.LayerNorm.bias"]
