"""Checks of the parts that a request needs. Each reports a failure instead of raising it."""

from typing import NamedTuple

from django.db import Error as DatabaseError
from django.db.models import Sum
from django.utils import timezone

from memories import db
from memories.access import DEFAULT_ACTOR, Caller
from memories.embedding import embedders, registry
from memories.errors import EmbedderUnavailable
from memories.filters import Filters
from memories.index import hnsw
from memories.models import Memory, Namespace
from memories.search import engine
from memories.vocabulary import SearchType

DATABASE_AWAY = "The database is unavailable."


class Check(NamedTuple):
    ok: bool
    detail: str


def indexed_memories() -> int | None:
    """How many memories the search index holds, or None while the database is away."""
    try:
        return int(Namespace.objects.aggregate(count=Sum("entries", default=0))["count"])
    except DatabaseError:
        return None


def embedding() -> Check:
    embedder = embedders.get()
    try:
        embedder.load()
    except EmbedderUnavailable as error:
        return Check(False, error.detail)
    return Check(True, embedder.name)


def storage_read() -> Check:
    try:
        Memory.objects.exists()
    except DatabaseError:
        return Check(False, DATABASE_AWAY)
    return Check(True, "The memories can be read.")


def vector_search() -> Check:
    """Embeds a query and searches with it."""
    search = engine.Search("health check", Filters(), limit=1, search_type=SearchType.SEMANTIC)
    try:
        embedders.get().embed_query(search.query)
        engine.run(search, by=Caller.operator(DEFAULT_ACTOR), now=timezone.now())
        [(version,)] = db.rows("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
        shortcomings = [
            hnsw.shortcoming(embedder.name, registry.dimensions(registry.row_of(embedder)))
            for embedder in embedders.configured()
        ]
    except EmbedderUnavailable as error:
        return Check(False, error.detail)
    except DatabaseError:
        return Check(False, DATABASE_AWAY)
    searched = f"Searched with {embedders.get().name} on pgvector {version}."
    return Check(True, " ".join([searched, *filter(None, shortcomings)]))
