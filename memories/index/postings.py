"""Which memories hold a term.

A namespace's latest thousand or so entries are *loose*: a search reads their terms whole, so a
write touches nothing else and a small namespace has no lists at all. The write that makes them
too many files them in lists, one for each term and block of memories.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memories import db
from memories.index.entries import TERM, term_keys
from memories.models import Entry, Namespace
from memories.ranking import bm25

# Reading this many takes a search about 0.2 ms.
MOST_LOOSE_TERMS = 25_000
# Larger blocks make a search read fewer rows, and a delete rewrite longer ones.
BLOCK_ENTRIES = 8_192
# In a large scope, a search reads its rarest terms' lists up to this many postings in all, or one
# for every four memories, up to three times as many. The rarest of those propose candidates.
# Every term counts in full for whatever becomes one.
MOST_READ, MOST_PROPOSING = 100_000, 12_000

Numbers = NDArray[np.int64]
# A posting is one number: the memory's `seq`, the term's frequency and the memory's length.
POSTING = np.dtype(">i8")
SEQ_SHIFT, FREQUENCY_SHIFT = 24, 16
HEAD = np.dtype([("seq", ">i8"), ("length", ">i4"), ("size", ">i4")])


class Words(NamedTuple):
    """What the postings of one entry are made from."""

    seq: int
    length: int
    terms: bytes


class Filing(NamedTuple):
    """Where a namespace's lists stand."""

    id: int
    listed_through: int
    block_starts: list[int]
    loose_terms: int


def update(space: Filing, removed: Sequence[Words], added: Sequence[Words]) -> None:
    """Keep a locked namespace's lists in step with the entries that have left and come."""
    old, new = (
        set(_postings_of([each for each in entries if each.seq <= space.listed_through]))
        for entries in (removed, added)
    )
    _take_out(space, old - new)
    _append(space, new - old)
    if added and space.loose_terms >= MOST_LOOSE_TERMS:
        _file_loose(space)


def _postings_of(entries: Sequence[Words]) -> Iterable[tuple[int, int]]:
    held = np.frombuffer(b"".join(each.terms for each in entries), TERM)
    owners = np.array([each.seq << SEQ_SHIFT | each.length for each in entries], np.int64)
    counts = np.array([len(each.terms) // TERM.itemsize for each in entries], np.intp)
    postings = owners.repeat(counts) | held["frequency"].astype(np.int64) << FREQUENCY_SHIFT
    return zip(held["key"].tolist(), postings.tolist(), strict=True)


def _by_list(space: Filing, pairs: Iterable[tuple[int, int]]) -> dict[tuple[int, int], list[int]]:
    lists, starts = defaultdict(list), space.block_starts
    for term, posting in pairs:
        lists[term, starts[bisect_right(starts, posting >> SEQ_SHIFT) - 1]].append(posting)
    return lists


def _send(name: str, space: Filing, lists: dict[tuple[int, int], Any]) -> None:
    """All lists travel as one value, which the statement cuts apart."""
    sizes = np.array([len(postings) for postings in lists.values()]) * POSTING.itemsize
    params = {
        "namespace": space.id,
        "terms": db.array(term for term, _ in lists),
        "starts": db.array(start for _, start in lists),
        "firsts": db.array((sizes.cumsum() - sizes + 1).tolist()),
        "sizes": db.array(sizes.tolist()),
        "postings": np.concatenate(list(lists.values())).astype(POSTING).tobytes(),
    }
    db.execute(db.sql(name), params)


def _append(space: Filing, pairs: Iterable[tuple[int, int]]) -> None:
    if lists := _by_list(space, pairs):
        _send("append_postings", space, lists)


def _take_out(space: Filing, pairs: Iterable[tuple[int, int]]) -> None:
    leaving = list(_by_list(space, pairs).items())
    # In parts, as each list may be tens of kilobytes long.
    for first in range(0, len(leaving), 2_000):
        part = dict(leaving[first : first + 2_000])
        params = {
            "namespace": space.id,
            "terms": db.array(term for term, _ in part),
            "starts": db.array(start for _, start in part),
        }
        staying = {}
        for term, start, packed in db.rows(db.sql("posting_lists"), params):
            postings, gone = np.frombuffer(packed, POSTING), part[term, start]
            kept = postings != gone[0] if len(gone) == 1 else ~np.isin(postings, gone)
            staying[term, start] = postings[kept]
        if staying:
            _send("replace_postings", space, staying)


def _file_loose(space: Filing) -> None:
    entries = Entry.objects.filter(namespace=space.id)
    loose = entries.filter(seq__gt=space.listed_through).values_list("seq", "length", "terms")
    words = [Words(seq, length, bytes(terms)) for seq, length, terms in loose]
    _append(space, _postings_of(words))
    last, starts = (
        max((each.seq for each in words), default=space.listed_through),
        space.block_starts,
    )
    if entries.filter(seq__gte=starts[-1]).order_by("seq")[BLOCK_ENTRIES - 1 :].exists():
        starts = [*starts, last + 1]
    Namespace.objects.filter(pk=space.id).update(
        listed_through=last, block_starts=starts, loose_terms=0
    )


@dataclass(frozen=True, slots=True)
class Postings:
    """Columns with a value for each posting, whether or not its memory passes the filters."""

    terms: Numbers  # the term's place in the query
    seqs: Numbers
    frequencies: Numbers
    lengths: Numbers
    # For each term, how many memories hold it, and whether its lists were read.
    holders: Numbers
    read: NDArray[np.bool_]

    def best_first(self, total: int, mean_length: float, *, all: bool = False) -> Numbers:
        """The `seq` of the memories that are proposed, by BM25, and the newer of equals first."""
        by_rarity = np.argsort(np.where(self.read, self.holders, total + 1))
        proposing = np.zeros(len(self.holders), bool)
        proposing[by_rarity] = all | (self.holders[by_rarity].cumsum() <= MOST_PROPOSING)
        if not self.holders[proposing].any():
            proposing[by_rarity[: np.count_nonzero(proposing) + 1]] = True
        return self.in_order(np.unique(self.seqs[proposing[self.terms]]), total, mean_length)

    def in_order(self, seqs: Numbers, total: int, mean_length: float) -> Numbers:
        """The rising `seqs` by BM25, as far as the lists that were read tell it."""
        if not len(seqs):
            return seqs
        # Each list is in order, by and large, which makes this search fast.
        places = seqs.searchsorted(self.seqs)
        found = np.flatnonzero(seqs.take(places, mode="clip") == self.seqs)
        weights = bm25.rarity(self.holders, total)[self.terms[found]]
        weights *= bm25.saturation(self.frequencies[found], self.lengths[found], mean_length)
        scores = np.bincount(places[found], weights, minlength=len(seqs))
        return seqs[np.argsort(scores, kind="stable")[::-1]]


def _matches(terms: Sequence[str], packed: bytes, sizes: Any) -> tuple[Numbers, Numbers, Numbers]:
    """Where entries hold a query's terms: each one's place, the entry's place, and how often.

    `packed` joins the entries' terms, and `sizes` has the bytes of each.
    """
    held = np.frombuffer(packed, TERM)
    keys = term_keys(terms)
    places, found = np.nonzero(keys[:, None] == np.ascontiguousarray(held["key"]))
    owners = np.cumsum(sizes, dtype=np.int64).searchsorted(found * TERM.itemsize, side="right")
    return places, owners, held["frequency"][found].astype(np.int64)


def read(terms: Sequence[str], namespace_ids: list[int], *, whole: bool) -> Postings:
    """The postings of the rarest of these terms, or with `whole` of them all."""
    keys = term_keys(terms).tolist()
    needles = (f'"\\\\x{key.to_bytes(8, "little", signed=True).hex()}"' for key in keys)
    params = {
        "ids": db.array(namespace_ids),
        "terms": db.array(keys),
        "needles": f"{{{','.join(needles)}}}",
        "whole": whole,
        "most": MOST_READ,
        "most_loose": 8 * MOST_LOOSE_TERMS,
    }
    [(packed, counts, holders, loose_heads, loose_terms)] = db.rows(db.sql("postings"), params)
    listed = np.frombuffer(packed or b"", POSTING).astype(np.int64)
    heads = np.frombuffer(loose_heads or b"", HEAD)
    places, owners, frequencies = _matches(terms, loose_terms or b"", heads["size"])
    return Postings(
        terms=np.concatenate([np.arange(len(counts)).repeat(counts), places]),
        seqs=np.concatenate([listed >> SEQ_SHIFT, heads["seq"][owners]]),
        frequencies=np.concatenate([listed >> FREQUENCY_SHIFT & 255, frequencies]),
        lengths=np.concatenate([listed & 65_535, heads["length"][owners]]),
        holders=np.array(holders, np.int64) + np.bincount(places, minlength=len(holders)),
        read=np.equal(counts, holders),
    )
