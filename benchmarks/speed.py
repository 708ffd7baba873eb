"""Recall and write speed over HTTP, each beside its floor in the same run."""

import http.client
import json
import random
import select
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from statistics import fmean, median, quantiles
from typing import Any

import psutil

from benchmarks import corpus
from benchmarks.floors import Floors
from benchmarks.locomo import Conversation, closest_to_600

BATCH = 500
# The server and the floor take turns in blocks of this many, so both meet the same noise.
BLOCK = 50
WARM_UP, MEASURED = 100, 500
CLIENTS = 8


class Client:
    """One kept-alive connection, with as little of its own overhead as the standard library has."""

    def __init__(self, port: int, key: str) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        self.headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}

    def post(self, route: str, body: Any) -> Any:
        # The server hangs up on a connection that lies idle.
        if self.connection.sock and select.select([self.connection.sock], [], [], 0)[0]:
            self.connection.close()
        self.connection.request("POST", f"/api/v1/{route}", json.dumps(body).encode(), self.headers)
        response = self.connection.getresponse()
        answer = json.loads(response.read())
        if response.status >= 300:
            raise RuntimeError(f"{route} answered {response.status}: {answer}")
        return answer


@dataclass(frozen=True)
class Timing:
    """Milliseconds."""

    median: float
    p95: float
    floor: float

    @property
    def ratio(self) -> float:
        return self.median / self.floor


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(
    inputs: Sequence[Any], works: Mapping[Any, Callable[..., Any]]
) -> dict[Any, list[float]]:
    """The milliseconds that each kind of work takes for each input, less those that warm up."""
    times: dict[Any, list[float]] = {name: [] for name in works}
    for start in range(0, len(inputs), BLOCK):
        for name, work in works.items():
            block = inputs[start : start + BLOCK]
            times[name] += [1000 * seconds(partial(work, each)) for each in block]
    return {name: taken[WARM_UP:] for name, taken in times.items()}


def beside_floor(
    inputs: Sequence[Any], server: Callable[..., Any], floor: Callable[..., Any]
) -> Timing:
    served, least = in_turns(inputs, {"server": server, "floor": floor}).values()
    return Timing(median(served), quantiles(served, n=20)[-1], median(least))


class Speed:
    def __init__(self, port: int, key: str, floors: Floors, conversations: list[Conversation]):
        self.port, self.key, self.floors, self.conversations = port, key, floors, conversations
        questions = {question.text: 1 for each in conversations for question in each.questions}
        # No question is asked twice in one measurement.
        self.questions = random.Random(0).sample(list(questions), len(questions))
        self.sources: dict[str, Iterator[dict[str, Any]]] = {}

    def client(self) -> Client:
        return Client(self.port, self.key)

    def bodies(self, namespace: str, count: int) -> list[dict[str, Any]]:
        source = self.sources.setdefault(namespace, corpus.memories(self.conversations, namespace))
        return list(islice(source, count))

    def store_conversation(self, namespace: str) -> None:
        """The real conversation that is closest to 600 turns."""
        turns = closest_to_600(self.conversations).turns
        common = {"namespace": namespace, "memory_type": "long_term"}
        bodies = [
            common
            | {"content": turn.content, "author": turn.author, "thread_id": turn.thread_id}
            | {"created_at": turn.created_at.isoformat()}
            for turn in turns
        ]
        self.client().post("memories/batch", {"memories": bodies})

    def load(self, bodies: list[dict[str, Any]], clients: int) -> float:
        """Store in batches, and return memories a second."""
        batches = iter([bodies[start : start + BATCH] for start in range(0, len(bodies), BATCH)])

        def send(client: Client) -> None:
            for batch in batches:
                client.post("memories/batch", {"memories": batch})

        return len(bodies) / self._together(send, clients)

    def embedder_alone(self, bodies: list[dict[str, Any]]) -> float:
        texts = [body["content"] for body in bodies]
        return len(texts) / seconds(lambda: self.floors.embed_on_all_cores(texts))

    def asker(self, namespace: str, route: str = "recall") -> Callable[[str], Any]:
        post = self.client().post
        return lambda query: post(f"memories/{route}", {"query": query, "namespace": namespace})

    def recall(self, namespace: str) -> Timing:
        questions = self.questions[: WARM_UP + MEASURED]
        return beside_floor(questions, self.asker(namespace), self.floors.read)

    def write(self, namespace: str) -> Timing:
        client = self.client()
        return beside_floor(
            self.bodies(namespace, WARM_UP + MEASURED // 2),
            lambda body: client.post("memories", body),
            lambda body: self.floors.write(body["content"]),
        )

    def recalls_a_second(self, namespace: str, clients: int, most: int | None = None) -> float:
        questions = iter(self.questions[:most])

        def ask(client: Client) -> None:
            for query in questions:
                client.post("memories/recall", {"query": query, "namespace": namespace})

        return len(self.questions[:most]) / self._together(ask, clients)

    def share_of_exact(self, namespace: str, tags: list[str]) -> float:
        """How much of the exact top ten by cosine a semantic search returns."""
        client, shares = self.client(), []
        for query in self.questions[:100]:
            body = {"query": query, "namespace": namespace, "tags": tags}
            found = {
                r["memory"]["content"] for r in client.post("memories/search", body)["results"]
            }
            exact = self.floors.exact_top_ten(query, namespace, tags)
            shares.append(len(found & exact) / len(exact))
        return fmean(shares)

    def wait_until_idle(self) -> float:
        """Wait for discovery and warming to catch up, and return the seconds that took."""
        statement = (
            "SELECT EXISTS (SELECT FROM remem_discovery)"
            " OR EXISTS (SELECT FROM remem_model WHERE warmed_generation < generation)"
            " OR EXISTS (SELECT FROM pg_stat_progress_vacuum)"
        )
        started = time.perf_counter()
        while self.floors.db.execute(statement).fetchall()[0][0]:
            if time.perf_counter() - started > 3_600:
                raise RuntimeError("The background work has not caught up in an hour.")
            time.sleep(0.5)
        return time.perf_counter() - started

    def disk_megabytes(self) -> float:
        """Remem's tables and indexes, without the floors' tables and the write-ahead log."""
        statement = (
            "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
            " WHERE schemaname = 'public'"
        )
        return float(self.floors.db.execute(statement).fetchall()[0][0]) / 1e6

    def _together(self, work: Callable[[Client], None], clients: int) -> float:
        with ThreadPoolExecutor(clients) as pool:
            return seconds(lambda: list(pool.map(work, [self.client() for _ in range(clients)])))


def megabytes(processes: Iterable[psutil.Process]) -> tuple[float, float]:
    """Resident memory without Postgres: with shared pages counted once, and in every process."""
    usage = [each.memory_full_info() for each in processes if "postgres" not in each.name()]
    return sum(each.pss for each in usage) / 1e6, sum(each.rss for each in usage) / 1e6
