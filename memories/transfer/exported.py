"""Importing the records of an export, as they were."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from memories import db, jsontext, limits
from memories.access import Caller
from memories.changes import distilled, succession, transitions
from memories.changes.change import Change
from memories.changes.transitions import next_seqs
from memories.models import Connection, Distillation, Event, Item, Memory, Section
from memories.models.connection import Discovery
from memories.reading import threads
from memories.text import messages
from memories.transfer import Values, ids
from memories.vocabulary import EventType, Role, State
from memories.writing.editing import REWORDED

REFERENCES = ("id", "superseded_by", "merged_into")
IN_OTHER_TABLES = ("history", "section", "item", "distilled")
ENDS = ("source", "target")


def new_memories(records: list[Values]) -> list[Values]:
    """Those that aren't stored, with the ids that they and their references have here."""
    assigned, present = ids.assign(
        (record["namespace"], record[name])
        for record in records
        for name in REFERENCES
        if name in record
    )
    # A message may have been appended here too, where it got another memory.
    named = {(r["namespace"], r["id"]): _message_name(r) for r in records if "message_id" in r}
    appended = threads.by_message_id(list(named.values()))
    for place, name in named.items():
        if name in appended and place not in present:
            assigned[place] = appended[name].id
            present.add(place)
    new = []
    for record in records:
        if (place := (record["namespace"], record["id"])) not in present:
            present.add(place)
            here = {n: assigned[record["namespace"], record[n]] for n in REFERENCES if n in record}
            new.append({**record, **here})
    return _with_their_turns(new)


def _with_their_turns(records: list[Values]) -> list[Values]:
    """A distilled fact names its turn in its properties, and that turn may have a new id here."""
    turns = {}
    for number, record in enumerate(records):
        if turn_id := record["properties"].get(distilled.TURN_ID):
            with suppress(ValueError):
                turns[number] = record["namespace"], UUID(str(turn_id))
    assigned = ids.assign(turns.values())[0] if turns else {}
    for number, place in turns.items():
        record = records[number]
        record["properties"] = {**record["properties"], distilled.TURN_ID: str(assigned[place])}
    return records


def _message_name(record: Values) -> threads.MessageName:
    return record["namespace"], record.get("thread_id", ""), record["message_id"]


def add_memories(change: Change, records: list[Values]) -> None:
    if not records:
        return
    memories = [
        Memory(seq=seq, charged_until=change.now, **_columns(record))
        for record, seq in zip(records, next_seqs(len(records)), strict=True)
    ]
    # A memory that was hard-deleted here is back, so the note of that has to go.
    returning = Event.objects.filter(memory_id__in=[memory.id for memory in memories])
    returning.filter(type=EventType.DELETED, namespace__in=change.namespaces).delete()
    for record in records:
        _add_history(change, record)
    _share_keys(change, memories)
    _share_entities(memories)

    change.insert(memories)
    db.insert([Section(**_owner(r), **r["section"]) for r in records if "section" in r])
    db.insert([_item(record) for record in records if "item" in record])
    read = [record for record in records if "distilled" in record]
    db.insert([Distillation(turn_id=r["id"], checksums=r["distilled"]) for r in read])
    _fit_among_stored_values(change, memories)
    # The export holds their discovered connections.
    Discovery.objects.filter(seq__in=[memory.seq for memory in memories]).delete()
    change.touched.update(memory.embedding_model for memory in memories)


def _columns(record: Values) -> Values:
    columns = {name: value for name, value in record.items() if name not in IN_OTHER_TABLES}
    if message := record.get("message"):
        message, columns["content"] = messages.imported(message, record["content"])
        columns["message"] = messages.dumps(message)
        columns["author"] = record.get("author") or messages.author_of(message)
    return {"reworded_at": _last_rewording(record), **columns, "silent": is_silent(record)}


def _last_rewording(record: Values) -> datetime | None:
    """Exports of 0.1.0 and 0.2.0 have no `reworded_at`, but their history tells it."""
    edits = (
        event["at"]
        for event in record["history"]
        if "content" in (event.get("old") or {}) or event["reason"] == REWORDED
    )
    return max(edits, default=None)


def is_silent(record: Values) -> bool:
    if message := record.get("message"):
        return not messages.is_spoken(message)
    return "item" in record and not record["item"]["index"]


def _item(record: Values) -> Item:
    item = record["item"]
    value = jsontext.dumps(item["value"]).decode()
    return Item(**_owner(record), path=item["path"], key=item["key"], value=value)


def _owner(record: Values) -> Values:
    return {"memory_id": record["id"], "namespace": record["namespace"]}


def _add_history(change: Change, record: Values) -> None:
    owner = _owner(record)
    change.events.extend(Event(**owner, **_vouched(each, change.by)) for each in record["history"])


def _vouched(event: Values, by: Caller) -> Values:
    """Only an admin may say that another actor did something. Any other key answers for it."""
    if by.role == Role.ADMIN or event["actor"] == by.actor:
        return event
    reason = ": ".join(filter(None, [f"imported, as done by {event['actor']}", event["reason"]]))
    return {
        **event,
        "actor": by.actor,
        "reason": reason[: limits.SOURCE_CHARS],
        "cause_id": by.cause_id,
    }


def _share_keys(change: Change, memories: list[Memory]) -> None:
    """Where a key has a live holder already, the later of the two supersedes the other."""
    keyed = [memory for memory in memories if memory.key and memory.state == State.LIVE]
    stored = Memory.objects.filter(state=State.LIVE, key__in=[memory.key for memory in keyed])
    holders = {(holder.namespace, holder.key): holder for holder in change.take(stored)}
    for memory in keyed:
        holder = holders.setdefault((memory.namespace, memory.key), memory)
        if holder is not memory:
            old, new = sorted([holder, memory], key=lambda each: each.created_at)
            transitions.supersede(change, old, new)
            holders[memory.namespace, memory.key] = new


def _fit_among_stored_values(change: Change, memories: list[Memory]) -> None:
    """The file and the store may each have their own past for a key."""
    keyed = [memory for memory in memories if memory.key and memory.state != State.ARCHIVED]
    for memory in keyed:
        # Making room for another may have ended this one sooner.
        change.reread(memory)
        succession.make_room(change, memory)
        change.save([memory])


def follow_successions(change: Change, records: list[Values]) -> None:
    """Supersede what is live here from an earlier export, if a later one brings its successor."""
    records = [record for record in records if record["state"] == State.SUPERSEDED]
    assigned, present = ids.assign(
        (record["namespace"], record[name]) for record in records for name in REFERENCES[:2]
    )
    replaced = {
        assigned[record["namespace"], record["id"]]: (assigned[successor], record["superseded_at"])
        for record in records
        if (successor := (record["namespace"], record["superseded_by"])) not in present
    }
    for memory in change.take(Memory.objects.filter(pk__in=replaced, state=State.LIVE)):
        successor_id, at = replaced[memory.id]
        transitions.supersede(change, memory, Memory(id=successor_id), at)


def _share_entities(memories: list[Memory]) -> None:
    """Where a name has an entity already, the imported one becomes a plain memory."""
    named = [memory for memory in memories if memory.entity]
    stored = Memory.objects.filter(
        namespace__in={memory.namespace for memory in named},
        entity__in={memory.entity for memory in named},
    )
    taken = set(stored.values_list("namespace", "entity"))
    for memory in named:
        if (name := (memory.namespace, memory.entity)) in taken:
            memory.entity = None
        taken.add(name)


def extend_histories(change: Change, parts: list[Values]) -> None:
    assigned, present = ids.assign((part["namespace"], part["id"]) for part in parts)
    for part in parts:
        if (place := (part["namespace"], part["id"])) in present:
            id = assigned[place]
            stored = Event.objects.filter(memory_id=id, namespace=part["namespace"]).count()
            if stored + sum(event.memory_id == id for event in change.events) == part["offset"]:
                _add_history(change, {**part, "id": id})


def new_connections(records: list[Values], *, ends_stored: bool) -> list[Connection]:
    """Those that aren't stored. A dry run hasn't stored their ends, so it can't ask for that."""
    assigned, present = ids.assign(place for record in records for place in _ends(record))
    stored = Connection.objects.filter(source__in=[assigned[place] for place in present])
    known = set(stored.values_list("source", "target", "relationship_type"))
    new = []
    for record in records:
        source, target = (assigned[place] for place in _ends(record))
        link = source, target, record["relationship_type"]
        possible = source != target and (not ends_stored or present.issuperset(_ends(record)))
        if possible and link not in known:
            known.add(link)
            values = {name: value for name, value in record.items() if not name.startswith(ENDS)}
            new.append(Connection(source_id=source, target_id=target, **values))
    return new


def _ends(record: Values) -> Iterable[ids.Place]:
    return [(record[f"{end}_namespace"], record[f"{end}_id"]) for end in ENDS]
