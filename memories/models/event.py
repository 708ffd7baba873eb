from django.db import models

from memories.vocabulary import EventType


class Event(models.Model):
    """One change of a memory's state. A hard delete's event outlives the memory."""

    memory_id = models.UUIDField(db_index=True)
    namespace = models.TextField(db_collation="C")
    type = models.TextField(choices=EventType)
    at = models.DateTimeField()
    actor = models.TextField()
    reason = models.TextField(blank=True)
    # The id of the request or task run.
    cause_id = models.TextField(blank=True, db_collation="C")
    # For an edit, the values that it replaced.
    old = models.JSONField(null=True, blank=True)

    class Meta:
        db_table = "remem_event"
        indexes = (
            models.Index(fields=["cause_id"], name="event_by_cause"),
            models.Index(fields=["type", "at"], name="event_by_type"),
        )

    def __str__(self) -> str:
        return f"{self.memory_id} {self.type}"
