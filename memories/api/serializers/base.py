"""The two kinds of serializer, and the functions through which every interface uses them.

Building a serializer copies all of its fields, which takes longer than using it. Ours hold no
state, so each is built once.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from itertools import islice
from operator import attrgetter
from typing import Any

from rest_framework import serializers

from memories.api import fields
from memories.errors import Invalid

MOST_ERRORS = 100
# For the fields that other memory servers have.
ADVICE = dict.fromkeys(
    ("user", "user_id", "userId"), "Unknown field. Name an end user in the header X-Remem-User."
)


class Input(serializers.Serializer[Any]):
    """A request's values. An unknown field is refused, and null counts as left out."""

    # Whether the schema shows that null is accepted, which it can't be in a URL.
    nullable = True

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        found = super().get_fields()
        for field in found.values():
            field.allow_null = self.nullable and not field.required
        return found

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise serializers.ValidationError({"": ["Must be a JSON object."]})
        if unknown := list(islice((name for name in data if name not in self.fields), MOST_ERRORS)):
            message = f"Unknown field. Known here: {', '.join(self.fields) or 'none'}."
            errors = {_shown(name): [ADVICE.get(name, message)] for name in unknown}
            raise serializers.ValidationError(errors)
        return super().to_internal_value({n: v for n, v in data.items() if v is not None})


class Destructive(Input):
    """The values of a call that archives or erases.

    A blank or null value is refused. It usually comes from an unset variable, and treating it as
    left out would widen what the call removes.
    """

    nullable = False
    # The fields for which a blank value does count as left out, as that removes no more.
    may_be_blank: tuple[str, ...] = ("hard",)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            blank = [
                name
                for name, value in data.items()
                if name in self.fields and name not in self.may_be_blank and is_blank(value)
            ]
            if blank:
                message = "Must not be blank or null here. Give a value, or leave it out."
                raise serializers.ValidationError({name: [message] for name in blank})
        return super().to_internal_value(data)


def is_blank(value: Any) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and not value.strip())


class Query(Input):
    """The parameters in a URL."""

    nullable = False


class Nothing(Query):
    pass


class Output(serializers.Serializer[Any]):
    """An answer's shape. Values are taken as they are, and the renderer writes times and ids.

    `show` leaves out a field that isn't required, for its caller to add where it applies.
    """

    @cached_property
    def _getters(self) -> list[tuple[str, Callable[[Any], Any]]]:
        always = {name: field for name, field in self.fields.items() if field.required}
        return [(name, self._getter(name, field)) for name, field in always.items()]

    def _getter(self, name: str, field: Any) -> Callable[[Any], Any]:
        if method := getattr(self, f"get_{name}", None):
            return method
        if isinstance(field, Output) and field.source == "*":
            return field.to_representation
        get = attrgetter(field.source)
        return (
            (lambda whole: field.to_representation(get(whole)))
            if isinstance(field, Output)
            else get
        )

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return {name: get(instance) for name, get in self._getters}


@cache
def built(serializer: type[serializers.Serializer[Any]]) -> serializers.Serializer[Any]:
    instance = serializer()
    # Fields are bound on first use, which must not happen in two threads at once.
    _ = instance.fields
    return instance


def parse(serializer: type[Input], data: Any) -> dict[str, Any]:
    """The checked values of `data`, under the names that the domain uses."""
    try:
        return built(serializer).run_validation([] if data is None else data)
    except serializers.ValidationError as error:
        raise Invalid(dict(islice(_flattened(error.detail, ""), MOST_ERRORS))) from None


def show(serializer: type[Output], instance: Any) -> dict[str, Any]:
    return built(serializer).to_representation(instance)


def from_text(serializer: type[Input], data: Mapping[str, Any]) -> dict[str, Any]:
    """Read the numbers, flags, lists and objects that arrive as text, as in a URL or from MCP."""
    known = built(serializer).fields
    return {
        name: _read(known[name], value) if name in known and isinstance(value, str) else value
        for name, value in data.items()
    }


def _read(field: Any, text: str) -> Any:
    if isinstance(field, fields.Text | fields.Choice | fields.Id | fields.Moment):
        return text
    if isinstance(field, fields.Flag):
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
    is_list = isinstance(field, fields.Many)
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = text
    if is_list and not isinstance(value, list):
        parts = text.split(field.separator) if field.separator else [text]
        return [part.strip() for part in parts if part.strip()] if field.separator else parts
    return value


def _flattened(detail: Any, path: str) -> Iterator[tuple[str, list[str]]]:
    if isinstance(detail, list):
        yield path or "body", [str(message) for message in detail]
        return
    for name, inner in detail.items():
        if isinstance(name, int):
            yield from _flattened(inner, f"{path}[{name}]")
        elif name in ("", "non_field_errors"):
            yield from _flattened(inner, path)
        else:
            yield from _flattened(inner, f"{path}.{name}" if path else name)


def _shown(name: str) -> str:
    """A caller's field name, safe to put in an answer."""
    return name[:80].encode(errors="backslashreplace").decode()
