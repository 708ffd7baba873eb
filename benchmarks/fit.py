"""Fits the ranking's weights on all sets at once, and checks them on stores that were left out.

    python -m benchmarks.fit path/to/locomo10.json path/to/BEAM/chats/100K [--write]

The model is a softmax over each question's memories, linear in their signals. The held-out
stores of facts/ take no part. It needs no server. A few of the weights in weights.json were
adjusted by hand after the last fit, and the context block's thresholds depend on them.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from django.conf import settings

from benchmarks import figures, sets
from benchmarks.stores import Question, Store
from memories import ranking
from memories.ranking import conflicts, weights
from memories.ranking.query import Mode
from remem import config
from tests.support.corpus import NOW, Corpus, minilm

FOLDS = 3
# Each set's say in the fit, whatever its number of questions.
SHARES = {"locomo": 3, "beam": 2, "notes": 2, "locomo, bare": 1.5}
SHRINK = 2e-3
# These get a weight for each mode of query.
BY_MODE = {
    Mode.REQUEST: ("meaning", "keywords", "words", "standing", "rule"),
    Mode.OVERVIEW: ("meaning", "keywords", "words", "assistant"),
}
# What no set tries enough, and what must hold on other data whatever these sets say.
FIXED = {"identifier": 16.0, "date_alone": 6.0, "foreign_words": 3.0, "by_the_user": 0.2}
AT_LEAST = {
    "first": {"meaning": 0.4, "keywords": 1.0, "in_period": 1.0, "standing": 0},
    "second": {"meaning": 0.2, "keywords": 0.3, "in_period": 1.0, "standing": 0},
}
ABLATED = (
    *("locomo: recall@10", "beam: recall@10", "beam: newer first"),
    *("notes: facts, MRR", "notes: preferences, recall@5", "notes: newer first"),
)
# The first pass is fitted on this many of the pool.
WIDE = 150
# Serving a stale value first is this many times as bad as putting a stray note first. A stray
# turn counts for less, since a conversation's answer seldom lies in its first result alone.
STALE_COSTS, STRAY_TURN = 9, 0.7


class Embedder:
    """Embeds each text once, though several stores hold it."""

    embed_query = staticmethod(cache(minilm.embed_query))

    def __init__(self) -> None:
        self.known: dict[str, Any] = {}

    def embed_documents(self, texts: Sequence[str]) -> list[Any]:
        new = [text for text in dict.fromkeys(texts) if text not in self.known]
        self.known |= zip(new, minilm.embed_documents(new), strict=True)
        return [self.known[text] for text in texts]


@dataclass
class Case:
    store: Store
    corpus: Corpus
    question: Question
    share: float

    def __post_init__(self) -> None:
        self.query = ranking.Query.parse(self.question.text, NOW)
        self.asked = self.query.embedded(self.corpus.embedder.embed_query)
        self.pool = self.corpus.pool(self.query, self.asked)

    def judged(self) -> ranking.Judged:
        chosen = ranking.shortlist(self.query, self.pool, limit=10)
        return ranking.judge(chosen, self.corpus.details(chosen), self.asked)

    def ranked(self) -> tuple[ranking.Judged, list[ranking.Ranked], list[str]]:
        results = ranking.rank(judged := self.judged(), limit=10)
        return judged, results, [self.corpus.contents[result.row] for result in results]

    def answer(self) -> figures.Answer:
        results = ranking.resolve(*self.ranked())
        outdated = {r.row: r.outdated_by for r in results if r.outdated_by is not None}
        return figures.Answer(self.store, self.question, [r.row for r in results], outdated)


def cases_of(stores: Iterable[Store], embedder: Embedder) -> list[Case]:
    stores = [store for store in stores if not store.held_out]
    counts = Counter(store.set for store in stores for _ in store.questions)
    cases = []
    for store in stores:
        memories = [
            {"content": item.content, "author": item.author, "created_at": item.created_at or NOW}
            | {"thread": int(item.thread_id or 0)}
            for item in store.items
        ]
        corpus, share = Corpus(memories, embedder), SHARES.get(store.set, 1) / counts[store.set]
        cases += [Case(store, corpus, question, share) for question in store.questions]
    return cases


def fit(cases: list[Case]) -> None:
    """Each stage is fitted on what the one before it lets through."""
    for stage in ("first", "second"):
        lists = []
        for case in cases:
            if stage == "first":
                chosen = ranking.shortlist(
                    case.query, case.pool, limit=10, include=list(case.question.evidence), size=WIDE
                )
                signals = chosen.signals
            else:
                judged = case.judged()
                chosen, signals = judged.chosen, judged.signals
            if (right := np.isin(chosen.rows, list(case.question.evidence))).any():
                lists.append((case, signals, right))
        weights.TABLE[stage] = _fit_points(lists, AT_LEAST[stage])
        weights.of.cache_clear()
    weights.TABLE["successor"] = _fit_successors(cases)


def _fit_points(lists: list[Any], at_least: dict[str, float]) -> dict[str, Any]:
    names = list({name: 1 for _, signals, _ in lists for name in signals if name not in FIXED})
    columns = [(name, Mode.QUESTION) for name in names]
    columns += [(name, mode) for mode, own in BY_MODE.items() for name in own if name in names]

    def row(case: Case, signals: dict[str, Any], size: int) -> Any:
        mode = case.query.mode
        used = {name: mode if name in BY_MODE.get(mode, ()) else Mode.QUESTION for name in signals}
        return np.array([signals[n] if used.get(n) == m else np.zeros(size) for n, m in columns]).T

    x = np.concatenate([row(case, signals, len(right)) for case, signals, right in lists])
    wanted = np.concatenate([right / right.sum() for _, _, right in lists])
    shares = np.array(
        [c.share * right.sum() / min(len(c.question.evidence), 10) for c, _, right in lists]
    )
    sizes = np.array([len(right) for _, _, right in lists])
    starts, share = sizes.cumsum() - sizes, np.repeat(shares / shares.sum(), sizes)

    def slopes(w: Any) -> tuple[Any, Any]:
        points = x @ w
        odds = np.exp(points - np.maximum.reduceat(points, starts).repeat(sizes))
        chance = odds / np.add.reduceat(odds, starts).repeat(sizes)
        centred = x - np.add.reduceat(x * chance[:, None], starts).repeat(sizes, axis=0)
        return x.T @ (share * (chance - wanted)), centred.T @ (centred * (share * chance)[:, None])

    # A mode's weight is drawn towards the usual one, and that towards 0.
    steps = np.eye(len(columns))
    for place, (name, _) in enumerate(columns[len(names) :], len(names)):
        steps[place, names.index(name)] = -1
    steps *= x.std(axis=0)[:, None] + 1e-6
    floor = np.array([at_least.get(name, -np.inf) for name, _ in columns])
    fitted = dict(zip(columns, _newton(slopes, 2 * SHRINK * steps.T @ steps, floor), strict=True))
    table = {
        n: [round(fitted.get((n, m), fitted[n, Mode.QUESTION]), 2) for m in Mode] for n in names
    }
    return {name: w if len(set(w)) > 1 else w[0] for name, w in table.items()} | FIXED


def _fit_successors(cases: list[Case]) -> dict[str, float]:
    """Logistic: is it a later value of the fact, or would lifting it only push an answer down?"""
    rows, wanted, shares = [], [], []
    for case in cases:
        if not conflicts.asks_for_the_present(case.query):
            continue
        question, pairs = case.question, conflicts.Conflicts(*case.ranked())
        found = pairs.rows.tolist()
        for old, new in pairs.candidates():
            is_successor = found[old] in question.old and found[new] in question.evidence
            if is_successor or (found[new] not in question.evidence and old < new):
                signals = pairs.signals(old, new) | pairs.read(old, new)
                rows.append(list(signals.values()))
                wanted.append(is_successor)
                harm = 1 if found[old] in question.evidence else 0.2
                harm *= STRAY_TURN if signals["talk"] else 1
                shares.append(case.share * (STALE_COSTS if is_successor else harm))
    x, share = np.array(rows, float), np.array(shares) / sum(shares)

    def slopes(w: Any) -> tuple[Any, Any]:
        chance = 1 / (1 + np.exp(-x @ w))
        return x.T @ (share * (chance - wanted)), x.T @ (
            x * (share * chance * (1 - chance))[:, None]
        )

    fitted = _newton(slopes, np.diag(SHRINK * x.var(axis=0)), np.full(x.shape[1], -np.inf))
    return {name: round(weight, 2) for name, weight in zip(signals, fitted, strict=True)}


def _newton(slopes: Any, penalty: Any, floor: Any) -> list[float]:
    w = np.maximum(floor, 0)
    for step in range(14):
        gradient, curvature = slopes(w)
        gradient, curvature = gradient + penalty @ w, curvature + penalty + 1e-9 * np.eye(len(w))
        free = (w > floor) | (gradient < 0)
        w[free] -= np.linalg.solve(curvature[free][:, free], gradient[free]) * min(
            0.15 * (step + 1), 1
        )
        w = np.maximum(w, floor)
    return w.tolist()


def left_out(cases: list[Case]) -> list[figures.Answer]:
    """Each store's results under weights that were fitted without it."""
    names = sorted({case.store.name for case in cases})
    answers = []
    for fold in (set(names[first::FOLDS]) for first in range(FOLDS)):
        fit([case for case in cases if case.store.name not in fold])
        answers += answered(case for case in cases if case.store.name in fold)
    return answers


def answered(cases: Iterable[Case]) -> list[figures.Answer]:
    return [case.answer() for case in cases]


def without_each(cases: list[Case]) -> str:
    """What each signal adds: the figures with it switched off and the other weights unchanged."""
    cases = [case for case in cases if any(n.startswith(f"{case.store.set}:") for n in ABLATED)]
    fitted, columns = deepcopy(weights.TABLE), {"All signals": answered(cases)}
    for group, (_, *names) in weights.GROUPS.items():
        if group != "rerank":
            for stage in ("first", "second"):
                weights.TABLE[stage] |= dict.fromkeys(names, 0)
            weights.of.cache_clear()
            columns[f"Without `{group}`"] = answered(cases)
            weights.TABLE.update(deepcopy(fitted))
    weights.of.cache_clear()
    with mock.patch.object(ranking, "resolve", lambda judged, results, texts: results):
        columns["Without the order of changed facts"] = answered(cases)
    for case in cases:
        case.pool = case.corpus.pool(case.query, replace(case.asked, word_vectors=None))
    columns["With the query's plain vector"] = answered(cases)
    return figures.across(columns, ABLATED)


def write() -> None:
    def column(table: dict[str, Any]) -> str:
        return ",\n".join(f'  "{name}": {json.dumps(weight)}' for name, weight in table.items())

    parts = (f' "{name}": {{\n{column(table)}\n }}' for name, table in weights.TABLE.items())
    Path(weights.__file__).with_suffix(".json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fit", description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("beam", type=Path)
    parser.add_argument("--write", action="store_true", help="replace weights.json")
    given = parser.parse_args()
    settings.configure(REMEM_CACHE_DIR=config.load().cache_dir)
    cases = cases_of(sets.load(given.locomo, given.beam, NOW), Embedder())
    if given.write:
        fit(cases)
        write()
    whole = answered(cases)
    print(without_each(cases), end="\n\n", flush=True)
    print(figures.headline({"With weights.json": whole, "Left out of the fit": left_out(cases)}))


if __name__ == "__main__":
    main()
