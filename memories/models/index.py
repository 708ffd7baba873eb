"""The search index. It is derived from the memories, and holds the live and superseded ones.

Its rows name a memory by `seq` and a namespace by its id, with no foreign keys: checking them
would cost a lookup for every word written. `index/indexing.py` alone adds and removes them.
"""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from pgvector.django import HalfVectorField

# A fixed shuffle of the memories. The first rows in this order are a fair sample of them all.
LOT = models.Func("seq", function="hashint8", output_field=models.IntegerField())


class EmbeddingModel(models.Model):
    # A hash of the embedder's identity, so no process has to look it up.
    id = models.IntegerField(primary_key=True)
    name = models.TextField()
    dimensions = models.IntegerField(null=True, blank=True)
    generation = models.BigIntegerField(db_default=0)
    warmed_generation = models.BigIntegerField(db_default=0)
    warmed_at = models.DateTimeField(null=True, blank=True)
    # Some memories were stored without this model, and still lack its vectors.
    filling = models.BooleanField(db_default=False)
    # Vectors that have left the HNSW index since it was built.
    churn = models.BigIntegerField(db_default=0)

    class Meta:
        db_table = "remem_model"

    def __str__(self) -> str:
        return self.name


class Entry(models.Model):
    """What ranking knows about a memory, whichever model embeds it."""

    seq = models.BigIntegerField(primary_key=True)
    namespace = models.IntegerField()
    # False once it is superseded.
    current = models.BooleanField()
    thread = models.BigIntegerField()
    turn = models.IntegerField()
    length = models.IntegerField()
    # The above and a few traits as fixed-width bytes, which NumPy reads without a loop.
    packed = models.BinaryField()
    # Each of its terms as a hash and a frequency.
    terms = models.BinaryField()
    # It states an instruction or a preference, and isn't the assistant's.
    standing = models.BooleanField(db_default=False)
    # An earlier release worked out its terms and traits, and warming has yet to do that anew.
    stale = models.BooleanField(db_default=True)

    class Meta:
        db_table = "remem_entry"
        indexes = (
            models.Index(fields=["namespace", "thread", "seq"], name="entry_by_thread"),
            models.Index("namespace", LOT, name="entry_by_lot"),
            models.Index(fields=["namespace", "seq"], name="entry_by_order"),
            models.Index(
                fields=["namespace", "seq"],
                condition=models.Q(standing=True, current=True),
                name="entry_standing",
            ),
            models.Index(fields=["seq"], condition=models.Q(stale=True), name="entry_stale"),
        )

    def __str__(self) -> str:
        return str(self.seq)


class LoggedChange(models.Model):
    """Which memories one change of a namespace touched. See `index/change_log.py`."""

    pk = models.CompositePrimaryKey("namespace", "number")
    namespace = models.ForeignKey(
        "Namespace", models.CASCADE, related_name="+", db_index=False, db_constraint=False
    )
    # Counts the namespace's changes. After a failover or a restore, a number can come up again,
    # but not with the same random stamp.
    number = models.BigIntegerField()
    stamp = models.BigIntegerField()
    seqs = ArrayField(models.BigIntegerField())

    class Meta:
        db_table = "remem_change_log"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.number} of {self.namespace_id}"


class PostingList(models.Model):
    """The memories of one block of a namespace that hold a term. See `index/postings.py`."""

    pk = models.CompositePrimaryKey("namespace", "term", "start")
    namespace = models.IntegerField()
    term = models.BigIntegerField()  # a hash
    start = models.BigIntegerField()  # the lowest `seq` that the block can hold
    postings = models.BinaryField()

    class Meta:
        db_table = "remem_posting_list"

    def __str__(self) -> str:
        return f"{self.term} from {self.start}"


class Passage(models.Model):
    """The vector of a memory, or of one part of a long one, under one model."""

    pk = models.CompositePrimaryKey("seq", "model", "number")
    seq = models.BigIntegerField()
    model = models.IntegerField()
    number = models.IntegerField()
    namespace = models.IntegerField()
    current = models.BooleanField()
    # Whether the HNSW index covers it. Searches scan the other rows exactly, and warming moves
    # those of large namespaces over, so no write waits for the index.
    in_hnsw = models.BooleanField()
    embedding = HalfVectorField()

    class Meta:
        db_table = "remem_passage"
        indexes = (
            models.Index(fields=["namespace", "model", "in_hnsw"], name="passage_by_namespace"),
        )

    def __str__(self) -> str:
        return f"{self.seq} {self.number}"


class TokenVectors(models.Model):
    """A memory's tokens, for late interaction. Kept apart so that passages scan fast."""

    pk = models.CompositePrimaryKey("seq", "model")
    seq = models.BigIntegerField()
    model = models.IntegerField()
    data = models.BinaryField()

    class Meta:
        db_table = "remem_token_vectors"

    def __str__(self) -> str:
        return str(self.seq)
