"""What a search reads after the pool: feedback on the query, the shortlist, and the winners."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, cast

import numpy as np
from django.db import DEFAULT_DB_ALIAS
from django.db.models.base import ModelState
from pgvector import HalfVector

from memories import db
from memories.models import Memory
from memories.ranking import Details
from memories.ranking.inputs import Integers, Vectors
from memories.ranking.score import REWORDING
from memories.rules import decay
from memories.search import columns
from memories.search.candidates import Candidates
from memories.search.search_space import SearchSpace

# A query learns from this many of a namespace's judged questions.
LATEST_QUESTIONS = 2_000

Judgments = Mapping[int, Sequence[tuple[float, float]]]


ALL_FIELDS = tuple(field.attname for field in Memory._meta.concrete_fields)


def judgments(space: SearchSpace, vector: Vectors) -> Judgments:
    """By `seq`: the cosine of each close question that a memory was judged for, and the verdict."""
    if not space.has_questions:
        return {}
    params = {
        "names": space.names,
        "model": space.model,
        "vector": HalfVector(vector),
        "close": REWORDING,
        "latest": LATEST_QUESTIONS,
    }
    found = defaultdict(list)
    with db.using_indexes():
        for seq, cosine, weight in db.rows(db.sql("judgments"), params):
            found[seq].append((cosine, weight))
    return found


def details(
    space: SearchSpace,
    candidates: Candidates,
    rows: Integers,
    judged: Judgments,
    related: Collection[int],
    now: datetime,
) -> Details:
    """For the shortlisted `rows` of the pool."""
    seqs = candidates.pool.seq.take(rows).tolist()
    places = {seq: place for place, seq in enumerate(seqs)}
    found = columns.details(
        seqs, [candidates.parts[n] for n in candidates.part[rows].tolist()], space.model
    )
    feedback = _feedback(space, seqs)
    elsewhere = []
    if space.bound_to is not None and len(space.names) > 1:
        elsewhere = np.flatnonzero(candidates.pool.namespace.take(rows) != space.bound_to).tolist()
    # A `Detail` has every field that decay reads.
    importances = [decay.importance_at(cast(Memory, each), now) if each else 0 for each in found]
    return Details(
        importance=np.array(importances),
        tokens=[each.tokens if each else b"" for each in found],
        vectors=candidates.vectors(rows),
        posteriors={places[seq]: (alpha, beta) for seq, alpha, beta, _ in feedback},
        disputed=[places[seq] for seq, _, _, is_disputed in feedback if is_disputed],
        elsewhere=elsewhere,
        judgements={places[seq]: judged[seq] for seq in judged if seq in places},
        related=[places[seq] for seq in related if seq in places],
        gone=[place for place, each in enumerate(found) if each is None],
    )


def _feedback(space: SearchSpace, seqs: list[int]) -> list[Any]:
    params = {"seqs": db.array(seqs), "profile": space.profile}
    return db.rows(db.sql("shortlist_feedback"), params) if space.has_feedback else []


def winners(seqs: Sequence[int], only: tuple[str, ...] | None = None) -> dict[int, Memory]:
    """Memories by `seq`, less any that were archived meanwhile. Text is never cached.

    As with the ORM's `only`, any other field costs a query when it is read.
    """
    names, statement = _winners_sql(only or ALL_FIELDS)
    found = {}
    for row in db.rows(statement, {"seqs": db.array(seqs)}) if seqs else ():
        # As unpickling does. `Memory.from_db` would take longer than Postgres.
        memory = Memory.__new__(Memory)
        vars(memory).update(zip(names, row, strict=True), _state=ModelState())
        memory._state.adding, memory._state.db = False, DEFAULT_DB_ALIAS
        if "properties" in names:
            memory.properties = json.loads(memory.properties)
        found[memory.seq] = memory
    return found


@cache
def _winners_sql(fields: tuple[str, ...]) -> tuple[tuple[str, ...], str]:
    names = tuple(dict.fromkeys(("id", "seq", "content", *fields)))
    return names, (
        f"SELECT {', '.join(names).replace('properties', 'properties::text')} FROM remem_memory"
        " WHERE seq = ANY (%(seqs)s::bigint[]) AND state <> 'archived'"
    )
