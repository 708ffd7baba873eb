"""How much one key's flood of requests slows another key's recall.

    python -m benchmarks.fairness

The flooding key keeps 32 requests open. The other key recalls among 600 memories, with a pause
between recalls. The server has its default settings.
"""

import argparse
import http.client
import json
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median, quantiles
from typing import Any

from benchmarks import report
from tests.support.server import Server

OPEN_REQUESTS = 32
STORED = 600
RECALLS = 25
PAUSE_SECS = 0.05
TEXT = (
    "the team moved our billing service to a new cluster after Maria reviewed every invoice and"
    " Tom planned his garden trip with coffee before Friday while nobody wanted another meeting"
    " about backups in Lisbon because customers prefer short answers over long reports"
)
WORDS = TEXT.split()

Request = tuple[str, dict[str, Any]]


def prose(size: int) -> str:
    sentences = (" ".join(random.sample(WORDS, 12)).capitalize() for _ in range(size // 60 + 1))
    return ". ".join(sentences)[:size]


def by_mcp(tool: str, arguments: dict[str, Any]) -> Request:
    params = {"name": tool, "arguments": arguments}
    return "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def recall() -> Request:
    return "/api/v1/memories/recall", {"query": prose(50)}


def batch(count: int) -> Request:
    return "/api/v1/memories/batch", {"memories": [{"content": prose(150)} for _ in range(count)]}


FLOODS: dict[str, Callable[[], Request]] = {
    "remember, 5 KB": lambda: ("/api/v1/memories/remember", {"content": prose(5_000)}),
    "remember, 5 KB, by MCP": lambda: by_mcp("remember", {"content": prose(5_000)}),
    "remember, a sentence": lambda: ("/api/v1/memories/remember", {"content": prose(100)}),
    "recall": recall,
    "recall, 5 KB": lambda: ("/api/v1/memories/recall", {"query": prose(5_000)}),
    "batch of 50": lambda: batch(50),
}


def send(port: int, key: str, request: Request) -> float:
    """The milliseconds that it takes, on a new connection, which any worker may get."""
    path, body = request
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    headers["Accept"] = "application/json, text/event-stream"
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
    started = time.perf_counter()
    connection.request("POST", path, json.dumps(body), headers)
    response = connection.getresponse()
    answer = response.read()
    taken = time.perf_counter() - started
    connection.close()
    if response.status >= 300 or b'"isError":true' in answer:
        raise RuntimeError(f"{path} answered {response.status}: {answer[:200]!r}")
    return 1000 * taken


@contextmanager
def flooding(port: int, key: str, make: Callable[[], Request]) -> Iterator[list[float]]:
    """Yields the times of the flood's requests, as a list that grows."""
    stop, answered = threading.Event(), []

    def keep_sending() -> None:
        while not stop.is_set():
            answered.append(send(port, key, make()))

    with ThreadPoolExecutor(OPEN_REQUESTS) as senders:
        sending = [senders.submit(keep_sending) for _ in range(OPEN_REQUESTS)]
        try:
            yield answered
        finally:
            stop.set()
    for each in sending:
        each.result()


def recall_times(port: int, key: str) -> list[float]:
    times = []
    for _ in range(RECALLS):
        time.sleep(PAUSE_SECS)
        times.append(send(port, key, recall()))
    return times


def run(server: Server, floods: list[str]) -> str:
    with server.client() as admin:
        quiet, busy = (admin.post("keys", json={"actor": a}).json()["key"] for a in ("ann", "bob"))
    for key in (quiet, busy):
        send(server.port, key, batch(STORED))
    for _ in range(10):  # so that every worker has loaded the MCP library
        send(server.port, quiet, by_mcp("recall", {"query": prose(50)}))
    recall_times(server.port, quiet)
    rows = []
    for name in floods:
        alone = median(recall_times(server.port, quiet))
        started = time.perf_counter()
        with flooding(server.port, busy, FLOODS[name]) as answered:
            times = recall_times(server.port, quiet)
            rate = len(answered) / (time.perf_counter() - started)
        figures = alone, median(times), quantiles(times, n=20)[-1], median(times) / alone, rate
        rows.append([name, *(f"{figure:.1f}" for figure in figures)])
        print(*rows[-1], file=sys.stderr)  # as progress
    header = ["Flood", "Alone, ms", "Median, ms", "p95, ms", "Times", "Flood's requests a second"]
    return report.table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fairness", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FLOODS, default=list(FLOODS))
    floods = parser.parse_args().only
    with Server(env={"REMEM_WORKERS": None}) as server:
        print(run(server, floods))


if __name__ == "__main__":
    main()
