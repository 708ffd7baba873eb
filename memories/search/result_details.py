"""What a search reads after the pool: feedback on the query, the shortlist, and the winners."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

import numpy as np
from django.db import DEFAULT_DB_ALIAS
from pgvector import HalfVector

from memories import db
from memories.models import Memory
from memories.ranking import Details
from memories.ranking.inputs import Vectors
from memories.ranking.score import REWORDING
from memories.rules import decay
from memories.search.search_space import Scope

# A query learns from this many of a namespace's judged questions.
LATEST_QUESTIONS = 2_000

Judgments = Mapping[int, Sequence[tuple[float, float]]]

COLUMNS = [field.attname for field in Memory._meta.concrete_fields if field.name != "message"]
WINNERS = (
    f"SELECT {', '.join(COLUMNS).replace('properties', 'properties::text')} FROM remem_memory"
    " WHERE seq = ANY (%(seqs)s::bigint[]) AND state <> 'archived'"
)


def judgments(scope: Scope, vector: Vectors) -> Judgments:
    """By `seq`: the cosine of each close question that a memory was judged for, and the verdict."""
    if not scope.has_questions:
        return {}
    params = {
        "names": scope.names,
        "model": scope.model,
        "vector": HalfVector(vector),
        "close": REWORDING,
        "latest": LATEST_QUESTIONS,
    }
    found = defaultdict(list)
    for seq, cosine, weight in db.rows(db.sql("judgments"), params):
        found[seq].append((cosine, weight))
    return found


def details(
    scope: Scope,
    passages: Mapping[int, int],
    judged: Judgments,
    related: Collection[int],
    now: datetime,
) -> Details:
    """`passages` has the number of each shortlisted memory's best passage, by `seq`."""
    seqs = list(passages)
    params = {
        "seqs": db.array(seqs),
        "numbers": db.array(passages.values()),
        "model": scope.model,
        "profile": scope.profile.name,
    }
    found = {row.seq: row for row in db.send(db.sql("finalists"), params, named=True).rows()}
    rows = [found.get(seq) for seq in seqs]
    present = [(place, row) for place, row in enumerate(rows) if row]
    bound_to = scope.bound_to if len(scope.names) > 1 else None
    return Details(
        importance=np.array([decay.importance_at(row, now) if row else 0 for row in rows]),
        tokens=[row.tokens if row else b"" for row in rows],
        vectors=db.matrix([row and row.vector for row in rows]),
        posteriors={place: row.posterior for place, row in present if row.posterior},
        disputed=[place for place, row in present if row.disputed],
        elsewhere=[place for place, row in present if bound_to not in (None, row.namespace)],
        judgements={place: judged[seq] for place, seq in enumerate(seqs) if seq in judged},
        related=[place for place, seq in enumerate(seqs) if seq in related],
        gone=[place for place, row in enumerate(rows) if row is None],
    )


def ask_for_winners(seqs: Sequence[int]) -> db.Pending:
    return db.send(WINNERS, {"seqs": db.array(seqs)})


def winners(pending: db.Pending) -> dict[int, Memory]:
    """Whole memories by `seq`, less any that were archived meanwhile."""
    memories = [Memory.from_db(DEFAULT_DB_ALIAS, COLUMNS, row) for row in pending.rows()]
    for memory in memories:
        memory.properties = json.loads(memory.properties)
    return {memory.seq: memory for memory in memories}
