"""Texts to vectors: batches that every provider takes, and the reading of their answers."""

import math
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from agentsd.contracts.values import Json, JsonObject, well_formed
from agentsd.manifests.model import Model
from agentsd.models.costs import Tokens
from agentsd.models.estimate import text_tokens
from agentsd.models.routes import Transient

LOCAL = "local/"
# Cohere takes the fewest texts at once, and Mistral the fewest tokens.
_BATCH_TEXTS = 96
_BATCH_TOKENS = 16_000
_INPUT_TYPES = {
    "cohere": ("input_type", "search_document", "search_query"),
    "gemini": ("task_type", "RETRIEVAL_DOCUMENT", "RETRIEVAL_QUERY"),
    "voyage": ("input_type", "document", "query"),
}
"""The providers that embed a question otherwise than a passage: their parameter, and its value for each."""


class _Vector(Struct):
    embedding: list[float]
    index: int | None = None


class _Answer(Struct):
    data: list[_Vector]
    usage: Tokens | None = None


def bodies(model: Model, texts: Sequence[str], *, query: bool) -> Iterator[JsonObject]:
    """The requests that together embed the texts, in their order."""
    kinds = _INPUT_TYPES.get(model.provider)
    params = model.parameters({kinds[0]: kinds[2] if query else kinds[1]} if kinds else {}, {})
    batch: list[str] = []
    tokens = 0
    for text in texts:
        size = text_tokens(text)
        if batch and (len(batch) == _BATCH_TEXTS or tokens + size > _BATCH_TOKENS):
            yield params | {"input": batch}
            batch, tokens = [], 0
        # Providers refuse the empty text.
        batch.append(well_formed(text) or " ")
        tokens += size
    if batch:
        yield params | {"input": batch}


def read(answer: Json, count: int) -> tuple[list[list[float]], Tokens]:
    """An answer's vectors, in the order of their texts."""
    try:
        found = msgspec.convert(answer, _Answer)
    except msgspec.ValidationError as error:
        raise Transient(f"the answer holds no embeddings: {error}") from None
    vectors = [it.embedding for it in sorted(found.data, key=lambda it: it.index or 0)]
    if len(vectors) != count:
        raise Transient(f"the answer holds {len(vectors)} embeddings for {count} texts")
    if not all(it and len(it) == len(vectors[0]) and math.isfinite(sum(it)) for it in vectors):
        raise Transient("the answer's embeddings are not lists of numbers, all of one length")
    return vectors, found.usage or Tokens()
