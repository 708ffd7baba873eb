"""What the last step of ranking reads about the best candidates, and the feedback on a query."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from django.db import DEFAULT_DB_ALIAS
from pgvector import HalfVector

from memories import db
from memories.models import Memory, Profile
from memories.posteriors import Beta
from memories.search.embedders.base import Vectors
from memories.search.ranking.score import REWORDING
from memories.search.scope import Scope

# A query learns from this many of a namespace's judged questions.
LATEST_QUESTIONS = 2_000


@dataclass(frozen=True, slots=True)
class Finalist:
    memory: Memory
    tokens: bytes
    # From feedback alone, without the successes of being a top result.
    posterior: Beta | None


def load(scope: Scope, seqs: Sequence[int], profile: Profile) -> list[Finalist | None]:
    """In the order given, with None for one that has gone since the pool was read."""
    params = {"seqs": db.array(seqs), "model": scope.model, "profile": profile.name}
    finalists = {}
    for *values, tokens, alpha, beta in db.rows(_statement(), params):
        memory = Memory(*values)
        memory._state.adding, memory._state.db = False, DEFAULT_DB_ALIAS
        memory.properties = json.loads(memory.properties)
        posterior = None if alpha is None else Beta(alpha, beta)
        finalists[memory.seq] = Finalist(memory, tokens or b"", posterior)
    return [finalists.get(seq) for seq in seqs]


@cache
def _statement() -> str:
    columns = [f'memory."{field.column}"' for field in Memory._meta.concrete_fields]
    return db.sql("finalists").format(
        columns=", ".join(columns).replace('"properties"', "properties::text")
    )


def judgments(scope: Scope, vector: Vectors) -> dict[int, list[tuple[float, float]]]:
    """By `seq`: the cosine of each close question that a memory was judged for, and the verdict."""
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
