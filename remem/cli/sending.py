"""Sending the records of an import to the server, in batches."""

import json
import os
import re
import signal
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from memories import limits
from memories.transfer.readers.source import BadLine, Line
from remem.cli.remote import Refused, Remote

BATCH_RECORDS = 500
BATCH_BYTES = 2 << 20
# It leaves room in a request for the names of the parts.
RECORD_BYTES = limits.BODY_BYTES - 1_000
# Notes and chats are long, and embedding this much takes some seconds, for which Ctrl-C waits.
PROSE_BATCH_BYTES = 128 << 10
PROSE = ("notes", "messages")
NAMESPACE_FIELDS = {"connections": ("source_namespace", "target_namespace")}

# As in "rows[3].tags[0]: Must be a string."
_POSITION = re.compile(r"(\w+)\[(\d+)\][.:] ?")


@dataclass
class Batch:
    # By part of the request: the records as JSON, and the lines that they came from.
    records: dict[str, list[bytes]] = field(default_factory=lambda: defaultdict(list))
    lines: dict[str, list[Line]] = field(default_factory=lambda: defaultdict(list))
    count: int = 0
    size: int = 0

    def body(self, dry_run: bool) -> bytes:
        parts = [b'"%s":[%s]' % (n.encode(), b",".join(texts)) for n, texts in self.records.items()]
        return b'{"dry_run":%s,%s}' % (json.dumps(dry_run).encode(), b",".join(parts))


@dataclass
class Totals:
    records: int = 0
    added: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    connections: Counter[str] = field(default_factory=lambda: Counter(added=0, skipped=0))
    changes: Counter[str] = field(default_factory=Counter)


def in_batches(records: Iterable[Any], namespace: str | None) -> Iterator[Batch]:
    batch = Batch()
    for line, part, values in records:
        if namespace is not None:
            values.update(dict.fromkeys(NAMESPACE_FIELDS.get(part, ["namespace"]), namespace))
            values.pop("unless_in_own", None)
            values.pop("unless_in", None)
        # As compact as the server measures a message. A lone surrogate becomes JSON's own escape.
        compact = json.dumps(values, ensure_ascii=False, separators=(",", ":"))
        if len(text := compact.encode(errors="backslashreplace")) > RECORD_BYTES:
            raise BadLine(line, "The row is larger than any memory can be.")
        if batch.size + len(text) > RECORD_BYTES:
            yield batch
            batch = Batch()
        batch.records[part].append(text)
        batch.lines[part].append(line)
        batch.count, batch.size = batch.count + 1, batch.size + len(text) + 1
        most_bytes = PROSE_BATCH_BYTES if part in PROSE else BATCH_BYTES
        if batch.count == BATCH_RECORDS or batch.size > most_bytes:
            yield batch
            batch = Batch()
    if batch.count:
        yield batch


def send(
    remote: Remote,
    batches: Iterable[Batch],
    *,
    dry_run: bool,
    sent: Callable[[int], object] = lambda count: None,
) -> Totals:
    totals = Totals()
    for batch in batches:
        try:
            with nullcontext() if dry_run else _uninterrupted():
                answer = remote.post("import", batch.body(dry_run))
        except Refused as refusal:
            raise _located(refusal, batch) from None
        for each in answer["namespaces"]:
            totals.added[each["name"]] += each["added"]
            totals.skipped[each["name"]] += each["skipped"]
        totals.connections.update(answer["connections"])
        totals.changes.update(answer.get("changes", {}))
        totals.records += batch.count
        sent(batch.count)
    return totals


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put a first Ctrl-C off. The server would go on, and a new run embed the same rows again."""
    pressed = False

    def put_off(*_: object) -> None:
        nonlocal pressed
        if pressed:
            raise KeyboardInterrupt
        pressed = True
        os.write(2, b"\nremem: Finishing the rows that were sent. Ctrl-C again leaves at once.\n")

    before = signal.signal(signal.SIGINT, put_off)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    if pressed:
        raise KeyboardInterrupt


def _located(refusal: Refused, batch: Batch) -> Exception:
    """The refusal in terms of the file's lines, where it names records."""
    messages = [f"{name}: {texts[0]}" for name, texts in refusal.errors.items()] or [str(refusal)]
    causes = defaultdict(list)
    for message in messages:
        if found := _POSITION.match(message):
            causes[batch.lines[found[1]][int(found[2])]].append(message[found.end() :])
    if not causes:
        return refusal
    first, *others = sorted(causes)
    more = f" Also bad: {first.unit} {', '.join(map(str, others[:10]))}." if others else ""
    return BadLine(first, f"{' '.join(causes[first][:3])}{more}")
