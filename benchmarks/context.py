"""The context block and conversations, on a scratch server: what it holds, its tokens, and speed.

    python -m benchmarks.context path/to/data

That folder holds `locomo/`, `beam/`, `memora/` and `sde-bench/`. With the package `tiktoken`
installed, the tokens are also counted by OpenAI's two encodings.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from statistics import fmean, median
from typing import Any

import psycopg
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks import beam, coding_sessions, locomo, memora, report, sde_bench
from benchmarks.__main__ import progress
from benchmarks.floors import Floors
from benchmarks.off_topic import OFF_TOPIC
from benchmarks.speed import MEASURED, WARM_UP, Client, Speed, beside_floor, seconds
from benchmarks.stores import Store, WrongData
from tests.support import scripts
from tests.support.server import Server

PARTS = ("memora", "sde-bench", "sessions", "evidence", "tokens", "speed")
BUDGETS = {"locomo": 1_000, "beam": 2_000}
TOKENIZERS = {
    "GPT-2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "BERT": "google-bert/bert-base-uncased",
    "XLM-R": "FacebookAI/xlm-roberta-base",
}
LONG_THREAD, LOAD_STEP = 10_000, 10_000

Count = Callable[[str], int]


def counters() -> dict[str, Count]:
    found: dict[str, Count] = {}
    if find_spec("tiktoken"):
        tiktoken = import_module("tiktoken")
        for name in ("cl100k_base", "o200k_base"):
            found[name] = partial(_by_tiktoken, tiktoken.get_encoding(name))
    for name, repository in TOKENIZERS.items():
        tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json")).compile()
        found[name] = partial(_by_tokenizer, tokenizer)
    return found


def _by_tiktoken(encoding: Any, text: str) -> int:
    return len(encoding.encode_ordinary(text))


def _by_tokenizer(tokenizer: Any, text: str) -> int:
    return len(tokenizer.encode(text, add_special_tokens=False, truncation=None).ids)


def _append(client: Client, store: Store) -> list[str]:
    """As a chat loop would store it. Returns the id of each item."""
    ids = []
    for thread, items in groupby(store.items, lambda item: item.thread_id):
        messages = [
            {
                "role": "assistant" if item.author == "assistant" else "user",
                "name": item.author,
                "content": item.content,
                "created_at": item.created_at and item.created_at.isoformat(),
            }
            for item in items
        ]
        body = {"messages": messages, "namespace": store.name}
        ids += [each["id"] for each in client.post(f"threads/{thread}/messages", body)["messages"]]
    return ids


def _by_cosine(client: Client, asking: dict[str, Any], budget: int, count: Count) -> set[str]:
    """Whole messages, closest first, as far as they fit. They pay for no date, author or id."""
    kept = set()
    for result in client.post("memories/search", asking | {"limit": 100})["results"]:
        if (cost := count(result["memory"]["content"]) + 1) <= budget:
            budget -= cost
            kept.add(result["memory"]["id"])
    return kept


def evidence(client: Client, stores: Sequence[Store], counts: dict[str, Count]) -> Iterator[str]:
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    blocks = defaultdict(list)
    for store in stores:
        progress(f"Evidence: {store.name}")
        ids, budget = _append(client, store), BUDGETS[store.set]
        found = figures[f"{store.set}, {budget:,} tokens"]
        for question in store.questions:
            asking = {"query": question.text, "namespace": store.name}
            wanted = {ids[place]: store.items[place].content for place in question.evidence}
            block = client.post("memories/context", asking | {"max_tokens": budget})
            baseline = _by_cosine(client, asking, budget, counts["GPT-2"])
            drawn_on = wanted.keys() & block["memory_ids"]
            cut = {line[1:9] for line in block["text"].split("\n") if line.endswith(" …")}
            found["Evidence that it draws on"].append(len(drawn_on) / len(wanted))
            whole = [id for id in drawn_on if id[:8] not in cut]
            found["Evidence that it holds whole"].append(len(whole) / len(wanted))
            found["Plain cosine in the same budget"].append(
                len(baseline & set(wanted)) / len(wanted)
            )
            found["Items"].append(len(block["memory_ids"]))
            blocks[store.set].append((block, budget))
        for query in OFF_TOPIC:
            block = client.post("memories/context", {"query": query, "namespace": store.name})
            found["Off-topic queries with an empty text"].append(not block["text"])
    means = {name: {k: fmean(v) for k, v in found.items()} for name, found in figures.items()}
    yield report.columns("Context", means)
    yield _fill(blocks, counts)


def tokens(client: Client, counts: dict[str, Count]) -> str:
    blocks = defaultdict(list)
    for number, (kind, texts) in enumerate(scripts.samples(40).items()):
        where = {"namespace": f"script-{number}"}
        bodies = [{"content": text, "pinned": True, **where} for text in texts if text.strip()]
        client.post("memories/batch", {"memories": bodies})
        for budget in range(150, 1_200, 37):
            block = client.post("memories/context", where | {"max_tokens": budget})
            blocks[kind].append((block, budget))
    return _fill(blocks, counts)


def _fill(blocks: dict[str, list[tuple[Any, int]]], counts: dict[str, Count]) -> str:
    """The mean is that of the blocks that had more to say than would fit."""

    def cell(answers: list[tuple[Any, int]], count: Count) -> str:
        shares = [(count(block["text"]) / budget, block["truncated"]) for block, budget in answers]
        return f"{fmean(share for share, full in shares if full):.2f} / {max(shares)[0]:.2f}"

    rows = [[kind, *(cell(each, c) for c in counts.values())] for kind, each in blocks.items()]
    return report.table(["Share of max_tokens, mean / most", *counts], rows)


def speed(bench: Speed, sizes: Sequence[int]) -> Iterator[str]:
    figures, stored = {}, 0
    for size in sizes:
        while stored < size:
            progress(f"Storing: {stored:,} of {size:,}")
            bench.load(bench.bodies("growing", step := min(LOAD_STEP, size - stored)), clients=2)
            stored += step
        bench.wait_until_idle()
        progress(f"Measuring at {size:,}")
        figures[size] = _beside_recall(bench.client(), bench.questions[: WARM_UP + MEASURED])
    yield report.columns("Memories in the namespace", figures)
    progress("Appending")
    yield report.columns("Appending two messages", {"": _appending(bench)})


def _beside_recall(client: Client, questions: Sequence[str]) -> dict[str, float]:
    def ask(route: str, query: str, **more: str) -> None:
        client.post(f"memories/{route}", {"query": query, "namespace": "growing", **more})

    in_a_chat = partial(ask, "context", thread_id="thread-1")
    timing = beside_floor(questions, in_a_chat, partial(ask, "recall"))
    return {
        "Recall, median ms": timing.floor,
        "Context, median ms": timing.median,
        "Ratio": timing.ratio,
        "Context with no query, median ms": 1000
        * median(seconds(lambda: in_a_chat("")) for _ in range(100)),
    }


def _appending(bench: Speed) -> dict[str, float]:
    client = bench.client()

    def append(thread: str, numbers: Sequence[int]) -> None:
        messages = [
            {"role": "user", "content": texts[number % len(texts)], "id": f"{thread}-{number}"}
            for number in numbers
        ]
        client.post(f"threads/{thread}/messages", {"messages": messages, "namespace": "chat"})

    texts = [body["content"] for body in bench.bodies("chat", LONG_THREAD)]
    for start in range(0, LONG_THREAD, 500):
        append("long", range(start, start + 500))
    bench.wait_until_idle()
    client.connection.close()  # the server may have hung up meanwhile, and it opens anew
    pairs = [(LONG_THREAD + 2 * n, LONG_THREAD + 2 * n + 1) for n in range(WARM_UP + 200)]
    timing = beside_floor(pairs, partial(append, "long"), lambda p: append(f"new-{p[0]}", p))
    return {
        "To a new thread, median ms": timing.floor,
        f"To one of {LONG_THREAD:,}, median ms": timing.median,
        "Ratio": timing.ratio,
    }


def on_memora(client: Client, folder: Path) -> Iterator[str]:
    personas = memora.load(folder)
    figures = memora.measure(client, personas, memora.store(client, personas))
    yield report.columns("Memora", {"": figures})


def on_sde_bench(client: Client, folder: Path) -> Iterator[str]:
    tasks, decoys = sde_bench.load(folder)
    figures = sde_bench.measure(client, tasks, sde_bench.store(client, tasks, decoys))
    yield report.columns("sde-bench", figures)


def on_sessions(client: Client, sde_folder: Path) -> Iterator[str]:
    projects = coding_sessions.load()
    coding_sessions.store(client, projects, decoys=sde_bench.load(sde_folder)[1])
    yield report.columns("Coding sessions", coding_sessions.measure(client, projects))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.context", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", nargs="+", type=int, default=[600, 10_000, 100_000])
    given = parser.parse_args()
    try:
        conversations, chats = locomo.load(given.data / "locomo"), beam.load(given.data / "beam")
    except WrongData as error:
        parser.exit(1, f"{error}\n")
    with (
        Server(env={"REMEM_WORKERS": None}) as server,
        psycopg.connect(**server.cluster.connection(), autocommit=True) as connection,
    ):
        bench = Speed(server.port, server.key, Floors(connection), conversations)
        stores = [locomo.as_stores(each)[0] for each in conversations] + chats
        parts: dict[str, Callable[[], Iterable[str]]] = {
            "memora": lambda: on_memora(bench.client(), given.data / "memora"),
            "sde-bench": lambda: on_sde_bench(bench.client(), given.data / "sde-bench"),
            "sessions": lambda: on_sessions(bench.client(), given.data / "sde-bench"),
            "evidence": lambda: evidence(bench.client(), stores, counters()),
            "tokens": lambda: [tokens(bench.client(), counters())],
            "speed": lambda: speed(bench, sorted(given.sizes)),
        }
        for part in given.only:
            for section in parts[part]():
                print(section, end="\n\n", flush=True)


if __name__ == "__main__":
    main()
