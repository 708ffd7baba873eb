"""The context block on sde-bench: does a bug report bring the rule that its fix must keep?

The tasks and the decoy chats are its authors' (MIT), and are not part of this project: see
https://github.com/vectorize-io/sde-bench. The folder holds `tasks.json` and `decoys.json`.
"""

import io
import json
import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.speed import Client
from memories.transfer.readers import commits
from memories.transfer.readers.source import Source
from memories.vocabulary import COMMIT_TAG

FIRST_DAY = datetime(2026, 1, 5, 9, tzinfo=UTC)
AMENDED, HISTORY = "conversation-amended", "history"

# For each task, the ids of each of its chats, oldest first. A commit counts as a chat of one.
Sources = dict[str, list[list[str]]]


def load(folder: Path) -> tuple[dict[str, Any], list[Any]]:
    tasks, decoys = (json.loads((folder / f"{n}.json").read_bytes()) for n in ("tasks", "decoys"))
    return tasks, decoys


def append(client: Client, namespace: str, thread: str, turns: list[Any], day: int) -> list[str]:
    at = (FIRST_DAY + timedelta(days=day)).isoformat()
    messages = [{"role": t["role"], "content": t["text"], "created_at": at} for t in turns]
    body = {"messages": messages, "namespace": namespace}
    return [each["id"] for each in client.post(f"threads/{thread}/messages", body)["messages"]]


def store(client: Client, tasks: dict[str, Any], decoys: list[Any]) -> Sources:
    """Each kind of task gets a namespace of its own, since the kinds tell the same rules.

    The `history` tasks lie among this project's own commits too.
    """
    for kind in {task["source"] for task in tasks.values()}:
        for day, decoy in enumerate(decoys):
            append(client, f"sde-{kind}", f"decoy-{day}", decoy["turns"], day)
    sources: Sources = {}
    for day, (name, task) in enumerate(tasks.items()):
        namespace = f"sde-{task['source']}"
        sources[name] = [
            append(client, namespace, f"{name}-{number}", turns, day + 60 * number)
            for number, turns in enumerate(_chats(task))
        ]
        if task["source"] == HISTORY:
            commit = {
                "content": commits.content_of(_told(task), [task["module"]]),
                "tags": [COMMIT_TAG],
                "created_at": (FIRST_DAY + timedelta(days=day)).isoformat(),
            }
            sources[name] = [[_commit(client, commit)]]
    for record in commits.read(Source(io.StringIO(), path=Path(__file__).parents[1])):
        _commit(client, {name: record.values[name] for name in ("content", "tags", "created_at")})
    return sources


def _commit(client: Client, fields: dict[str, Any]) -> str:
    body = fields | {"namespace": f"sde-{HISTORY}", "memory_type": "long_term"}
    return str(client.post("memories", body)["id"])


def measure(client: Client, tasks: dict[str, Any], sources: Sources) -> dict[str, dict[str, float]]:
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name, task in tasks.items():
        body = {"query": task["bug_report"], "namespace": f"sde-{task['source']}"}
        block = client.post("memories/context", body)
        found = figures[task["source"]]
        rule = (_words(task["policy"]) & _words(_told(task))) - _words(task["bug_report"])
        if rule:
            found["Rule"].append(len(rule & _words(block["text"])) / len(rule))
        chat_of = {id: number for number, ids in enumerate(sources[name]) for id in ids}
        chats = [chat_of[id] for id in block["memory_ids"] if id in chat_of]
        found["On topic"].append(len(chats) / max(len(block["memory_ids"]), 1))
        if task["source"] == AMENDED:
            found["The later rule stands last"].append(chats[-1:] == [1] and chats == sorted(chats))
        found["Tokens"].append(block["tokens"])
    return {kind: {k: fmean(v) for k, v in found.items()} for kind, found in figures.items()}


def _chats(task: dict[str, Any]) -> list[list[Any]]:
    if task["source"] == HISTORY:
        return []
    return task["conversations"] if task["source"] == AMENDED else [task["conversations"]]


def _told(task: dict[str, Any]) -> str:
    if task["source"] == HISTORY:
        return f"{task['decision_subject']}\n\n{task['decision_rationale']}"
    return " ".join(turn["text"] for turns in _chats(task) for turn in turns)


def _words(text: str) -> set[str]:
    """Numbers, and words of four letters or more, cut to five."""
    return {word[:5] for word in re.findall(r"[a-z]{4,}|\d+", text.lower())}
