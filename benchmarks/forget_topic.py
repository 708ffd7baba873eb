"""How well the preview of forgetting by topic finds the labelled lines of `topics/`."""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks import report
from tests.support.server import Server

Post = Callable[[str, dict[str, Any]], Any]

ABSENT = "absent"
OTHER_SESSIONS = 60


@dataclass
class Person:
    # Each description with its label.
    topics: dict[str, str] = field(default_factory=dict)
    # The role, the label and the text of each line.
    threads: dict[str, list[list[str]]] = field(default_factory=dict)
    notes: list[list[str]] = field(default_factory=list)


def load() -> dict[str, Person]:
    people = {}
    for file in sorted(Path(__file__).with_name("topics").glob("*.txt")):
        person = people[file.stem] = Person()
        for line in filter(None, file.read_text().splitlines()):
            if line.startswith(("topic ", ABSENT)):
                head, descriptions = line.split(": ")
                person.topics |= dict.fromkeys(descriptions.split(" | "), head.split()[-1])
            elif line.startswith("# "):
                thread = line.removeprefix("# ")
            elif line.startswith("note "):
                person.notes.append(line.split(" ", 2))
            else:
                person.threads.setdefault(thread, []).append(line.split(" ", 2))
    return people


def store(post: Post, person: Person) -> dict[str, str]:
    """Returns the label of each memory, by its id."""
    labels: dict[str, str] = {}
    for thread, lines in person.threads.items():
        said = [{"role": role, "content": text} for role, _, text in lines]
        stored = post(f"threads/{thread}/messages", {"messages": said})["messages"]
        labels |= {each["id"]: line[1] for each, line in zip(stored, lines, strict=True)}
    for _, label, text in person.notes:
        labels[post("memories/remember", {"content": text})["id"]] = label
    return labels


def other_chats(file: Path) -> Person:
    """Chats about everything, from one of Memora's people. None of their lines counts as right."""
    roles = {"ai_agent": "assistant", "user_agent": "user"}
    sessions = json.loads(file.read_bytes())["sessions"][:OTHER_SESSIONS]
    threads = {
        f"other-{number}": [[roles[t["speaker"]], "-", t["message"]] for t in each["conversation"]]
        for number, each in enumerate(sessions)
    }
    return Person(threads=threads)


def measure(server: Server, others: Person) -> dict[str, float]:
    figures: dict[str, list[float]] = defaultdict(list)
    for name, person in load().items():
        with server.client() as client:
            client.headers["X-Remem-User"] = f"{name}-{len(others.threads)}"

            def post(path: str, body: dict[str, Any]) -> Any:
                return client.post(path, json=body).raise_for_status().json()

            labels = store(post, others) | store(post, person)
            figures["Memories of the user"].append(len(labels))
            for topic, label in person.topics.items():
                began = time.perf_counter()
                found = set(post("memories/forget/preview", {"topic": topic})["ids"])
                figures["ms"].append((time.perf_counter() - began) * 1000)
                if wanted := {id for id, each in labels.items() if each == label}:
                    figures["Recall"].append(len(found & wanted) / len(wanted))
                    figures["Previews that miss nothing"].append(wanted <= found)
                    figures["Precision"].append(len(found & wanted) / max(len(found), 1))
                    figures["extras"].append(len(found - wanted))
                else:
                    figures["Memories listed for an absent topic"].append(len(found))
    medians = {
        "Wrong memories in a preview, median": median(figures.pop("extras")),
        "Time, median ms": median(figures.pop("ms")),
    }
    return {name: fmean(values) for name, values in figures.items()} | medians


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.forget_topic", description=__doc__)
    parser.add_argument("--among", type=Path, help="a file of Memora, whose chats are added")
    given = parser.parse_args()
    with Server("--only", "web") as server:
        columns = {"Alone": measure(server, Person())}
        if given.among:
            columns["Among other chats"] = measure(server, other_chats(given.among))
    print(report.columns("Forget by topic", columns))


if __name__ == "__main__":
    main()
