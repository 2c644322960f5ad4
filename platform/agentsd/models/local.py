"""Models that run in this process, on fastembed. Each is downloaded and loaded at its first use."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from agentsd.contracts.errors import Failure, Fault

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_T = TypeVar("_T")

DEFAULT_EMBEDDING = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_DIMENSIONS = 384
_BATCH = 16
_MODEL_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]


def installed() -> bool:
    return find_spec("fastembed") is not None


class LocalModels:
    def __init__(self) -> None:
        self._loaded: dict[str, Any] = {}
        self._loading = threading.Lock()

    async def embed(self, name: str, texts: Sequence[str], *, query: bool = False) -> NDArray[np.float32]:
        """One row for each text. `name` is a model that fastembed knows, or the default."""

        def work() -> NDArray[np.float32]:
            model = self._model(name, _embedder)
            import numpy as np

            order = sorted(range(len(texts)), key=lambda index: len(texts[index]))  # so that little is padding
            embed = model.query_embed if query else model.passage_embed
            rows = np.array(list(embed([texts[index] for index in order], batch_size=_BATCH)), dtype=np.float32)
            return rows[np.argsort(order)]

        return await _apart(name, work)

    async def rerank(self, name: str, query: str, texts: Sequence[str]) -> list[float]:
        """How well each text answers the query, by one of fastembed's cross-encoders. Higher is better."""
        return await _apart(name, lambda: list(self._model(name, _reranker).rerank(query, texts, batch_size=_BATCH)))

    def _model(self, name: str, load: Callable[[str], Any]) -> Any:
        if name not in self._loaded:
            with self._loading:
                if name not in self._loaded:
                    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
                    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
                    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
                    self._loaded[name] = load(name)
        return self._loaded[name]


async def _apart(name: str, work: Callable[[], _T]) -> _T:
    if not installed():
        raise Failure(f"the model local/{name} needs an extra: pip install 'agentsd[local]'", Fault.INVALID)
    try:
        return await asyncio.to_thread(work)
    except Failure:
        raise
    except Exception as error:
        raise Failure(f"the model local/{name} failed: {error}") from None


def _embedder(name: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if not _described(TextEmbedding, DEFAULT_EMBEDDING):
        source = ModelSource(hf=DEFAULT_EMBEDDING)
        TextEmbedding.add_custom_model(DEFAULT_EMBEDDING, PoolingType.MEAN, True, source, _DEFAULT_DIMENSIONS)
    return _open(TextEmbedding, name)


def _reranker(name: str) -> Any:
    from fastembed.rerank.cross_encoder import TextCrossEncoder

    return _open(TextCrossEncoder, name)


def _described(family: Any, name: str) -> dict[str, Any] | None:
    return next((model for model in family.list_supported_models() if model["model"].lower() == name.lower()), None)


def _open(family: Any, name: str) -> Any:
    """The files come through the hub's own cache. fastembed's is a temporary folder, and it retries for 40 seconds."""
    from huggingface_hub import hf_hub_download, snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    if not (model := _described(family, name)):
        known = ", ".join(sorted(model["model"] for model in family.list_supported_models()))
        raise Failure(f"unknown model local/{name}; after `local/`, choose from: {known}", Fault.INVALID)
    repository, weights = model["sources"]["hf"], [model["model_file"], *model["additional_files"]]
    try:
        for file in (*weights, "tokenizer.json", "tokenizer_config.json"):
            path = hf_hub_download(repository, file, local_files_only=True)
        folder = str(Path(path).parent)
    except LocalEntryNotFoundError:
        folder = snapshot_download(repository, allow_patterns=[*_MODEL_FILES, *weights])
    return family(name, specific_model_path=folder, cache_dir=folder, enable_cpu_mem_arena=False)
