"""The tool `forget`, which both sets offer. It archives, erases, or lists what is on a topic."""

from uuid import UUID

from django.utils import timezone
from rest_framework.serializers import ValidationError

from memories import limits
from memories.access import Caller
from memories.api import fields as f
from memories.api import operations
from memories.api.operations import Values
from memories.api.serializers import verbs, writing
from memories.api.serializers.base import Destructive, parse
from memories.filters import Filters
from memories.models import Memory
from memories.text import lines, passages
from memories.vocabulary import ArchiveReason, State
from memories.writing import deletion, lifecycle
from remem.mcp.tool import Tool

TARGETS = ("memory_id", "memory_ids", "key", "topic", "id")
EXCERPT_TOKENS = 40
NOTHING = "Nothing is stored about that."
CONFIRM = (
    "Nothing is erased yet. Once the user confirms, call forget with erase and the memory_ids of"
    " those that should go:"
)
MORE = "There are more. Ask again after erasing these."
ARCHIVED = "It can be restored. If the user wants it gone for good, call again with erase."


class Forget(Destructive):
    may_be_blank = (*TARGETS, "erase")

    memory_id = f.Id(required=False)
    memory_ids = f.Many(child=f.Id(), max_length=limits.BATCH, required=False)
    key = writing.label("In place of an id.")
    topic = writing.label('Such as "my pregnancy".')
    erase = f.Flag(default=False)
    id = f.Id(required=False)
    namespace = f.Name(required=False)

    def validate(self, attrs: Values) -> Values:
        if len(attrs.keys() & set(TARGETS)) != 1:
            raise ValidationError({"memory_id": ["Give either this, memory_ids, key or topic."]})
        return attrs


def forget(values: Values, by: Caller) -> Values:
    if "topic" in values:
        return _preview(values, by)
    now = timezone.now()
    if "key" in values:
        ids = [lifecycle.holder(values["key"], values.get("namespace"), by=by, now=now).id]
    else:
        ids = values.get("memory_ids") or [values.get("memory_id") or values["id"]]
    ids = list(dict.fromkeys(ids))
    # Refuse the whole call before any of them has gone.
    for id in ids:
        by.require_namespace(lifecycle.to_change(id, by).namespace)

    if not values["erase"]:
        chosen = Memory.objects.filter(pk__in=ids)
        lifecycle.archive_all(chosen, ArchiveReason.DELETED, by=by, now=now)
        return {"text": f"Archived: {_listed(ids)}\n{ARCHIVED}", "ids": ids}
    if "memory_ids" in values:
        deletion.erase_matching(Filters(), ids=ids, dry_run=False, by=by, now=now)
    else:
        lifecycle.delete(ids[0], hard=True, earlier_values="key" in values, by=by, now=now)
    return {"text": f"Erased for good: {_listed(ids)}", "ids": ids}


def _preview(values: Values, by: Caller) -> Values:
    asked = {name: values[name] for name in ("topic", "namespace") if name in values}
    found = operations.preview_forget(parse(verbs.TopicRequest, asked), by)
    listed = [_line(memory, values["topic"]) for memory in found["memories"]]
    text = "\n".join([CONFIRM, *listed, *[MORE] * found["truncated"]]) if listed else NOTHING
    return {"text": text, **found}


def _line(memory: Values, topic: str) -> str:
    label = memory["reason"] + ("" if memory["state"] == State.LIVE else f", {memory['state']}")
    excerpt = passages.best_passage(memory["content"], topic, EXCERPT_TOKENS)
    return f"{_listed([memory['id']])} {label}: {lines.inert(' '.join(excerpt.split()))}"


def _listed(ids: list[UUID]) -> str:
    return " ".join(f"[{lines.short(id)}]" for id in ids)


TOOL = Tool(
    "Archive memories that are wrong or unwanted, by id or key. With erase, delete them for good."
    " When the user asks you to forget something, give topic first: that only lists what is stored"
    " about it.",
    Forget,
    forget,
    destructive=True,
    idempotent=True,
    slow=True,
    unlisted={"id", "namespace"},
    plain=True,
)
