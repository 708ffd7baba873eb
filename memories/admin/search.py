"""Searching the list of memories by id, or as agents search. Neither is a fetch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.contrib.postgres.fields import ArrayField
from django.db.models import BigIntegerField, F, Func, IntegerField, Q, Value
from django.db.models.functions import Cast

from memories.access import EVERYTHING, Caller
from memories.admin import exact_text
from memories.api.serializers.base import parse
from memories.api.serializers.reading import SearchRequest
from memories.filters import Filters
from memories.models import MemoryQuerySet
from memories.models.memory import ID_PREFIX
from memories.search import engine
from memories.vocabulary import SearchType

BEST = 100
# Ranking puts every memory in some order, so a list has to stop where the matches do.
LOWEST_SCORE: dict[str, float] = {
    SearchType.HYBRID: 0.15,
    SearchType.SEMANTIC: 0.2,
    SearchType.KEYWORD: 0,
}
# The parameters of the list's filters, other than the namespace and the state.
NARROWING = ("tier", "kind", "tag", "outlook", "cause")


class Matches(NamedTuple):
    # Those that were ranked have a `place`.
    memories: MemoryQuerySet
    # Whether only keywords found them, as the embedder is down.
    degraded: bool
    # Whether more may be close in meaning than were ranked.
    cut_short: bool


@dataclass(frozen=True)
class _ListFilters(Filters):
    """Has the search choose its best among the rows that pass the list's filters."""

    passing: Q = field(default_factory=Q)

    def conditions(self) -> list[Q]:
        return [self.passing] if self.passing else []


def id_range(text: str) -> Q | None:
    """The condition for an id, or for its first 8 or more digits."""
    digits = text.strip().lower().replace("-", "")
    if not ID_PREFIX.fullmatch(digits):
        return None
    return Q(pk__range=(UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))))


def ranked(
    memories: MemoryQuerySet, query: str, params: Mapping[str, str], *, by: Caller, now: datetime
) -> Matches:
    """The best matches among `memories` and, unless by meaning alone, all that have the words."""
    wanted = {
        "query": query,
        "search_type": params.get("match") or SearchType.HYBRID.value,
        "namespace": params.get("namespace") or EVERYTHING,
    }
    values = parse(SearchRequest, wanted)
    passing = Q(pk__in=memories.values("pk")) if any(map(params.get, NARROWING)) else Q()
    filters, search_type = _ListFilters(values["namespace"], passing=passing), values["search_type"]
    found = engine.run(engine.Search(query, filters, BEST, search_type), by=by, now=now)

    seqs = [hit.memory.seq for hit in found.hits if hit.score >= LOWEST_SCORE[search_type]]
    matching = Q(seq__in=seqs)
    if search_type != SearchType.SEMANTIC:
        hits, with_words = [hit.memory.seq for hit in found.hits], _with_whole_words(query)
        # Reading every memory is slow, and needless if the matches end before the ranking does.
        goes_on = (
            len(hits) == BEST and memories.filter(matching | with_words, seq=hits[-1]).exists()
        )
        matching |= with_words if goes_on else with_words & Q(seq__in=hits)
    order = Cast(Value(seqs), ArrayField(BigIntegerField()))
    place = Func(order, F("seq"), function="array_position", output_field=IntegerField())
    return Matches(memories.filter(matching).alias(place=place), found.degraded, len(seqs) == BEST)


def _with_whole_words(query: str) -> Q:
    """So that "cat" doesn't find "education". Scripts without spaces have no such bounds."""
    patterns = (
        rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])" for word in exact_text.words_in(query)
    )
    return Q(*(Q(content__iregex=pattern) for pattern in patterns), silent=False)
