"""What the multilingual model and the reranker gain, and what they cost.

    python -m benchmarks.options path/to/locomo10.json path/to/BEAM/chats/100K [--only PART ...]

Quality is measured in process, without the held-out stores, and costs on scratch servers.
"""

import argparse
import json
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

from django.conf import settings

from benchmarks import figures, fit, report, sets, speed
from benchmarks.figures import Answer, mean
from benchmarks.off_topic import OFF_TOPIC
from benchmarks.stores import Item, Question, Store
from memories import ranking
from memories.embedding import reranker
from memories.embedding.embedders.base import ModelConfig
from memories.embedding.embedders.files import ModelFiles
from memories.embedding.embedders.local import DEFAULT_MODEL, MULTILINGUAL, LocalEmbedder
from memories.ranking import reranking, second_pass
from remem import config
from tests.support.corpus import NOW
from tests.support.server import Server

SETS = ("locomo", "beam", "notes")
PARTS = (*SETS, "languages", "costs")
MODELS = {"Default": DEFAULT_MODEL, "Multilingual": MULTILINGUAL}
SERVERS = {
    "Default": "",
    "Multilingual": f'[embedding]\nmodel = "{MULTILINGUAL}"',
    "Reranked": "[recall]\nrerank = true",
}
LANGUAGES = json.loads(Path(__file__).with_name("languages.json").read_bytes())
DIRECTIONS = {
    "within a language": ("fact", "question"),
    "asked in English": ("fact", "english_question"),
    "stored in English": ("english_fact", "question"),
    "all in English": ("english_fact", "english_question"),
}
WARM_UP, TIMED, STORED = 5, 30, 100


@cache
def embedder(model: str) -> Any:
    return LocalEmbedder(ModelConfig(model))


@cache
def opinions(query: str, texts: tuple[str, ...]) -> Any:
    return reranker.get().scores(query, texts)


def results_of(case: fit.Case, weight: float) -> list[ranking.Ranked]:
    """As `search.engine` puts them in order, with the reranker at this weight, if any."""
    judged, contents = case.judged(), case.corpus.contents
    rank = partial(ranking.rank, limit=reranker.DEPTH if weight else 10)
    results = rank(judged)
    texts = [contents[each.row] for each in results]
    if weight:
        scores = opinions(case.query.question, tuple(texts))
        with mock.patch.object(second_pass, "RERANK", weight):
            results = reranking.rescored(judged, results, texts, scores, rank)
    return ranking.resolve(judged, results, texts)[:10]


def answer(case: fit.Case, weight: float, least: float = 0) -> Answer:
    results = [each for each in results_of(case, weight) if each.score >= least]
    outdated = {each.row: each.outdated_by for each in results if each.outdated_by is not None}
    return Answer(case.store, case.question, [each.row for each in results], outdated)


def quality(stores: list[Store], off_topic: Sequence[str], weights: list[float]) -> Iterator[str]:
    columns, cuts = {}, []
    for title, model in MODELS.items():
        cases = fit.cases_of(stores, embedder(model))
        hosts = list({id(case.store): case for case in cases}.values())
        strays = [
            replace(hosts[number % len(hosts)], question=Question(query, "", frozenset()))
            for number, query in enumerate(off_topic)
        ]
        # The reranker is the slow part, so it is tried only on the model that suits the set.
        reranked = (model == MULTILINGUAL) == (stores[0].set in DIRECTIONS)
        for weight in (0, *weights) if reranked else (0,):
            name = f"{title}, reranked at {weight}" if weight else title
            columns[name] = [answer(case, weight) for case in cases]
            cut = [answer(case, weight, ranking.MIN_SCORE) for case in cases]
            emptied = [not answer(case, weight, ranking.MIN_SCORE).results for case in strays]
            recalls = (
                [a.question.recall(a.results) for a in each] for each in (columns[name], cut)
            )
            cuts.append([name, mean(emptied), *map(mean, recalls)])
    yield figures.headline(columns)
    header = [f"`min_score` {ranking.MIN_SCORE}", "Off-topic emptied", "Recall@10 without", "with"]
    yield report.table(header, cuts)


def sampled(stores: list[Store], size: int) -> list[Store]:
    questions = [question for store in stores for question in store.questions]
    chosen = set(random.Random(0).sample(questions, min(size, len(questions))))
    return [replace(s, questions=[q for q in s.questions if q in chosen]) for s in stores]


def languages() -> list[Store]:
    """One store of all the facts for each direction."""
    facts = LANGUAGES["facts"]
    return [
        Store(
            name,
            name,
            [Item(fact[stored]) for fact in facts],
            [Question(f[asked], f["language"], frozenset([n])) for n, f in enumerate(facts)],
        )
        for name, (stored, asked) in DIRECTIONS.items()
    ]


def costs(stores: list[Store]) -> str:
    """The servers run side by side and take turns, so that all meet the same noise."""
    found: dict[str, dict[str, float]] = {name: {} for name in SERVERS}
    files = [*(embedder(model).files for model in MODELS.values()), reranker.get().files]
    for name, own in zip(SERVERS, files, strict=True):
        found[name] |= _sizes(own)
    with ExitStack() as stack:
        servers = {
            name: stack.enter_context(Server("--only=web", toml=toml))
            for name, toml in SERVERS.items()
        }
        clients = {name: speed.Client(each.port, each.key) for name, each in servers.items()}
        for store in stores:
            for name, figure, value in _timed(store, clients):
                found[name][f"{store.set}: {figure}"] = value
        for name, server in servers.items():
            [worker] = server.web_workers()
            found[name]["Memory of a web worker, MB"] = worker.memory_info().rss / 1e6
    return report.columns("", found)


def _sizes(files: ModelFiles) -> dict[str, float]:
    built = files.graph.parent.iterdir() if files.is_built else ()
    return {
        "Download, MB": sum(file.stat().st_size for file in (files.weights, files.tokenizer)) / 1e6,
        "Built graph, MB": sum(file.stat().st_size for file in built) / 1e6,
    }


def _timed(store: Store, clients: dict[str, speed.Client]) -> Iterator[tuple[str, str, float]]:
    def ms(name: str, route: str, body: Any) -> float:
        return 1_000 * speed.seconds(lambda: clients[name].post(route, body))

    def timed(figure: str, route: str, requests: list[Any]) -> list[tuple[str, str, float]]:
        times = [{name: ms(name, route, body) for name in clients} for body in requests]
        return [(name, figure, median(each[name] for each in times[WARM_UP:])) for name in clients]

    bodies = [item.body(store.set) for item in store.items[:STORED]]
    queries = [{"query": each.text, "namespace": store.set} for each in store.questions]
    count = WARM_UP + TIMED
    yield from timed("storing one, median ms", "memories", bodies[:count])
    for client in clients.values():
        for start in range(count, len(bodies), speed.BATCH):
            client.post("memories/batch", {"memories": bodies[start : start + speed.BATCH]})
    yield from timed("recall, median ms", "memories/recall", (queries * count)[:count])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.options", description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("beam", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--questions", type=int, default=400, help="the most for one set")
    parser.add_argument("--stores", type=int, help="the most for one set")
    parser.add_argument("--weights", nargs="+", type=float, default=[second_pass.RERANK])
    given = parser.parse_args()
    settings.configure(
        REMEM_CACHE_DIR=config.load().cache_dir, REMEM_RERANK_MODEL=config.DEFAULT_RERANKER
    )
    stores = [each for each in sets.load(given.locomo, given.beam, NOW) if not each.held_out]
    by_set = {
        name: [store for store in stores if store.set == name][: given.stores] for name in SETS
    }
    for part in given.only:
        if part == "costs":
            tables = iter([costs([by_set[name][0] for name in ("locomo", "beam")])])
        elif part == "languages":
            tables = quality(languages(), LANGUAGES["off_topic"], given.weights)
        else:
            # The off-topic queries were written as such for LoCoMo alone.
            off_topic = OFF_TOPIC if part == "locomo" else ()
            tables = quality(sampled(by_set[part], given.questions), off_topic, given.weights)
        print(*tables, sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
