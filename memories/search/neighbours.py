"""The memories whose vectors lie closest to a given one."""

from collections.abc import Sequence
from datetime import datetime
from operator import itemgetter

from pgvector import HalfVector

from memories import db
from memories.access import Caller
from memories.embedding import embedders, registry
from memories.filters import Filters
from memories.models import Memory
from memories.ranking.inputs import Vectors
from memories.search import search_space
from memories.search.search_space import Scope

# A thorough HNSW search keeps one neighbour in view for so many passages, up to pgvector's limit.
# At a million, 72 find 56% of the exact top ten, and 1,000 find 92%.
PASSAGES_A_NEIGHBOUR, MOST_BREADTH = 1_000, 1_000
WIDEN = "SELECT set_config('hnsw.ef_search', %(breadth)s, true)"


class Seeking:
    """The `count` closest, which Postgres looks for while other work goes on."""

    def __init__(
        self, within: Scope, vector: Vectors, count: int, *, thorough: bool = False
    ) -> None:
        self.within, self.vector, self.count = within, vector, count
        breadth = min(within.size // PASSAGES_A_NEIGHBOUR, MOST_BREADTH)
        if thorough and breadth > search_space.HNSW_BREADTH:
            db.execute(WIDEN, {"breadth": str(breadth)})
        self._from_index = self._ask("nearest_in_hnsw") if within.has_hnsw else None
        self._from_scan = self._ask("nearest_by_scan", "AND NOT in_hnsw" * within.has_hnsw)

    def cosines(self) -> dict[int, float]:
        """By `seq`, closest first."""
        count, indexed = self.count, self._from_index.rows() if self._from_index else []
        found = sorted(indexed + self._from_scan.rows(), key=itemgetter(1))
        # The index gives up after a while if a filter rejects most of what it finds, and the
        # passages of a few long memories can take up every place.
        gave_up = self.within.has_hnsw and len(indexed) < count
        crowded = len(found) >= count and len({seq for seq, _ in found}) < count // 2
        cosines: dict[int, float] = {}
        for seq, distance in self._ask("nearest_exactly").rows() if gave_up or crowded else found:
            if len(cosines) < count:
                cosines.setdefault(seq, -distance)
        return cosines

    def _ask(self, name: str, rows: str = "") -> db.Pending:
        within = self.within
        statement = db.sql(name).format(
            passes=within.condition("passage"), model=within.model, size=len(self.vector), rows=rows
        )
        params = {**within.params(), "vector": HalfVector(self.vector), "count": self.count}
        return db.send(statement, params, keep_plan=within.filtered is None)


def among(within: Scope, seqs: Sequence[int], vector: Vectors, count: int) -> list[int]:
    """Those of `seqs` with the `count` closest passages, closest first."""
    params = {**within.params(), "seqs": db.array(seqs), "vector": HalfVector(vector)}
    statement = db.sql("nearest_among").format(passes=within.condition("passage"))
    found = db.rows(statement, {**params, "count": count}, keep_plan=within.filtered is None)
    return list(dict.fromkeys(seq for (seq,) in found))


def closest(
    memory: Memory, vector: Vectors, *, count: int, at_least: float, now: datetime
) -> list[tuple[Memory, float]]:
    """Other live memories of this one's namespace, by a vector of the default model."""
    filters, model = Filters(namespace=[memory.namespace]), registry.id_of(embedders.get())
    with db.pipeline():
        within = search_space.Opening(
            filters, model=model, by=Caller.operator("search"), now=now
        ).scope()
        cosines = Seeking(within, vector, 2 * (count + 1)).cosines()
    close = [seq for seq, cosine in cosines.items() if cosine >= at_least and seq != memory.seq]
    found = Memory.objects.live(now).in_bulk(close[:count], field_name="seq")
    return [(found[seq], cosines[seq]) for seq in close if seq in found]
