"""What local and remote embedders have in common."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from memories.errors import EmbedderUnavailable
from memories.ranking.inputs import Embedding, Vectors

# Raise it when a change to passages, pooling or token data makes stored embeddings stale.
FORMAT = 1


@dataclass(frozen=True)
class ModelConfig:
    name: str
    model: str = ""
    # None leaves it to a local model's own prompts.
    query_prefix: str | None = None
    passage_prefix: str | None = None
    # A local model
    file: str = ""
    revision: str = ""
    pooling: str = ""
    # A remote one
    url: str = ""
    api_key: str = field(default="", repr=False)
    dimensions: int | None = None
    # Further fields of a request's body, as pairs of a name and a value.
    query_fields: tuple[tuple[str, object], ...] = ()
    passage_fields: tuple[tuple[str, object], ...] = ()
    batch_size: int = 128
    timeout_secs: float = 30


class Embedder(ABC):
    def __init__(self, config: ModelConfig) -> None:
        self.config = config
        self.name = config.name

    @cached_property
    def identity(self) -> str:
        """Changes whenever the stored vectors of this model would."""
        facts = [FORMAT, *self._facts()]
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:32]

    @abstractmethod
    def _facts(self) -> list[str]:
        """The prefix of its passages, and what tells its weights and its method from others."""

    @abstractmethod
    def load(self) -> None:
        """Do now what would otherwise slow the first call, such as a download."""

    @abstractmethod
    def embed_query(self, text: str) -> Embedding: ...

    @abstractmethod
    def embed_documents(self, texts: Sequence[str]) -> list[Embedding]: ...

    def _unavailable(self, cause: str) -> EmbedderUnavailable:
        return EmbedderUnavailable(f"The embedding model {self.name} is unavailable: {cause}.")


def normalised(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)


def centroid(vectors: Vectors) -> Vectors:
    """One row that stands for all the passages of a long query."""
    return vectors if len(vectors) == 1 else normalised(vectors.mean(axis=0, keepdims=True))
