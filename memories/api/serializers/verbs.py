"""The requests and answers of remember, recall, feedback, prune, forget, erase and vacuum."""

from rest_framework import serializers as s

from memories import limits
from memories.api import fields as f
from memories.api.serializers.base import Destructive, Input, Output
from memories.api.serializers.memories import outdated_by, replaced
from memories.api.serializers.reading import Filtered, max_tokens, query
from memories.api.serializers.writing import New, label, share
from memories.models import Feedback
from memories.text.topics import Reason
from memories.vocabulary import Kind, Signal, State, Tier

END_OF_YEAR_9999 = 253_402_300_799_999_999


class RememberRequest(New):
    memory_type = f.Choice(
        Kind.choices,
        source="kind",
        required=False,
        help_text="episodic (default): something that happened, kept in your own namespace."
        " semantic: a lasting fact, kept in the shared namespace local if that is granted.",
    )
    source_id = label("The id of a memory that this one annotates, or its first 8 or more digits.")
    embedding_model = label("Embed with only this model and the default one.")
    include_similar = f.Flag(default=False, help_text="Also return up to three close memories.")


class FlatMemory(Output):
    id = s.UUIDField()
    content = s.CharField()
    memory_type = s.ChoiceField(Kind.choices, source="kind")
    tier = s.ChoiceField(Tier.choices)
    namespace = s.CharField()
    salience = s.FloatField()
    decay_factor = s.FloatField()
    tags = s.ListField(child=s.CharField())
    properties = f.Properties()
    author = s.CharField(allow_null=True)
    thread_id = s.CharField(allow_null=True)
    created_at = s.DateTimeField()


class Explanation(Output):
    factors = s.DictField(child=s.FloatField(), help_text="Their product is the score.")
    points = s.DictField(child=s.FloatField(), help_text="The signals behind relevance.")
    guess = s.DictField(
        child=s.CharField(),
        required=False,
        help_text="If a guess that a fact has changed lifted this result: the ids of the `earlier`"
        " and the `later` statement.",
    )
    outdated_by = outdated_by()


class Turn(Output):
    id = s.UUIDField()
    content = s.CharField()
    author = s.CharField(allow_null=True)
    created_at = s.DateTimeField()


class ScoredMemory(FlatMemory):
    score = s.FloatField()
    outdated_by = outdated_by()
    explain = Explanation(required=False)
    before = Turn(many=True, required=False, help_text="With around: the turns before it.")
    after = Turn(many=True, required=False, help_text="With around: the turns after it.")


class Remembered(FlatMemory):
    edge_id = s.CharField(required=False, help_text="The connection to the source.")
    similar = ScoredMemory(many=True, required=False)
    replaced = replaced()
    superseded_by = s.UUIDField(required=False, help_text="If its key has a later value already.")


class RecallRequest(Filtered):
    query = query()
    limit = f.Whole(min_value=1, max_value=200, default=10)
    min_score = share("Leave out results that score lower.")
    max_tokens = max_tokens()
    around = f.Whole(
        min_value=0, max_value=20, required=False, help_text="Add this many turns on either side."
    )
    as_of = f.Until(required=False, help_text="Recall what was true then. A date means its end.")
    embedding_model = label("Search with this model's vectors.")
    explain = f.Flag(default=False, help_text="Add the factors of each score.")
    timezone = f.Zone()
    rerank = f.Flag(required=False, help_text="Have a cross-encoder order the best. Much slower.")


class Recalled(Output):
    results = ScoredMemory(many=True)
    profile = s.CharField()
    truncated = s.BooleanField(help_text="Whether max_tokens cut or left out a result.")
    degraded = s.BooleanField(required=False, help_text="The embedder or the reranker is down.")


class FeedbackRequest(Input):
    signal = f.Choice(Signal.choices)
    target_id = f.Id(help_text="The id of the memory.")
    query = f.Text(
        max_length=limits.QUERY_CHARS,
        required=False,
        help_text="The question that was asked. The memory then moves up or down for it.",
    )


class FeedbackReceipt(Output):
    ok = s.BooleanField()
    target_id = s.UUIDField()
    signal = s.ChoiceField(Signal.choices)
    profile = s.CharField()


class Mark(Output):
    id = s.IntegerField()
    signal = s.ChoiceField(Signal.choices)
    query = s.CharField(allow_null=True)
    actor = s.CharField()
    profile = s.CharField(help_text="The one that it taught, or empty if that is deleted.")
    at = s.DateTimeField()

    def get_query(self, mark: Feedback) -> str | None:
        return (mark.question.text or None) if mark.question else None


class Marks(Output):
    feedback = Mark(many=True)


class PruneRequest(Destructive):
    namespace = f.Name(required=False, help_text="By default local if granted, or else your own.")
    min_salience = share("Archive memories whose salience is below this.")
    min_importance = share("Archive memories whose decayed importance is below this.")
    before = f.Whole(
        min_value=0,
        max_value=END_OF_YEAR_9999,
        required=False,
        help_text="Archive memories that expire by then, in Unix microseconds."
        " By default now, and 0 turns this test off.",
    )
    dry_run = f.Flag(default=False, help_text="Only count.")


class Pruned(Output):
    pruned = s.IntegerField()
    would_prune = s.IntegerField(required=False)
    dry_run = s.BooleanField()
    namespace = s.CharField()


class EraseRequest(Destructive, Filtered):
    namespace = f.Namespaces(
        required=False, help_text="Names, or prefixes such as acme:*. By default only your own."
    )
    ids = f.Many(
        child=f.Id(),
        max_length=limits.BATCH,
        required=False,
        help_text="Exactly these, such as the ids of a preview that the user has confirmed.",
    )
    dry_run = f.Flag(default=False, help_text="Only count.")


class TopicRequest(Destructive, Filtered):
    topic = f.Text(max_length=limits.LABEL_CHARS, help_text='A description: "my pregnancy".')
    namespace = f.Namespaces(
        required=False, help_text="By default those that you read, but of local only your own."
    )
    limit = f.Whole(min_value=1, max_value=limits.BATCH, default=200)


class TopicMemory(Output):
    id = s.UUIDField()
    content = s.CharField()
    namespace = s.CharField()
    state = s.ChoiceField(State.choices)
    author = s.CharField(allow_null=True)
    thread_id = s.CharField(allow_null=True)
    created_at = s.DateTimeField()
    reason = s.CharField(help_text=f"Why it would go: {', '.join(Reason)}.")


class TopicPreview(Output):
    memories = TopicMemory(many=True, help_text="In the order of writing.")
    ids = s.ListField(child=s.UUIDField(), help_text="Theirs, to send to /memories/erase.")
    truncated = s.BooleanField(help_text="Whether limit left out some. Erase, and ask again.")


class ErasedMemories(Output):
    count = s.IntegerField(help_text="How many match.")
    dry_run = s.BooleanField()


class Ok(Output):
    ok = s.BooleanField()
