"""The lines of an export, and the body of an import.

These fields are the export format, which every later release must read. A field may be added if
it is optional. None may be renamed, removed or narrowed.
"""

from datetime import datetime
from typing import Any

from rest_framework import serializers as s
from rest_framework.serializers import ValidationError

from memories import limits
from memories.api import fields as f
from memories.api.serializers import files
from memories.api.serializers.base import Input, Output
from memories.api.serializers.items import ExportedItem
from memories.api.serializers.reading import InNamespaces
from memories.api.serializers.threads import Message
from memories.api.serializers.writing import ExtractedEntity, MemoryCreate, content, label
from memories.text.items import memory_key
from memories.text.sameness import entity_key
from memories.transfer import Values
from memories.vocabulary import ArchiveReason, EventType, Kind, Relationship, State, Tier

LARGEST_COUNT = 2**53
# Folding letter case can make a name three times as long. This many bytes still fit a B-tree.
ENTITY_BYTES = 2_400
EVENTS = 10_000
CLOCKS_END = 9000


def fraction(**options: Any) -> f.Number:
    return f.Number(min_value=0, max_value=1, **options)


def remark() -> f.Text:
    return f.Text(max_length=limits.SOURCE_CHARS, allow_blank=True, default="")


class ReplacedValues(f.Properties):
    """What an edit replaced, which may be a whole content, and properties one level down."""

    def to_internal_value(self, data: Any) -> Values:
        if not isinstance(data, dict):
            raise ValidationError("Must be an object.")
        f.check_json(data, limits.PROPERTIES_DEPTH + 1, [2 * limits.PROPERTIES_BYTES])
        return data


class Clock(f.Moment):
    """A time that the lifecycle adds to, which must not overflow."""

    def to_internal_value(self, value: Any) -> datetime:
        moment = super().to_internal_value(value)
        if moment.year >= CLOCKS_END:
            raise ValidationError(f"Must lie before the year {CLOCKS_END}.")
        return moment


class Day(s.DateField):
    def to_internal_value(self, value: Any) -> Any:
        return f.Moment().to_internal_value(value).date()


class ExportedEvent(Input):
    type = f.Choice(EventType.choices)
    at = f.Moment()
    actor = f.Text(max_length=limits.LABEL_CHARS)
    reason = remark()
    cause_id = f.Text(max_length=limits.LABEL_CHARS, allow_blank=True, default="")
    old = ReplacedValues(required=False)

    def validate_type(self, value: str) -> str:
        if value == EventType.DELETED:
            raise ValidationError("A memory that was hard-deleted can't be imported.")
        return value


class ExportedMemory(Input):
    """A line of type `memory` in an export, without that type."""

    id = f.Id()
    namespace = f.Name()
    content = content()
    memory_type = f.Choice(Tier.choices, source="tier")
    kind = f.Choice(Kind.choices)
    state = f.Choice(State.choices)
    tags = f.tags()
    properties = f.Properties()
    source: Any = f.Text(max_length=limits.SOURCE_CHARS, required=False, allow_blank=True)
    author = label("", allow_blank=True)
    thread_id = label("", allow_blank=True)
    key = label("")
    entity = f.Text(max_bytes=ENTITY_BYTES, required=False, help_text="An entity's folded name.")
    embedding_model = label("")
    message = Message(required=False, help_text="A thread's message, as it was sent.")
    message_id = f.Text(max_length=limits.MESSAGE_ID_CHARS, required=False, allow_blank=True)
    compacted = f.Flag(required=False, help_text="No longer in its thread's history.")
    section = files.ExportedSection(required=False)
    item = ExportedItem(required=False)
    distilled = f.Many(
        child=f.Whole(min_value=0, max_value=2**32),
        max_length=limits.BATCH,
        required=False,
        help_text="On a turn that a model has read: a checksum of each fact that it gave.",
    )
    salience = fraction()
    importance = fraction()
    decay_factor = f.Number(min_value=0)
    health = f.Number(min_value=0, max_value=100)
    emotional_valence = f.Number(min_value=-1, max_value=1)
    arousal = fraction()
    auto_forget = f.Flag()
    pinned = f.Flag()
    keep_apart = f.Flag(help_text="Restored after a merge, so never merged again.")
    ttl = f.Whole(min_value=1, max_value=limits.TTL_SECONDS, required=False)
    access_count = f.Whole(min_value=0, max_value=LARGEST_COUNT)
    created_at = f.Moment()
    updated_at = f.Moment()
    reworded_at = f.Moment(required=False)
    accessed_at = Clock()
    last_recalled_at = Clock(required=False)
    found_on = Day(required=False, help_text="The last day on which a search returned it.")
    expires_at = Clock(required=False)
    flashbulb_until = Clock(required=False)
    decayed_until = Clock(help_text="Up to when its importance has been decayed.")
    superseded_by = f.Id(required=False)
    superseded_at = f.Moment(required=False)
    merged_into = f.Id(required=False)
    archived_at = Clock(required=False)
    archive_reason = f.Choice(ArchiveReason.choices, required=False)
    history = f.Many(child=ExportedEvent(), min_length=1, max_length=EVENTS)

    def validate(self, attrs: Values) -> Values:
        if problems := _contradictions(attrs):
            raise ValidationError({name: [message] for name, message in problems.items()})
        return attrs


def _contradictions(memory: Values) -> dict[str, str]:
    state, problems = memory["state"], {}
    archiving, succession = ("archived_at", "archive_reason"), ("superseded_by", "superseded_at")
    needed = {State.ARCHIVED: archiving, State.SUPERSEDED: succession}.get(state, ())
    if state != State.ARCHIVED:
        for name in {*archiving, *succession, "merged_into"} & memory.keys():
            problems[name] = f"Must be null on a {state} memory."
    for name in needed:
        problems.pop(name, None)
        if name not in memory:
            problems[name] = f"Must be set when the state is {state}."
    for name in ("superseded_by", "merged_into"):
        if memory.get(name) == memory["id"]:
            problems[name] = "Must be another memory's id."
    for name in ("ttl", "expires_at"):
        if name in memory and memory["tier"] == Tier.LONG:
            problems[name] = "Must be null on a long-term memory."
    if (item := memory.get("item")) and memory.get("key") != memory_key(item["path"], item["key"]):
        problems["key"] = "Must be the one that the item's path and key give."
    return dict(sorted(problems.items()))


class ExportedConnection(Input):
    """A line of type `connection` in an export, without that type."""

    source_id = f.Id()
    source_namespace = f.Name()
    target_id = f.Id()
    target_namespace = f.Name()
    relationship_type = f.Choice(Relationship.choices)
    strength = fraction()
    discovered = f.Flag(help_text="Made by discovery, not by a caller.")
    description = f.Text(
        max_length=limits.SOURCE_CHARS,
        required=False,
        allow_blank=True,
        help_text="How the source described the entity that it references.",
    )
    created_at = f.Moment()

    def validate(self, attrs: Values) -> Values:
        if attrs["source_id"] == attrs["target_id"]:
            raise ValidationError({"target_id": ["A memory can't be connected to itself."]})
        return attrs


class HistoryPart(Input):
    """More events of a memory whose history is too long for one request."""

    id = f.Id()
    namespace = f.Name()
    offset = f.Whole(min_value=1, help_text="They are added if it has exactly this many events.")
    history = f.Many(child=ExportedEvent(), max_length=EVENTS)


class ImportedRow(MemoryCreate):
    """A memory from elsewhere. By default it is long-term, and `auto_forget` is off."""

    import_id = f.Text(
        max_length=limits.LABEL_CHARS,
        help_text="Your name for this row. It is imported once into each namespace.",
    )
    updated_at = f.Moment(required=False)
    expires_at = f.Moment(required=False, help_text="In place of a ttl.")
    unless_in_own = f.Flag(
        required=False, help_text="Also skip it if it was imported into the key's own namespace."
    )
    unless_in = f.Name(
        required=False, help_text="Also skip it if it was imported into this granted namespace."
    )

    def validate(self, attrs: Values) -> Values:
        if "expires_at" in attrs and ("ttl" in attrs or attrs.get("tier") == Tier.LONG):
            raise ValidationError({"expires_at": ["Can't go with a ttl, or with long_term."]})
        return super().validate(attrs)


class ImportedEntity(ExtractedEntity):
    name = f.Text(max_length=limits.LABEL_CHARS)
    namespace = f.Name(required=False)
    properties = f.Properties(required=False)
    created_at = f.Moment(required=False)
    updated_at = f.Moment(required=False)

    def validate_name(self, name: str) -> str:
        if len(entity_key(name).encode()) > ENTITY_BYTES:
            raise ValidationError("Must be shorter.")
        return name


def _part(record: type[Input]) -> f.Many:
    return f.Many(child=record(), max_length=limits.BATCH, required=False)


class ImportRequest(Input):
    entities = _part(ImportedEntity)
    rows = _part(ImportedRow)
    memories = _part(ExportedMemory)
    histories = _part(HistoryPart)
    connections = _part(ExportedConnection)
    notes = _part(files.ImportedNote)
    folders = _part(files.ImportedFolder)
    links = _part(files.ImportedLink)
    messages = _part(files.ImportedMessage)
    branches = _part(files.ImportedBranch)
    dry_run = f.Flag(default=False, help_text="Check and count, and change nothing.")


class ImportCounts(Output):
    added = s.IntegerField()
    skipped = s.IntegerField(help_text="Those that were there already.")


class ImportedNamespace(ImportCounts):
    name = s.CharField()


class ImportChanges(Output):
    """What became of stored memories, as their note or conversation has changed."""

    superseded = s.IntegerField()
    archived = s.IntegerField()
    restored = s.IntegerField()
    edited = s.IntegerField(help_text="In their tags or properties.")


class Imported(Output):
    dry_run = s.BooleanField()
    namespaces = ImportedNamespace(many=True, help_text="The memories, by namespace.")
    connections = ImportCounts()
    changes = ImportChanges(required=False, help_text="If there are any.")


class ExportOptions(InNamespaces):
    namespace = f.Many(
        child=f.Name(or_everything=True),
        max_length=limits.NAMESPACES,
        required=False,
        help_text="One or more namespaces. By default all that are granted.",
    )
