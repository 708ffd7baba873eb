"""The Backoffice's own tables. A backup leaves them out."""

from django.db import models


class DashboardStats(models.Model):
    """The dashboard's latest counts of a large store. There is one row at most."""

    id = models.SmallIntegerField(primary_key=True)
    taken_at = models.DateTimeField()
    counts = models.JSONField()

    class Meta:
        db_table = "remem_census"
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.taken_at)


class Submission(models.Model):
    """A Backoffice form that has taken effect, with the answer to give if it arrives again."""

    digest = models.TextField(primary_key=True, db_collation="C")
    at = models.DateTimeField(db_index=True)
    location = models.TextField()
    # Pairs of a level and a sentence.
    messages = models.JSONField()

    class Meta:
        db_table = "remem_submission"
        default_permissions = ()

    def __str__(self) -> str:
        return self.digest
