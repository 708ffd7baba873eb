"""The fixed sets of words that the database and every interface share."""

from typing import NamedTuple

from django.db.models import TextChoices

# The tags that mark an imported git commit, and a fact that a model distilled from a conversation.
COMMIT_TAG = "__commit__"
DISTILLED_TAG = "__distilled__"


class Tier(TextChoices):
    SHORT = "short_term", "Short-term"
    LONG = "long_term", "Long-term"


class Kind(TextChoices):
    EPISODIC = "episodic"
    SEMANTIC = "semantic"


TIERS_AND_KINDS = Tier.choices + Kind.choices


class State(TextChoices):
    LIVE = "live"
    SUPERSEDED = "superseded"
    ARCHIVED = "archived"


class ArchiveReason(TextChoices):
    DELETED = "deleted"
    EXPIRED = "expired"
    FORGOTTEN = "forgotten"
    PRUNED = "pruned"
    MERGED = "merged"
    SUPERSEDED = "superseded"


class EventType(TextChoices):
    CREATED = "created"
    EDITED = "edited"
    PROMOTED = "promoted"
    SUPERSEDED = "superseded"
    MERGED = "merged"
    ARCHIVED = "archived"
    RESTORED = "restored"
    DELETED = "deleted"


class Relationship(TextChoices):
    RELATED_TO = "related_to"
    CAUSED_BY = "caused_by"
    PART_OF = "part_of"
    REFERENCES = "references"
    CONTRADICTS = "contradicts"
    SUPPORTS = "supports"
    SIMILAR_TO = "similar_to"
    DERIVED_FROM = "derived_from"
    ANNOTATES = "annotates"


class Role(TextChoices):
    """In rising order: each role may do all that the one before it may."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


class SearchType(TextChoices):
    SEMANTIC = "semantic"
    KEYWORD = "keyword"
    HYBRID = "hybrid"


class Signal(TextChoices):
    USEFUL = "useful"
    NOT_USEFUL = "not_useful"
    WRONG = "wrong"
    EXPLICIT_POSITIVE = "explicit_positive"
    EXPLICIT_NEGATIVE = "explicit_negative"
    IMPLICIT_POSITIVE = "implicit_positive"
    IMPLICIT_NEGATIVE = "implicit_negative"
    CORRECTION = "correction"


class Beta(NamedTuple):
    alpha: float
    beta: float

    @property
    def mean(self) -> float:
        return self.alpha / (self.alpha + self.beta)


RELEVANCE_PRIOR = Beta(7.0, 3.0)
SALIENCE_PRIOR = Beta(2.0, 8.0)
TEMPORAL_PRIOR = Beta(1.0, 9.0)
MEMORY_PRIOR = Beta(1.0, 1.0)
