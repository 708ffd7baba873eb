"""What a cross-encoder's opinion does to the results."""

from collections.abc import Callable, Sequence

import numpy as np

from memories.ranking.conflicts import UNLIKELY, Conflicts
from memories.ranking.inputs import Floats
from memories.ranking.score import Ranked
from memories.ranking.second_pass import Judged


def rescored(
    judged: Judged,
    results: Sequence[Ranked],
    texts: Sequence[str],
    opinions: Floats,
    rank: Callable[[Judged], list[Ranked]],
) -> list[Ranked]:
    """`results` with the scores that `rank` gives them for its `opinions` of the first `texts`.

    They keep their order, so that `resolve` finds the same pairs before it sorts them. The model
    knows nothing of time: it prefers "the port is 8080" to "we moved it to 9090", and would push
    the later value too far down to be seen as one.
    """
    evened = _evened(Conflicts(judged, results[: len(texts)], texts), opinions)
    places = [result.place for result in results]
    by_place = {result.place: result for result in rank(judged.reranked(places, evened))}
    return [by_place[place] for place in places]


def _evened(found: Conflicts, opinions: Floats) -> Floats:
    """Two that may be values of one fact both get the better of their opinions."""
    likely, evened = found.likely(), np.array(opinions)
    possible = [pair for pair, odds in likely.items() if odds > UNLIKELY]
    for pair in map(list, {*possible, *found.proven(likely)}):
        evened[pair] = np.maximum(evened[pair], opinions[pair].max())
    return evened
