"""The context block on Memora: a week of chats in which little is worth keeping.

Its authors generated the chats, and marked the turns that carry something to keep. The data is
theirs (Apache 2.0), and is not part of this project: see https://github.com/geniesinc/Memora.
Each file here joins one weekly persona's `sessions` and `questions`.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.speed import Client

BUDGET = 1_000


def load(folder: Path) -> dict[str, Any]:
    files = sorted(folder.glob("*.json"))
    return {f"memora-{file.stem}": json.loads(file.read_bytes()) for file in files}


def store(client: Client, personas: dict[str, Any]) -> dict[str, int]:
    """Stores each chat as a thread. Returns the chat of each marked turn, by its memory's id."""
    marked = {}
    for namespace, persona in personas.items():
        for chat in persona["sessions"]:
            turns = [turn for turn in chat["conversation"] if turn["message"].strip()]
            messages = [
                {
                    "role": "assistant" if turn["speaker"] == "ai_agent" else "user",
                    "content": turn["message"],
                    "created_at": chat["date"],
                }
                for turn in turns
            ]
            body = {"messages": messages, "namespace": namespace}
            stored = client.post(f"threads/{chat['session_id']}/messages", body)["messages"]
            for turn, memory in zip(turns, stored, strict=True):
                if turn["share_memory"]:
                    marked[memory["id"]] = chat["session_id"]
    return marked


def measure(client: Client, personas: dict[str, Any], marked: dict[str, int]) -> dict[str, float]:
    figures = defaultdict(list)
    for namespace, persona in personas.items():
        for kind, questions in persona["questions"].items():
            for question in questions:
                body = {
                    "query": question["question"],
                    "namespace": namespace,
                    "max_tokens": BUDGET,
                    "as_of": question["question_date"],
                }
                block = client.post("memories/context", body)
                ids = block["memory_ids"]
                shown = {marked[id] for id in ids if id in marked}
                if needed := set(_chats_in(question["memory_evidence"])):
                    figures["Needed"].append(len(needed & shown) / len(needed))
                    figures[f"Needed, {kind}"].append(figures["Needed"][-1])
                if ids:
                    figures["Signal"].append(fmean(id in marked for id in ids))
                figures["Orphans"] += [
                    item["session_id"] not in shown
                    for item in _withdrawn(question)
                    if str(item["value"]).lower() in block["text"].lower()
                ]
                figures["Tokens"].append(block["tokens"])
    return {name: fmean(values) for name, values in sorted(figures.items()) if values}


def _chats_in(evidence: Any) -> Iterator[int]:
    """The `session_id`s at any depth."""
    if isinstance(evidence, dict):
        if "session_id" in evidence:
            yield evidence["session_id"]
        evidence = list(evidence.values())
    if isinstance(evidence, list):
        for part in evidence:
            yield from _chats_in(part)


def _withdrawn(question: dict[str, Any]) -> list[dict[str, Any]]:
    items = (question.get("forgetting_evidence") or {}).get("forgotten_items", [])
    return [item for item in items if item.get("value")]
