"""The record of what recall and context calls gave."""

from datetime import datetime
from typing import Any

from rest_framework import serializers as s

from memories.api import fields as f
from memories.api.serializers.base import Output
from memories.api.serializers.reading import InNamespaces, offset, page_size
from memories.api.serializers.writing import label
from memories.models import Recall


class RecallListOptions(InNamespaces):
    memory_id = f.Id(required=False, help_text="Only the calls that gave this memory.")
    thread_id = label("Only the calls made for this conversation.")
    session = label("Only the calls of this session.")
    limit = page_size(20, cap=100)
    offset = offset()


class GivenMemory(Output):
    id = s.UUIDField()
    score = s.FloatField(allow_null=True, help_text="Null if it was given without a search.")
    version = s.DateTimeField(help_text="The memory's updated_at when it was given.")


class RecallRecord(Output):
    id = s.IntegerField()
    at = s.DateTimeField()
    kind = s.CharField(help_text="recall or context.")
    actor = s.CharField()
    key_id = s.CharField()
    thread_id = s.CharField(allow_null=True)
    session = s.CharField(allow_null=True)
    namespace = s.CharField(help_text="The call's scope, or the first namespace that it read.")
    memories = GivenMemory(many=True)
    tokens = s.IntegerField(allow_null=True, help_text="The size of a context block.")

    def get_memories(self, record: Recall) -> list[dict[str, Any]]:
        return [
            {
                "id": entry["id"],
                "score": entry["score"],
                "version": datetime.fromisoformat(entry["version"]),
            }
            for entry in record.memories
        ]


class RecallPage(Output):
    recalls = RecallRecord(many=True)
    total = s.IntegerField()
    limit = s.IntegerField()
    offset = s.IntegerField()
