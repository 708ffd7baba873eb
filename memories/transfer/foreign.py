"""Importing rows and entities from elsewhere, which take the same path as any new memory."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from math import ceil

from memories import limits
from memories.access import Caller
from memories.changes.change import Change
from memories.errors import Invalid
from memories.models import Memory
from memories.text.sameness import entity_key
from memories.transfer import Values, ids
from memories.vocabulary import COMMIT_TAG, Tier
from memories.writing import entities, store
from memories.writing.drafts import Draft

ENTITY_FIELDS = ("properties", "created_at", "updated_at")


@dataclass(slots=True)
class RowDraft(Draft):
    """A draft that brings two more clocks with it."""

    updated_at: datetime | None = None
    expires_at: datetime | None = None

    def build(self, seq: int, now: datetime, predecessors: list[Memory]) -> Memory:
        memory = Draft.build(self, seq, now, predecessors)
        memory.updated_at = self.updated_at or now
        if self.expires_at and memory.ttl:
            memory.expires_at = self.expires_at
        return memory


def choose_namespaces(rows: list[Values], by: Caller) -> None:
    """A row goes to the namespace that it names, or to the caller's own.

    A row may also name where an earlier release would have put it. If it is stored there, it stays
    there, so that importing its file again adds nothing.
    """
    earlier = [
        (row, name, ids.for_row(name, row["import_id"]))
        for row in rows
        for name in (row.pop("unless_in", None), row.pop("unless_in_own", False) and by.actor)
        if name and by.reaches(name)
    ]
    stored = ids.rows_stored([id for _, _, id in earlier])
    for row, name, id in earlier:
        if ids.row_mark(name, id) in stored:
            row["namespace"] = name
    for row in rows:
        row.setdefault("namespace", by.home)


def new_rows(rows: list[Values], by: Caller, now: datetime) -> list[Values]:
    """Those that aren't stored in any state, each with the `id` that it is to get."""
    fresh = [ids.for_row(row["namespace"], row["import_id"]) for row in rows]
    known, new = ids.rows_stored(fresh), []
    for position, (row, id) in enumerate(zip(rows, fresh, strict=True)):
        if (mark := ids.row_mark(row["namespace"], id)) not in known:
            known.add(mark)
            new.append({**row, "id": id})
            if "supersedes" in row:
                _check_predecessor(row, f"rows[{position}].supersedes", by, now)
    return new


def _check_predecessor(row: Values, field: str, by: Caller, now: datetime) -> None:
    """Storing checks this too, but a dry run must find it before anything is written."""
    live = Memory.objects.visible_to(by).live(now)
    if not live.filter(pk=row["supersedes"], namespace=row["namespace"]).exists():
        raise Invalid.field(field, "Must be the id of a live memory in the row's namespace.")


def add_rows(change: Change, rows: list[Values]) -> None:
    for drafts in _with_distinct_keys([_draft(row, change) for row in rows]):
        _replace_equal_holders(drafts, change.now)
        store.store(drafts, by=change.by, now=change.now, embeddings=change.embeddings)


def _draft(row: Values, change: Change) -> RowDraft:
    values = {name: value for name, value in row.items() if name != "import_id"}
    id, updated_at, expires_at = (values.pop(n, None) for n in ("id", "updated_at", "expires_at"))
    if expires_at and (left := (expires_at - change.now).total_seconds()) <= limits.TTL_SECONDS:
        values["ttl"] = max(1, ceil(left))
    draft = RowDraft.to_store(values, change.by)
    assert isinstance(draft, RowDraft)
    tier = Tier.SHORT if "ttl" in values else Tier.LONG
    draft.defaults = {"id": id, "tier": tier, "auto_forget": False}
    # Two commits may have nearly the same message, and are still two events.
    draft.defaults["keep_apart"] = COMMIT_TAG in values.get("tags", ())
    draft.updated_at, draft.expires_at = updated_at, expires_at
    return draft


def _with_distinct_keys(drafts: list[RowDraft]) -> Iterator[list[RowDraft]]:
    """The drafts in runs, within which no key's holder changes twice."""
    run: list[RowDraft] = []
    slots: set[tuple[str, str]] = set()
    for draft in drafts:
        if "key" in draft.given:
            if (slot := (draft.namespace, draft.given["key"])) in slots:
                yield run
                run, slots = [], set()
            slots.add(slot)
        run.append(draft)
    if run:
        yield run


def _replace_equal_holders(drafts: list[RowDraft], now: datetime) -> None:
    """Make a row that repeats what its key holds supersede that, instead of storing nothing.

    With no memory to show for it, the row would count as new the next time, and bring its value
    back over a later one.
    """
    keyed = {(d.namespace, d.given["key"]): d for d in drafts if "key" in d.given}
    if not keyed:
        return
    holders = Memory.objects.live(now).filter(
        namespace__in={namespace for namespace, _ in keyed}, key__in={key for _, key in keyed}
    )
    for holder in holders:
        draft = keyed.get((holder.namespace, holder.key))
        if draft and draft.given["content"] == holder.content and not draft.supersedes:
            draft.defaults["key"], draft.supersedes = draft.given.pop("key"), holder.id


def new_entities(records: list[Values]) -> list[Values]:
    named: dict[tuple[str, str | None], Values] = {}
    for record in records:
        named.setdefault((record["namespace"], entity_key(record["name"])), record)
    stored = Memory.objects.filter(
        namespace__in={namespace for namespace, _ in named}, entity__in={key for _, key in named}
    )
    known = set(stored.values_list("namespace", "entity"))
    return [record for name, record in named.items() if name not in known]


def add_entities(change: Change, records: list[Values]) -> None:
    by_namespace = defaultdict(list)
    for record in records:
        by_namespace[record["namespace"]].append(record)
    for namespace, named in by_namespace.items():
        wanted = entities.Extraction.of({"entities": named}).entities
        made = entities.ensure(change, namespace, wanted)
        for record in named:
            entity = made[entity_key(record["name"])]
            entity.auto_forget = False
            for name in record.keys() & ENTITY_FIELDS:
                setattr(entity, name, record[name])
        change.save(made.values())
