"""One passage through a tokenizer and an ONNX transformer."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as runtime
from tokenizers import Tokenizer

from memories.errors import EmbedderUnavailable
from memories.search.embedders.base import Vectors, normalised

# Sentence models are trained on no more than this, though most accept 512.
MAX_TOKENS = 256

_FAILURES = (
    runtime.Fail,
    runtime.InvalidArgument,
    runtime.InvalidGraph,
    runtime.InvalidProtobuf,
    runtime.NoSuchFile,
    runtime.NotImplemented,
    runtime.RuntimeException,
    OSError,
    ValueError,
)


@dataclass(frozen=True)
class Encoded:
    vector: Vectors
    words: list[str]
    word_vectors: Vectors  # each word in its context, not normalised


class OnnxModel:
    def __init__(
        self, weights: Path, tokenizer: Path, unavailable: Callable[[str], EmbedderUnavailable]
    ) -> None:
        self._unavailable = unavailable
        options = onnxruntime.SessionOptions()
        # Callers bring their own threads, which also leaves none behind to break a fork.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._tokenizer = Tokenizer.from_file(tokenizer).compile()
            self._session = onnxruntime.InferenceSession(
                weights, options, providers=["CPUExecutionProvider"]
            )
        except _FAILURES as error:
            raise unavailable(f"its files could not be loaded ({type(error).__name__})") from error
        self._inputs = [given.name for given in self._session.get_inputs()]
        two_words = self._tokenizer.tokenize("a a", add_special_tokens=False, padding=None)
        self._marks_word_starts = two_words != ["a", "a"]

    def encode(self, prefix: str, text: str) -> list[Encoded]:
        """The passage, or its halves if it has more tokens than the model reads.

        It runs alone, because a quantized model's output depends on the rest of its batch.
        """
        ids = self._tokenizer.encode(prefix + text, padding=None, truncation=None).ids
        if len(ids) > MAX_TOKENS and len(text) > 1:
            middle = len(text) // 2
            return self.encode(prefix, text[:middle]) + self.encode(prefix, text[middle:])
        output = self._run(ids[:MAX_TOKENS])
        if output.ndim == 1:  # the model does its own pooling
            return [Encoded(normalised(output[None])[0], [], output[None][:0])]
        words, starts = self._words(ids[:MAX_TOKENS])
        vector = normalised(output.sum(axis=0, keepdims=True))[0]
        return [Encoded(vector, words, np.add.reduceat(output, starts))]

    def _run(self, ids: list[int]) -> Vectors:
        row = np.array([ids], dtype=np.int64)
        known = {
            "input_ids": row,
            "attention_mask": np.ones_like(row),
            "token_type_ids": np.zeros_like(row),
        }
        try:
            outputs = self._session.run(None, {k: v for k, v in known.items() if k in self._inputs})
        except _FAILURES as error:
            raise self._unavailable(f"it failed to run ({type(error).__name__})") from error
        return np.asarray(outputs[0][0], dtype=np.float32)

    def _words(self, ids: list[int]) -> tuple[list[str], list[int]]:
        """The words that the tokens spell, and the position at which each one starts."""
        words: list[str] = []
        starts: list[int] = []
        for position, token in enumerate(self._tokenizer.decode_tokens(ids)):
            piece = token.removeprefix("##").lstrip("\u2581\u0120")
            # WordPiece marks the tokens that continue a word, other schemes those that start one.
            continues = (piece == token) == self._marks_word_starts
            if continues and words and piece.isalnum() and words[-1].isalnum():
                words[-1] += piece
            else:
                words.append(piece)
                starts.append(position)
        return words, starts
