"""What ranking reads of some memories, as NumPy arrays with a row for each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from django.utils.functional import cached_property
from numpy.typing import NDArray

from memories import db
from memories.index.entries import ENTRY, TERM
from memories.ranking.inputs import Floats, Integers, Mask, Vectors

# The records and passages of `columns.sql`. `lot` is a fixed random number, for drawing samples.
RECORD = np.dtype([*ENTRY.descr, ("term_bytes", ">i4"), ("lot", ">i4"), ("current", "?")])
PASSAGE = np.dtype([("seq", ">i8"), ("number", ">i4")])
IN_NAMESPACES = "namespace = ANY (%(ids)s::int[])"
# What an instance takes beyond its arrays' data, and each of its `details` beyond its word vectors.
OVERHEAD_BYTES, DETAIL_BYTES = 5_000, 500
# For `places` and its order, and `signs`.
MORE_BYTES_A_ROW = 64
# From this many passages on, it keeps their signs.
MANY_PASSAGES = 4_000
FAR = np.uint16(2**16 - 1)


class Detail(NamedTuple):
    """A memory's word vectors, and what its importance follows from.

    The cache keeps it until the memory changes. The daily decay is no such change, as it moves
    `importance` and `decayed_until` along the same curve.
    """

    tokens: bytes
    state: str
    tier: str
    pinned: bool
    importance: float
    decay_factor: float
    decayed_until: datetime
    flashbulb_until: datetime | None


DETAILS = f"""
    SELECT seq, coalesce((
        SELECT data FROM remem_token_vectors WHERE seq = memory.seq AND model = %(model)s
    ), ''), {", ".join(Detail._fields[1:])}
    FROM remem_memory AS memory WHERE seq = ANY (%(seqs)s::bigint[]) AND state <> 'archived'
"""


class Matches(NamedTuple):
    """Which memories hold a query's terms. There is a value for each pair."""

    terms: Integers  # the term's place in the query
    rows: Integers
    frequencies: Integers


@dataclass(frozen=True, eq=False)
class Columns:
    """Threads share an instance, so its arrays never change. Rows are in order of `seq`."""

    # An array for each field of `RECORD`.
    records: dict[str, NDArray[Any]]
    # False for a row that is out of date.
    kept: Mask
    # Each term of each row, in order of the term's key.
    term_keys: Integers
    term_rows: Integers
    term_frequencies: Integers
    # The passages of row `n` are `vectors[starts[n] : starts[n + 1]]`.
    vectors: Vectors
    starts: Integers
    # For `likely_closest`, if there are many passages: a bit for each number of their vectors.
    signs: NDArray[np.uint64] | None
    # By `seq`, those that have been read so far. Only a shortlist needs them.
    details: dict[int, Detail] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def seqs(self) -> Integers:
        return self.records["seq"]

    @cached_property
    def _array_bytes(self) -> int:
        terms = self.term_keys, self.term_rows, self.term_frequencies
        arrays = *self.records.values(), *terms, self.vectors, self.starts
        return sum(array.nbytes for array in arrays) + MORE_BYTES_A_ROW * len(self)

    @property
    def bytes_a_detail(self) -> int:
        # A term has about one word vector, of 32 bytes.
        return DETAIL_BYTES + 32 * len(self.term_keys) // max(len(self), 1)

    @property
    def nbytes(self) -> int:
        return OVERHEAD_BYTES + self._array_bytes + self.bytes_a_detail * len(self.details)

    def rows_of(self, seqs: Collection[int] | Integers) -> Integers:
        """The rows of those of `seqs` that are here."""
        wanted = seqs if isinstance(seqs, np.ndarray) else np.fromiter(seqs, np.int64)
        rows = self.seqs.searchsorted(wanted)
        return rows[self.seqs.take(rows, mode="clip") == wanted] if len(self) else rows[:0]

    @cached_property
    def places(self) -> Integers:
        """A number for each row, such that the turns of a thread follow each other."""
        namespace, thread, turn = (self.records[name] for name in ("namespace", "thread", "turn"))
        return (namespace.astype(np.int64) << 32) + thread + turn

    @cached_property
    def _by_place(self) -> Integers:
        return self.places.argsort()

    def rows_at(self, places: Integers) -> Integers:
        """The rows that have any of these `places`."""
        first = self.places.searchsorted(places, sorter=self._by_place)
        after = self.places.searchsorted(places, side="right", sorter=self._by_place)
        return self._by_place.take(_ranges(first, after - first))

    def matches(self, keys: Integers) -> Matches:
        """Where the kept rows hold the terms with these keys."""
        first = self.term_keys.searchsorted(keys)
        counts = self.term_keys.searchsorted(keys, side="right") - first
        found = _ranges(first, counts)
        terms, rows = np.arange(len(keys)).repeat(counts), self.term_rows.take(found)
        kept = self.kept.take(rows)
        return Matches(terms[kept], rows[kept], self.term_frequencies.take(found[kept]))

    def cosines(self, vector: Vectors | None, rows: Integers) -> tuple[Floats, Floats, Integers]:
        """For each row: its best passage's cosine, its first one's, and the best one's index.

        They are NaN, NaN and -1 where there is no vector.
        """
        best, first = np.full((2, len(rows)), np.nan, np.float32)
        indexes = np.full(len(rows), -1)
        if vector is None or not len(self.vectors):
            return best, first, indexes
        starts = self.starts.take(rows)
        counts = self.starts.take(rows + 1) - starts
        passages = _ranges(starts, counts)
        if 3 * len(passages) > len(self.vectors):  # then copying them takes longer than the rest
            cosines = (self.vectors @ vector).take(passages)
        else:
            cosines = self.vectors.take(passages, axis=0) @ vector
        filled = counts > 0
        offsets = (counts.cumsum() - counts)[filled]
        best[filled], first[filled] = np.maximum.reduceat(cosines, offsets), cosines.take(offsets)
        owners = np.arange(len(rows)).repeat(counts)
        is_best = cosines == best.take(owners)
        indexes[owners[is_best]] = passages[is_best]
        return best, first, indexes

    def likely_closest(self, vector: Vectors, among: Mask, most: int) -> Integers:
        """About `most` rows of `among` that are close by their signs, which take 1/32 the bytes."""
        if self.signs is None or np.count_nonzero(among) <= most:
            return np.flatnonzero(among)
        # The sign of a small number says little, so only about the larger half count.
        sizes = np.abs(vector)
        own, counted = _bits(np.array([vector > 0, sizes >= 0.75 * sizes.mean()]))
        differing = np.zeros(len(self.vectors), np.uint16)
        for signs, own_bits, counted_bits in zip(self.signs, own, counted, strict=True):
            differing += np.bitwise_count((signs ^ own_bits) & counted_bits)
        if not self._has_one_passage_each:
            differing = np.minimum.reduceat(np.append(differing, FAR), self.starts[:-1])
        differing[~among] = FAR
        below = np.bincount(np.minimum(differing, len(vector))).cumsum()
        return np.flatnonzero(differing <= below.searchsorted(most))

    @cached_property
    def _has_one_passage_each(self) -> bool:
        return bool((np.diff(self.starts) == 1).all())

    def without(self, seqs: Collection[int]) -> "Columns":
        if not len(rows := self.rows_of(seqs)):
            return self
        kept = self.kept.copy()
        kept[rows] = False
        return replace(self, kept=kept)


def of_namespaces(ids: Sequence[int], model: int) -> tuple[Columns, int | None]:
    """With the stamp that the first of them had at that very moment."""
    own = db.sql("columns", which=IN_NAMESPACES)
    statement = f"SELECT *, (SELECT stamp FROM remem_namespace WHERE id = %(first)s) FROM ({own}) c"
    with db.using_indexes():
        [(*row, stamp)] = db.rows(
            statement, {"ids": db.array(ids), "first": ids[0], "model": model}
        )
    return unpacked(*row), stamp


def of_memories(seqs: Collection[int], model: int) -> Columns:
    params = {"seqs": db.array(seqs), "model": model}
    return unpacked(*db.rows(statement_for("%(seqs)s::bigint[]"), params)[0])


def details(seqs: Sequence[int], parts: Sequence[Columns], model: int) -> list[Detail | None]:
    """Each memory's from its part, which gains those that it lacked. None for one that is gone."""
    found = {seq: part.details.get(seq) for seq, part in zip(seqs, parts, strict=True)}
    if lacking := {seq: part for seq, part in zip(seqs, parts, strict=True) if not found[seq]}:
        for seq, *values in db.rows(DETAILS, {"seqs": db.array(lacking), "model": model}):
            found[seq] = lacking[seq].details[seq] = Detail(*values)
    return list(found.values())


def statement_for(seqs: str) -> str:
    """SQL for the columns of the memories whose `seq` is in an array, itself given as SQL."""
    return db.sql("columns", which=f"seq = ANY ({seqs})")


def unpacked(*row: bytes | None) -> Columns:
    """From the one row of `columns.sql`."""
    packed_records, packed_terms, packed_passages, packed_vectors = (each or b"" for each in row)
    records, terms = np.frombuffer(packed_records, RECORD), np.frombuffer(packed_terms, TERM)
    passages = np.frombuffer(packed_passages, PASSAGE)
    in_order = np.lexsort((passages["number"], passages["seq"]))
    return _in_order(
        {name: records[name].astype(RECORD[name].newbyteorder("=")) for name in RECORD.names or ()},
        terms["key"],
        records["seq"].repeat(records["term_bytes"] // TERM.itemsize),
        terms["frequency"],
        db.matrix(packed_vectors, len(passages)).take(in_order, axis=0),
        passages["seq"][in_order].astype(np.int64),
    )


def joined(parts: Sequence[Columns]) -> Columns:
    """The kept rows of all these, as one."""
    records, terms, vectors, owners = [], [], [], []
    details: dict[int, Detail] = {}
    for part in parts:
        records.append({name: values[part.kept] for name, values in part.records.items()})
        kept = part.kept.take(part.term_rows)
        seqs = part.seqs.take(part.term_rows)
        terms.append((part.term_keys[kept], seqs[kept], part.term_frequencies[kept]))
        rows = np.arange(len(part)).repeat(np.diff(part.starts))
        if len(kept_rows := rows[part.kept[rows]]):
            vectors.append(part.vectors[part.kept[rows]])
            owners.append(part.seqs[kept_rows])
        stale = set(part.seqs[~part.kept].tolist())
        details |= {seq: each for seq, each in part.details.copy().items() if seq not in stale}
    passage_seqs = np.concatenate(owners or [np.zeros(0, np.int64)])
    in_order = passage_seqs.argsort(kind="stable")
    keys, seqs, frequencies = (np.concatenate(each) for each in zip(*terms, strict=True))
    columns = _in_order(
        {name: np.concatenate([each[name] for each in records]) for name in records[0]},
        term_keys=keys,
        term_seqs=seqs,
        term_frequencies=frequencies,
        vectors=np.concatenate(vectors or [parts[0].vectors[:0]])[in_order],
        passage_seqs=passage_seqs[in_order],
    )
    return replace(columns, details=details)


def _in_order(
    records: dict[str, NDArray[Any]],
    term_keys: Integers,
    term_seqs: Integers,
    term_frequencies: Integers,
    vectors: Vectors,
    passage_seqs: Integers,
) -> Columns:
    """The passages must be in order of `seq` already."""
    by_seq, by_key = records["seq"].argsort(), term_keys.argsort()
    records = {name: values.take(by_seq) for name, values in records.items()}
    seqs, has_many = records["seq"], len(vectors) >= MANY_PASSAGES
    return Columns(
        records,
        kept=np.ones(len(seqs), np.bool_),
        term_keys=term_keys.take(by_key),
        term_rows=seqs.searchsorted(term_seqs).astype(np.int32).take(by_key),
        term_frequencies=term_frequencies.take(by_key),
        vectors=vectors,
        starts=np.append(passage_seqs.searchsorted(seqs), len(passage_seqs)),
        signs=_bits(vectors > vectors.mean(axis=0)).T.copy() if has_many else None,
    )


def _bits(rows: Mask) -> NDArray[np.uint64]:
    padding = np.zeros((len(rows), -rows.shape[1] % 64), np.bool_)
    return np.packbits(np.concatenate([rows, padding], axis=1), axis=1).view(np.uint64)


def _ranges(starts: Integers, counts: Integers) -> Integers:
    """All of `range(start, start + count)` for each pair, in one array."""
    ends = counts.cumsum()
    return np.arange(ends[-1] if len(ends) else 0) + (starts - ends + counts).repeat(counts)
