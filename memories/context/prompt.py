"""What the caller's prompt holds already, and so needn't be given: turns, and earlier blocks."""

from dataclasses import dataclass, field
from datetime import datetime
from uuid import UUID

from memories.access import Caller
from memories.context.items import Item
from memories.context.reader import Reader
from memories.context.request import Request
from memories.models import Memory
from memories.search import records


@dataclass
class Prompt:
    thread_id: str | None
    # How many of the thread's final messages it has.
    last: int
    now: datetime
    # A session also has all of the thread's turns that were said after this time.
    since: datetime | None = None
    # The version of each memory that the session was given.
    given: dict[UUID, datetime] = field(default_factory=dict)
    _last_turns: dict[str, set[int]] = field(default_factory=dict)

    def holds(self, item: Item) -> bool:
        row = item.row
        if self.given.get(row.id) == row.updated_at:
            return True
        if row.pinned or not self.thread_id or row.thread_id != self.thread_id:
            return False
        if self.since and row.created_at > self.since:
            return True
        return row.seq in self._last_turns_in(row.namespace)

    def _last_turns_in(self, namespace: str) -> set[int]:
        if namespace not in self._last_turns:
            # With a plain equality, the index by `seq` would give this order, through all threads.
            thread = Memory.objects.filter(
                namespace=namespace, thread_id__range=(self.thread_id, self.thread_id)
            )
            turns = thread.readable(self.now).filter(compacted=False).order_by("-thread_id", "-seq")
            self._last_turns[namespace] = set(turns.values_list("seq", flat=True)[: self.last])
        return self._last_turns[namespace]


def of(request: Request, *, by: Caller, now: datetime) -> Prompt:
    if not request.session:
        return Prompt(request.thread_id, request.last, now)
    # After a compaction, the turns from before it are gone from the prompt, however late they are.
    if request.start_over:
        return Prompt(request.thread_id, 0, now, since=now)
    earlier = records.of_session(request.session, request.filters, by=by, now=now)
    if not earlier:
        return Prompt(request.thread_id, request.last, now)
    given = {
        UUID(entry["id"]): datetime.fromisoformat(entry["version"])
        for record in earlier
        for entry in record.memories
    }
    last = 0 if earlier[0].started_over else request.last
    return Prompt(request.thread_id, last, now, earlier[0].at, given)


def changes(prompt: Prompt, reader: Reader) -> list[Item]:
    """Of what a session was given, the memories that were edited since, and any successors."""
    wanted, asked = [], list(prompt.given)
    while asked:
        states = Memory.objects.filter(pk__in=asked).values_list(
            "id", "updated_at", "superseded_by"
        )
        wanted += [id for id, version, _ in states if prompt.given.get(id) != version]
        asked = [id for _, _, id in states if id and id not in prompt.given and id not in wanted]
    return reader.read(reader.memories.filter(pk__in=wanted), len(wanted)) if wanted else []
