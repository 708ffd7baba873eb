"""Background work that brings a model's part of the index up to date. No write waits for it."""

import logging
from datetime import datetime, timedelta
from functools import cache

from django.db import connection

from memories import db
from memories.access import Caller
from memories.changes.change import batches, changing
from memories.embedding import embedders, registry
from memories.embedding.embedders import Embedder
from memories.embedding.embeddings import Embeddings
from memories.index import hnsw, indexing
from memories.models import EmbeddingModel, Entry, Memory, Question

logger = logging.getLogger(__name__)

AT_MOST_EVERY = timedelta(seconds=30)
FILL_BATCH = 128


def is_due(embedder: Embedder, now: datetime) -> bool:
    model = registry.row_of(embedder)
    rested = model.warmed_at is None or now - model.warmed_at >= AT_MOST_EVERY
    return model.generation > model.warmed_generation and rested


def warm_if_due(embedder: Embedder, now: datetime) -> bool:
    if not is_due(embedder, now):
        return False
    with db.alone(f"warming {registry.id_of(embedder)}"):
        # Another node may have done it while we waited.
        if due := is_due(embedder, now):
            warm(embedder, now)
    return due


def warm(embedder: Embedder, now: datetime) -> None:
    model = registry.row_of(embedder)
    # Noted first: a write from here on leaves the model marked for another warm.
    generation = model.generation
    row = EmbeddingModel.objects.filter(pk=model.id)
    row.update(warmed_at=now)
    _fill(embedder, now)
    row.update(filling=False)
    if embedder is embedders.get():
        _refresh_entries(now)
        _embed_questions(embedder)
    if dimensions := registry.dimensions(model):
        if shortcoming := hnsw.shortcoming(embedder.name, dimensions):
            _warn_once(shortcoming)
        hnsw.grow(model.id, dimensions)
    stale = [table for (table,) in db.rows(db.sql("stale_tables"))]
    if stale or hnsw.needs_vacuum():
        with db.alone(hnsw.MAINTENANCE), connection.cursor() as cursor:
            if hnsw.needs_vacuum():
                hnsw.vacuum()
            for table in stale:
                # Lists are rewritten as they grow, which leaves much room to reuse.
                rewritten = table == "remem_posting_list"
                work = "VACUUM (ANALYZE, TRUNCATE false)" if rewritten else "ANALYZE"
                cursor.execute(f"{work} {table}")
    row.filter(warmed_generation__lt=generation).update(warmed_generation=generation)


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)


def _fill(embedder: Embedder, now: datetime) -> None:
    """Embed the memories that were stored without this model."""
    by = Caller.operator("warming")
    for namespaces, part in batches(registry.lacking(embedder), FILL_BATCH):
        embeddings = Embeddings()
        embeddings.prepare_with(embedder, part.values_list("content", flat=True))
        with changing(namespaces, by=by, now=now, embeddings=embeddings) as change:
            memories = change.take(part)
            embeddings.prepare_with(embedder, [memory.content for memory in memories])
            # A message whose words a migration has found has no entry yet.
            entries = Entry.objects.filter(seq__in=[memory.seq for memory in memories])
            entered = set(entries.values_list("seq", flat=True))
            indexing.add_vectors(change, embedder, [m for m in memories if m.seq in entered])
            indexing.add(change, [m for m in memories if m.seq not in entered])


def _refresh_entries(now: datetime) -> None:
    """Give the memories that an earlier release indexed this one's terms and traits."""
    stale = Entry.objects.filter(stale=True).order_by("seq").values_list("seq", flat=True)
    while seqs := list(stale[:FILL_BATCH]):
        part = Memory.objects.filter(seq__in=seqs)
        namespaces = part.values_list("namespace", flat=True)
        by, embeddings = Caller.operator("warming"), Embeddings(indexing.with_stale_vectors(part))
        with changing(namespaces, by=by, now=now, embeddings=embeddings) as change:
            indexing.renew(change, change.take(part))


def _embed_questions(embedder: Embedder) -> None:
    model = registry.id_of(embedder)
    others = Question.objects.exclude(model=model).exclude(text="")
    while part := list(others.values_list("id", "text")[:FILL_BATCH]):
        for question_id, text in part:
            vector = embedder.embed_query(text).vectors[0]
            Question.objects.filter(pk=question_id).update(model=model, embedding=vector)
