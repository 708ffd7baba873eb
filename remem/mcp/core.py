"""The compact set of tools: five of them, with few arguments, that answer in plain lines."""

from dataclasses import replace
from typing import Any

from django.utils import timezone

from memories import limits
from memories.access import Caller
from memories.api import fields as f
from memories.api import operations
from memories.api.operations import Values
from memories.api.serializers import reading, verbs, writing
from memories.api.serializers.base import Input, built
from memories.api.serializers.context import MOST_TOKENS, ContextRequest
from memories.context import context
from memories.filters import Filters
from memories.search import recall
from memories.search.engine import Hit
from memories.text.lines import short
from memories.vocabulary import Role
from memories.writing import remember
from remem.mcp import arguments, forget
from remem.mcp.tool import Tool

ANSWER_TOKENS, SIMILAR_TOKENS = 2_000, 300
# Stored text always follows an id, so these can't be taken for a memory.
NOTHING, SIMILAR = "Nothing found.", "Similar ones. Forget any that is now wrong:"
REPLACED = "It replaces this. If that still holds, remember both together:"


class Remember(arguments.Remember):
    content = f.Text(max_bytes=limits.CONTENT_BYTES, help_text="One self-contained statement.")
    pinned = f.Flag(required=False, help_text="Show it in every context. Use it sparingly.")
    everywhere = f.Flag(default=False, help_text="It holds in every project, not just this one.")


class Recall(reading.Filtered):
    query = reading.query()
    limit = f.Whole(min_value=1, max_value=200, default=10)
    max_tokens = f.Whole(min_value=1, max_value=MOST_TOKENS, default=ANSWER_TOKENS)
    min_score = writing.share("")
    as_of = f.Until(required=False, help_text="A date, to recall what was true then.")
    timezone = f.Zone()
    rerank = f.Flag(required=False)


def _remember(values: Values, by: Caller) -> Values:
    if values.pop("everywhere"):
        values.setdefault("namespace", by.own)
    stored, similar = remember.remember(values, by=by, now=timezone.now())
    text = f"{'Remembered' if stored.created else 'Already known'}: [{short(stored.memory.id)}]"
    if stored.created and stored.replaced:
        old = [Hit(memory, memory.content, 1.0) for memory in stored.replaced]
        shown = context.as_lines(old, values["content"], SIMILAR_TOKENS).text
        ids = " ".join(f"[{short(memory.id)}]" for memory in stored.replaced)
        text += f"\n{REPLACED}\n{shown or ids}"
    others = context.as_lines(similar or (), values["content"], SIMILAR_TOKENS).text
    return {"text": f"{text}\n{SIMILAR}\n{others}" if others else text}


def _recall(values: Values, by: Caller) -> Values:
    query = values["query"]
    names = ("limit", "min_score", "as_of", "timezone", "rerank")
    options = {name: values[name] for name in names if name in values}
    found = recall.recall(
        query, filters=Filters.among(values), **options, by=by, now=timezone.now()
    )
    lines = context.as_lines(found.hits, query, values["max_tokens"], values.get("timezone"))
    return {"text": lines.text or ("Raise max_tokens." if lines.truncated else NOTHING)}


def _feedback(values: Values, by: Caller) -> Values:
    operations.give_feedback(values, by)
    return {"text": "Noted."}


def _tool(description: str, takes: type[Input], *listed: str, **more: Any) -> Tool:
    unlisted = set(built(takes).fields).difference(listed)
    return Tool(description, takes, unlisted=unlisted, plain=True, structured=False, **more)


TOOLS = {
    "remember": _tool(
        "Save a fact, decision, preference or handoff note for later conversations. If it replaces"
        " an older memory, pass that id as supersedes, or use the same key.",
        Remember,
        *("content", "key", "supersedes", "pinned", "everywhere"),
        answer=_remember,
    ),
    "recall": _tool(
        "Find the memories that answer a question, best first. Call it before you answer anything"
        " that may depend on the past.",
        Recall,
        *("query", "limit", "max_tokens", "as_of"),
        answer=_recall,
        role=Role.READ,
    ),
    "context": _tool(
        "Get what you should know now: what bears on the request, or with none the notes. Of two"
        " that disagree, the later usually holds. Call it when a conversation starts.",
        ContextRequest,
        *("query", "max_tokens"),
        answer=operations.context_block,
        role=Role.READ,
    ),
    "feedback": _tool(
        "Say whether a recalled memory helped or was wrong, so that later recalls improve.",
        verbs.FeedbackRequest,
        *("target_id", "signal", "query"),
        answer=_feedback,
    ),
    "forget": replace(forget.TOOL, structured=False),
}
