import hashlib

from django.db import models
from pgvector.django import HalfVectorField

from memories.models.memory import Memory
from memories.vocabulary import (
    MEMORY_PRIOR,
    RELEVANCE_PRIOR,
    SALIENCE_PRIOR,
    TEMPORAL_PRIOR,
    Beta,
    Signal,
)


class Profile(models.Model):
    name = models.TextField(primary_key=True, db_collation="C")
    total_events = models.BigIntegerField(default=0)
    relevance_alpha = models.FloatField(default=RELEVANCE_PRIOR.alpha)
    relevance_beta = models.FloatField(default=RELEVANCE_PRIOR.beta)
    salience_alpha = models.FloatField(default=SALIENCE_PRIOR.alpha)
    salience_beta = models.FloatField(default=SALIENCE_PRIOR.beta)
    temporal_alpha = models.FloatField(default=TEMPORAL_PRIOR.alpha)
    temporal_beta = models.FloatField(default=TEMPORAL_PRIOR.beta)

    class Meta:
        db_table = "remem_profile"

    def __str__(self) -> str:
        return self.name

    @property
    def relevance(self) -> Beta:
        return Beta(self.relevance_alpha, self.relevance_beta)

    @property
    def salience(self) -> Beta:
        return Beta(self.salience_alpha, self.salience_beta)

    @property
    def temporal(self) -> Beta:
        return Beta(self.temporal_alpha, self.temporal_beta)


class Tally(models.Model):
    """What recalls have taught the global profile lately, in several rows so that none waits."""

    slot = models.SmallIntegerField(primary_key=True)
    events = models.BigIntegerField()
    relevance_alpha = models.FloatField()
    relevance_beta = models.FloatField()
    temporal_alpha = models.FloatField()
    temporal_beta = models.FloatField()

    class Meta:
        db_table = "remem_tally"
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.slot)


class Binding(models.Model):
    """The profile that one actor uses in one namespace."""

    profile = models.ForeignKey(Profile, models.CASCADE, related_name="bindings")
    actor = models.TextField(db_collation="C")
    namespace = models.TextField(db_collation="C")
    consumer = models.TextField(default="recall", editable=False)

    class Meta:
        db_table = "remem_binding"
        constraints = (
            models.UniqueConstraint(
                fields=["actor", "namespace", "consumer"], name="one_profile_per_binding"
            ),
        )

    def __str__(self) -> str:
        return f"{self.actor} in {self.namespace}"


class LastRecall(models.Model):
    """The profile with which an actor that has bindings last recalled a namespace's memories."""

    actor = models.TextField(db_collation="C")
    namespace = models.TextField(db_collation="C")
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="+", db_index=False)

    class Meta:
        db_table = "remem_last_recall"
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["actor", "namespace"], name="one_last_recall"),
        )

    def __str__(self) -> str:
        return f"{self.actor} in {self.namespace}"


class NamespacePosterior(models.Model):
    """What feedback on one namespace's memories has taught a profile.

    Ranking reads these and not the profile's totals, so no tenant moves another's scores.
    """

    namespace = models.ForeignKey("Namespace", models.CASCADE, related_name="+", db_index=False)
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="+")
    relevance_alpha = models.FloatField(default=RELEVANCE_PRIOR.alpha)
    relevance_beta = models.FloatField(default=RELEVANCE_PRIOR.beta)
    salience_alpha = models.FloatField(default=SALIENCE_PRIOR.alpha)
    salience_beta = models.FloatField(default=SALIENCE_PRIOR.beta)

    class Meta:
        db_table = "remem_namespace_posterior"
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(
                fields=["namespace", "profile"], name="one_posterior_per_namespace"
            ),
        )

    def __str__(self) -> str:
        return f"{self.namespace_id} in {self.profile_id}"


class MemoryPosterior(models.Model):
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="posteriors", db_index=False)
    profile = models.ForeignKey(Profile, models.CASCADE, related_name="memories")
    alpha = models.FloatField(default=MEMORY_PRIOR.alpha)
    beta = models.FloatField(default=MEMORY_PRIOR.beta)
    # How much of alpha came from being a top result.
    recalls = models.BigIntegerField(default=0)

    class Meta:
        db_table = "remem_memory_posterior"
        constraints = (
            models.UniqueConstraint(fields=["memory", "profile"], name="one_posterior_per_memory"),
        )

    def __str__(self) -> str:
        return f"{self.memory_id} in {self.profile_id}"

    @property
    def mean(self) -> float:
        return Beta(self.alpha, self.beta).mean


class Question(models.Model):
    """A query that has had feedback, embedded by the default model."""

    namespace = models.TextField(db_collation="C")
    digest = models.TextField(db_collation="C")
    text = models.TextField()
    model = models.IntegerField()
    embedding = HalfVectorField()
    judged_at = models.DateTimeField()

    class Meta:
        db_table = "remem_question"
        indexes = (models.Index(fields=["namespace", "judged_at"], name="question_by_date"),)
        constraints = (
            models.UniqueConstraint(fields=["digest", "namespace"], name="one_row_per_question"),
        )

    def __str__(self) -> str:
        return self.digest

    @staticmethod
    def digest_of(text: str) -> str:
        return hashlib.sha256(text.encode()).hexdigest()


class Feedback(models.Model):
    memory = models.ForeignKey(Memory, models.CASCADE, related_name="feedback")
    question = models.ForeignKey(
        Question, models.CASCADE, null=True, blank=True, related_name="feedback"
    )
    signal = models.TextField(choices=Signal)
    # 0 for a negative mark whose memory no longer has the wording that earned it.
    weight = models.FloatField()
    # A checksum of that wording, noted when the memory is first edited or merged.
    wording = models.BigIntegerField(null=True, blank=True)
    actor = models.TextField()
    # Empty once the profile that it taught is deleted.
    profile = models.TextField()
    at = models.DateTimeField()
    # Where it came with a merged twin, which keeps its own: the id of the one that was given.
    copy_of = models.BigIntegerField(null=True, blank=True)
    # What a mark in favour did for the memory itself, so that taking it back can undo that.
    gains = models.JSONField(null=True, blank=True)

    class Meta:
        db_table = "remem_feedback"
        indexes = (
            models.Index(
                fields=["copy_of"],
                condition=models.Q(copy_of__isnull=False),
                name="feedback_by_original",
            ),
        )
        verbose_name_plural = "feedback"

    def __str__(self) -> str:
        return f"{self.signal} for {self.memory_id}"
