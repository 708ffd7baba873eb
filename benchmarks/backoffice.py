"""How long the Backoffice's pages take to load, on a running server that is already filled.

    python -m benchmarks.backoffice http://127.0.0.1:4545 PASSWORD

It logs in as `admin` and only reads. A time covers the request and the whole HTML of its answer.
"""

import argparse
import re
import statistics
import time
from urllib.parse import quote

import httpx2

MEMORIES = "/admin/memories/memory/"
PAGES = {
    "Dashboard": "/admin/",
    "Memories": MEMORIES,
    "Memories, page 100": f"{MEMORIES}?p=100",
    "Memories, by health": f"{MEMORIES}?o=3",
    "Memories, at risk": f"{MEMORIES}?outlook=at_risk",
    "Memories, one tier": f"{MEMORIES}?tier=long_term",
    "Memories, search": f"{MEMORIES}?q={{query}}",
    "Memories, exact text": f"{MEMORIES}?q={{query}}&match=text",
    "Memories, text that none holds": f"{MEMORIES}?q=zyzzyva&match=text",
    "One memory": f"{MEMORIES}{{memory}}/",
    "Edit a memory": f"{MEMORIES}{{memory}}/change/",
    "Archive": "/admin/archive/",
    "Archive, search": "/admin/archive/?q={query}",
    "Conversations": "/admin/conversations/",
    "Recalls": "/admin/memories/recall/",
    "Try a recall": f"{MEMORIES}recall/?query={{query}}",
    "Near duplicates": "/admin/memories/nearduplicate/",
    "Tasks": "/admin/tasks/task/",
    "Run history": "/admin/tasks/taskrun/",
    "Profiles": "/admin/memories/profile/",
    "Namespaces": "/admin/memories/namespace/",
    "Keys": "/admin/memories/apikey/",
}
# With fewer, the list has no page 100.
LEAST_MEMORIES = 5_000
# A page passes at ten times the memories if it takes at most this many times as long, or this long.
MOST_GROWTH, FAST_ENOUGH_MS = 3, 300


def run(url: str, password: str, *, query: str = "weekend", repeats: int = 7) -> dict[str, float]:
    """The median milliseconds of each page, after one load that isn't counted."""
    with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
        _log_in(client, password)
        newest = re.search(rf"{MEMORIES}([0-9a-f-]{{36}})/", client.get(MEMORIES).text)
        if newest is None:
            raise SystemExit("The server holds no live memory, so there is nothing to measure.")
        medians = {}
        for name, path in PAGES.items():
            path = path.format(query=quote(query), memory=newest[1])
            times = [_load(client, path) for _ in range(repeats + 1)]
            medians[name] = round(statistics.median(times[1:]), 1)
        return medians


def too_slow(small: dict[str, float], large: dict[str, float]) -> list[str]:
    """The pages that miss the target, given `run` at 10,000 memories and at 100,000."""
    return [n for n in large if large[n] >= FAST_ENOUGH_MS and large[n] > MOST_GROWTH * small[n]]


def _log_in(client: httpx2.Client, password: str) -> None:
    client.get("/admin/login/")
    form = {"username": "admin", "password": password}
    answer = client.post(
        "/admin/login/", data=form, headers={"X-CSRFToken": client.cookies["remem_csrf"]}
    )
    if answer.status_code != 302:
        raise SystemExit("The Backoffice refused that password for admin.")


def _load(client: httpx2.Client, path: str) -> float:
    started = time.perf_counter()
    # A redirect, as from a page past the last, fails too: it would be timed in the page's place.
    client.get(path).raise_for_status()
    return 1_000 * (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Time the Backoffice's pages.")
    parser.add_argument("url")
    parser.add_argument("password")
    for page, milliseconds in run(**vars(parser.parse_args())).items():
        print(f"{page:24}{milliseconds:8.1f} ms")
