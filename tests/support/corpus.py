"""Memories held in plain lists and ranked without a database, to test ranking on its own."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from memories import ranking
from memories.embedding.embedders.base import ModelConfig
from memories.embedding.embedders.local import DEFAULT_MODEL, LocalEmbedder
from memories.text import terms, traits

NOW = datetime(2025, 6, 18, 12, tzinfo=UTC)

# Each with a question that it answers in other words.
FACTS = [
    ("Tom is allergic to peanuts.", "Which foods must Tom avoid?"),
    ("The staging database runs PostgreSQL 16.", "what DB version is on staging"),
    ("My sister lives in Lisbon.", "Which city is my sibling in?"),
    ("The user prefers dark mode in every editor.", "theme preference"),
    ("Rent is due on the first of each month.", "When do I pay the landlord?"),
    ("I drive a red Toyota Corolla.", "What car do I have?"),
    ("We chose Kafka over RabbitMQ for its replay.", "Why did we pick that message broker?"),
    ("Priya plays the cello in an orchestra.", "Who is a musician?"),
    ("The dentist appointment moved to Thursday.", "When are my teeth being checked?"),
    ("Our dog Biscuit is afraid of thunder.", "What scares the puppy?"),
    ("Flights to Osaka are booked for October.", "trip to Japan"),
    ("I stopped eating meat three years ago.", "Am I a vegetarian?"),
]


def engineering_notes():
    """Fifty notes, ten in a row on each system."""
    systems = ["billing service", "search index", "mobile app", "login page", "data warehouse"]
    events = [
        "times out when the connection pool is full",
        "runs out of memory during the nightly job",
        "was rolled back after a failed release",
        "needs its TLS certificate renewed before it expires",
        "logs every request with a trace id",
        "has flaky tests on the build server",
        "is moving to a new cluster next quarter",
        "caches its configuration for five minutes",
        "pages the engineer on call when errors rise",
        "depends on a library with a known vulnerability",
    ]
    return [f"The {system} {event}." for system in systems for event in events]


# The real default model, whatever the settings say. It loads on first use.
minilm = LocalEmbedder(ModelConfig(DEFAULT_MODEL))


@dataclass(frozen=True)
class Pool(ranking.Pool):
    passage: object = None  # each memory's best, among all the vectors


class Corpus:
    def __init__(self, memories, embedder=minilm):
        """A memory is its content, or a dict with author, thread, created_at or importance."""
        self.embedder = embedder
        self.memories = [{"content": m} if isinstance(m, str) else m for m in memories]
        self.contents = [memory["content"] for memory in self.memories]
        self.embeddings = embedder.embed_documents(self.contents)
        self.terms = [terms.document_terms(content) for content in self.contents]
        self.importance = self._column(lambda memory: memory.get("importance", 0.5))
        turns = Counter()

        def next_turn(memory):
            turns[memory.get("thread", 0)] += 1
            return turns[memory.get("thread", 0)]

        self.columns = {
            "seq": np.arange(len(self.memories)),
            "namespace": np.ones(len(self.memories), int),
            "reworded_after": np.zeros(len(self.memories)),
            "length": np.array([counts.total() for counts in self.terms]),
            "thread": self._column(lambda memory: memory.get("thread", 0)),
            "turn": self._column(next_turn),
            "author": self._column(lambda m: ranking.author_key(m.get("author"), m["content"])),
            "traits": self._column(lambda memory: traits.of(memory["content"])),
            "fingerprint": self._column(lambda memory: ranking.fingerprint(memory["content"])),
            "created_at": self._column(lambda memory: memory.get("created_at", NOW).timestamp()),
        }
        self._vectors = np.concatenate([embedding.vectors for embedding in self.embeddings])
        self._starts = np.cumsum([0] + [len(each.vectors) for each in self.embeddings[:-1]])

    def _column(self, read):
        return np.array([read(memory) for memory in self.memories])

    def pool(self, query, asked):
        frequencies = np.array(
            [[counts.get(term, 0) for counts in self.terms] for term in query.terms], np.float32
        ).reshape(len(query.terms), len(self.terms))
        holders = (frequencies > 0).sum(axis=1)
        cosines = np.full(len(self._vectors), np.nan)
        if asked is not None:
            cosines = self._vectors @ query.aim(asked, holders, len(self.terms))
        owners = np.repeat(range(len(self.terms)), [len(each.vectors) for each in self.embeddings])
        best = np.lexsort((-cosines, owners))[self._starts]
        return Pool(
            passage=best,
            cosine=cosines[best],
            first_cosine=cosines[self._starts],
            frequencies=frequencies,
            holders=holders,
            total=len(self.terms),
            mean_length=self.columns["length"].mean(),
            **self.columns,
        )

    def details(self, chosen, **more):
        rows = chosen.rows
        return ranking.Details(
            importance=self.importance[rows],
            tokens=[self.embeddings[row].tokens for row in rows],
            vectors=self._vectors[chosen.pool.passage[rows]],
            **more,
        )

    def rank(self, text, *, limit=10, degraded=False, posteriors=None, judgements=None, **options):
        """`posteriors` and `judgements` are by the memory's index."""
        query = ranking.Query.parse(text, NOW)
        asked = None if degraded else query.embedded(self.embedder.embed_query)
        pool = self.pool(query, asked)
        chosen = ranking.shortlist(query, pool, limit=limit, include=list(judgements or ()))
        rows = chosen.rows.tolist()

        def by_place(given):
            return {place: given[row] for place, row in enumerate(rows) if row in (given or ())}

        details = self.details(
            chosen, posteriors=by_place(posteriors), judgements=by_place(judgements)
        )
        if not rows:
            return []
        judged = ranking.judge(chosen, details, asked)
        results = ranking.rank(judged, limit=max(limit, 10), explain=True, **options)
        return ranking.resolve(judged, results, [self.contents[r.row] for r in results])[:limit]

    def recall(self, text, **options):
        return [self.contents[result.row] for result in self.rank(text, **options)]
