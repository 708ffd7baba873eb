"""Word-by-word similarity: each word of a query against its closest word in a memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memories.search.terms import STOP_WORDS

# A word is kept as the signs of its vector's first dimensions.
WORD_BITS = 384
WORD_BYTES = WORD_BITS // 8
MAX_WORDS = 160
MAX_QUERY_WORDS = 16


def pack(words: list[str], vectors: NDArray[np.float32]) -> bytes:
    return _signs(vectors[list(_content_words(words).values())])


def pack_query(words: list[str], vectors: NDArray[np.float32]) -> tuple[tuple[str, ...], bytes]:
    kept = list(_content_words(words).values())[:MAX_QUERY_WORDS]
    return tuple(words[place] for place in kept), _signs(vectors[kept])


def join(passages: Sequence[bytes]) -> bytes:
    return b"".join(passages)[: MAX_WORDS * WORD_BYTES]


def _content_words(words: list[str]) -> dict[str, int]:
    return {
        word: place
        for place, word in enumerate(words)
        if word.isalnum() and word.lower() not in STOP_WORDS
    }


def _signs(vectors: NDArray[np.float32]) -> bytes:
    bits = np.zeros((len(vectors), WORD_BITS), dtype=bool)
    bits[:, : vectors.shape[1]] = vectors[:, :WORD_BITS] > 0
    return np.packbits(bits).tobytes()
