"""An ONNX sentence model that runs in this process."""

import os
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from memories import fair_use
from memories.embedding.embedders.base import Embedder, ModelConfig, centroid
from memories.embedding.embedders.files import SAFETENSORS, TOKENIZER, ModelFiles, Pinned
from memories.embedding.embedders.recipe import POOLING_FILE, PROMPTS_FILE, Recipe
from memories.embedding.embedders.words import as_terms
from memories.ranking import late_interaction
from memories.ranking.inputs import Embedding
from memories.text import passages

if TYPE_CHECKING:
    from memories.embedding.embedders.sentences import Encoded, SentenceModel

DEFAULT_MODEL = "all-MiniLM-L6-v2"
DEFAULT_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "multilingual"

_DEFAULT = Pinned(
    DEFAULT_REPOSITORY, "751bff37182d3f1213fa05d7196b954e230abad9", "onnx/model_quantized.onnx"
)
# Each is pooled by the mean, and has no prompts.
PINNED = {
    DEFAULT_MODEL: _DEFAULT,
    DEFAULT_REPOSITORY: _DEFAULT,
    MULTILINGUAL: Pinned(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        SAFETENSORS,
    ),
}

PASSAGE_TOKENS = 128
# More passages than this in one call are a bulk load, which gives way to other work.
BULK = 64
NICENESS = 10


class LocalEmbedder(Embedder):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        model = config.model or config.name
        # A folder of that name comes first.
        is_folder = model == MULTILINGUAL and Path(model, TOKENIZER).is_file()
        self._pinned = None if is_folder else PINNED.get(model)
        self._every_script = self._pinned is PINNED[MULTILINGUAL]
        self.files = ModelFiles.of(
            self._pinned or model,
            self._unavailable,
            file=config.file,
            revision=config.revision,
            extras=() if self._pinned else (POOLING_FILE, PROMPTS_FILE),
        )
        self._loaded: SentenceModel | None = None
        self._loading = threading.Lock()

    def load(self) -> None:
        self._model()

    def embed_query(self, text: str) -> Embedding:
        encoded = self._encode(self.recipe.query_prefix, passages.to_embed(text, PASSAGE_TOKENS))
        parts = list(chain(*encoded))
        own = parts[0].words, parts[0].word_vectors
        words, tokens = late_interaction.pack_query(
            *(as_terms(*own) if self._every_script else own)
        )
        asked = Embedding(centroid(np.stack([part.vector for part in parts])), tokens, words)
        if len(parts) > 1 or not parts[0].is_mean:
            return asked
        return replace(asked, all_words=tuple(parts[0].words), word_vectors=parts[0].word_vectors)

    def embed_documents(self, texts: Sequence[str]) -> list[Embedding]:
        split = [passages.to_embed(text, PASSAGE_TOKENS) for text in texts]
        encoded = iter(self._encode(self.recipe.passage_prefix, list(chain(*split))))
        return [_embedding(list(chain(*islice(encoded, len(text))))) for text in split]

    def _encode(self, prefix: str, work: list[str]) -> list[list["Encoded"]]:
        """Several passages get threads of their own, so that nobody waits behind a large batch."""
        model = self._model()
        if len(work) <= 1:
            return [model.encode(prefix, passage) for passage in work]
        client_is_busy = fair_use.client_is_busy.get()

        def encode(passage: str) -> list["Encoded"]:
            if len(work) > BULK or client_is_busy():
                _give_way()
            return model.encode(prefix, passage)

        with ThreadPoolExecutor(cores(), "embed") as pool:
            return list(pool.map(encode, work))

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe.plain(self.config) if self._pinned else Recipe.of(self.config, self.files)

    def _facts(self) -> list[str]:
        recipe = self.recipe
        # Left out for the plain mean, so that the identities already stored for it still hold.
        plain = replace(Recipe.plain(self.config), pooling="mean")
        method = [] if recipe == plain else [str(fact) for fact in astuple(recipe)]
        return [recipe.passage_prefix, *self.files.facts(), *method]

    def _model(self) -> "SentenceModel":
        with self._loading:
            if self._loaded is None:
                # Imported late: a process that never embeds saves the time and the memory.
                from memories.embedding.embedders.onnx import Transformer
                from memories.embedding.embedders.sentences import SentenceModel

                self._loaded = SentenceModel(
                    Transformer(self.files), self.recipe, every_script=self._every_script
                )
            return self._loaded


def _give_way() -> None:
    """Lower this thread's priority for good. Only Linux gives a thread a priority of its own."""
    if sys.platform == "linux":
        with suppress(OSError):
            usual = os.getpriority(os.PRIO_PROCESS, os.getpid())
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), usual + NICENESS)


def _embedding(parts: list["Encoded"]) -> Embedding:
    vectors = np.stack([part.vector for part in parts])
    words = [word for part in parts for word in part.words]
    word_vectors = np.concatenate([part.word_vectors for part in parts])
    return Embedding(vectors, late_interaction.pack(words, word_vectors))


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
