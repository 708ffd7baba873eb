from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q


class Recall(models.Model):
    """What one recall or context call gave to its caller. It holds no query and no memory text."""

    class Kind(models.TextChoices):
        RECALL = "recall"
        CONTEXT = "context"

    at = models.DateTimeField()
    kind = models.TextField(choices=Kind)
    actor = models.TextField()
    # The id of a stored key, or the start of the digest of a key from the configuration.
    key_id = models.TextField()
    # Whose record it is: the caller's scope or user, or else the first namespace that it read.
    namespace = models.TextField(db_collation="C")
    # The other namespaces that its memories came from. Erasing one of them takes the record too.
    other_namespaces = ArrayField(models.TextField(), default=list)
    thread_id = models.TextField(null=True, blank=True)
    session = models.TextField(null=True, blank=True)
    # Whether the session's prompt had been emptied, so that earlier records no longer count.
    started_over = models.BooleanField(default=False)
    # In the order given: {"id", "score", "version"}.
    # The version is the memory's `updated_at`. The score is null if no search found it.
    memories = models.JSONField(default=list)
    # The size of a context block. A recall's results aren't counted.
    tokens = models.IntegerField(null=True, blank=True)

    class Meta:
        db_table = "remem_recall"
        # Every recall inserts a row, so the indexes that few rows need are partial.
        indexes = (
            models.Index(fields=["at"], name="recall_by_time"),
            models.Index(fields=["namespace", "id"], name="recall_by_namespace"),
            models.Index(
                fields=["session", "id"],
                condition=Q(session__isnull=False),
                name="recall_by_session",
            ),
            models.Index(
                fields=["thread_id", "id"],
                condition=Q(thread_id__isnull=False),
                name="recall_by_thread",
            ),
            GinIndex(
                fields=["other_namespaces"],
                condition=~Q(other_namespaces=[]),
                name="recall_by_other_namespace",
            ),
        )

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"
