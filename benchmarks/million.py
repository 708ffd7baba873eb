"""Speed and recall up to a million memories: in one namespace, and over 10,000 tenants.

    python -m benchmarks.million path/to/locomo10.json FOLDER

The stores take up to 12 GB, and stay in FOLDER for the next run. Their servers run side by side
and take turns, so that all figures meet the same noise.
"""

import argparse
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import psycopg

from benchmarks import backoffice, locomo, report
from benchmarks.filler import ASKED
from benchmarks.floors import OwnIndexFloors
from benchmarks.speed import BATCH, MEASURED, WARM_UP, Speed, in_turns
from tasks.catalogue import TaskName
from tests.support.server import Server

PARTS = ("recall", "write", "pages", "disk", "buried", "busy")
SMALL, MIDDLE, LARGE, TENANTS = "about 600", "a tenth", "all", "600 among tenants"
Figures = dict[str, Any]


class Store:
    def __init__(self, stack: ExitStack, data: Path, folder: Path, layout: str, size: int) -> None:
        self.data, folder = data, folder / f"{layout}-{size}"
        self.server = Server(data_dir=folder, fresh=True, env={"REMEM_WORKERS": None})
        stack.callback(self.server.remove)
        if not (filled := folder.with_suffix(".filled")).exists():
            self.python("benchmarks.filler", layout, size)
            filled.touch()
        self.server.start()
        self.db = stack.enter_context(
            psycopg.connect(**self.server.cluster.connection(), autocommit=True)
        )
        self.floors = OwnIndexFloors(self.db)
        self.speed = Speed(self.server.port, self.server.key, self.floors, locomo.load(data))
        self.speed.wait_until_idle()
        self.floors.mirror(ASKED)

    def read_files(self) -> None:
        """Into the system's cache, where a server that has been running would have them."""
        for file in (self.server.cluster.folder / "base").glob("*/*"):
            with suppress(FileNotFoundError), file.open("rb") as opened:
                while opened.read(2**22):
                    pass

    def python(self, module: str, *arguments: object) -> str:
        command = [sys.executable, "-m", module, self.data, *map(str, arguments)]
        return subprocess.check_output(command, env=self.server.env, text=True)


def recall(stores: Mapping[str, Store]) -> Iterator[str]:
    work: dict[Any, Callable[[str], Any]] = {}
    for name, store in stores.items():
        store.read_files()
        work |= {(name, route): store.speed.asker(ASKED, route) for route in ("recall", "context")}
        work[name, "floor"] = store.floors.read
    times = in_turns(stores[SMALL].speed.questions, work)
    figures = {}
    for name in stores:
        middle, p99 = median(times[name, "recall"]), quantiles(times[name, "recall"], n=100)[-1]
        figures[name] = {
            "median ms": middle,
            "floor ms": median(times[name, "floor"]),
            "in floors": middle / median(times[name, "floor"]),
            "p99 in medians": p99 / middle,
            "in recalls at about 600": middle / median(times[SMALL, "recall"]),
            "context in recalls": median(times[name, "context"]) / middle,
        }
    yield report.columns("Recall", figures)


def write(stores: Mapping[str, Store]) -> Iterator[str]:
    """To a namespace of its own in the small stores, so that they stay small."""
    figures = {}
    for name, store in stores.items():
        namespace = ASKED if name in (MIDDLE, LARGE) else "written"
        timing = store.speed.write(namespace)
        figures[name] = {"median ms": timing.median, "in floors": timing.ratio}
    yield report.columns("Write", figures)


def pages(stores: Mapping[str, Store]) -> Iterator[str]:
    servers = {name: stores[name].server for name in (MIDDLE, LARGE, TENANTS)}
    times = {
        name: backoffice.run(each.url, each.password, repeats=3) for name, each in servers.items()
    }
    times["ratio"] = {page: ms / times[MIDDLE][page] for page, ms in times[LARGE].items()}
    yield report.columns("Backoffice page, ms", times)


def disk(stores: Mapping[str, Store]) -> Iterator[str]:
    statement = (
        "SELECT relname, pg_total_relation_size(relid) / (SELECT count(*) FROM remem_memory)"
        " FROM pg_stat_user_tables WHERE schemaname = 'public' ORDER BY 2 DESC LIMIT 8"
    )
    figures = {name: dict(stores[name].db.execute(statement)) for name in (MIDDLE, LARGE, TENANTS)}
    totals = {name: {"All": sum(tables.values()), **tables} for name, tables in figures.items()}
    yield report.columns("Bytes for each memory", totals)


def buried(stores: Mapping[str, Store]) -> Iterator[str]:
    lines = {name: stores[name].python("benchmarks.buried").split() for name in (MIDDLE, LARGE)}
    titles = ("Questions", "As it is served", "Scoring every memory")
    figures = {name: dict(zip(titles, line, strict=True)) for name, line in lines.items()}
    yield report.columns("Recall@10 of buried evidence", figures)


def busy(stores: Mapping[str, Store]) -> Iterator[str]:
    store = stores[TENANTS]

    def timed() -> list[float]:
        questions = store.speed.questions[: WARM_UP + MEASURED]
        return in_turns(questions, {ASKED: store.speed.asker(ASKED)})[ASKED]

    idle = timed()
    with _loading(store) as stored:
        started, times = time.perf_counter(), timed()
        rate = len(stored) * BATCH / (time.perf_counter() - started)
    figures = {
        "idle ms": median(idle),
        "median, in idle ones": median(times) / median(idle),
        "p99, in idle medians": quantiles(times, n=100)[-1] / median(idle),
        "Memories loaded a second": rate,
    }
    yield report.columns("Recall beside a bulk load and the tasks", {TENANTS: figures})


@contextmanager
def _loading(store: Store) -> Iterator[list[Any]]:
    """Another tenant sends batch after batch, and each task starts again as soon as it may."""
    stop, stored = threading.Event(), []

    def load() -> None:
        post = partial(store.speed.client().post, "memories/batch")
        while not stop.is_set():
            stored.append(post({"memories": store.speed.bodies("bulk", BATCH)}))

    def run_tasks() -> None:
        with store.server.client() as http:
            while not stop.wait(1):
                for task in TaskName:
                    http.post(f"/tasks/{task.value}/run")

    threads = [threading.Thread(target=each) for each in (load, run_tasks)]
    for thread in threads:
        thread.start()
    time.sleep(2)
    try:
        yield stored
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.million", description=__doc__)
    parser.add_argument("data", type=Path, help="LoCoMo's locomo10.json, or a folder of its files")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    given = parser.parse_args()
    plans = {
        SMALL: ("one", 0),
        MIDDLE: ("one", given.size // 10),
        LARGE: ("one", given.size),
        TENANTS: ("tenants", given.size),
    }
    given.folder.mkdir(parents=True, exist_ok=True)
    print(f"{os.cpu_count()} cores. All: {given.size:,} memories.\n")
    with ExitStack() as stack:
        where = given.data.resolve(), given.folder.resolve()
        stores = {name: Store(stack, *where, *plan) for name, plan in plans.items()}
        for part in given.only:
            print(*globals()[part](stores), sep="\n\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
