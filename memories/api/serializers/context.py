"""The request for a context block, and its answer."""

from rest_framework import serializers as s

from memories import limits
from memories.api import fields as f
from memories.api.serializers.base import Output
from memories.api.serializers.reading import Filtered
from memories.api.serializers.writing import label
from memories.context.request import DEFAULT_TOKENS, TURNS_IN_HAND

MOST_TOKENS = 1_000_000


class ContextRequest(Filtered):
    query = f.Text(
        max_length=limits.QUERY_CHARS,
        required=False,
        allow_blank=True,
        help_text="The user's request. Without one, the text has the notes and the latest work.",
    )
    max_tokens = f.Whole(
        min_value=1, max_value=MOST_TOKENS, default=DEFAULT_TOKENS, help_text="For the whole text."
    )
    thread_id = label(
        "The conversation in progress. Its last messages are left out.", allow_blank=True
    )
    last = f.Whole(
        min_value=0,
        max_value=limits.BATCH,
        default=TURNS_IN_HAND,
        help_text="How many of that thread's messages your prompt has already.",
    )
    session = label("Names a prompt that keeps what it was given. It gets each memory once.")
    start_over = f.Flag(
        default=False, help_text="The session's prompt was emptied, as by a compaction."
    )
    max_bytes = f.Whole(
        min_value=1, required=False, help_text="A second bound, on the text as UTF-8."
    )
    as_of = f.Until(required=False, help_text="What was true then. A date means its end.")
    timezone = f.Zone()


class ContextBlock(Output):
    text = s.CharField(help_text="Ready for a prompt, or empty if there is nothing to say.")
    memory_ids = s.ListField(child=s.UUIDField(), help_text="Of its items, in their order.")
    tokens = s.IntegerField(help_text="At most this many, whichever tokenizer counts.")
    truncated = s.BooleanField(help_text="Whether the budget cut or left out an item.")
    degraded = s.BooleanField(required=False, help_text="The embedder or the reranker is down.")
