"""Search and recall, with what each does to the memories that it returns."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from time import perf_counter_ns
from typing import Required, TypedDict, Unpack
from uuid import UUID

from django.conf import settings
from django.dispatch import Signal

from memories import db
from memories.access import Caller
from memories.embedding import tokens
from memories.filters import Filters
from memories.models import Recall
from memories.reading import graph, replicas
from memories.rules import posteriors
from memories.search import engine, records, turns, use
from memories.search.engine import Found, Search
from memories.text.excerpts import MOST_MISSES, Excerpts
from memories.text.terms import query_terms

MOST_RELATED = 200
# What the bookkeeping of a recall reads of a memory.
NOTED_FIELDS = ("namespace", "updated_at", "found_on")
# Less of `max_tokens` than this isn't worth dividing.
LEAST_TO_SHARE = 64
# Nor, once there is a result, is less than this worth cutting another for.
SHORTEST_CUT = 8

# Sent after each recall, with `hit`: whether it had results.
recalled = Signal()


class Options(TypedDict, total=False):
    """The arguments of `preview`."""

    limit: Required[int]
    filters: Required[Filters]
    min_score: float
    max_tokens: int | None
    as_of: datetime | None
    embedding_model: str | None
    explain: bool
    timezone: tzinfo | None
    rerank: bool | None
    only: tuple[str, ...] | None


def search(
    query: str,
    *,
    search_type: str,
    limit: int,
    filters: Filters,
    related_to: UUID | None = None,
    max_tokens: int | None = None,
    by: Caller,
    now: datetime,
) -> Found:
    by.readable(filters.namespace)
    related: frozenset[int] = frozenset()
    if related_to:
        near = graph.related(
            related_to,
            depth=2,
            limit=MOST_RELATED,
            both_ways=True,
            field="related_to",
            by=by,
            now=now,
        )
        related = frozenset(memory.seq for memory, _ in near)
    wanted = Search(
        query,
        filters,
        limit,
        search_type,
        related,
        timezone=settings.REMEM_TIMEZONE,
        rerank=settings.REMEM_RERANK,
    )
    found = _run(wanted, by, now)
    _cut(found, query, max_tokens)
    use.mark_found([hit.memory for hit in found.hits], now)
    return found


def preview(
    query: str,
    *,
    limit: int,
    filters: Filters,
    min_score: float = 0,
    max_tokens: int | None = None,
    as_of: datetime | None = None,
    embedding_model: str | None = None,
    explain: bool = False,
    timezone: tzinfo | None = None,
    rerank: bool | None = None,
    only: tuple[str, ...] | None = None,
    by: Caller,
    now: datetime,
) -> Found:
    """What `recall` would return, without changing anything."""
    wanted = Search(
        query,
        filters,
        limit,
        as_of=as_of,
        model=embedding_model,
        distinct=True,
        explain=explain,
        timezone=timezone or settings.REMEM_TIMEZONE,
        rerank=settings.REMEM_RERANK if rerank is None else rerank,
        only=only and (*only, *NOTED_FIELDS),
    )
    found = _run(wanted, by, now)
    found.hits = [hit for hit in found.hits if hit.score >= min_score]
    _cut(found, query, max_tokens)
    return found


def recall(query: str, *, by: Caller, now: datetime, **options: Unpack[Options]) -> Found:
    """`preview`, which then goes on record, counts as finding, and teaches the profile."""
    started = perf_counter_ns()
    found = preview(query, **options, by=by, now=now)
    microseconds = (perf_counter_ns() - started) // 1_000
    memories = [hit.memory for hit in found.hits]
    scored = [(hit.memory, hit.score) for hit in found.hits]
    record = records.new(Recall.Kind.RECALL, scored, options["filters"], by=by, now=now)
    lesson = posteriors.from_recall(had_results=bool(memories), microseconds=microseconds)
    use.note_recall(record, memories, taught=(found.profile, lesson))
    recalled.send(None, hit=bool(memories))
    return found


def _run(wanted: Search, by: Caller, now: datetime) -> Found:
    return replicas.read(lambda: engine.run(wanted, by=by, now=now), wanted.filters.namespace, by)


def _cut(found: Found, query: str, max_tokens: int | None) -> None:
    if max_tokens is not None:
        whole = [hit.content for hit in found.hits]
        texts = within_budget(whole, query, max_tokens)
        pairs = zip(found.hits, texts, strict=True)
        found.hits = [replace(hit, content=text) for hit, text in pairs if text]
        found.truncated = texts != whole


def within_budget(texts: Sequence[str], query: str, budget: int) -> list[str]:
    """Each text whole, cut, or "" if it is left out. A long one gets half of what is left."""
    terms, kept, misses = query_terms(query), [], 0
    for place, text in enumerate(texts, 1):
        excerpts = Excerpts(text, terms, tokens.count)
        if not excerpts.fits(budget):
            is_hopeless = misses >= MOST_MISSES or (budget < SHORTEST_CUT and place > 1)
            share = budget if place == len(texts) or budget < LEAST_TO_SHARE else budget // 2
            text = "" if is_hopeless else excerpts.within(share, or_up_to=budget)
            misses += not text
        budget -= tokens.count(text)
        kept.append(text)
    return kept


def surroundings(
    found: Found,
    query: str,
    count: int,
    *,
    max_tokens: int | None,
    as_of: datetime | None,
    now: datetime,
) -> tuple[turns.Turns, turns.Turns]:
    """The turns before and after each result. They get what the results leave of `max_tokens`."""
    seqs = [hit.memory.seq for hit in found.hits]
    with db.using_indexes():
        before, after = turns.around(seqs, before=count, after=count, as_of=as_of, now=now)
    if max_tokens is None:
        return before, after
    room = max_tokens - sum(tokens.count(hit.content) for hit in found.hits)
    # Each side from its result outwards. A side ends at the first turn that is left out.
    sides = [side for seq in seqs for side in (before[seq][::-1], after[seq])]
    places = [(n, far) for far in range(count) for n, side in enumerate(sides) if far < len(side)]
    whole = [sides[n][far].content for n, far in places]
    texts = within_budget(whole, query, room)
    found.truncated |= texts != whole
    kept: list[list[turns.MemoryRow]] = [[] for _ in sides]
    for (n, far), text in zip(places, texts, strict=True):
        if text and len(kept[n]) == far:
            kept[n].append(sides[n][far]._replace(content=text))
    before = {seq: side[::-1] for seq, side in zip(seqs, kept[::2], strict=True)}
    return before, dict(zip(seqs, kept[1::2], strict=True))
