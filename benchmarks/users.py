"""What a call costs one end user who is alone, and one among many under the same key.

Two servers take turns, so that both figures meet the same noise.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from statistics import median
from typing import Any

import httpx2
from psycopg import Connection

from benchmarks import forget_topic, report
from tests.support.faults import connect
from tests.support.server import Server

WARM_UP, MEASURED = 20, 80
# Each call takes a client that is bound to the user, and the number of the round.
CALLS: dict[str, Callable[[httpx2.Client, int], httpx2.Response]] = {
    "recall": lambda c, n: c.post("memories/recall", json={"query": f"Dinner ideas for {n}?"}),
    "context": lambda c, n: c.post("memories/context", json={"query": f"Plan day {n} in Bath"}),
    "append": lambda c, n: c.post("threads/new/messages", json={"messages": _said(n)}),
    "remember": lambda c, n: c.post("memories/remember", json={"content": f"Owns {n} hats"}),
    "list": lambda c, n: c.get("memories"),
    "threads": lambda c, n: c.get("threads"),
    "stats": lambda c, n: c.get("stats"),
    "namespaces": lambda c, n: c.get("namespaces"),
    "records": lambda c, n: c.get("recalls"),
    "export": lambda c, n: c.get("export"),
    "a new user's first write": lambda c, n: c.post(
        "threads/new/messages", json={"messages": _said(n)}, headers={"X-Remem-User": f"new-{n}"}
    ),
    "erasing that user": lambda c, n: c.delete("users", headers={"X-Remem-User": f"new-{n}"}),
}
# The same for a client with no user.
APP_CALLS: dict[str, Callable[[httpx2.Client, int], httpx2.Response]] = {
    "the app's recall in *": lambda c, n: c.post(
        "memories/recall", json={"query": f"Rule {n}", "namespace": "*"}
    ),
    "the app's namespaces": lambda c, n: c.get("namespaces"),
    "the app's list of users": lambda c, n: c.get("users", params={"limit": 1}),
}

# How the rows of one user are copied for user number `n`: the rows, and the columns that differ.
NAME = "'~default/' || md5(n::text)"
SEQ = "1000000 + 100 * n + seq"
ITS_ID = "namespace = (SELECT id FROM remem_namespace WHERE user_id = 'template')"
ITS_NAME = "namespace = (SELECT name FROM remem_namespace WHERE user_id = 'template')"
COPIES = {
    "namespace": ("user_id = 'template'", {"id": "1000000 + n", "name": NAME, "user_id": "n"}),
    "memory": (ITS_NAME, {"id": "md5(id || n::text)::uuid", "seq": SEQ, "namespace": NAME}),
    "entry": (ITS_ID, {"seq": SEQ, "namespace": "1000000 + n"}),
    "passage": (ITS_ID, {"seq": SEQ, "namespace": "1000000 + n"}),
    "event": (
        ITS_NAME,
        {"id": "-100 * n - id", "memory_id": "md5(memory_id || n::text)::uuid", "namespace": NAME},
    ),
    "recall": (ITS_NAME, {"id": "-100 * n - id", "namespace": NAME}),
}


def _said(number: int) -> list[dict[str, str]]:
    return [
        {"role": "user", "content": f"I ran {number} km"},
        {"role": "assistant", "content": "Wow"},
    ]


def fill(server: Server, others: int) -> None:
    """The measured user has about 80 memories. Each other has two, one archived, and a record."""
    with server.client() as client:

        def post(path: str, body: dict[str, Any]) -> Any:
            return client.post(path, json=body).raise_for_status().json()

        post("memories", {"content": "Rule one of the app"})
        client.headers["X-Remem-User"] = "template"
        _, reply = post("threads/first/messages", {"messages": _said(5)})["messages"]
        post("memories/context", {"query": "How far did I run?"})
        client.delete(f"memories/{reply['id']}").raise_for_status()
        with connect(server) as database:
            _copy_template(database, others)
        client.headers["X-Remem-User"] = "measured"
        forget_topic.store(post, forget_topic.load()["maya"])
        with connect(server) as database:
            database.execute("VACUUM ANALYZE")


def _copy_template(database: Connection[Any], count: int) -> None:
    for table, (rows, differing) in COPIES.items():
        described = database.execute(f"SELECT * FROM remem_{table} LIMIT 0").description or ()
        values = ", ".join(differing.get(each.name, f'"{each.name}"') for each in described)
        database.execute(
            f"INSERT INTO remem_{table} SELECT {values}"
            f" FROM remem_{table}, generate_series(1, {count}::bigint) AS n WHERE {rows}"
        )


def measure(servers: dict[str, Server]) -> dict[str, dict[str, float]]:
    figures: dict[str, dict[str, float]] = {column: {} for column in servers}
    with ExitStack() as stack:
        clients = {column: stack.enter_context(each.client()) for column, each in servers.items()}
        for name, call in (APP_CALLS | CALLS).items():
            times = defaultdict(list)
            for number in range(WARM_UP + MEASURED):
                for column, client in clients.items():
                    client.headers.update({"X-Remem-User": "measured"} if name in CALLS else {})
                    answer = call(client, number).raise_for_status()
                    times[column].append(answer.elapsed.total_seconds() * 1000)
            for column in servers:
                figures[column][name] = median(times[column][WARM_UP:])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.users", description=__doc__)
    parser.add_argument("--users", type=int, default=100_000)
    count = parser.parse_args().users
    with Server("--only", "web") as alone, Server("--only", "web") as crowded:
        fill(alone, 0)
        fill(crowded, count)
        figures = measure({"Alone": alone, f"Among {count:,}": crowded})
    one, many = figures.values()
    figures["Ratio"] = {name: many[name] / one[name] for name in one}
    print(report.columns("Median ms", figures))


if __name__ == "__main__":
    main()
