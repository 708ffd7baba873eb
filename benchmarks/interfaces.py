"""What MCP, import and export cost beside the REST routes under them."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import psutil

from benchmarks import corpus
from benchmarks.locomo import Conversation
from benchmarks.speed import BATCH, Client, seconds

RECALLED_FROM = 600
WARM_UP = 50
ROUNDS = 3
SAMPLE_SECS = 0.05
NEWEST_MCP, HANDSHAKE_MCP = "2026-07-28", "2025-11-25"


def run(
    port: int,
    key: str,
    conversations: list[Conversation],
    *,
    recalls: int = 500,
    rate_rows: int = 3_000,
    sizes: Sequence[int] = (10_000, 100_000),
) -> dict[str, Any]:
    """Measure a server on this machine with an admin key, in namespaces that are erased again."""
    with tempfile.TemporaryDirectory() as folder:
        bench = Interfaces(port, key, conversations, Path(folder))
        return {
            "recall_median_ms": bench.recall(recalls),
            "memories_per_second": bench.import_rate(rate_rows),
            "peak_mib": {size: bench.peak_memory(size) for size in sizes},
        }


class Interfaces:
    def __init__(self, port: int, key: str, conversations: list[Conversation], folder: Path):
        self.port, self.key, self.conversations, self.folder = port, key, conversations, folder

    def recall(self, count: int) -> dict[str, float]:
        """Each question goes to all three in turn, on one connection, and the first rotates."""
        namespace = "interfaces-recall"
        self.store(self.file(namespace, RECALLED_FROM))
        client = Client(self.port, self.key)
        ways: dict[str, Callable[[Any], Any]] = {
            "rest": partial(client.post, "memories/recall"),
            f"mcp {NEWEST_MCP}": partial(recall_by_mcp, client, NEWEST_MCP),
            f"mcp {HANDSHAKE_MCP}": partial(recall_by_mcp, client, HANDSHAKE_MCP),
        }
        names = list(ways)
        times: dict[str, list[float]] = {name: [] for name in names}
        questions = [each.text for talk in self.conversations for each in talk.questions]
        for number, query in enumerate(questions[: WARM_UP + count]):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                ask = partial(ways[name], {"query": query, "namespace": namespace})
                times[name].append(1000 * seconds(ask))
        self.erase(namespace)
        return {name: median(taken[WARM_UP:]) for name, taken in times.items()}

    def import_rate(self, rows: int) -> dict[str, float]:
        """The same file by both ways in turn. The import's time includes its start and check."""
        namespace = "interfaces-rate"
        file = self.file(namespace, rows)
        ways = {"batch": partial(self.store, file), "import": partial(self.remem, "import", file)}
        rates: dict[str, list[float]] = {name: [] for name in ways}
        for _ in range(ROUNDS):
            for name, load in ways.items():
                rates[name].append(rows / seconds(load))
                self.erase(namespace)
        return {name: median(found) for name, found in rates.items()}

    def peak_memory(self, size: int) -> dict[str, dict[str, float]]:
        namespace = "interfaces-memory"
        peaks = {
            "import": self.remem("import", self.file(namespace, size)),
            "export": self.remem("export", self.folder / "export", "--namespace", namespace),
        }
        self.erase(namespace)
        return peaks

    def file(self, namespace: str, count: int) -> Path:
        path = self.folder / f"{namespace}.jsonl"
        with path.open("w") as file:
            for body in islice(corpus.memories(self.conversations, namespace), count):
                print(json.dumps(body), file=file)
        return path

    def store(self, path: Path) -> None:
        client = Client(self.port, self.key)
        with path.open() as file:
            while batch := [json.loads(line) for line in islice(file, BATCH)]:
                client.post("memories/batch", {"memories": batch})

    def erase(self, namespace: str) -> None:
        client = Client(self.port, self.key)
        client.connection.request("DELETE", f"/api/v1/namespaces/{namespace}", None, client.headers)
        if (status := client.connection.getresponse().status) != 200:
            raise RuntimeError(f"erasing {namespace} answered {status}")

    def remem(self, *arguments: object) -> dict[str, float]:
        """Run a command. Returns its peak resident memory and the largest web worker's, in MiB."""
        server = {"REMEM_SERVER_URL": f"http://127.0.0.1:{self.port}", "REMEM_API_KEY": self.key}
        command = psutil.Popen(
            [sys.executable, "-m", "remem", *map(str, arguments)],
            env={**os.environ, **server},
            stdout=subprocess.DEVNULL,
        )
        watched = {"command": [command], "web worker": self.listeners()}
        peaks = dict.fromkeys(watched, 0.0)
        while command.poll() is None:
            for name, processes in watched.items():
                with suppress(psutil.NoSuchProcess):
                    peaks[name] = max(
                        peaks[name], *(p.memory_info().rss / 2**20 for p in processes)
                    )
            time.sleep(SAMPLE_SECS)
        if command.returncode:
            raise RuntimeError(f"remem {arguments[0]} failed")
        return peaks

    def listeners(self) -> list[psutil.Process]:
        """Those that share the listening socket, for which the system names only one of them."""
        sockets = psutil.net_connections("tcp")
        [pid] = {s.pid for s in sockets if s.status == "LISTEN" and s.laddr.port == self.port}
        holder = psutil.Process(pid)
        family = [holder, *holder.children(), *holder.parent().children()]
        return [p for p in family if any(s.laddr.port == self.port for s in p.net_connections())]


def recall_by_mcp(client: Client, version: str, arguments: dict[str, Any]) -> None:
    headers = {**client.headers, "Accept": "application/json", "MCP-Protocol-Version": version}
    params: dict[str, Any] = {"name": "recall", "arguments": arguments}
    if version == NEWEST_MCP:
        headers |= {"Mcp-Method": "tools/call", "Mcp-Name": "recall"}
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    client.connection.request("POST", "/mcp", json.dumps(call).encode(), headers)
    reply = json.loads(client.connection.getresponse().read())
    if "structuredContent" not in reply.get("result", {}):
        raise RuntimeError(f"recall by MCP answered {reply}")
