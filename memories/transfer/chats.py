"""Importing conversations, whose messages take the same path as any that are appended."""

from collections.abc import Iterator
from itertools import groupby

from memories.changes import transitions
from memories.changes.change import Change
from memories.models import Memory
from memories.reading.threads import MessageName, by_message_id
from memories.text import messages
from memories.transfer import Values
from memories.vocabulary import ArchiveReason, State
from memories.writing import threads

SHARED_FIELDS = ("source", "properties")


def _name(record: Values) -> MessageName:
    return record["namespace"], record["thread_id"], record["message"].id


def new_messages(records: list[Values]) -> list[Values]:
    """Those that their threads don't have in any state."""
    known, new = set(by_message_id([_name(record) for record in records])), []
    for record in _not_captured(records):
        if (name := _name(record)) not in known:
            known.add(name)
            new.append(record)
    return new


def _not_captured(records: list[Values]) -> Iterator[Values]:
    """Drop the turns of coding agents that are stored already under another thread or id.

    A forked session repeats its parent's turns in a new thread. And where a client gives its turns
    no id, capture has stored the same words under another id.
    """
    turns = [record for record in records if record.get("unless_captured")]
    stored = Memory.objects.filter(namespace__in={turn["namespace"] for turn in turns})
    with_same_id = stored.filter(message_id__in={turn["message"].id for turn in turns})
    ids = set(with_same_id.values_list("namespace", "message_id"))
    captured = stored.filter(thread_id__in={turn["thread_id"] for turn in turns}).exclude(
        source__in={turn.get("source") for turn in turns}
    )
    words = set(captured.values_list("namespace", "thread_id", "content"))
    for record in records:
        if record.get("unless_captured"):
            namespace, thread_id, id = _name(record)
            content = messages.content_of(record["message"].message)
            if (namespace, id) in ids or (namespace, thread_id, content) in words:
                continue
            ids.add((namespace, id))
        yield record


def texts(records: list[Values]) -> list[str]:
    sent = (record["message"].message for record in records)
    return [messages.content_of(message) for message in sent if messages.is_spoken(message)]


def add_messages(change: Change, records: list[Values]) -> None:
    def common(record: Values) -> Values:
        return {name: value for name, value in record.items() if name != "message"}

    for fields, run in groupby(records, common):
        threads.append(
            fields["thread_id"],
            [record["message"] for record in run],
            namespace=fields["namespace"],
            shared={name: fields[name] for name in SHARED_FIELDS if name in fields},
            embeddings=change.embeddings,
            by=change.by,
            now=change.now,
        )


def switches(branches: list[Values]) -> tuple[list[Memory], list[Memory]]:
    """What is stored of branches that the user has left since, and of those returned to.

    Without the first there is none of the second, so an older export brings nothing back.
    """
    leaving, returning = list[Memory](), list[Memory]()
    for branch in branches:
        thread = Memory.objects.filter(namespace=branch["namespace"], thread_id=branch["thread_id"])
        if left := list(thread.filter(message_id__in=branch["left"], state=State.LIVE)):
            leaving += left
            set_aside = thread.filter(archive_reason=ArchiveReason.SUPERSEDED, superseded_by=None)
            returning += set_aside.filter(message_id__in=branch["taken"])
    return leaving, returning


def switch(change: Change, leaving: list[Memory], returning: list[Memory]) -> None:
    def locked(memories: list[Memory]) -> list[Memory]:
        return change.take(Memory.objects.filter(pk__in=[memory.pk for memory in memories]))

    transitions.archive(change, locked(leaving), ArchiveReason.SUPERSEDED)
    transitions.restore(change, locked(returning))
