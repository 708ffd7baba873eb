"""From checked values to answers, for the operations that more than one interface offers."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

from django.utils import timezone

from memories.access import SHARED, Caller
from memories.api.serializers import memories as shapes
from memories.api.serializers import operating
from memories.api.serializers.base import built, show
from memories.api.serializers.verbs import FlatMemory, Turn
from memories.auth import keys
from memories.context import context
from memories.filters import Filters
from memories.models import ApiKey, Memory
from memories.reading import graph, listing
from memories.rules import forecast
from memories.search import recall, use
from memories.search.engine import Hit
from memories.upkeep import maintenance
from memories.writing import deletion, feedback, forget_topic, remember
from memories.writing.store import Stored

Values = dict[str, Any]

EPOCH = datetime.fromtimestamp(0, UTC)
FLAT_FIELDS = tuple(str(field.source) for field in built(FlatMemory).fields.values())


def shown(memories: Sequence[Memory], by: Caller, with_connections: bool = False) -> list[Values]:
    forecast.prepare(memories, timezone.now())
    answers = [show(shapes.Memory, memory) for memory in memories]
    if with_connections:
        connections = graph.connections_of(memories, by=by, now=timezone.now())
        for answer in answers:
            answer["connections"] = [show(shapes.Connection, c) for c in connections[answer["id"]]]
    return answers


def replaced_by(stored: Stored) -> Values:
    """The part of a write's answer that names what it superseded. Empty if there was nothing."""
    replaced = [show(shapes.Replaced, memory) for memory in stored.replaced]
    return {"replaced": replaced} if replaced else {}


def stored_answers(results: Sequence[Stored], by: Caller) -> list[Values]:
    answers = shown([stored.memory for stored in results], by)
    return [answer | replaced_by(stored) for answer, stored in zip(answers, results, strict=True)]


def fetch(memory_id: UUID, options: Values, by: Caller) -> Values:
    include_archived = options.get("include_archived", False)
    memory = use.fetch(memory_id, include_archived=include_archived, by=by, now=timezone.now())
    return shown([memory], by, options["include_connections"])[0]


def page(options: Values, by: Caller) -> Values:
    paging = _picked(options, "limit", "offset", "cursor", "sort_by", "state", "forgotten_before")
    found = listing.page(Filters.among(options), **paging, by=by, now=timezone.now())
    return {
        "total": found.total,
        **_picked(options, "limit", "offset"),
        "memories": shown(found.memories, by, options["include_connections"]),
        "next_cursor": found.next_cursor,
    }


def search(request: Values, by: Caller) -> Values:
    options = _picked(request, "query", "search_type", "limit", "related_to", "max_tokens")
    found = recall.search(**options, filters=Filters.among(request), by=by, now=timezone.now())
    memories = shown([hit.memory for hit in found.hits], by)
    results = [
        {"memory": {**memory, "content": hit.content}, "score": hit.score, **_outdated(hit)}
        for memory, hit in zip(memories, found.hits, strict=True)
    ]
    cut = {"truncated": found.truncated} if "max_tokens" in request else {}
    return {"results": results, "total": len(results), **cut, **_if("degraded", found.degraded)}


def related(memory_id: UUID, options: Values, by: Caller) -> Values:
    found = graph.related(
        memory_id,
        **_picked(options, "depth", "limit"),
        types=options.get("relationship_types", ()),
        by=by,
        now=timezone.now(),
    )
    pairs = [
        {"memory": memory, "connection": show(shapes.Connection, connection)}
        for memory, (_, connection) in zip(shown([m for m, _ in found], by), found, strict=True)
    ]
    return {"memory_id": memory_id, "related": pairs}


def stats(options: Values, by: Caller) -> Values:
    totals = listing.stats(options.get("namespace", ()), by=by, now=timezone.now())
    return {"success": True, "stats": totals}


def remember_memory(request: Values, by: Caller) -> tuple[Values, bool]:
    """The answer, and whether a memory was created."""
    stored, similar = remember.remember(request, by=by, now=timezone.now())
    answer = show(FlatMemory, stored.memory) | replaced_by(stored)
    if stored.memory.superseded_by:
        answer["superseded_by"] = stored.memory.superseded_by
    if stored.edge_id is not None:
        answer["edge_id"] = str(stored.edge_id)
    if similar is not None:
        answer["similar"] = [_scored(hit) for hit in similar]
    return answer, stored.created


def recall_memories(request: Values, by: Caller) -> Values:
    options = _picked(
        request,
        "query",
        "limit",
        "min_score",
        "max_tokens",
        "as_of",
        "embedding_model",
        "explain",
        "timezone",
        "rerank",
    )
    now = timezone.now()
    filters = Filters.among(request)
    found = recall.recall(**options, filters=filters, only=FLAT_FIELDS, by=by, now=now)
    results = [_scored(hit) for hit in found.hits]
    if count := request.get("around"):
        limits = {name: request.get(name) for name in ("max_tokens", "as_of")}
        sides = recall.surroundings(found, request["query"], count, **limits, now=now)
        for result, hit in zip(results, found.hits, strict=True):
            for name, turns in zip(("before", "after"), sides, strict=True):
                result[name] = [show(Turn, turn) for turn in turns[hit.memory.seq]]
    return {
        "results": results,
        "profile": found.profile,
        "truncated": found.truncated,
        **_if("degraded", found.degraded),
    }


def context_block(request: Values, by: Caller) -> Values:
    names = ("query", "max_tokens", "max_bytes", "thread_id", "last", "as_of", "timezone")
    options = _picked(request, *names, "session", "start_over")
    filters = Filters.among({**request, "thread_id": None})
    made = context.context(context.Request(filters=filters, **options), by=by, now=timezone.now())
    block = {n: getattr(made.block, n) for n in ("text", "memory_ids", "tokens", "truncated")}
    return block | _if("degraded", made.degraded)


def give_feedback(request: Values, by: Caller) -> Values:
    given = feedback.give(**request, by=by, now=timezone.now())
    return {"ok": True, **_picked(request, "target_id", "signal"), "profile": given.profile}


def prune(request: Values, by: Caller) -> Values:
    now, microseconds = timezone.now(), request.get("before")
    request = {"namespace": SHARED if by.reaches(SHARED) and not by.scope else by.home, **request}
    before = now if microseconds is None else EPOCH + timedelta(microseconds=microseconds)
    count = maintenance.prune(
        **{**request, "before": None if microseconds == 0 else before}, by=by, now=now
    )
    counts = {"pruned": 0, "would_prune": count} if request["dry_run"] else {"pruned": count}
    return {**counts, **_picked(request, "dry_run", "namespace")}


def preview_forget(request: Values, by: Caller) -> Values:
    filters = Filters.among(request)
    found = forget_topic.preview(request["topic"], filters, limit=request["limit"], by=by)
    ids = [memory["id"] for memory in found.memories]
    return {"memories": found.memories, "ids": ids, "truncated": found.truncated}


def erase(request: Values, by: Caller) -> Values:
    options = _picked(request, "ids", "dry_run")
    count = deletion.erase_matching(Filters.among(request), **options, by=by, now=timezone.now())
    return {"count": count, "dry_run": request["dry_run"]}


def vacuum(by: Caller) -> Values:
    maintenance.vacuum(by=by)
    return {"ok": True}


def list_keys() -> Values:
    return {"keys": [show(operating.Key, key) for key in ApiKey.objects.order_by("created_at")]}


def create_key(request: Values) -> Values:
    key, secret = keys.create_key(**request, now=timezone.now())
    note = {"note": keys.SHARED_NOTE} if keys.shares(key) else {}
    return {**show(operating.Key, key), "key": secret, **note}


def _scored(hit: Hit) -> Values:
    answer = show(FlatMemory, hit.memory)
    answer["content"], answer["score"] = hit.content, hit.score
    if hit.explain:
        answer["explain"] = (
            hit.explain | _outdated(hit) | ({"guess": hit.guess} if hit.guess else {})
        )
    return answer | _outdated(hit)


def _outdated(hit: Hit) -> Values:
    return {"outdated_by": hit.outdated_by} if hit.outdated_by else {}


def _picked(values: Values, *names: str) -> Values:
    return {name: values[name] for name in names if name in values}


def _if(name: str, flag: bool) -> Values:
    return {name: True} if flag else {}
