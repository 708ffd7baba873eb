"""The signals that compare word vectors, which only the shortlist is worth."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from memories.search import late_interaction, terms
from memories.search.embedders.base import Embedding
from memories.search.ranking import threads
from memories.search.ranking.first_pass import Shortlist, term_weights
from memories.search.ranking.inputs import Floats

WORDS = 12.0  # for a perfect match of every query word
NEIGHBOUR_WORDS = 9.0  # the same, for the words that only its neighbours match
RESEMBLANCE = 3.0

# The share of each first-pass signal that the finer comparison takes over.
REPLACED = {"meaning": 0.6, "keywords": 0.9, "neighbours": 1.0, "topic": 0.3}

# What a match counts for in each neighbour.
BORROWED = np.array([0.9, 0.8, 0.8, 0.7] + [0.6] * 8)
SAME_TERM = 0.55  # the least similarity of a term to itself, whatever the model makes of it
LEADERS = 4
# Among more words some will match by chance. Measured: this much for each factor of e in number.
CHANCE, CHANCE_FROM_WORDS = 0.05, 30


def similarities(chosen: Shortlist, tokens: Sequence[bytes], asked: Embedding | None) -> Floats:
    """Query terms by shortlisted memories: how well the memory has the term, in any wording."""
    exact = SAME_TERM * (chosen.pool.frequencies.take(chosen.rows, axis=1) > 0)
    places = [place for place, data in enumerate(tokens) if data]
    if asked is None or not asked.words or not places:
        return exact
    stored = [tokens[place] for place in places]
    words = np.array([len(data) for data in stored]) / late_interaction.ROW_BYTES
    by_chance = CHANCE * np.log(np.maximum(words / CHANCE_FROM_WORDS, 1))
    closest = late_interaction.closest(asked.tokens, stored) - by_chance
    soft = np.zeros((len(exact), len(places)))
    term_places = {term: place for place, term in enumerate(chosen.query.terms)}
    for word, row in zip(asked.words, closest, strict=True):
        if (place := term_places.get(_term(word))) is not None:
            soft[place] = row
    exact[:, places] = np.maximum(exact[:, places], soft)
    return exact


def points(chosen: Shortlist, tokens: Sequence[bytes], similar: Floats) -> dict[str, Floats]:
    """What comparing word by word adds to or takes from the first pass, 0 on average.

    So a memory without word vectors keeps its place, and one too long to have them all can
    only gain.
    """
    compared = np.array([bool(data) for data in tokens])
    places = np.flatnonzero(compared)
    if len(places) < 2:
        return {}
    weights = term_weights(chosen.pool)
    # Halfway to a perfect match is worth more than half: the last part is mostly phrasing.
    similar = similar * (1.5 - 0.75 * similar)
    own = weights @ similar
    gained = weights @ np.maximum(_in_neighbours(chosen, similar) - similar, 0)
    words = WORDS * own + NEIGHBOUR_WORDS * chosen.trust * gained
    for name, share in REPLACED.items():
        words -= share * chosen.points[name]
    words = (words - words[places].sum() / len(places)) * compared
    cut_short = [late_interaction.is_cut_short(data) for data in tokens]
    if any(cut_short):
        words[cut_short] = np.maximum(words[cut_short], 0)
    resemblance = np.zeros(len(words))
    so_far = sum(chosen.points.values(), words)[places]
    resemblance[places] = _like_the_leaders([tokens[place] for place in places], so_far)
    return {"words": words, "resemblance": RESEMBLANCE * resemblance}


def _in_neighbours(chosen: Shortlist, similar: Floats) -> Floats:
    """The best match of each term among a memory's neighbours on the shortlist."""
    places = np.full(len(chosen.pool.length) + 1, -1)
    places[chosen.rows] = np.arange(len(chosen.rows))
    return (threads.of(similar, places.take(chosen.beside)) * BORROWED[:, None]).max(axis=1)


def _like_the_leaders(tokens: Sequence[bytes], so_far: Floats) -> Floats:
    """Expands the query with the first results: what sets them apart from the other candidates."""
    gists = late_interaction.gists(tokens)
    direction = np.full(len(tokens), -1 / len(tokens), dtype=np.float32)
    leaders = np.argsort(-so_far)[:LEADERS]
    direction[leaders] += 1 / len(leaders)
    likeness = gists @ (direction @ gists)
    return likeness - likeness.sum() / len(likeness)


@lru_cache(maxsize=10_000)
def _term(word: str) -> str:
    return next(iter(terms.query_terms(word)), "")
