"""The fixed-width record that ranking reads for each memory."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from memories import ranking
from memories.models import Memory
from memories.text import messages, traits

# About how many terms one passage holds, by which we reckon the passages of long memories.
TERMS_PER_PASSAGE = 50

ENTRY = np.dtype(
    [
        ("seq", "<i8"),
        ("fingerprint", "<i8"),
        ("thread", "<i8"),  # a hash, or 0 for none
        ("created_at", "<f8"),  # Unix seconds
        ("author", "<i4"),
        ("namespace", "<i4"),
        ("turn", "<i4"),  # its place in its thread, or among those without one
        ("length", "<i4"),  # in terms
        ("traits", "<i4"),
        ("reworded_after", "<f4"),  # seconds after `created_at`, or 0 if it was never edited
    ]
)
TERM = np.dtype([("key", "<i8"), ("frequency", "u1")])


def hashed(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


term_key = lru_cache(maxsize=30_000)(hashed)


def term_keys(terms: Sequence[str]) -> NDArray[np.int64]:
    return np.array([term_key(term) for term in terms], np.int64)


def thread_key(memory: Memory) -> int:
    return hashed(memory.thread_id) if memory.thread_id else 0


def record_of(
    memory: Memory, text: str, *, namespace: int, turn: int, length: int
) -> NDArray[np.void]:
    """`text` is the part of its content that is indexed."""
    record = (
        memory.seq,
        ranking.fingerprint(text or memory.content),
        thread_key(memory),
        memory.created_at.timestamp(),
        ranking.author_key(memory.author, text),
        namespace,
        turn,
        length,
        _traits(memory, text),
        _reworded_after(memory),
    )
    return np.array(record, dtype=ENTRY)


def _reworded_after(memory: Memory) -> np.float32:
    if memory.reworded_at is None:
        return np.float32(0)
    seconds = max((memory.reworded_at - memory.created_at).total_seconds(), 0.001)
    # Rounded up, so that an edit never seems to precede what was written just before it.
    return np.nextafter(np.float32(seconds), np.float32(np.inf))


def _traits(memory: Memory, text: str) -> int:
    bits = traits.of(text)
    # Ranking knows the assistant by its name, and one with a name of its own would pass for a user.
    if (
        bits & traits.STANDING
        and memory.author != "assistant"
        and messages.is_assistants(memory.message)
    ):
        return bits & ~(traits.STANDING | traits.RULE)
    return bits
