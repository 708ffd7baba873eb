from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q

from memories.models.memory import Memory


class Distillation(models.Model):
    """A turn that waits for the language model, or that the model has read.

    A turn without this row is read only if an operator asks for it.
    """

    turn = models.OneToOneField(Memory, models.CASCADE, primary_key=True)
    # Null once it has been read.
    waiting_since = models.DateTimeField(null=True, blank=True)
    # An operator asked for it. Such turns come after the new ones.
    requested = models.BooleanField(default=False)
    # How often the model has failed on it, and when it may be tried again.
    failures = models.IntegerField(default=0)
    retry_at = models.DateTimeField(null=True, blank=True)
    # The `DistilRun` that read it.
    run_id = models.UUIDField(null=True, blank=True, db_index=True)
    # One for each fact that it gave. They outlast a fact that is removed, so it can't come back.
    checksums = ArrayField(models.BigIntegerField(), default=list)

    class Meta:
        db_table = "remem_distillation"
        default_permissions = ()
        indexes = (
            models.Index(
                fields=["waiting_since"],
                condition=Q(waiting_since__isnull=False),
                name="distillation_waiting",
            ),
            GinIndex(fields=["checksums"], name="distillation_by_checksum"),
        )

    def __str__(self) -> str:
        return str(self.turn_id)


class DistilRun(models.Model):
    """What one run of the task spent and made. It holds no text and names no namespace."""

    # The task run's id, and so the `cause_id` of its events.
    id = models.UUIDField(primary_key=True)
    at = models.DateTimeField(db_index=True)
    model = models.TextField()
    tokens = models.BigIntegerField(default=0)
    turns = models.BigIntegerField(default=0)
    facts = models.BigIntegerField(default=0)
    # How many of the model's facts weren't stored, by reason.
    dropped = models.JSONField(default=dict)
    error = models.TextField(blank=True)
    undone_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        db_table = "remem_distil_run"
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.id)
