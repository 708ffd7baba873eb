"""The arguments of those tools that differ from their REST route, and the schemas of all."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from rest_framework.fields import empty

from memories import limits
from memories.access import Caller
from memories.api import fields as f
from memories.api.formats import check_containers
from memories.api.serializers import reading, threads, verbs, writing
from memories.api.serializers.base import Destructive, Input, built, from_text, is_blank, parse
from memories.models import Memory
from memories.reading import listing
from memories.text.messages import ROLES
from memories.vocabulary import SearchType

Schema = dict[str, Any]

# Gemini refuses `anyOf` beside other keywords, and objects that list no properties. So one or
# several namespaces, and an object of the caller's own, are offered as text. Both forms are taken.
TYPES = (
    (f.Flag, "boolean"),
    (f.Whole, "integer"),
    (f.Number, "number"),
    (f.Namespaces, "string"),
    (f.Many, "array"),
    (object, "string"),
)
# A bound above this guards against abuse, and would only cost the model tokens.
LARGEST_USEFUL_BOUND = 1_000
MESSAGE = {
    "type": "object",
    "properties": {
        "role": {"type": "string", "enum": list(ROLES)},
        "content": {"type": "string"},
        "name": {"type": "string", "description": "Who said it."},
    },
    "required": ["role", "content"],
}
CLEARED_BY_BLANK = ("tags", "properties", "source")


class ById(Input):
    memory_id = f.Id()


class Search(reading.SearchRequest):
    search_type = f.Choice(SearchType.choices, default=SearchType.HYBRID.value)


class Get(ById, reading.FetchOptions):
    pass


class Update(ById, writing.MemoryUpdate):
    # Models fill it in unasked, and would shorten a memory's life. They have promote_to_longterm.
    memory_type: Any = None


class Delete(ById):
    hard_delete = f.Flag(default=False, help_text="Erase it for good, instead of archiving it.")


class Related(ById, reading.RelatedOptions):
    max_tokens = reading.max_tokens()


class Recent(reading.Filtered):
    limit = reading.page_size(10, cap=100)
    offset = reading.offset()
    sort_by = f.Choice(listing.ORDERS, default="created_at")
    max_tokens = reading.max_tokens()


class Remember(verbs.RememberRequest):
    include_similar = f.Flag(default=True, help_text="Also return up to three close memories.")


class InThread(Input):
    thread_id = f.Text(max_length=limits.LABEL_CHARS)


class Append(InThread, threads.AppendRequest):
    pass


class Messages(InThread, threads.MessageListOptions):
    last = f.Whole(min_value=1, max_value=limits.BATCH, default=20, help_text="How many.")


class Threads(threads.ThreadListOptions):
    namespace = f.Namespaces(required=False, help_text=reading.NAMESPACE_HELP)
    limit = reading.page_size(20, cap=100)


class DeleteThread(Destructive, InThread, threads.ThreadDeleteOptions):
    pass


class Erase(verbs.EraseRequest):
    dry_run = f.Flag(default=True, help_text="Only count.")


class Vacuum(Input):
    # Gemini refuses a whole tool list in which one tool takes nothing.
    reason = writing.label("Why, in a few words. It isn't stored.")


def with_whole_ids(
    serializer: type[Input], arguments: Mapping[str, Any], by: Caller
) -> dict[str, Any]:
    """An id may be given by its first digits, and in the brackets in which a line shows them."""
    fields, values = built(serializer).fields, dict(arguments)
    for name, value in arguments.items():
        field = fields.get(name)
        if isinstance(field, f.Id):
            values[name] = _whole_id(value, name, by)
        elif isinstance(field, f.Many) and isinstance(field.child, f.Id):
            ids = re.findall(r"[\w-]+", value) if isinstance(value, str) else value
            if isinstance(ids, list) and len(ids) <= limits.BATCH:
                values[name] = [_whole_id(id, name, by) for id in ids]
    return values


def _whole_id(value: Any, name: str, by: Caller) -> Any:
    if type(value) not in (str, int):
        return value
    text = str(value).strip("[] ")
    if 0 < len(text.replace("-", "")) < 32:
        return str(Memory.objects.visible_to(by).only("id").starting(text, name).id)
    return text


def checked(serializer: type[Input], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Like `parse`, but clients may send numbers, flags, lists and objects as JSON text."""
    return parse(serializer, _decoded(serializer, arguments))


def _decoded(serializer: type[Input], arguments: Mapping[str, Any]) -> dict[str, Any]:
    fields = built(serializer).fields
    for name, value in arguments.items():
        if isinstance(value, str) and not isinstance(fields.get(name), f.Text):
            check_containers(value.encode(errors="replace"))
    values = from_text(serializer, arguments)
    # Models send a blank value for an argument that they don't mean to set.
    lenient = serializer.may_be_blank if issubclass(serializer, Destructive) else fields
    for name in values.keys() & fields.keys() & set(lenient):
        if isinstance(values[name], list):
            values[name] = [item for item in values[name] if not is_blank(item)]
        clears = serializer is Update and name in CLEARED_BY_BLANK
        if is_blank(values[name]) and not (clears or fields[name].required):
            del values[name]
    for name, field in fields.items():
        if isinstance(field, Input) and isinstance(values.get(name), dict):
            values[name] = _decoded(type(field), values[name])
    return values


def schema_of(serializer: Input, unlisted: Collection[str] = ()) -> Schema:
    """The JSON Schema of a serializer. An `unlisted` field is accepted, but not advertised."""
    fields = {name: field for name, field in serializer.fields.items() if name not in unlisted}
    required = [name for name, field in fields.items() if field.required]
    names = dict.fromkeys([*required, *fields])
    schema = {"type": "object", "properties": {name: _described(fields[name]) for name in names}}
    return {**schema, "required": required} if required else schema


def _described(field: Any) -> Schema:
    schema = _typed(field)
    if field.default is not empty and field.default is not False:
        schema["default"] = field.default
    if field.help_text:
        schema["description"] = str(field.help_text)
    return schema


def _typed(field: Any) -> Schema:
    if isinstance(field, Input):
        return schema_of(field, unlisted={"importance_min", "importance_max"})
    if isinstance(field, threads.Message):
        return MESSAGE
    schema: Schema = {"type": next(name for kind, name in TYPES if isinstance(field, kind))}
    if schema["type"] == "array":
        schema["items"] = _typed(field.child)
    if isinstance(field, f.Choice):
        schema["enum"] = list(field.choices)
    for keyword, attribute in (("minimum", "min_value"), ("maximum", "max_value")):
        bound = getattr(field, attribute, None)
        if bound is not None and bound <= LARGEST_USEFUL_BOUND:
            schema[keyword] = bound
    return schema
