"""The context block over whole sessions of a coding agent, on the projects in `sessions/`."""

import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.sde_bench import append
from benchmarks.speed import Client

PAST_MESSAGES = 1_000
# What the hooks ask for by default, and a start so small that the prompts must find the notes.
STARTS = {"all notes fit": 2_500, "few notes fit": 200}
NEED_NOTHING = ("trivial", "off topic")


def load() -> dict[str, Any]:
    files = sorted(Path(__file__).with_name("sessions").glob("*.json"))
    return {f"project-{file.stem}": json.loads(file.read_bytes()) for file in files}


def store(client: Client, projects: dict[str, Any], decoys: list[Any]) -> None:
    """Each project's own chats lie among decoy chats, up to `PAST_MESSAGES` in all."""
    for namespace, project in projects.items():
        chats = [
            [{"role": ("user", "assistant")[n % 2], "text": text} for n, text in enumerate(chat)]
            for chat in project["chats"]
        ]
        days = {20 * number + 5: chat for number, chat in enumerate(chats)}
        for number, decoy in enumerate(decoys):
            if sum(map(len, days.values())) < PAST_MESSAGES:
                days.setdefault(number, decoy["turns"])
        for day, turns in sorted(days.items()):
            append(client, namespace, f"day-{day}", turns, day)
        for note in project["notes"]:
            client.post("memories/remember", {"content": note, "namespace": namespace})


def measure(client: Client, projects: dict[str, Any]) -> dict[str, dict[str, float]]:
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for namespace, project in projects.items():
        for start, budget in STARTS.items():
            column = f"{'Held out' if project['held_out'] else 'Tuned on'}, {start}"
            for number, prompts in enumerate(project["sessions"]):
                session = {"namespace": namespace, "session": f"{start} {number}"}
                _run(client, session, budget, prompts, figures[column])
    return {name: {k: fmean(v) for k, v in found.items()} for name, found in figures.items()}


def _run(
    client: Client,
    session: dict[str, str],
    budget: int,
    prompts: list[Any],
    figures: dict[str, list[float]],
) -> None:
    start = client.post("memories/context", session | {"max_tokens": budget, "start_over": True})
    text, ids, tokens = start["text"], start["memory_ids"], 0
    for prompt in prompts:
        block = client.post("memories/context", session | {"query": prompt["text"]})
        text, ids, tokens = (
            text + block["text"],
            ids + block["memory_ids"],
            tokens + block["tokens"],
        )
        figures["Needed memories given by then"] += [each in text for each in prompt["needs"]]
        if prompt["kind"] in NEED_NOTHING:
            figures["Trivial and off-topic prompts that get nothing"].append(not block["text"])
    figures["Repeats"].append(len(ids) - len(set(ids)))
    figures["Tokens at the start"].append(start["tokens"])
    figures["Tokens for the ten prompts"].append(tokens)
