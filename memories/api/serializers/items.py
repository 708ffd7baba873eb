"""The requests and answers of the routes for items."""

import json
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s
from rest_framework.serializers import ValidationError

from memories import jsontext, limits
from memories.api import fields as f
from memories.api.serializers.base import Input, Output
from memories.api.serializers.reading import LARGEST_OFFSET, offset
from memories.search.items import Place
from memories.vocabulary import SearchType
from memories.writing.items import Put

_TOO_LARGE = f"Must have at most {limits.ITEM_BYTES:,} bytes as JSON."
_TOO_DEEP = f"Must be at most {limits.ITEM_DEPTH} levels deep."


@extend_schema_field({"type": "object", "additionalProperties": True})
class Value(s.Field[Any, Any, Any, Any]):
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise ValidationError("Must be an object.")
        f.check_json(data, limits.ITEM_DEPTH, [limits.ITEM_BYTES], _TOO_LARGE, _TOO_DEEP)
        if len(jsontext.dumps(data)) > limits.ITEM_BYTES:
            raise ValidationError(_TOO_LARGE)
        return data


class Path(f.Many):
    def __init__(self, **options: Any) -> None:
        label = f.Text(max_length=limits.PATH_BYTES, allow_blank=True)
        super().__init__(child=label, max_length=limits.PATH_LABELS, **options)

    def to_internal_value(self, data: Any) -> list[Any]:
        labels = super().to_internal_value(data)
        if len("".join(labels).encode()) > limits.PATH_BYTES:
            raise ValidationError(f"Must have at most {limits.PATH_BYTES:,} bytes in all.")
        return labels


class Placed(Input):
    path = Path(help_text='Labels from the general to the particular, as in ["users", "ann"].')
    key = f.Text(max_length=limits.ITEM_KEY_CHARS, allow_blank=True)


class ItemPlace(Placed):
    def validate(self, attrs: dict[str, Any]) -> Any:
        return Place(**attrs)


class ExportedItem(Placed):
    value = Value()
    index = f.Flag(default=True, help_text="False keeps it out of searches by meaning.")


class ItemPut(ExportedItem):
    text = f.Text(required=False, help_text="What to find it by. By default, all its fields.")
    ttl = f.Whole(
        min_value=1, max_value=limits.TTL_SECONDS, required=False, help_text="In seconds."
    )

    def validate(self, attrs: dict[str, Any]) -> Any:
        return Put(**attrs)


def limit(default: int) -> f.Whole:
    help_text = f"A page has at most {limits.BATCH:,}. See `more`."
    return f.Whole(min_value=0, cap=LARGEST_OFFSET, default=default, help_text=help_text)


class OfItems(Input):
    namespace = f.Name(required=False, help_text="Where the items lie. By default your own.")


class ItemWriteRequest(OfItems):
    put = f.Many(child=ItemPut(), max_length=limits.BATCH, required=False)
    delete = f.Many(child=ItemPlace(), max_length=limits.BATCH, required=False)


class ReadingItems(OfItems):
    refresh_ttl = f.Flag(default=False, help_text="Start the ttl of each item returned anew.")


class ItemGetRequest(ReadingItems):
    places = f.Many(child=ItemPlace(), max_length=limits.BATCH)


class ItemSearchRequest(ReadingItems):
    prefix = Path(required=False, help_text="Only under this path.")
    filter = f.Properties(required=False, help_text='Such as {"stars": {"$gte": 4}}.')
    query = f.Text(max_length=limits.QUERY_CHARS, required=False, allow_blank=True)
    search_type = f.Choice(SearchType.choices, default=SearchType.HYBRID.value)
    limit = limit(10)
    offset = offset()


class PathCondition(Input):
    """In both, * stands for any one label."""

    prefix = Path(required=False)
    suffix = Path(required=False)


class ItemPathsRequest(OfItems):
    conditions = f.Many(child=PathCondition(), max_length=limits.PATH_CONDITIONS, required=False)
    max_depth = f.Whole(
        min_value=0, cap=limits.PATH_LABELS, required=False, help_text="Cut paths to this length."
    )
    limit = limit(100)
    offset = offset()


class Item(Output):
    path = s.ListField(child=s.CharField())
    key = s.CharField()
    value = Value()
    memory_id = s.UUIDField()
    created_at = s.DateTimeField(source="memory.created_at")
    updated_at = s.DateTimeField(source="memory.updated_at")
    expires_at = s.DateTimeField(source="memory.expires_at", allow_null=True)

    def get_value(self, item: Any) -> Any:
        return json.loads(item.value)


class ScoredItem(Item):
    score = s.FloatField(allow_null=True, help_text="Null unless the query found it.")


class ItemsWritten(Output):
    deleted = s.IntegerField(help_text="How many of those to delete there were.")


class Items(Output):
    items = s.ListField(
        child=Item(allow_null=True),
        help_text="An item or null for each place, as far as they fit 16 MiB.",
    )


class Paged(Output):
    more = s.BooleanField(help_text="The page was full before the limit was reached.")


class ItemPage(Paged):
    items = ScoredItem(many=True)


class ItemPaths(Paged):
    paths = s.ListField(child=s.ListField(child=s.CharField()))
