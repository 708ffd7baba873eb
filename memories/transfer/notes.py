"""Importing Markdown notes, so that a note's memories come to match its sections."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePosixPath
from uuid import UUID

from django.db.models import QuerySet

from memories import db, limits
from memories.changes import transitions
from memories.changes.change import Change
from memories.models import Connection, Memory, Section
from memories.transfer import Values
from memories.transfer.readers.source import digest_of
from memories.vocabulary import ArchiveReason, Kind, Relationship, State, Tier
from memories.writing import editing
from memories.writing.drafts import Draft

# Two sections may say the same, and each must stay to be compared with its file.
DEFAULTS = {"tier": Tier.LONG, "kind": Kind.SEMANTIC, "auto_forget": False, "keep_apart": True}
# Among sections with the same headings, how far an edited one is looked for from its old place.
NEARBY = 10
LAST_CHARACTER = "\U0010ffff"
LABELS = ("tags", "properties")
MARK_CHARS = 8

Place = tuple[str, str]


@dataclass(slots=True)
class New:
    note: Values
    section: Values
    predecessor: Section | None = None


@dataclass
class Plan:
    """What some notes and folders call for. Working it out changes nothing."""

    new: list[New] = field(default_factory=list)
    kept: list[tuple[Values, Section]] = field(default_factory=list)
    gone: list[Section] = field(default_factory=list)

    @property
    def returning(self) -> list[Memory]:
        return [s.memory for _, s in self.kept if s.removed and s.memory.state == State.ARCHIVED]

    @property
    def relabelled(self) -> list[tuple[Values, Section]]:
        return [(n, s) for n, s in self.kept if not s.labels.startswith(_digest_of_labels(n))]

    def texts(self) -> list[str]:
        return [new.section["content"] for new in self.new] + [m.content for m in self.returning]

    def changes(self) -> Counter[str]:
        return Counter(
            superseded=sum(new.predecessor is not None for new in self.new),
            archived=len(self.gone),
            restored=len(self.returning),
            edited=len(self.relabelled),
        )


def _digest_of_labels(note: Values) -> str:
    return digest_of([note["tags"], note["properties"]])


def _mark(kind: str, name: str) -> str:
    return digest_of([kind, name])[:MARK_CHARS]


def _labels(note: Values) -> str:
    """For `Section.labels`."""
    marks = (_mark(kind, name) for kind in LABELS for name in note[kind])
    return " ".join([_digest_of_labels(note), *marks])


def _with_added_labels(note: Values, section: Section, memory: Memory) -> Values:
    """The note's tags and properties, with those that someone has added to the section's memory."""
    # Release 0.2.0 stored only the digest, which still tells whether any was added.
    digest, *marks = section.labels.split(" ")
    if digest == _digest_of_labels(vars(memory)):
        return {kind: note[kind] for kind in LABELS}
    imported = set(marks)
    tags = [tag for tag in memory.tags if _mark("tags", tag) not in imported]
    of_note = [tag for tag in note["tags"] if tag not in tags][: limits.TAGS - len(tags)]
    added = {n: v for n, v in memory.properties.items() if _mark("properties", n) not in imported}
    return {"tags": of_note + tags, "properties": added | note["properties"]}


def plan(notes: list[Values], folders: list[Values]) -> Plan:
    found = Plan()
    latest = {(note["namespace"], note["origin"]): note for note in notes}
    stored = defaultdict(list)
    for section in _sections(latest).select_related("memory").order_by("memory__seq"):
        stored[section.namespace, section.origin].append(section)
    for place, note in latest.items():
        _compare(note, stored[place], found)
    for folder in folders:
        found.gone += [s for s in _missing(folder) if (s.namespace, s.origin) not in latest]
    return found


def _sections(places: Iterable[Place]) -> QuerySet[Section]:
    """Those of these notes, and perhaps of their namesakes in another of these namespaces."""
    places = list(places)
    return Section.objects.filter(
        namespace__in={namespace for namespace, _ in places},
        origin__in={origin for _, origin in places},
    )


def _compare(note: Values, stored: list[Section], found: Plan) -> None:
    same = defaultdict(list)
    for section in sorted(stored, key=lambda each: each.removed):
        same[section.digest].append(section)
    new, matched = [], set()
    for given in note["sections"]:
        if twins := same[given["digest"]]:
            matched.add(twins[0])
            found.kept.append((note, twins.pop(0)))
        else:
            new.append(New(note, given))
    left = [s for s in stored if s not in matched and s.memory.state == State.LIVE]
    _pair(new, left)
    replaced = {each.predecessor for each in new}
    found.new += new
    found.gone += [s for s in left if s not in replaced and not s.removed]


def _pair(new: list[New], old: list[Section]) -> None:
    """Give each the old section with its headings, and of several the one most like it."""
    namesakes: dict[str, tuple[list[New], list[Section]]] = defaultdict(lambda: ([], []))
    for each in new:
        namesakes[each.section["name"]][0].append(each)
    for section in old:
        namesakes[section.name][1].append(section)
    for later, earlier in namesakes.values():
        taken = set()
        for _, place, old_place in sorted(_differences(later, earlier)):
            if later[place].predecessor is None and old_place not in taken:
                later[place].predecessor = earlier[old_place]
                taken.add(old_place)


def _differences(later: list[New], earlier: list[Section]) -> Iterator[tuple[float, int, int]]:
    old_words = [set(section.memory.content.split()) for section in earlier]
    for place, new in enumerate(later if earlier else ()):
        words = set(new.section["content"].split())
        for old_place in range(max(place - NEARBY, 0), min(place + NEARBY + 1, len(earlier))):
            old = old_words[old_place]
            yield len(words ^ old) / len(words | old), place, old_place


def _missing(folder: Values) -> list[Section]:
    """The live sections of notes under it that it no longer holds, nor a folder that they're in."""
    start, held = folder["origin"], set(folder["holds"])
    live = Section.objects.filter(
        namespace=folder["namespace"], removed=False, memory__state=State.LIVE
    )
    under = live.filter(origin__range=(start, start + LAST_CHARACTER))
    names = (o.removeprefix(start) for o in under.values_list("origin", flat=True).distinct())
    gone = [n for n in names if held.isdisjoint([n, *map(str, PurePosixPath(n).parents)])]
    return list(live.filter(origin__in=[start + name for name in gone]))


def carry_out(change: Change, plan: Plan) -> None:
    """For a plan that was made under this change's lock."""
    relabelled = plan.relabelled
    replaced = [new.predecessor for new in plan.new if new.predecessor]
    touched = [*plan.gone, *replaced, *(section for _, section in relabelled)]
    ids = [section.pk for section in touched] + [memory.pk for memory in plan.returning]
    locked = {memory.pk: memory for memory in change.take(Memory.objects.filter(pk__in=ids))}

    transitions.archive(change, [locked[s.pk] for s in plan.gone], ArchiveReason.DELETED)
    transitions.restore(change, [locked[memory.pk] for memory in plan.returning])
    Section.objects.filter(pk__in=[section.pk for section in plan.gone]).update(removed=True)
    Section.objects.filter(pk__in=[s.pk for _, s in plan.kept if s.removed]).update(removed=False)
    for note, section in relabelled:
        memory = locked[section.pk]
        editing.edit(change, memory, _with_added_labels(note, section, memory))
        Section.objects.filter(pk=section.pk).update(labels=_labels(note))
    Section.objects.filter(pk__in=[section.pk for section in replaced]).delete()
    _add(change, plan.new, locked)


def _add(change: Change, sections: list[New], locked: dict[UUID, Memory]) -> None:
    memories, rows = [], []
    for new, seq in zip(sections, transitions.next_seqs(len(sections)), strict=True):
        note, old = new.note, [locked[new.predecessor.pk]] if new.predecessor else []
        given = {
            **{name: note[name] for name in LABELS},
            "content": new.section["content"],
            "source": note["origin"],
            "created_at": _date(note, old, change.now),
        }
        if new.predecessor:
            given |= _with_added_labels(note, new.predecessor, old[0])
        memory = Draft(note["namespace"], given, DEFAULTS).build(seq, change.now, old)
        memory.updated_at = note.get("updated_at", change.now)
        for predecessor in old:
            transitions.supersede(change, predecessor, memory)
        memories.append(memory)
        marks = {name: new.section[name] for name in ("name", "digest")}
        place = {name: note[name] for name in ("namespace", "origin")}
        rows.append(Section(memory_id=memory.id, labels=_labels(note), **place, **marks))
    transitions.insert(change, memories)
    db.insert(rows)


def _date(note: Values, predecessors: list[Memory], now: datetime) -> datetime:
    """The note's own. Without one, when it was changed, if that can be when this section was."""
    changed = min(note.get("updated_at", now), now)
    is_plausible = all(old.created_at < changed for old in predecessors)
    return note.get("created_at") or (changed if is_plausible else now)


def new_links(links: list[Values], now: datetime) -> tuple[list[Connection], int]:
    """The connections that are lacking, and how many more links have an end that isn't stored."""
    ends = [
        ((each["namespace"], each[note], each[digest]))
        for each in links
        for note, digest in (("origin", "digest"), ("to", "to_digest"))
    ]
    stored = _sections(end[:2] for end in ends).filter(digest__in={end[2] for end in ends})
    columns = ("namespace", "origin", "digest", "memory_id", "memory__state")
    found = {
        row[:3]: row[3:] for row in stored.order_by("-removed", "memory__seq").values_list(*columns)
    }
    pairs = list(zip(map(found.get, ends[::2]), map(found.get, ends[1::2]), strict=True))
    wanted = {(a[0], b[0]) for a, b in pairs if a and b and a != b and a[1] == b[1] == State.LIVE}
    kind = {"relationship_type": Relationship.REFERENCES}
    known = Connection.objects.filter(source__in={source for source, _ in wanted}, **kind)
    new = wanted.difference(known.values_list("source", "target"))
    connections = [Connection(source_id=a, target_id=b, created_at=now, **kind) for a, b in new]
    return connections, sum(not (a and b) for a, b in pairs)
