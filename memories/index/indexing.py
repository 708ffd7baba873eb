"""Adds memories to the search index and takes them out, within the change that does so."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
import orjson

from memories import db
from memories.embedding import embedders, registry
from memories.embedding.embedders import Embedder
from memories.embedding.embeddings import Embeddings, embedders_for
from memories.errors import EmbedderUnavailable
from memories.index import entries, postings
from memories.index.postings import Filing, Words
from memories.models import EmbeddingModel, Entry, Memory, Passage
from memories.ranking import cues
from memories.text.terms import document_terms, label_terms
from memories.text.words import words_of
from memories.vocabulary import State

# A posting is read as one 64-bit number, which leaves this much room.
MOST_FREQUENCY, MOST_LENGTH = 255, 32_767
PASSAGES_A_STATEMENT = 500


class Indexing(Protocol):
    """What the index needs to know of the change that it takes part in."""

    now: datetime
    embeddings: Embeddings
    # The ids of the locked namespaces, by name.
    namespaces: dict[str, int]
    # Vectors taken out of an HNSW index, by model.
    churn: Counter[int]
    # The `seq` of each memory that workers' caches must read again, by namespace id.
    changed: defaultdict[int, set[int]]


def add(change: Indexing, memories: Sequence[Memory]) -> None:
    """Index live or superseded memories, and queue the live ones for discovery."""
    memories = sorted((m for m in memories if not m.silent), key=lambda memory: memory.seq)
    if not memories:
        return
    # As a rule all are embedded already. This covers a text that changed before we had its lock.
    change.embeddings.prepare((memory.content, memory.embedding_model) for memory in memories)
    _update_postings({}, _add_entries(change, memories))
    _add_all_vectors(change, memories)


def _add_all_vectors(change: Indexing, memories: Sequence[Memory]) -> None:
    choices = {name: embedders_for(name) for name in {m.embedding_model for m in memories}}
    for embedder in embedders.configured():
        chosen = [memory for memory in memories if embedder in choices[memory.embedding_model]]
        add_vectors(change, embedder, chosen)


def renew(change: Indexing, memories: Sequence[Memory]) -> None:
    """Bring stale entries up to date."""
    refresh(change, memories)
    if again := with_stale_vectors(memories):
        _remove_vectors(change, [memory.seq for memory in again])
        change.embeddings.prepare((memory.content, memory.embedding_model) for memory in again)
        _add_all_vectors(change, again)


def with_stale_vectors(memories: Iterable[Memory]) -> list[Memory]:
    """Of memories with stale entries, those whose vectors cover more than their words."""
    return [memory for memory in memories if words_of(memory.content) != memory.content]


def refresh(change: Indexing, memories: Sequence[Memory]) -> None:
    """Work out the terms and traits of indexed memories anew. Their vectors and turns stay."""
    seqs = [memory.seq for memory in memories]
    turns = dict(Entry.objects.filter(seq__in=seqs).values_list("seq", "turn"))
    if indexed := [memory for memory in memories if memory.seq in turns]:
        removed = _remove_entries(turns)
        _update_postings(removed, _add_entries(change, indexed, [turns[m.seq] for m in indexed]))


class Entered(NamedTuple):
    words: dict[int, list[Words]]  # by namespace
    filings: list[Filing]


def _update_postings(
    removed: Mapping[int, tuple[Filing, list[Words]]], new: Entered | None
) -> None:
    filings = new.filings if new else (f for f, _ in removed.values())
    for filing in filings:
        old = removed[filing.id][1] if filing.id in removed else []
        postings.update(filing, old, new.words[filing.id] if new else [])


def _remove_entries(seqs: Iterable[int]) -> dict[int, tuple[Filing, list[Words]]]:
    rows = db.rows(db.sql("remove_entries"), {"seqs": db.array(seqs)})
    return {row[0]: (Filing(*row[:4]), list(map(Words, *row[4:]))) for row in rows}


def _add_entries(
    change: Indexing, memories: Sequence[Memory], turns: Sequence[int] = ()
) -> Entered:
    """Without `turns` they are new here, and so wait for discovery."""
    spaces = [change.namespaces[memory.namespace] for memory in memories]
    rows, words = [], defaultdict(list)
    for memory, space, turn in zip(
        memories, spaces, turns or _turns(memories, spaces), strict=True
    ):
        change.changed[space].add(memory.seq)
        text = words_of(memory.content)
        terms = document_terms(text)
        length = min(terms.total(), MOST_LENGTH)
        terms += label_terms([*memory.tags, memory.key or ""])
        counts = [(entries.term_key(t), min(n, MOST_FREQUENCY)) for t, n in terms.items()]
        words[space].append(Words(memory.seq, length, np.array(counts, entries.TERM).tobytes()))
        record = entries.record_of(memory, text, namespace=space, turn=turn, length=length)
        rows.append(
            {
                "seq": memory.seq,
                "namespace": space,
                "current": memory.state == State.LIVE,
                "thread": entries.thread_key(memory),
                "turn": turn,
                "length": length,
                "standing": bool(cues.is_standing(record["traits"], record["author"])),
                "packed": _bytea(record.tobytes()),
                "terms": _bytea(words[space][-1].terms),
            }
        )
    params = {"rows": db.json_rows(rows), "now": change.now, "queue": not turns}
    return Entered(words, list(map(Filing._make, db.rows(db.sql("add_entries"), params))))


def _turns(memories: Sequence[Memory], spaces: Sequence[int]) -> list[int]:
    """Each memory follows the one written before it in its thread, also when it is restored."""
    places = [
        {"namespace": space, "thread": entries.thread_key(memory), "seq": memory.seq}
        for memory, space in zip(memories, spaces, strict=True)
    ]
    before = dict(db.rows(db.sql("previous_turns"), {"rows": db.json_rows(places)}))
    latest: Counter[tuple[int, int]] = Counter()
    turns = []
    for place in places:
        thread = place["namespace"], place["thread"]
        latest[thread] = max(latest[thread], before.get(place["seq"], 0)) + 1
        turns.append(latest[thread])
    return turns


def add_vectors(change: Indexing, embedder: Embedder, memories: Sequence[Memory]) -> None:
    model = registry.id_of(embedder)
    rows = _passages(change, embedder, memories)
    # In parts, since a vector takes six times its size as text.
    while part := list(islice(rows, PASSAGES_A_STATEMENT)):
        db.execute(db.sql("add_passages"), {"model": model, "rows": db.json_rows(part)})


def _passages(
    change: Indexing, embedder: Embedder, memories: Sequence[Memory]
) -> Iterator[dict[str, Any]]:
    for memory in memories:
        change.changed[change.namespaces[memory.namespace]].add(memory.seq)
        embedding = change.embeddings.of(embedder, memory.content)
        for number, vector in enumerate(embedding.vectors):
            yield {
                "seq": memory.seq,
                "number": number,
                "namespace": change.namespaces[memory.namespace],
                "current": memory.state == State.LIVE,
                "embedding": orjson.dumps(vector, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
                "tokens": _bytea(embedding.tokens) if embedding.tokens and not number else None,
            }


def _bytea(data: bytes) -> str:
    return f"\\x{data.hex()}"


def remove(change: Indexing, memories: Sequence[Memory]) -> None:
    if memories:
        seqs = [memory.seq for memory in memories]
        _update_postings(_remove_entries(seqs), None)
        _remove_vectors(change, seqs)


def _remove_vectors(change: Indexing, seqs: Sequence[int]) -> None:
    change.churn.update(dict(db.rows(db.sql("remove_vectors"), {"seqs": db.array(seqs)})))


def replace(
    change: Indexing, memories: Sequence[Memory], *, even_without_vectors: bool = False
) -> None:
    remove(change, memories)
    try:
        add(change, memories)
    except EmbedderUnavailable:
        if not even_without_vectors:
            raise
        _update_postings({}, _add_entries(change, memories))
        EmbeddingModel.objects.update(filling=True)


def retire(memory: Memory) -> None:
    """Keep a superseded memory for `as_of` alone."""
    Entry.objects.filter(seq=memory.seq).update(current=False)
    # Warming puts them back into the HNSW index, which no write may add to.
    Passage.objects.filter(seq=memory.seq).update(current=False, in_hnsw=False)
