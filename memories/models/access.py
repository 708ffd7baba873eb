import uuid

from django.contrib.postgres.fields import ArrayField
from django.db import models

from memories.vocabulary import Role


class Namespace(models.Model):
    """A namespace that has been used. Its row is also the lock on its memories."""

    id = models.AutoField(primary_key=True)
    name = models.TextField(unique=True, db_collation="C")
    # The id of the end user whose namespace this is. It is stored nowhere else.
    user_id = models.TextField(null=True, blank=True)
    # For BM25: how many memories the search index holds, and how many terms they have in all.
    entries = models.BigIntegerField(db_default=0)
    terms = models.BigIntegerField(db_default=0)
    # Entries up to this `seq` are in posting lists, in blocks that start at these. The later ones
    # have about `loose_terms` terms in all.
    listed_through = models.BigIntegerField(db_default=0)
    block_starts = ArrayField(models.BigIntegerField(), db_default=[0])
    loose_terms = models.BigIntegerField(db_default=0)
    # Drawn anew by each change, which tells whether a replica has them all.
    stamp = models.BigIntegerField(db_default=0)

    class Meta:
        db_table = "remem_namespace"
        # Finds the large ones, by a column that seldom changes, so that most updates skip it.
        indexes = (
            models.Index(
                fields=["id"], condition=~models.Q(block_starts=[0]), name="namespace_if_large"
            ),
        )

    def __str__(self) -> str:
        return self.name


class ApiKey(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    digest = models.TextField(unique=True, db_collation="C", editable=False)
    # The first characters of the secret, by which a person can tell keys apart.
    prefix = models.TextField(editable=False)
    actor = models.TextField()
    role = models.TextField(choices=Role, default=Role.WRITE.value)
    namespaces = ArrayField(models.TextField())
    created_at = models.DateTimeField()
    last_used_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        db_table = "remem_key"
        verbose_name = "key"

    def __str__(self) -> str:
        return f"{self.prefix}… ({self.actor})"
