"""One request of an import: all of it or nothing, less what is there already."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from memories import db
from memories.access import Caller
from memories.changes.change import Change, changing, retried
from memories.embedding.embeddings import Embeddings
from memories.errors import Forbidden
from memories.transfer import Values, chats, exported, foreign, notes
from memories.vocabulary import Role, State
from memories.writing.entities import Extraction

# Their records need name no namespace.
FROM_ELSEWHERE = ("entities", "rows", "notes", "folders", "links", "messages", "branches")
PARTS = (*FROM_ELSEWHERE, "memories", "histories", "connections")
NAMESPACE_FIELDS = {"namespace", "source_namespace", "target_namespace"}
CHANGES = ("superseded", "archived", "restored", "edited")


@dataclass
class Outcome:
    # Memories, by namespace.
    added: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    connections_added: int = 0
    connections_skipped: int = 0
    # What became of stored memories whose note or conversation has changed.
    changes: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(CHANGES, 0)))

    def count(self, offered: list[Values], new: list[Values]) -> None:
        added = Counter(record["namespace"] for record in new)
        self.added += added
        self.skipped += Counter(record["namespace"] for record in offered) - added


@retried
def run(request: Values, *, by: Caller, now: datetime) -> Outcome:
    by.require(Role.WRITE)
    parts: dict[str, list[Values]] = {name: request.get(name, []) for name in PARTS}
    if by.user_id is not None:
        _move_to(by.home, parts)
    foreign.choose_namespaces([record for name in FROM_ELSEWHERE for record in parts[name]], by)
    namespaces = _granted(parts, by)
    embeddings = Embeddings()
    if not request["dry_run"]:
        embeddings.prepare(_texts(parts, by, now))

    outcome = Outcome()
    writing = changing(namespaces, by=by, now=now, embeddings=embeddings)
    # What is new is worked out again under the lock, as the same import may run twice at once.
    with nullcontext() if request["dry_run"] else writing as change:
        outcome.count(parts["entities"], entities := foreign.new_entities(parts["entities"]))
        outcome.count(parts["rows"], rows := foreign.new_rows(parts["rows"], by, now))
        outcome.count(parts["memories"], memories := exported.new_memories(parts["memories"]))
        if change:
            foreign.add_entities(change, entities)
            foreign.add_rows(change, rows)
            exported.follow_successions(change, parts["memories"])
            exported.add_memories(change, memories)
            exported.extend_histories(change, parts["histories"])
        connections = exported.new_connections(parts["connections"], ends_stored=bool(change))
        if change:
            db.insert(connections)
        outcome.connections_added = len(connections)
        _notes(parts, change, outcome, now)
        _chats(parts, change, outcome)
    offered = len(parts["connections"]) + len(parts["links"])
    outcome.connections_skipped = offered - outcome.connections_added
    return outcome


def _notes(
    parts: dict[str, list[Values]], change: Change | None, outcome: Outcome, now: datetime
) -> None:
    plan = notes.plan(parts["notes"], parts["folders"])
    new = [each.note for each in plan.new]
    outcome.count(new + [note for note, _ in plan.kept], new)
    outcome.changes.update(plan.changes())
    if change:
        notes.carry_out(change, plan)
    connections, unstored = notes.new_links(parts["links"], now)
    if change:
        db.insert(connections)
    # A dry run hasn't stored the new sections, so it can only count on their links.
    outcome.connections_added += len(connections) + (0 if change else unstored)


def _chats(parts: dict[str, list[Values]], change: Change | None, outcome: Outcome) -> None:
    leaving, returning = chats.switches(parts["branches"])
    outcome.changes.update(archived=len(leaving), restored=len(returning))
    outcome.count(parts["messages"], new := chats.new_messages(parts["messages"]))
    if change:
        chats.switch(change, leaving, returning)
        chats.add_messages(change, new)


def _move_to(namespace: str, parts: dict[str, list[Values]]) -> None:
    for records in parts.values():
        for record in records:
            record.update(dict.fromkeys(record.keys() & NAMESPACE_FIELDS, namespace))


def _granted(parts: dict[str, list[Values]], by: Caller) -> set[str]:
    """The namespaces that the records name, if the caller reaches them all."""
    namespaces = set()
    for part, records in parts.items():
        for position, record in enumerate(records):
            for name in record.keys() & NAMESPACE_FIELDS:
                try:
                    by.require_namespace(record[name])
                except Forbidden as refusal:
                    raise Forbidden(f"{part}[{position}].{refusal.detail}") from None
                namespaces.add(record[name])
    return namespaces


def _texts(parts: dict[str, list[Values]], by: Caller, now: datetime) -> list[tuple[str, Any]]:
    """What will have to be embedded, which is better done before the lock is taken."""
    rows = foreign.new_rows(parts["rows"], by, now)
    graphs = [row["graph_extraction"] for row in rows if "graph_extraction" in row]
    graphs += [{"entities": [record]} for record in foreign.new_entities(parts["entities"])]
    entities = [entity for graph in graphs for entity in Extraction.of(graph).entities.values()]
    memories = [
        memory
        for memory in exported.new_memories(parts["memories"])
        if memory["state"] != State.ARCHIVED and not exported.is_silent(memory)
    ]
    plain = [
        *notes.plan(parts["notes"], []).texts(),
        *chats.texts(chats.new_messages(parts["messages"])),
        *(memory.content for memory in chats.switches(parts["branches"])[1]),
    ]
    return [
        *((text, None) for text in plain),
        *((entity.content, None) for entity in entities),
        *((row["content"], None) for row in rows),
        *((memory["content"], memory.get("embedding_model")) for memory in memories),
    ]
