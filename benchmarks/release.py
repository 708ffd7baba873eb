"""The speed of this version beside that of a release, on copies of the same stores.

    git worktree add ../remem-0.2.0 407e2b9
    python -m benchmarks.release path/to/locomo10.json ../remem-0.2.0 FOLDER

The release fills each store, and this version upgrades a copy. Both stay in FOLDER for the next
run. The two servers take turns in short blocks, so that they meet the same noise.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import locomo, report
from benchmarks.filler import ASKED
from benchmarks.floors import OwnIndexFloors
from benchmarks.speed import CLIENTS, Speed, seconds
from tests.support.faults import connect
from tests.support.server import Server

OLD, NEW = "release", "this version"
BLOCK = 10
# Of the requests from eight clients. The best one counts.
ROUNDS = 2
# Enough for a worker to have cached the largest namespace that it can.
WARM_UP = 160
# By their rank in size. The nth largest tenant has an nth as much as the largest.
TENANTS = {"the 2nd to 30th largest": range(2, 31), "the 31st to 230th": range(31, 231)}
Row = dict[str, float]
# It prepares one request, and returns the part that is timed.
Work = Callable[[Speed, Any], Callable[[], object]]


@contextmanager
def both(given: argparse.Namespace, layout: str, size: int) -> Iterator[dict[str, Speed]]:
    folders = {OLD: given.folder / "old", NEW: given.folder / "new"}
    old, new = (folders[name].resolve() / f"{layout}-{size}" for name in (OLD, NEW))
    environments = {OLD: {"PYTHONPATH": given.release.resolve()}, NEW: {}}
    with ExitStack() as stack:
        servers = {
            name: Server(
                data_dir=data, fresh=True, env=environments[name] | {"REMEM_WORKERS": None}
            )
            for name, data in ((OLD, old), (NEW, new))
        }
        if not old.with_suffix(".filled").exists():
            command = [sys.executable, "-m", "benchmarks.filler", given.data.resolve(), layout]
            subprocess.run(
                [*command, str(size)], env=servers[OLD].env, cwd=given.release, check=True
            )
            old.with_suffix(".filled").touch()
        if not new.exists():
            new.parent.mkdir(exist_ok=True)
            subprocess.run(["cp", "-Rp", old, new], check=True)
        speeds = {}
        for server in servers.values():
            stack.callback(server.remove)
            server.launch()
        for name, server in servers.items():
            floors = OwnIndexFloors(stack.enter_context(connect(server.wait_until_running())))
            speeds[name] = Speed(server.port, server.key, floors, locomo.load(given.data))
            while floors.db.execute("SELECT FROM remem_entry WHERE stale LIMIT 1").fetchall():
                time.sleep(1)
            speeds[name].wait_until_idle()
        yield speeds


def compared(speeds: Mapping[str, Speed], work: Work, inputs: Sequence[Any]) -> Row:
    times: dict[str, list[float]] = {name: [] for name in speeds}
    for start in range(0, len(inputs), BLOCK):
        for name, speed in speeds.items():
            times[name] += [seconds(work(speed, each)) for each in inputs[start : start + BLOCK]]
    old, new = (1000 * median(times[name]) for name in (OLD, NEW))
    return {OLD: old, NEW: new, "ratio": new / old}


def one_namespace(speeds: Mapping[str, Speed], size: int, number: int) -> dict[str, Row]:
    posts = {speed: speed.client().post for speed in speeds.values()}
    questions = speeds[NEW].questions
    texts = [body["content"] for body in speeds[NEW].bodies("appended", number)]

    def append(speed: Speed, place: int) -> Callable[[], object]:
        body = {"namespace": ASKED, "messages": [{"role": "user", "content": texts[place]}]}
        return lambda: posts[speed](f"threads/appended-{place // 50}/messages", body)

    def asking(route: str, *, after_an_append: bool = False) -> Work:
        def work(speed: Speed, place: int) -> Callable[[], object]:
            if after_an_append:
                append(speed, place)()
            body = {"query": questions[place], "namespace": ASKED}
            return lambda: posts[speed](f"memories/{route}", body)

        return work

    def measured(work: Work) -> Row:
        row = compared(speeds, work, range(number))
        for post in posts.values():
            for thread in range(number // 50 + 1):
                post("memories/erase", {"namespace": ASKED, "thread_id": f"appended-{thread}"})
        return row

    compared(speeds, asking("recall"), range(number, number + WARM_UP))
    compared(speeds, asking("context"), range(number, number + 2 * BLOCK))
    rows = {route.capitalize(): measured(asking(route)) for route in ("recall", "context")}
    floors = speeds[NEW].floors
    floors.mirror(ASKED)
    floor = 1000 * median(seconds(lambda q=each: floors.read(q)) for each in questions[:number])
    rows["Recall, in read floors"] = rows["Recall"] | {n: rows["Recall"][n] / floor for n in speeds}
    if size <= 10_000:
        rates = [
            [speed.recalls_a_second(ASKED, CLIENTS, 2 * number) for speed in speeds.values()]
            for _ in range(ROUNDS)
        ]
        old, new = map(max, zip(*rates, strict=True))
        rows["Recalls a second from eight clients"] = {OLD: old, NEW: new, "ratio": new / old}
    for route in ("recall", "context"):
        rows[f"{route.capitalize()} after an append"] = measured(
            asking(route, after_an_append=True)
        )
    rows["Append"] = measured(append)
    return rows


def unseen_tenants(speeds: Mapping[str, Speed]) -> dict[str, Row]:
    posts = {speed: speed.client().post for speed in speeds.values()}

    def work(speed: Speed, rank: int) -> Callable[[], object]:
        body = {"query": speed.questions[rank % 500], "namespace": f"tenant-{rank}"}
        return lambda: posts[speed]("memories/recall", body)

    compared(speeds, work, range(1_000, 1_050))
    return {f"Tenants, {title}": compared(speeds, work, ranks) for title, ranks in TENANTS.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.release", description=__doc__)
    parser.add_argument("data", type=Path, help="LoCoMo's locomo10.json, or a folder of its files")
    parser.add_argument("release", type=Path, help="a checkout of the release")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sizes", type=int, nargs="*", default=[0, 10_000, 100_000, 1_000_000])
    parser.add_argument("--tenants", type=int, default=100_000, help="their memories in all, or 0")
    parser.add_argument("--requests", type=int, default=200, help="for each median")
    given = parser.parse_args()
    print(f"{os.cpu_count()} cores. Times are medians in ms.\n")

    def show(title: str, rows: Mapping[str, Row]) -> None:
        lines = [[name, *(f"{value:.2f}" for value in row.values())] for name, row in rows.items()]
        print(report.table([title, OLD, NEW, "ratio"], lines), end="\n\n", flush=True)

    for size in given.sizes:
        with both(given, "one", size) as speeds:
            show(f"Among {max(size, 600):,}", one_namespace(speeds, size, given.requests))
    if given.tenants:
        with both(given, "tenants", given.tenants) as speeds:
            show("The first recall", unseen_tenants(speeds))


if __name__ == "__main__":
    main()
