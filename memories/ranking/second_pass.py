"""The signals that only the shortlist is worth: word against word, and memory against memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from memories.ranking import late_interaction, threads, weights
from memories.ranking.first_pass import Shortlist, Signals
from memories.ranking.inputs import Details, Embedding, Floats
from memories.ranking.query import term_of

# What a match counts for in each neighbour.
BORROWED = np.array([0.9, 0.8, 0.8, 0.7] + [0.6] * 8)
# How similar a term is to itself: without word vectors to tell, and at the least with them.
SAME_TERM, SAME_TERM_AT_LEAST = 0.6, 0.3
OTHER_NAME = 0.5  # of the similarity of a name to another, where some memory has the name itself
# Among more words some will match by chance: this much better for each factor of e in number.
CHANCE, CHANCE_FROM_WORDS = 0.07, 30
# A memory this many points behind the best has 1/e of its say in what the answer looks like.
LEADERS_SCALE = 1.5
# Notes stand alone, so among them being like the others says this much less than among turns.
AGREEMENT_OF_NOTES = 0.5
# A plain answer's cosine and its share of the query's terms add up to this. It keeps a lead, in
# points, over the rules that have less than a part of its sum.
PLAIN_ANSWER, ITS_LEAD, PART = 0.8, 1.0, 0.35
# A memory that holds every term of the query, which is this share, counts as having at least this
# cosine. Its vector knows nothing of its tags, and little of names and codes.
WHOLE, ALL_TERMS = 0.99, 0.45
RERANK = 0.5  # points for each unit of a cross-encoder's logit


@dataclass(frozen=True, slots=True)
class Judged:
    """The shortlist, looked at closely."""

    chosen: Shortlist
    details: Details
    signals: Signals
    worth: Floats  # of each signal
    points: Floats
    similar: Floats  # query terms by memories
    cosines: Floats  # memories by memories, and 0 for each with itself

    def reranked(self, places: Sequence[int], opinions: Floats) -> "Judged":
        """Only `places`, with a reranker's opinion of the first few. The rest get its worst."""
        signal = np.full(len(self.points), opinions.min())
        signal[list(places[: len(opinions)])] = opinions
        signal -= opinions.max()
        gone = [place for place in range(len(signal)) if place not in places]
        return replace(
            self,
            details=replace(self.details, gone=gone),
            signals=self.signals | {"rerank": signal},
            worth=np.append(self.worth, RERANK),
            points=self.points + RERANK * signal,
        )

    def by_group(self) -> dict[str, Floats]:
        points = {n: w * v for (n, v), w in zip(self.signals.items(), self.worth, strict=True)}
        nothing = np.zeros(len(self.points))
        return {
            group: sum((points[name] for name in names if name in points), nothing)
            for group, (_, *names) in weights.GROUPS.items()
            if group != "rerank" or group in points
        }


def judge(chosen: Shortlist, details: Details, asked: Embedding | None) -> Judged:
    """`asked` is the embedded query, or None without an embedder. The shortlist isn't empty."""
    similar = _similarities(chosen, details.tokens, asked)
    vectors = np.zeros((len(chosen.rows), 1)) if details.vectors is None else details.vectors
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, 0)
    signals = chosen.signals
    if asked and vectors.any() and not chosen.query.periods:
        # Unlike `meaning`, by the query's vector as the model gave it, which a date would mislead.
        plain = np.maximum(vectors @ asked.vectors[0], ALL_TERMS * (chosen.coverage > WHOLE))
        signals = signals | {"plain_meaning_of_a_note": (plain - plain.max()) * (1 - chosen.talk)}
    if closely := bool(asked and asked.words and any(details.tokens)):
        signals = signals | _signals(chosen, similar, cosines)
    worth = weights.of(tuple(signals), chosen.query.mode, closely=closely)
    table = np.array(list(signals.values()))
    lifting = [name in weights.GROUPS["standing"][1:] for name in signals]
    if (lift := worth[lifting] @ table[lifting]).any():
        table[lifting] *= _lift_allowed(chosen, worth @ table, lift)
        signals = dict(zip(signals, table, strict=True))
    return Judged(chosen, details, signals, worth, worth @ table, similar, cosines)


def _lift_allowed(chosen: Shortlist, points: Floats, lift: Floats) -> Floats:
    """As a share. A rule that merely may bear on a request comes after a plain answer to it."""
    evidence = chosen.coverage + np.nan_to_num(chosen.pool.cosine[chosen.rows])
    leader = (points - lift).argmax()
    if evidence[leader] < PLAIN_ANSWER:
        return np.ones(len(points))
    too_far = (points - points[leader] + ITS_LEAD) * (evidence < PART * evidence[leader])
    return 1 - np.clip(too_far / np.maximum(lift, 1e-6), 0, 1)


def _similarities(chosen: Shortlist, tokens: Sequence[bytes], asked: Embedding | None) -> Floats:
    """Query terms by shortlisted memories: how well each has the term, in any words."""
    frequencies = chosen.pool.frequencies.take(chosen.rows, axis=1)
    holds = frequencies > 0
    values = SAME_TERM * holds
    if asked is None or not asked.words or not any(tokens):
        return values
    closest, words = late_interaction.closest(asked.tokens, tokens)
    closest -= CHANCE * np.log(np.maximum(words / CHANCE_FROM_WORDS, 1))
    # The model's words and the keyword terms pair up, except where they split text differently.
    # Numbers stay out of it: 4821 means nearly the same as 4822 to a model, and not to people.
    word_of = {term_of(w): n for n, w in enumerate(asked.words) if not any(map(str.isdigit, w))}
    paired = [place for place, term in enumerate(chosen.query.terms) if term in word_of]
    closest = closest[[word_of[chosen.query.terms[place]] for place in paired]]
    for row, place in zip(closest, paired, strict=True):
        if chosen.query.terms[place] in chosen.query.literal and chosen.pool.holders[place]:
            row *= np.where(holds[place], 1, OTHER_NAME)
    # No vector stands for a tag, nor for the later words of a long memory.
    least = np.where(late_interaction.is_whole(words), SAME_TERM_AT_LEAST, SAME_TERM)
    values[paired] = np.maximum(closest, np.minimum(least * frequencies[paired], SAME_TERM))
    return values


def _signals(chosen: Shortlist, similar: Floats, cosines: Floats) -> Signals:
    # Halfway to a perfect match is worth more than half: the last part is mostly phrasing.
    match = similar * (1.5 - 0.75 * similar)
    gained = chosen.trust * np.maximum(_in_neighbours(chosen, match) - match, 0)
    words = chosen.term_weights @ match
    say = np.exp((chosen.points - chosen.points.max()) / LEADERS_SCALE)
    agreement = AGREEMENT_OF_NOTES + (1 - AGREEMENT_OF_NOTES) * chosen.talk.mean()
    return {
        "words": words,
        "words_of_a_note": words * (1 - chosen.talk),
        "borrowed_words": chosen.term_weights @ gained,
        # Small talk and boilerplate are close to everything.
        "commonplace": agreement * cosines.mean(axis=1),
        "like_the_best": agreement * (cosines @ say) / (say.sum() - say + 1e-3),
    }


def _in_neighbours(chosen: Shortlist, similar: Floats) -> Floats:
    """The best match of each term among a memory's neighbours on the shortlist."""
    places = np.full(len(chosen.pool.length) + 1, -1)
    places[chosen.rows] = np.arange(len(chosen.rows))
    return (threads.of(similar, places.take(chosen.beside)) * BORROWED[:, None]).max(axis=1)
