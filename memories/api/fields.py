"""Strict fields: a value of the wrong type is refused, where DRF's own fields would convert it."""

import json
import math
import re
import uuid
from datetime import UTC, date, datetime, time
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.fields import empty
from rest_framework.serializers import ValidationError

from memories import access, limits
from memories.filters import COMPARISONS, OPERATORS
from memories.text import dates

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# In a URL, the plus sign of an offset arrives as a space unless it was escaped.
_LOST_PLUS = re.compile(r"(?<=[T ]\d\d:\d\d)((?::[\d.]+)?) (\d\d(?::?\d\d)?)$")


def check_text(text: str) -> None:
    if _UNSTORABLE.search(text):
        raise ValidationError("Text can't hold a NUL character or a lone surrogate.")


class Text(serializers.CharField):
    """A string, kept exactly as given."""

    def __init__(self, *, max_bytes: int | None = None, **options: Any) -> None:
        self.max_bytes = max_bytes
        super().__init__(trim_whitespace=False, **options)

    def run_validation(self, data: Any = empty) -> Any:
        is_empty, data = self.validate_empty_values(data)
        return data if is_empty else self.to_internal_value(data)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise ValidationError("Must be a string.")
        if self.max_length is not None and len(data) > self.max_length:
            raise ValidationError(f"Must have at most {self.max_length:,} characters.")
        check_text(data)
        if self.max_bytes is not None and len(data.encode()) > self.max_bytes:
            raise ValidationError(f"Must have at most {self.max_bytes:,} bytes.")
        if not self.allow_blank and not data.strip():
            raise ValidationError("Must not be blank.")
        return data


class PlainName(Text):
    """The name of an actor or a profile."""

    pattern = access.NAME

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": 128, **options})

    def to_internal_value(self, data: Any) -> str:
        name = super().to_internal_value(data)
        if not self.pattern.fullmatch(name):
            raise ValidationError(f"Must have {access.NAME_RULE}.")
        return name


class Name(PlainName):
    """The name of a namespace, also of an end user's. `or_everything` admits `*` and prefixes."""

    def __init__(self, *, or_everything: bool = False, **options: Any) -> None:
        super().__init__(max_length=access.LONGEST_NAMESPACE, **options)
        ordinary = access.GRANT if or_everything else access.NAME
        self.pattern = re.compile(f"{ordinary.pattern}|{access.USER_NAMESPACE.pattern}")


class Number(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if type(data) not in (int, float):
            raise ValidationError("Must be a number.")
        if not abs(data) <= 1.7976931348623157e308:
            raise ValidationError("Must be a finite number.")
        return float(data)


class Whole(serializers.IntegerField):
    """A whole number. One above `cap` counts as `cap`."""

    def __init__(self, *, cap: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.cap = cap

    def to_internal_value(self, data: Any) -> int:
        if type(data) is not int and not (type(data) is float and data.is_integer()):
            raise ValidationError("Must be a whole number.")
        return int(data if self.cap is None else min(data, self.cap))


class Flag(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise ValidationError("Must be true or false.")
        return data


class Choice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str) or data not in self.choices:
            raise ValidationError(f"Must be one of {', '.join(self.choices)}.")
        return data


class Id(serializers.UUIDField):
    def to_internal_value(self, data: Any) -> uuid.UUID:
        if not isinstance(data, str):
            raise ValidationError("Must be a UUID.")
        return super().to_internal_value(data)


class Moment(serializers.DateTimeField):
    """A time with any offset, with none (UTC), or a bare date."""

    def to_internal_value(self, value: Any) -> datetime:
        try:
            moment = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+\2", value.upper()))
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (AttributeError, ValueError, OverflowError):
            raise ValidationError(
                "Must be a time such as 2026-03-01T09:30:00Z, or a date such as 2026-03-01."
            ) from None


class Until(Moment):
    """The end of a span. A bare date includes that whole day."""

    def to_internal_value(self, value: Any) -> datetime:
        moment = super().to_internal_value(value)
        try:
            return datetime.combine(date.fromisoformat(value.upper()), time.max, UTC)
        except ValueError:
            return moment


class Zone(Text):
    def __init__(self) -> None:
        help_text = 'Such as Europe/Oslo. Dates in the query, like "yesterday", are read in it.'
        super().__init__(max_length=100, required=False, help_text=help_text)

    def to_internal_value(self, data: Any) -> Any:
        try:
            return dates.zone_named(super().to_internal_value(data))
        except ValueError as error:
            raise ValidationError(f"It {error}.") from None


class Many(serializers.ListField):
    """A list. As text it is split at `separator`, and with `or_one` a string is a list of one."""

    # Describing every wrong item of a large batch would take seconds.
    MOST_WRONG = 20

    def __init__(self, *, separator: str | None = None, or_one: bool = False, **options: Any):
        super().__init__(**options)
        self.separator, self.or_one = separator, or_one

    def to_internal_value(self, data: Any) -> list[Any]:
        if self.or_one and isinstance(data, str):
            data = [data]
        if not isinstance(data, list):
            raise ValidationError("Must be a list.")
        if self.max_length is not None and len(data) > self.max_length:
            raise ValidationError(f"Must have at most {self.max_length:,} items.")
        return super().to_internal_value(data)

    def run_child_validation(self, data: Any) -> list[Any]:
        items, errors = [], {}
        for place, item in enumerate(data):
            try:
                items.append(self.child.run_validation(item))
            except ValidationError as error:
                errors[place] = error.detail
                if len(errors) == self.MOST_WRONG:
                    break
        if errors:
            raise ValidationError(errors)
        return items


def tags(**options: Any) -> Many:
    return Many(child=Text(max_length=limits.TAG_CHARS), max_length=limits.TAGS, **options)


@extend_schema_field(
    {"oneOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}
)
class Namespaces(Many):
    def __init__(self, **options: Any) -> None:
        child = Name(or_everything=True)
        super().__init__(child=child, max_length=limits.NAMESPACES, or_one=True, **options)


@extend_schema_field({"type": "object", "additionalProperties": True})
class Properties(serializers.Field[Any, Any, Any, Any]):
    """A JSON object of the caller's own."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise ValidationError("Must be an object.")
        check_json(data, limits.PROPERTIES_DEPTH, [limits.PROPERTIES_BYTES])
        text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
        if len(text.encode()) > limits.PROPERTIES_BYTES:
            raise ValidationError(_TOO_LARGE)
        return data


_TOO_LARGE = f"Must have at most {limits.PROPERTIES_BYTES:,} bytes as JSON."


def check_json(
    value: Any,
    levels: int,
    values_left: list[int],
    too_large: str = _TOO_LARGE,
    too_deep: str = f"Must be at most {limits.PROPERTIES_DEPTH} levels deep.",
    any_text: bool = False,
) -> None:
    # Each value takes at least a byte, which ends the walk of a huge object early.
    values_left[0] -= 1
    if values_left[0] < 0:
        raise ValidationError(too_large)
    if isinstance(value, str) and not any_text:
        check_text(value)
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValidationError("Must hold only finite numbers.")
    elif isinstance(value, dict | list):
        if not levels:
            raise ValidationError(too_deep)
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            check_json(part, levels - 1, values_left, too_large, too_deep, any_text)


class PropertyFilter(Properties):
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        wanted = super().to_internal_value(data)
        if len(wanted) > limits.PROPERTY_CONDITIONS:
            raise ValidationError(f"Must test at most {limits.PROPERTY_CONDITIONS} properties.")
        for name, tests in wanted.items():
            if isinstance(tests, dict) and not (tests and tests.keys() <= set(OPERATORS)):
                raise ValidationError(f"Test '{name}' with a value, or {', '.join(OPERATORS)}.")
            for operator, operand in tests.items() if isinstance(tests, dict) else ():
                if operator == "in" and not isinstance(operand, list):
                    raise ValidationError(f"'in' on '{name}' needs a list.")
                if operator in COMPARISONS and type(operand) not in (int, float, str):
                    raise ValidationError(f"'{operator}' on '{name}' needs a number or a string.")
        return wanted


@extend_schema_field({"type": "string"})
class PropertyFilterText(PropertyFilter):
    """The same in a URL, where it is JSON text."""
