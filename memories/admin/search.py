"""The search box: an id, text, or the search that agents use. None of them is a fetch."""

import re
from collections.abc import Mapping
from datetime import datetime
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db.models import BigIntegerField, F, Func, IntegerField, Q, Value
from django.db.models.functions import Cast
from django.utils.text import smart_split, unescape_string_literal

from memories.access import EVERYTHING, Caller
from memories.api.serializers.base import parse
from memories.api.serializers.reading import SearchRequest
from memories.filters import Filters
from memories.models import MemoryQuerySet
from memories.search import engine
from memories.vocabulary import SearchType

BEST = 100
MOST_WORDS = 20
# Ranking puts every memory in some order, so a list has to stop where the matches do.
LOWEST_SCORE: dict[str, float] = {
    SearchType.HYBRID: 0.15,
    SearchType.SEMANTIC: 0.2,
    SearchType.KEYWORD: 0,
}

_ID = re.compile(r"[0-9a-f]{8,32}")


def id_range(text: str) -> Q | None:
    """The condition for an id, or for its first 8 or more digits."""
    digits = text.strip().lower().replace("-", "")
    if not _ID.fullmatch(digits):
        return None
    return Q(pk__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))


def containing(memories: MemoryQuerySet, text: str) -> MemoryQuerySet:
    """Those that hold every word and every quoted phrase, in any letter case."""
    for word in list(smart_split(text))[:MOST_WORDS]:
        quoted = len(word) > 1 and word[0] == word[-1] == '"'
        memories = memories.filter(
            content__icontains=unescape_string_literal(word) if quoted else word
        )
    return memories


def ranked(
    memories: MemoryQuerySet, query: str, params: Mapping[str, str], *, by: Caller, now: datetime
) -> tuple[MemoryQuerySet, bool]:
    """The best live matches, each with its `place`, and whether only keywords found them."""
    wanted = {
        "query": query,
        "search_type": params.get("match") or SearchType.HYBRID.value,
        "namespace": params.get("namespace") or EVERYTHING,
        "memory_type": params.get("tier") or params.get("kind") or None,
        "tags": [params["tag"]] if params.get("tag") else None,
    }
    values = parse(SearchRequest, wanted)
    search = engine.Search(query, Filters.among(values), BEST, values["search_type"])
    found = engine.run(search, by=by, now=now)
    lowest = LOWEST_SCORE[search.search_type]
    seqs = [hit.memory.seq for hit in found.hits if hit.score >= lowest]
    order = Cast(Value(seqs), ArrayField(BigIntegerField()))
    place = Func(order, F("seq"), function="array_position", output_field=IntegerField())
    return memories.filter(seq__in=seqs).alias(place=place), found.degraded
