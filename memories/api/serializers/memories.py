"""Memories, connections and events as callers see them."""

from datetime import datetime
from typing import Any

from rest_framework import serializers as s

from memories.api.fields import Properties
from memories.api.serializers.base import Output
from memories.models import Memory as StoredMemory
from memories.rules import forecast
from memories.vocabulary import ArchiveReason, EventType, Kind, Relationship, Tier


class Error(Output):
    detail = s.CharField(help_text="The field and the cause, as a sentence.")
    errors = s.DictField(child=s.ListField(child=s.CharField()), required=False)  # type: ignore[assignment]


class Done(Output):
    success = s.BooleanField()
    message = s.CharField()


class Connection(Output):
    target_id = s.UUIDField()
    relationship_type = s.ChoiceField(Relationship.choices)
    strength = s.FloatField()
    created_at = s.DateTimeField()


class SourcedConnection(Output):
    source_id = s.UUIDField()
    connection = Connection(source="*")


class ConnectionPage(Output):
    connections = SourcedConnection(many=True)
    total = s.IntegerField()
    limit = s.IntegerField()
    offset = s.IntegerField()


class Metadata(Output):
    created_at = s.DateTimeField()
    updated_at = s.DateTimeField()
    reworded_at = s.DateTimeField(allow_null=True, help_text="When its text was last edited.")
    accessed_at = s.DateTimeField()
    access_count = s.IntegerField()
    source: Any = s.CharField(allow_null=True)
    tags = s.ListField(child=s.CharField())
    importance = s.FloatField()
    emotional_valence = s.FloatField()
    arousal = s.FloatField()
    health = s.FloatField()
    last_recalled_at = s.DateTimeField(allow_null=True)
    flashbulb_until = s.DateTimeField(allow_null=True)
    ttl = s.IntegerField(allow_null=True)
    salience = s.FloatField()
    decay_factor = s.FloatField()
    expires_at = s.DateTimeField(allow_null=True)
    forgotten_at = s.DateTimeField(
        allow_null=True, help_text="When it will expire or be forgotten if nobody touches it."
    )
    pinned = s.BooleanField()
    auto_forget = s.BooleanField()
    properties = Properties()
    author = s.CharField(allow_null=True)
    thread_id = s.CharField(allow_null=True)
    key = s.CharField(allow_null=True)
    superseded_by = s.UUIDField(allow_null=True)
    merged_into = s.UUIDField(allow_null=True)
    archived_at = s.DateTimeField(allow_null=True)
    archive_reason = s.ChoiceField(ArchiveReason.choices, allow_null=True)

    def get_forgotten_at(self, memory: StoredMemory) -> datetime | None:
        return forecast.forgotten_at(memory)


class Replaced(Output):
    id = s.UUIDField()
    content = s.CharField()


def replaced() -> Replaced:
    help_text = "In the answer to a write, the memories that it superseded, if any."
    return Replaced(many=True, required=False, help_text=help_text)


class Memory(Output):
    id = s.UUIDField()
    content = s.CharField()
    memory_type = s.ChoiceField(Tier.choices, source="tier")
    kind = s.ChoiceField(Kind.choices)
    namespace = s.CharField()
    connections = Connection(many=True, help_text="Empty without include_connections.")
    metadata = Metadata(source="*")
    replaced = replaced()

    def get_connections(self, memory: StoredMemory) -> list[Any]:
        return []


class Memories(Output):
    memories = Memory(many=True)


class MemoryPage(Output):
    memories = Memory(many=True)
    total = s.IntegerField()
    limit = s.IntegerField()
    offset = s.IntegerField()
    next_cursor = s.CharField(allow_null=True)


def outdated_by() -> s.UUIDField:
    help_text = "A later memory that seems to give another value for the same thing."
    return s.UUIDField(required=False, help_text=help_text)


class SearchResult(Output):
    memory = Memory()
    outdated_by = outdated_by()
    score = s.FloatField()


class SearchResults(Output):
    results = SearchResult(many=True)
    total = s.IntegerField()
    truncated = s.BooleanField(required=False, help_text="With max_tokens: whether it cut any.")
    degraded = s.BooleanField(required=False, help_text="The embedder or the reranker is down.")


class RelatedMemory(Output):
    memory = Memory()
    connection = Connection()


class RelatedMemories(Output):
    memory_id = s.UUIDField()
    related = RelatedMemory(many=True)


class Event(Output):
    type = s.ChoiceField(EventType.choices)
    at = s.DateTimeField()
    actor = s.CharField(help_text="The key's actor, the task or the Backoffice user.")
    reason = s.CharField()
    cause_id = s.CharField(help_text="The id of the request or task run.")
    old = Properties(allow_null=True, help_text="For an edit, the values that it replaced.")


class History(Output):
    events = Event(many=True)
