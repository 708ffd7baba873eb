"""Which memories stand beside which, and whether that means anything."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memories.ranking.inputs import Floats, Integers, Pool
from memories.text import traits

REACH = 6
# Turns away from a memory. The first four, its close neighbours, lend it their words.
OFFSETS = np.array([side * turns for turns in range(1, REACH + 1) for side in (-1, 1)])
CLOSE = 4
PREVIOUS = 0

# Unrelated memories correlate at 0, and the turns of a conversation at about 0.2.
COHERENT = 0.1
# Without a thread, memories that lie further apart than this aren't one conversation.
PAUSE_SECS = 6 * 3_600
# Hardly any notes ask something, and a quarter or more of a conversation's turns do.
QUESTIONS_IN_NOTES, QUESTIONS_IN_TALK = 0.05, 0.15


class Line:
    """A pool's memories laid out in a row, with threads too far apart to reach each other."""

    def __init__(self, pool: Pool) -> None:
        order = np.lexsort((pool.turn, pool.thread, pool.namespace))
        thread = pool.thread.take(order)
        apart = (_changes(thread) != 0) | (_changes(pool.namespace.take(order)) != 0)
        apart |= (thread[1:] == 0) & (np.abs(_changes(pool.created_at.take(order))) > PAUSE_SECS)
        steps = np.minimum(np.maximum(_changes(pool.turn.take(order)), 1), REACH + 1)
        steps[apart] = REACH + 1
        self._places = np.full(len(order), REACH)
        self._places[order[1:]] += steps.cumsum()
        self._rows = np.full(self._places[order[-1]] + REACH + 1, -1)
        self._rows[self._places] = np.arange(len(order))

    def neighbours(self, rows: Integers | None = None, count: int = len(OFFSETS)) -> Integers:
        """The first `count` of `OFFSETS` by `rows`: each neighbour's row, or -1 for none."""
        places = self._places if rows is None else self._places.take(rows)
        return self._rows.take(places + OFFSETS[:count, None])


def of(values: Floats, rows: Integers) -> Floats:
    """The values at `rows`, along the last axis, with 0 for a missing neighbour."""
    padded = np.zeros((*values.shape[:-1], values.shape[-1] + 1), dtype=values.dtype)
    padded[..., :-1] = values
    return padded.take(rows, axis=-1)


def talk(pool: Pool) -> Floats:
    """From 0 for a note that stands alone, to 1 for a turn of a conversation."""
    loose = pool.thread == 0
    usual = loose if pool.sample is None else loose & pool.sample
    asking = int((pool.has(traits.ASKS) & usual).sum()) / max(int(usual.sum()), 1)
    share = (asking - QUESTIONS_IN_NOTES) / (QUESTIONS_IN_TALK - QUESTIONS_IN_NOTES)
    return np.where(loose, min(max(share, 0), 1), 1.0)


def trust(beside: Integers, match: Floats, talk: Floats) -> Floats:
    """From 0 to 1, how far each memory's neighbours speak for it.

    In a conversation they do. Notes may be unrelated or run on one subject, which shows in
    whether those written in a row match the query alike. `match` is centred on 0.
    """
    loose = talk < 1
    if not loose.any():
        return talk
    before = beside[:CLOSE:2]  # two turns back as well, since speakers alternate
    paired = (before >= 0) & loose
    own, other = paired * match, paired * match.take(before)
    spread = np.sqrt(np.vdot(own, own) * np.vdot(other, other))
    if not spread:
        return talk
    by_chance = 2 * np.sqrt(2 / np.count_nonzero(paired))
    correlation = np.vdot(own, other) / spread - by_chance
    return np.maximum(talk, min(correlation / COHERENT, 1))


def _changes(values: NDArray[Any]) -> NDArray[Any]:
    return values[1:] - values[:-1]
