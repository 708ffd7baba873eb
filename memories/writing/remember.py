"""The verb remember."""

from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q

from memories.access import Caller
from memories.embedding import embedders
from memories.embedding.embeddings import Embeddings
from memories.models import Memory
from memories.models.memory import live
from memories.search import engine
from memories.search.engine import Hit
from memories.vocabulary import Role, State
from memories.writing import store
from memories.writing.drafts import Draft

SIMILAR = 3
# A fact and its replacement ("works at Acme", "works at Birch") often lie near 0.6.
SIMILAR_COSINE = 0.5


def remember(
    values: dict[str, Any], *, by: Caller, now: datetime
) -> tuple[store.Stored, list[Hit] | None]:
    """Store checked `values`, and return close memories too if they ask for that."""
    by.require(Role.WRITE)
    values = dict(values)
    include_similar, source_id = values.pop("include_similar"), values.pop("source_id", None)
    embedders.get(values.get("embedding_model"))
    source = _source(source_id, values, by, now) if source_id else None
    draft = Draft.to_remember(values, by, source)
    embeddings = Embeddings()
    [stored] = store.store([draft], by=by, now=now, embeddings=embeddings)
    return stored, _similar(stored.memory, embeddings, now) if include_similar else None


def _source(source_id: str, values: dict[str, Any], by: Caller, now: datetime) -> Memory:
    usable = live(now)
    if "key" in values:
        # A retry finds that its first attempt has superseded the source.
        stored = Memory.objects.live(now).filter(key=values["key"], content=values["content"])
        successor = stored.filter(pk=OuterRef("superseded_by"))
        usable |= Q(Exists(successor), state=State.SUPERSEDED)
    return Memory.objects.visible_to(by).filter(usable).starting(source_id, "source_id")


def _similar(memory: Memory, embeddings: Embeddings, now: datetime) -> list[Hit]:
    vector = embeddings.of(embedders.get(), memory.content).vectors[0]
    close = engine.closest(memory, vector, count=SIMILAR, at_least=SIMILAR_COSINE, now=now)
    return [Hit(other, other.content, min(cosine, 1.0)) for other, cosine in close]
