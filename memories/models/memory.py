import re
import uuid
from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q

from memories.access import Caller
from memories.errors import Invalid, NotFound
from memories.vocabulary import ArchiveReason, Kind, State, Tier

FETCHES_TO_PROMOTE = 3
FULL_HEALTH = 100.0
ID_PREFIX = re.compile(r"[0-9a-f]{8,32}")


# A live memory lapses when its ttl runs out, unless it is pinned or has earned its promotion.
# The rule is spelled here alone: for raw SQL, for the ORM, and in `Memory.lapses_at`.
LAPSED_SQL = (
    "(state = 'live' AND NOT pinned AND expires_at IS NOT NULL AND expires_at <= %(now)s"
    f" AND access_count < {FETCHES_TO_PROMOTE})"
)


def will_lapse(path: str = "") -> Q:
    """For the memory at `path`, if it has a ttl."""
    conditions = {"state": State.LIVE, "pinned": False, "access_count__lt": FETCHES_TO_PROMOTE}
    return Q(**{path + name: value for name, value in conditions.items()})


def lapsed(now: datetime, path: str = "") -> Q:
    return will_lapse(path) & Q(**{f"{path}expires_at__lte": now})


def live(now: datetime, path: str = "") -> Q:
    return Q(**{f"{path}state": State.LIVE}) & ~lapsed(now, path)


def true_at(time: datetime, now: datetime) -> Q:
    """Stored by that time, and neither superseded by then nor archived since."""
    superseded_later = Q(state=State.SUPERSEDED, superseded_at__gt=time)
    return (live(now) | superseded_later) & Q(created_at__lte=time)


def no_such_memory(memory_id: object, field: str = "id") -> NotFound:
    """One answer for missing, archived and not granted, so that it gives nothing away."""
    return NotFound(f"{field}: there is no memory {memory_id}.")


class MemoryQuerySet(models.QuerySet["Memory"]):
    def visible_to(self, caller: Caller) -> "MemoryQuerySet":
        return self.filter(caller.visible())

    def live(self, now: datetime) -> "MemoryQuerySet":
        return self.filter(live(now))

    def archived(self, now: datetime) -> "MemoryQuerySet":
        """What reads treat as archived, which includes lapsed memories."""
        return self.filter(Q(state=State.ARCHIVED) | lapsed(now))

    def readable(self, now: datetime) -> "MemoryQuerySet":
        return self.filter(live(now) | Q(state=State.SUPERSEDED))

    def one(self, memory_id: uuid.UUID, field: str = "id") -> "Memory":
        for memory in self.filter(pk=memory_id):
            return memory
        raise no_such_memory(memory_id, field)

    def starting(self, prefix: str, field: str) -> "Memory":
        """The one whose id begins with these digits."""
        if not ID_PREFIX.fullmatch(digits := prefix.lower().replace("-", "")):
            raise Invalid.field(field, "Must be a memory's id, or 8 or more of its first digits.")
        found = self.filter(pk__range=[uuid.UUID(digits.ljust(32, end)) for end in "0f"])[:2]
        if len(found) > 1:
            raise Invalid.field(
                field,
                "More than one memory starts like this. Give more digits:"
                f" {found[0].id} or {found[1].id}.",
            )
        if not found:
            raise no_such_memory(prefix, field)
        return found[0]


class Memory(models.Model):
    """No column that a fetch, decay or forgetting writes is indexed, so those stay cheap."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    # The order of writing, and the short name by which the search index knows a memory.
    seq = models.BigIntegerField(unique=True, editable=False)
    namespace = models.TextField(db_collation="C")
    content = models.TextField()
    tier = models.TextField(choices=Tier, default=Tier.SHORT.value)
    kind = models.TextField(choices=Kind, default=Kind.EPISODIC.value)
    state = models.TextField(choices=State, default=State.LIVE.value)

    tags = ArrayField(models.TextField(), default=list, blank=True)
    properties = models.JSONField(default=dict, blank=True)
    source = models.TextField(null=True, blank=True)
    author = models.TextField(null=True, blank=True)
    thread_id = models.TextField(null=True, blank=True)
    key = models.TextField(null=True, blank=True)
    # For an entity from graph extraction, its name without letter case.
    entity = models.TextField(null=True, blank=True)
    # The one model that embeds this memory beside the default, or null for all of them.
    embedding_model = models.TextField(null=True, blank=True)
    # For a message that was appended to a thread: its JSON text, and its sender's id for it.
    message = models.TextField(null=True, blank=True)
    message_id = models.TextField(null=True, blank=True)
    # A compaction has taken it out of its thread's history. It is still recalled.
    compacted = models.BooleanField(default=False, db_default=False)
    # A system prompt, a tool's call or result, or an item that is put without an index. It isn't
    # indexed, and shows only in its thread or among the items.
    silent = models.BooleanField(default=False, db_default=False)

    salience = models.FloatField(default=0.5)
    importance = models.FloatField(default=0.5)
    decay_factor = models.FloatField(default=0.005)
    health = models.FloatField(default=FULL_HEALTH)
    emotional_valence = models.FloatField(default=0.0)
    arousal = models.FloatField(default=0.0)
    auto_forget = models.BooleanField(default=True)
    pinned = models.BooleanField(default=False)
    # Restored after a merge, so never merged again.
    keep_apart = models.BooleanField(default=False)
    ttl = models.BigIntegerField(null=True, blank=True)
    access_count = models.BigIntegerField(default=0)

    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    # When the text got its present wording. Null if it was never edited.
    reworded_at = models.DateTimeField(null=True, blank=True)
    accessed_at = models.DateTimeField()
    last_recalled_at = models.DateTimeField(null=True, blank=True)
    # The last UTC day on which a search returned it.
    found_on = models.DateField(null=True, blank=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    flashbulb_until = models.DateTimeField(null=True, blank=True)
    # The two clocks: up to when `importance` has been decayed, and `health` has been charged.
    decayed_until = models.DateTimeField()
    charged_until = models.DateTimeField()

    superseded_by = models.UUIDField(null=True, blank=True)
    superseded_at = models.DateTimeField(null=True, blank=True)
    merged_into = models.UUIDField(null=True, blank=True)
    archived_at = models.DateTimeField(null=True, blank=True)
    archive_reason = models.TextField(choices=ArchiveReason, null=True, blank=True)

    objects = MemoryQuerySet.as_manager()

    class Meta:
        db_table = "remem_memory"
        verbose_name_plural = "memories"
        indexes = (
            models.Index(fields=["namespace", "created_at", "seq"], name="memory_by_date"),
            GinIndex(fields=["tags"], name="memory_by_tag"),
            models.Index(
                fields=["namespace", "thread_id", "seq"],
                condition=Q(thread_id__isnull=False),
                name="memory_by_thread",
            ),
            models.Index(
                fields=["namespace", "key", "created_at"],
                condition=Q(key__isnull=False),
                name="memory_by_key",
            ),
            # These three give a context block its parts.
            models.Index(
                fields=["namespace", "created_at", "seq"],
                condition=Q(pinned=True),
                name="memory_pinned",
            ),
            models.Index(
                fields=["namespace", "created_at", "seq"],
                condition=Q(state="live", key__isnull=False),
                name="memory_keyed",
            ),
            models.Index(
                fields=["namespace", "created_at", "seq"],
                condition=Q(thread_id=None) | Q(thread_id=""),
                name="memory_in_no_thread",
            ),
            models.Index(
                fields=["expires_at"],
                condition=Q(state="live", expires_at__isnull=False, pinned=False),
                name="memory_by_expiry",
            ),
            models.Index(
                fields=["namespace", "expires_at"],
                condition=Q(state="live", expires_at__isnull=False, pinned=False),
                name="memory_by_own_expiry",
            ),
            models.Index(
                fields=["archived_at"], condition=Q(state="archived"), name="memory_by_archiving"
            ),
            models.Index(fields=["namespace"], condition=Q(silent=True), name="memory_silent"),
            models.Index(
                fields=["superseded_by"],
                condition=Q(superseded_by__isnull=False),
                name="memory_by_successor",
            ),
            models.Index(
                fields=["merged_into"],
                condition=Q(merged_into__isnull=False),
                name="memory_by_survivor",
            ),
        )
        constraints = (
            models.UniqueConstraint(
                fields=["namespace", "key"],
                condition=Q(state="live", key__isnull=False),
                name="one_live_memory_per_key",
            ),
            models.UniqueConstraint(
                fields=["namespace", "entity"],
                condition=Q(entity__isnull=False),
                name="one_entity_per_name",
            ),
            models.CheckConstraint(
                condition=Q(state="archived", archived_at__isnull=False)
                | Q(state__in=["live", "superseded"], archived_at__isnull=True),
                name="archived_memories_say_when",
            ),
            models.CheckConstraint(
                condition=Q(tier="short_term") | Q(tier="long_term", expires_at__isnull=True),
                name="only_short_term_memories_expire",
            ),
        )

    def __str__(self) -> str:
        # The admin copies this into its log, which must not hold content.
        return str(self.id)

    @property
    def lapses_at(self) -> datetime | None:
        unearned = self.access_count < FETCHES_TO_PROMOTE
        return (
            self.expires_at if self.state == State.LIVE and unearned and not self.pinned else None
        )

    def has_lapsed(self, now: datetime) -> bool:
        """Whether its ttl has run out with too few fetches, and it only awaits the task."""
        return self.lapses_at is not None and self.lapses_at <= now

    def is_live(self, now: datetime) -> bool:
        return self.state == State.LIVE and not self.has_lapsed(now)

    def is_archived(self, now: datetime) -> bool:
        return self.state == State.ARCHIVED or self.has_lapsed(now)
