"""What ranking is told about memories, as columns with one value for each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Embedding:
    vectors: Vectors  # a row of length 1 for each passage; a query has one row
    tokens: bytes = b""  # for `late_interaction`; empty if the model gives no token vectors
    words: tuple[str, ...] = ()  # for a query, the word behind each row of `tokens`
    # For a query whose vector is the mean of its words': every word, and its vector.
    all_words: tuple[str, ...] = ()
    word_vectors: Vectors | None = None
    background: Vectors | None = None  # for a long query, the vector of all but its question


@dataclass(frozen=True, slots=True)
class Pool:
    """The memories in scope, in any order: all of them, or candidates and a random sample."""

    seq: Integers  # the order of writing
    namespace: Integers
    cosine: Floats  # of the best passage; NaN where there is no vector
    first_cosine: Floats  # of the first passage
    frequencies: Floats  # query terms by memories
    length: Integers  # in terms
    thread: Integers  # a hash, or 0 for none
    turn: Integers  # the place in the thread or, without one, in the order of writing
    author: Integers  # `author_key`
    traits: Integers  # `traits.of`
    fingerprint: Integers  # `fingerprint`
    created_at: Floats  # Unix seconds
    reworded_after: Floats  # the seconds from then to the last edit of its text, or 0

    # Of the whole scope: the memories that hold each query term, all memories, their mean length.
    holders: Integers
    total: int
    mean_length: float

    sample: Mask | None = None  # which rows were drawn at random; None if the pool is the scope

    def has(self, trait: int) -> Mask:
        return (self.traits & trait) != 0

    def worded_at(self, rows: Integers) -> Floats:
        """When each of these got its present wording."""
        return self.created_at.take(rows) + self.reworded_after.take(rows)

    def rows_of(self, seqs: Collection[int]) -> Integers:
        return np.flatnonzero(np.isin(self.seq, list(seqs))) if seqs else np.zeros(0, np.intp)


@dataclass(frozen=True, slots=True)
class Details:
    """More about the shortlisted memories, in the order of `Shortlist.rows`."""

    importance: Floats  # decayed to now
    tokens: Sequence[bytes] = ()  # `Embedding.tokens`, b"" where there are none
    vectors: Vectors | None = None  # of each one's best passage, zeros where there is none
    # The rest are by place in the shortlist, for the few memories that have any.
    # Alpha and beta, priors included and the successes from recalls left out.
    posteriors: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    # The cosine between this query and the judged one, and the signal's signed weight.
    judgements: Mapping[int, Sequence[tuple[float, float]]] = field(default_factory=dict)
    disputed: Sequence[int] = ()  # last judged wrong, for whatever query
    elsewhere: Sequence[int] = ()  # outside the namespace that the caller is bound to
    related: Sequence[int] = ()  # connected to the memory that a search names in `related_to`
    gone: Sequence[int] = ()  # not to be returned, having left the scope since the first pass
