"""The columns of the namespaces that this process has searched lately, up to `recall.cache_mb`.

Columns are used only while their namespace has the stamp that they were read at. Every change
draws a new stamp, on whichever node, so no search sees an old state. When the stamp differs, the
log of changes tells which memories to read again. The columns hold no text.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass

from django.conf import settings

from memories import db
from memories.search import columns, search_space
from memories.search.columns import Columns
from memories.search.search_space import NamespaceState, SearchSpace

# A search of more namespaces than this goes to Postgres, as each would need a statement here.
MOST_NAMESPACES = 16
# A namespace is kept in parts, so that a change copies only a small one. None has more rows than
# MOST_ROWS, which also bounds the memory that reading or joining needs for a moment. A part joins
# the one before it when that has fewer than FEW_ROWS, or at most JOIN_RATIO times as many.
MOST_ROWS, FEW_ROWS, JOIN_RATIO = 16_384, 32, 8
# Reading this many passages takes as long as one search loses by going to Postgres. A namespace
# that isn't small is read only once its searches have lost as much as that takes. So a rare
# search is no slower for the cache, even where the busy namespaces don't all fit.
PASSAGES_A_MISS = 1_000
# With the default model, and room for the details of a fifth of them.
BYTES_A_PASSAGE = 2_200
MISS_BYTES = 400


@dataclass(frozen=True, slots=True)
class Cached:
    """A namespace's parts as of a stamp, or else how often it was searched without them."""

    stamp: int | None = None
    parts: tuple[Columns, ...] = ()
    misses: int = 0
    # Once it has proved too large: how many passages it had then.
    too_large_at: int = 0

    @property
    def nbytes(self) -> int:
        return MISS_BYTES + sum(part.nbytes for part in self.parts)


class Cache:
    """By namespace and model. When it is full, the one that was used longest ago goes."""

    def __init__(self) -> None:
        self.nbytes = 0
        self._items: OrderedDict[tuple[int, int], tuple[Cached, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: tuple[int, int]) -> Cached:
        with self._lock:
            return self._items.get(key, (Cached(), 0))[0]

    def put(self, key: tuple[int, int], cached: Cached) -> None:
        size = cached.nbytes
        with self._lock:
            self.nbytes += size - self._items.pop(key, (cached, 0))[1]
            self._items[key] = cached, size
            while self.nbytes > _limit():
                self.nbytes -= self._items.popitem(last=False)[1][1]


_cache = Cache()


def parts_of(space: SearchSpace) -> list[Columns] | None:
    """Up-to-date columns of all its memories, or None if the search has to go to Postgres."""
    if len(space.namespaces) <= MOST_NAMESPACES and space.size * BYTES_A_PASSAGE <= _limit():
        found = [_of_namespace(namespace, space.model) for namespace in space.namespaces]
        if None not in found:
            return [part for parts in found for part in parts or ()]
    if space.size <= search_space.SMALL:
        return [columns.of_namespaces(space.ids, space.model)[0]]
    return None


def _limit() -> int:
    return int(settings.REMEM_CACHE_MB * 2**20)


def _of_namespace(namespace: NamespaceState, model: int) -> tuple[Columns, ...] | None:
    key = namespace.id, model
    cached = _cache.get(key)
    if cached.stamp is not None and cached.stamp != namespace.stamp:
        cached = _caught_up(cached, namespace, model)
    if cached.stamp is None:
        if 0 < cached.too_large_at <= 2 * namespace.size:
            return None
        if (
            namespace.size > search_space.SMALL
            and cached.misses < namespace.size // PASSAGES_A_MISS
        ):
            _cache.put(key, Cached(misses=cached.misses + 1))
            return None
        # Other threads count their misses from 0 meanwhile, and so don't read it too.
        _cache.put(key, Cached())
        cached = _read(namespace, model)
    if cached.nbytes > _limit():
        for part in cached.parts:
            part.details.clear()
    _cache.put(key, cached if cached.nbytes <= _limit() else Cached(too_large_at=namespace.size))
    return cached.parts if cached.stamp is not None else None


def _read(namespace: NamespaceState, model: int) -> Cached:
    if namespace.size <= MOST_ROWS:
        whole, stamp = columns.of_namespaces([namespace.id], model)
        if namespace.size > search_space.SMALL and whole.bytes_a_detail * len(whole) < _limit() / 8:
            # It is searched often, and otherwise each shortlist would lack a few for a long time.
            columns.details(whole.seqs.tolist(), [whole] * len(whole), model)
        return Cached(stamp, (whole,))
    with db.using_indexes():
        statement = "SELECT array_agg(seq ORDER BY seq) FROM remem_entry WHERE namespace = %s"
        seqs = db.rows(statement, [namespace.id])[0][0] or []
        step = max(MOST_ROWS * namespace.entries // namespace.size, 1)
        parts: list[Columns] = []
        for start in range(0, len(seqs), step):
            parts.append(columns.of_memories(seqs[start : start + step], model))
            if sum(part.nbytes for part in parts) > _limit():
                return Cached(too_large_at=namespace.size)
    # Each part was read at another moment.
    return _caught_up(Cached(namespace.stamp, tuple(parts)), namespace, model)


def _caught_up(cached: Cached, namespace: NamespaceState, model: int) -> Cached:
    """With the memories that have changed since its stamp. Empty if it must be read anew."""
    statement = db.sql("changes_since", columns=columns.statement_for("changed.seqs"))
    params = {"namespace": namespace.id, "stamp": cached.stamp, "model": model, "most": MOST_ROWS}
    for stamp, changed, *row in db.rows(statement, params):
        parts = [*(part.without(changed) for part in cached.parts), columns.unpacked(*row)]
        parts = [part for part in parts if part.kept.any()]
        while len(parts) > 1 and _should_join(*parts[-2:]):
            parts[-2:] = [columns.joined(parts[-2:])]
        return Cached(stamp, tuple(_compacted(part) for part in parts))
    return Cached()


def _should_join(earlier: Columns, later: Columns) -> bool:
    is_due = len(earlier) < FEW_ROWS or len(earlier) <= JOIN_RATIO * len(later)
    return is_due and len(earlier.vectors) + len(later.vectors) <= MOST_ROWS


def _compacted(part: Columns) -> Columns:
    """Without its outdated rows, once they are more than half."""
    return columns.joined([part]) if 2 * part.kept.sum() < len(part) else part
