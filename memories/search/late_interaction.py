"""Word-by-word similarity: each word of a query against its closest word in a memory.

A sentence model gives a vector for every word on its way to the sentence's. A memory keeps them
as rows of sign bits: first one row for the whole text, then one for each distinct content word.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memories.search.terms import STOP_WORDS

# Half as many bits lose 0.01 of recall@10 on LoCoMo, and more gain nothing.
ROW_BITS = 256
ROW_BYTES = ROW_BITS // 8
MAX_ROWS = 200
MAX_QUERY_WORDS = 16

Vectors = NDArray[np.float32]


def pack(vector: Vectors, words: list[str], word_vectors: Vectors) -> bytes:
    places = _content_words(words)[: MAX_ROWS - 1]
    return _signs(np.vstack([vector, word_vectors[places]])) if places else b""


def pack_query(words: list[str], word_vectors: Vectors) -> tuple[tuple[str, ...], bytes]:
    places = _content_words(words)[:MAX_QUERY_WORDS]
    return tuple(words[place] for place in places), _signs(word_vectors[places])


def is_cut_short(tokens: bytes) -> bool:
    """Whether the memory may have words that its rows leave out."""
    return len(tokens) == MAX_ROWS * ROW_BYTES


def closest(query: bytes, memories: Sequence[bytes]) -> NDArray[np.float64]:
    """Query words by memories: 1 for the same word in the same sense, 0 for an average pair.

    No memory may be empty.
    """
    sizes = np.array([len(tokens) for tokens in memories]) // ROW_BYTES
    starts = sizes.cumsum() - sizes
    stored = np.frombuffer(b"".join(memories), dtype=np.uint64).reshape(-1, ROW_BYTES // 8)
    asked = np.frombuffer(query, dtype=np.uint64).reshape(-1, ROW_BYTES // 8)
    # With the bits' axis first, NumPy sums whole planes, which is several times faster.
    differing = np.bitwise_count(asked.T[:, :, None] ^ stored.T.copy()[:, None, :])
    distances = differing.sum(axis=0, dtype=np.uint16)
    # In a handful of words the average pair says little, and those of MiniLM differ in 43% of bits.
    typical = (distances.sum() + 0.43 * ROW_BITS * 50) / (distances.size + 50)
    distances[:, starts] = ROW_BITS
    return np.maximum(1 - np.minimum.reduceat(distances, starts, axis=1) / typical, 0)


def gists(memories: Sequence[bytes]) -> Vectors:
    """A rough vector of length 1 for each memory as a whole, less a constant."""
    rows = np.frombuffer(b"".join([tokens[:ROW_BYTES] for tokens in memories]), dtype=np.uint8)
    return np.unpackbits(rows).reshape(-1, ROW_BITS) * np.float32(2 / ROW_BITS**0.5)


def _content_words(words: list[str]) -> list[int]:
    """Where each distinct word that carries meaning first stands."""
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        if word.isalnum() and (len(word) > 1 or not "a" <= word <= "z"):
            places.setdefault(word.lower(), place)
    return [place for word, place in places.items() if word not in STOP_WORDS]


def _signs(vectors: Vectors) -> bytes:
    bits = np.zeros((len(vectors), ROW_BITS), dtype=bool)
    bits[:, : vectors.shape[1]] = vectors[:, :ROW_BITS] > 0
    return np.packbits(bits).tobytes()
