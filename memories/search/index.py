"""Adds memories to the search index and takes them out, within the change that does so."""

import struct
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from memories import db
from memories.change import Change
from memories.models import Entry, Memory, Passage, Posting, TokenVectors
from memories.search import embedders, entries, registry
from memories.search.embedders import Embedder
from memories.search.embeddings import embedders_for
from memories.search.terms import document_terms
from memories.vocabulary import State

# A posting is read as one 64-bit number, which leaves this much room.
MOST_FREQUENCY, MOST_LENGTH = 255, 32_767


def add(change: Change, memories: Sequence[Memory]) -> None:
    """Index live or superseded memories, and queue the live ones for discovery."""
    if not memories:
        return
    memories = sorted(memories, key=lambda memory: memory.seq)
    _add_words(change, memories)
    choices = {name: embedders_for(name) for name in {m.embedding_model for m in memories}}
    # As a rule all are embedded already. This covers a text that changed before we had its lock.
    change.embeddings.prepare((memory.content, memory.embedding_model) for memory in memories)
    for embedder in embedders.configured():
        add_vectors(
            change, embedder, [m for m in memories if embedder in choices[m.embedding_model]]
        )


def _add_words(change: Change, memories: Sequence[Memory]) -> None:
    spaces = [change.namespaces[memory.namespace] for memory in memories]
    terms = [document_terms(memory.content) for memory in memories]
    lengths = [min(counts.total(), MOST_LENGTH) for counts in terms]
    records = entries.pack(memories, spaces, _turns(memories, spaces), lengths)
    db.copy(
        Posting,
        (
            (memory.seq, entries.term_key(term), space, min(count, MOST_FREQUENCY), length)
            for memory, space, counts, length in zip(memories, spaces, terms, lengths, strict=True)
            for term, count in counts.items()
        ),
    )
    db.rows(
        db.sql("add_entries"),
        {
            "rows": db.json_rows(
                {
                    "seq": memory.seq,
                    "namespace": space,
                    "current": memory.state == State.LIVE,
                    "thread": int(record["thread"]),
                    "turn": int(record["turn"]),
                    "length": length,
                    "packed": f"\\x{record.tobytes().hex()}",
                }
                for memory, space, length, record in zip(
                    memories, spaces, lengths, records, strict=True
                )
            ),
            "now": change.now,
        },
    )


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


def add_vectors(change: Change, embedder: Embedder, memories: Sequence[Memory]) -> None:
    if not memories:
        return
    model = registry.id_of(embedder)
    embedded = [(memory, change.embeddings.of(embedder, memory.content)) for memory in memories]
    db.copy(
        Passage,
        (
            (
                m.seq,
                model,
                number,
                change.namespaces[m.namespace],
                m.state == State.LIVE,
                False,
                _half(vector),
            )
            for m, embedding in embedded
            for number, vector in enumerate(embedding.vectors)
        ),
    )
    if tokens := [
        (m.seq, model, embedding.tokens) for m, embedding in embedded if embedding.tokens
    ]:
        db.copy(TokenVectors, tokens)


def _half(vector: NDArray[np.float32]) -> bytes:
    """pgvector's binary form of a halfvec."""
    return struct.pack(">HH", len(vector), 0) + vector.astype(">f2").tobytes()


def remove(change: Change, memories: Sequence[Memory]) -> None:
    if memories:
        seqs = [memory.seq for memory in memories]
        change.churn.update(dict(db.rows(db.sql("remove_entries"), {"seqs": seqs})))


def replace(change: Change, memory: Memory) -> None:
    remove(change, [memory])
    add(change, [memory])


def retire(memory: Memory) -> None:
    """Keep a superseded memory for `as_of` alone."""
    Entry.objects.filter(seq=memory.seq).update(current=False)
    Passage.objects.filter(seq=memory.seq).update(current=False)
