"""An ONNX sentence model that runs in this process."""

import hashlib
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from django.conf import settings

from memories.search import late_interaction, passages
from memories.search.embedders.base import Embedder, Embedding, ModelConfig, centroid

if TYPE_CHECKING:
    from memories.search.embedders.onnx import Encoded, OnnxModel

# Both libraries report usage to their makers unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

DEFAULT_MODEL = "all-MiniLM-L6-v2"
DEFAULT_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DEFAULT_FILE = "onnx/model_quantized.onnx"
USUAL_FILE = "onnx/model.onnx"

PASSAGE_TOKENS = 128


class LocalEmbedder(Embedder):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        model = config.model or config.name
        is_default = model in (DEFAULT_MODEL, DEFAULT_REPOSITORY)
        self._repository = DEFAULT_REPOSITORY if is_default else model
        self._revision = config.revision or (DEFAULT_REVISION if is_default else "main")
        self._file = config.file or (DEFAULT_FILE if is_default else USUAL_FILE)
        folder = Path(model).expanduser()
        is_folder = folder.is_absolute() or model.startswith(".") or folder.is_dir()
        self._folder = folder if is_folder and not is_default else None
        self._loaded: OnnxModel | None = None
        self._loading = threading.Lock()

    def load(self) -> None:
        self._model()

    def embed_query(self, text: str) -> Embedding:
        model = self._model()
        prefix = self.config.query_prefix
        parts = [
            encoded
            for passage in passages.split(text, PASSAGE_TOKENS)
            for encoded in model.encode(prefix, passage)
        ]
        words, tokens = late_interaction.pack_query(parts[0].words, parts[0].word_vectors)
        return Embedding(centroid(np.stack([part.vector for part in parts])), tokens, words)

    def embed_documents(self, texts: Sequence[str]) -> list[Embedding]:
        model = self._model()
        split = [passages.split(text, PASSAGE_TOKENS) for text in texts]
        work = [passage for text in split for passage in text]
        encode = partial(model.encode, self.config.passage_prefix)
        if len(work) <= 1:
            return _gathered(split, map(encode, work))
        # Threads of its own, so that no other caller waits in line behind a large batch.
        with ThreadPoolExecutor(_cores(), thread_name_prefix="embed") as pool:
            return _gathered(split, pool.map(encode, work))

    def _source(self) -> list[str]:
        if self._folder is None:
            return [self._repository, self._revision, self._file]
        with self._path(self._file).open("rb") as weights:
            return [hashlib.file_digest(weights, "sha256").hexdigest()]

    def _model(self) -> "OnnxModel":
        with self._loading:
            if self._loaded is None:
                # Imported late: a process that never embeds saves the time and the memory.
                from memories.search.embedders.onnx import OnnxModel

                weights, tokenizer = self._path(self._file), self._path("tokenizer.json")
                self._loaded = OnnxModel(weights, tokenizer, self._unavailable)
            return self._loaded

    def _path(self, file: str) -> Path:
        if self._folder is None:
            return self._downloaded(file)
        if not (self._folder / file).is_file():
            raise self._unavailable(f"its folder has no {file}")
        return self._folder / file

    def _downloaded(self, file: str) -> Path:
        import httpx2
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cache_dir = getattr(settings, "REMEM_CACHE_DIR", None)
        cache = Path(cache_dir) / "models" if cache_dir else None
        try:
            for folder in (cache, None):
                found = try_to_load_from_cache(self._repository, file, folder, self._revision)
                if isinstance(found, str):
                    return Path(found)
            return Path(
                hf_hub_download(self._repository, file, revision=self._revision, cache_dir=cache)
            )
        except (OSError, ValueError, httpx2.HTTPError) as error:
            raise self._unavailable(
                f"{file} could not be downloaded from {self._repository} on Hugging Face "
                f"({type(error).__name__}). Check the network and the model's name and file"
            ) from error


def _gathered(texts: list[list[str]], encoded: Iterator[list["Encoded"]]) -> list[Embedding]:
    """One embedding for each text, from the results for all their passages in order."""
    return [_embedding(list(chain(*islice(encoded, len(text))))) for text in texts]


def _embedding(parts: list["Encoded"]) -> Embedding:
    vectors = np.stack([part.vector for part in parts])
    words = [word for part in parts for word in part.words]
    word_vectors = np.concatenate([part.word_vectors for part in parts])
    return Embedding(vectors, late_interaction.pack(words, word_vectors))


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
