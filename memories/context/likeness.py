"""Finding, among some items, those that are like a given one."""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from django.utils.functional import cached_property

from memories.context.items import COMPARED_CHARS, Item
from memories.ranking.inputs import Vectors
from memories.text.terms import spelled

# Of the vectors that stand in where there is no embedding.
TERM_DIMENSIONS = 1_024


class Likeness:
    """Compares by the items' embeddings, or by their terms if no search gave them any."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = [item for item in items if item.vector is not None] or list(items)
        self.places = {item: place for place, item in enumerate(self.items)}
        self._mentions: dict[str, int] = {}

    def alike(self, item: Item, least: float) -> Iterator[tuple[Item, float]]:
        """The others whose cosine with it is at least this, closest first."""
        if item in self.places:
            cosines = self._cosines[self.places[item]]
            for place in np.argsort(-cosines).tolist():
                if (cosine := cosines.item(place)) < least:
                    return
                if self.items[place] is not item:
                    yield self.items[place], cosine

    def mentions(self, term: str) -> int:
        """About how often a term occurs in all of the items."""
        if term not in self._mentions:
            self._mentions[term] = self._text.count(spelled(term))
        return self._mentions[term]

    @cached_property
    def _text(self) -> str:
        return "\n".join(item.row.content[:COMPARED_CHARS] for item in self.items).lower()

    @cached_property
    def _cosines(self) -> Vectors:
        vectors = np.array([_of_terms(e) if e.vector is None else e.vector for e in self.items])
        return vectors @ vectors.T


def _of_terms(item: Item) -> Vectors:
    vector = np.zeros(TERM_DIMENSIONS, np.float32)
    vector[[zlib.crc32(term.encode()) % TERM_DIMENSIONS for term in item.terms]] = 1
    return vector / max(float(np.linalg.norm(vector)), 1.0)
