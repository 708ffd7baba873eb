"""What callers send to fetch, list and search memories."""

from typing import Any

from rest_framework.serializers import ValidationError

from memories import limits
from memories.api import fields as f
from memories.api.serializers.base import Input, Query
from memories.api.serializers.writing import label, share
from memories.reading import listing
from memories.vocabulary import TIERS_AND_KINDS, Relationship, SearchType, State

NAMESPACE_HELP = (
    "Names, prefixes such as acme:*, or * for all. By default your own, and local if granted."
)
LARGEST_OFFSET = 2**31


def query() -> f.Text:
    return f.Text(max_length=limits.QUERY_CHARS, help_text="A question or some words.")


def max_tokens() -> f.Whole:
    help_text = "A cap on all content returned. A long memory is cut to its best sentences."
    return f.Whole(min_value=1, required=False, help_text=help_text)


def offset() -> f.Whole:
    return f.Whole(min_value=0, max_value=LARGEST_OFFSET, default=0)


def page_size(default: int, cap: int) -> f.Whole:
    return f.Whole(min_value=1, default=default, cap=cap, help_text=f"Capped at {cap}.")


class Filtered(Input):
    namespace: f.Many = f.Namespaces(required=False, help_text=NAMESPACE_HELP)
    memory_type = f.Choice(TIERS_AND_KINDS, required=False, help_text="A tier or a kind.")
    tags = f.tags(required=False, separator=",", help_text="All of these must match.")
    min_importance = share("At least this important.")
    max_importance = share("At most this important.")
    created_after = f.Moment(required=False, help_text="From this time on.")
    created_before = f.Until(required=False, help_text="Up to this time. A date means its end.")
    author = label("Only by this author.", allow_blank=True)
    thread_id = label("Only in this thread.", allow_blank=True)
    key = label("Only under this key.")
    pinned = f.Flag(required=False, help_text="Only pinned ones, or with false only the others.")
    properties = f.PropertyFilter(
        required=False,
        help_text='JSON with values to equal, or tests (eq gt gte lt lte in): {"n": {"gte": 10}}.',
    )


class SearchFilters(Filtered):
    importance_min = share("Another name for min_importance.")
    importance_max = share("Another name for max_importance.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        names = {"importance_min": "min_importance", "importance_max": "max_importance"}
        return _merged(attrs, {new: attrs.pop(old) for old, new in names.items() if old in attrs})


def _merged(values: dict[str, Any], more: dict[str, Any]) -> dict[str, Any]:
    for name, value in more.items():
        if values.setdefault(name, value) != value:
            raise ValidationError({name: ["Given twice, with different values."]})
    return values


class SearchRequest(Filtered):
    query = query()
    search_type = f.Choice(SearchType.choices, default=SearchType.SEMANTIC.value)
    limit = f.Whole(min_value=1, max_value=500, default=10)
    related_to = f.Id(
        required=False, help_text="Boost memories within two connections of this one."
    )
    max_tokens = max_tokens()
    filters = SearchFilters(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        return _merged(attrs, attrs.pop("filters", {}))


class InNamespaces(Query):
    namespace = f.Many(
        child=f.Name(or_everything=True),
        max_length=limits.NAMESPACES,
        required=False,
        help_text=NAMESPACE_HELP,
    )


class ListOptions(InNamespaces, Filtered):
    properties = f.PropertyFilterText(required=False, help_text='As JSON: {"n": {"gte": 10}}.')
    limit = page_size(10, cap=100)
    offset = offset()
    cursor = f.Text(max_length=200, required=False, help_text="The next_cursor of the last page.")
    sort_by = f.Choice(listing.ORDERS, default="created_at", help_text="Highest or newest first.")
    state = f.Choice(State.choices, default=State.LIVE.value)
    forgotten_before = f.Until(
        required=False, help_text="Only those that will be gone by then if nobody touches them."
    )
    include_connections = f.Flag(default=False)


class FetchOptions(Query):
    include_connections = f.Flag(default=False)
    include_archived = f.Flag(default=False, help_text="Read it in any state, without a fetch.")


class RelatedOptions(Query):
    depth = page_size(1, cap=5)
    relationship_types = f.Many(
        child=f.Choice(Relationship.choices), max_length=100, required=False, separator=","
    )
    limit = page_size(20, cap=100)


class ConnectionListOptions(InNamespaces):
    limit = page_size(50, cap=500)
    offset = offset()
