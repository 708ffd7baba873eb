"""The fields of a row, whatever the file calls them and however it spells their values."""

import hashlib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any

from memories.transfer.readers import dates, jsonfile
from memories.transfer.readers.source import BadLine, Line, Source, Values, folded, quoted

# Other names for a field, the most telling first.
OWNER = ("user_id", "owner_id", "owner", "username", "user")
CLOCKS = {
    "created_at": (
        *("created", "created_on", "created_date", "created_time", "date_created", "create_time"),
        *("creation_date", "creation_time", "inserted_at", "timestamp", "datetime", "date", "time"),
        "ts",
    ),
    "updated_at": (
        *("updated", "updated_on", "update_time", "date_updated", "last_updated", "modified_at"),
        *("modified", "date_modified", "last_modified"),
    ),
}
VECTORS = ("embedding", "embeddings", "vector")
WORDS = {"memory_type": ("short_term", "long_term"), "kind": ("episodic", "semantic")}
BECOME_PROPERTIES = "These fields become properties"
FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "on", "x", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "off", "falsch", "faux", "falso"), False),
}
# What programs write for no value. In a column of text, they are text.
NO_VALUE = {"null", "none", "n/a", "na", "nan", "#n/a", "-", "\\n"}

DECIMAL = re.compile(r"[+-]?(\d+(?:[.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' ])\d{3}(\1\d{3})*")


def is_no_value(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in NO_VALUE


def _number(text: str, whole: float = 1) -> float:
    """No column reaches 1,000 with a fraction, so a comma is a decimal one. `whole` is 100%."""
    digits = unicodedata.normalize("NFKC", text).lower().replace("−", "-")
    if not DECIMAL.fullmatch(bare := digits.removesuffix("%").strip()):
        raise ValueError(f"{quoted(text)} is not a number.")
    number = float(bare.replace(",", "."))
    return number * whole / 100 if digits.endswith("%") else number


def _seconds(text: str) -> float:
    digits = unicodedata.normalize("NFKC", text).replace("’", "'")
    return _number(re.sub(r"\D", "", digits) if _GROUPED.fullmatch(digits) else digits)


def _flag(text: str) -> bool:
    if text.lower() not in FLAGS:
        raise ValueError(f"{quoted(text)} is neither true nor false.")
    return FLAGS[text.lower()]


def snake_case(text: str) -> str:
    """`Created At`, `created-at` and `createdAt` as `created_at`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text).strip())
    return re.sub(r"[\s_-]+", "_", spaced.lower())


def _json(text: str, kind: type, called: str) -> Any:
    try:
        if isinstance(value := json.loads(text), kind) and not jsonfile.too_deep(value):
            return value
    except (ValueError, RecursionError):
        pass
    raise ValueError(f"{quoted(text)} is not a JSON {called}.")


def _tags(text: str) -> list[str]:
    if text.startswith("["):
        return _json(text, list, "list")
    return [tag.strip() for tag in re.split("[,;|\n]", text) if tag.strip()]


TEXTS = ("namespace", "source", "author", "thread_id", "key", "supersedes")
DATES = ("created_at", "updated_at", "expires_at")
FLAGGED = ("pinned", "auto_forget")
# How a value that is written as text is parsed. Each parser raises `ValueError`.
TYPED: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("importance", "salience", "decay_factor"), _number),
    **dict.fromkeys(("emotional_valence", "arousal"), _number),
    **dict.fromkeys(FLAGGED, _flag),
    **dict.fromkeys(("memory_type", "kind"), snake_case),
    "health": partial(_number, whole=100),
    "ttl": _seconds,
    "tags": _tags,
    "properties": partial(_json, kind=dict, called="object"),
}
FIELDS = {"content", "metadata", *TEXTS, *DATES, *TYPED}
_KNOWN = {folded(name) for name in FIELDS}


class Row:
    """The fields of a row that have no place yet. Letter case and word separators don't count."""

    def __init__(self, source: Source, line: Line, values: Values) -> None:
        self.source, self.line = source, line
        self.rest = {name: value for name, value in values.items() if value is not None}
        self._spellings = defaultdict(list)
        for name in values:
            self._spellings[folded(name)].append(name)
        # The properties that a reader sets on purpose.
        self.kept: Values = {}

    @property
    def is_foreign(self) -> bool:
        return not self._spellings.keys() <= _KNOWN

    def given(self, *wanted: str) -> Iterator[str]:
        """The row's own names for those of the wanted fields that have a value."""
        for field in wanted:
            for name in sorted(self._spellings.get(folded(field), ()), key=field.__ne__):
                value = self.rest.get(name, "")
                if not isinstance(value, str) or value.strip():
                    yield name
                else:
                    self.rest.pop(name, None)

    def take(self, *wanted: str) -> Any:
        return next((self.rest.pop(name) for name in self.given(*wanted)), None)

    def label(self, *wanted: str) -> Any:
        """A name or an id, which may have been written as a number."""
        return _as_text(self.take(*wanted))

    def text(self, field: str) -> str:
        if not isinstance(text := self.take(field), str):
            raise BadLine(self.line, f"{field}: Must be a string that isn't blank.")
        return text

    def typed(self, field: str, *others: str) -> Any:
        """A number, flag, list or object, also where it is written as text."""
        for name in self.given(field, *others):
            value = self.rest.pop(name)
            if field == "tags" and isinstance(value, list):
                return [_as_text(tag) for tag in value if tag is not None and str(tag).strip()]
            if not isinstance(value, str):
                return bool(value) if field in FLAGGED and value in (0, 1) else value
            if not is_no_value(value):
                with self._reading(name):
                    return TYPED[field](value.strip())
        return None

    def moment(self, field: str, *others: str, past: bool = True) -> datetime | None:
        """A field that only might be this date, such as `time`, may hold something else."""
        for name in self.given(field, *others):
            if is_no_value(value := self.rest[name]):
                del self.rest[name]
                continue
            guessed = folded(name) != folded(field)
            with self._reading(name), suppress(*[dates.NoDate] * guessed):
                moment = dates.moment(value, self.source.date_order, past=past)
                del self.rest[name]
                if guessed:
                    self.source.note(f"Read as {field}", name)
                return moment
            self.source.note(
                f"Not read as {field}, as it is no date", f"{name} in line {self.line}"
            )
        return None

    def clocks(self) -> Values:
        moments = {field: self.moment(field, *others) for field, others in CLOCKS.items()}
        return {field: moment.isoformat() for field, moment in moments.items() if moment}

    def owner(self, page: Values | None = None) -> Values:
        """The namespace of the row's owner, or else of its page's. The owner stays a property."""
        for row in (self, Row(self.source, self.line, page or {})):
            for name in row.given(*OWNER):
                if type(row.rest[name]) in (str, int) and not is_no_value(row.rest[name]):
                    owner = row.rest.pop(name)
                    self.kept["user_id" if folded(name) == "userid" else name] = owner
                    if name != "user_id":
                        self.source.note("Read as the owner, which names the namespace", name)
                    return {**place_of(owner, self.source), "unless_in_own": True}
        return {}

    def properties(self, dropped: Collection[str] = (), heading: str = BECOME_PROPERTIES) -> Any:
        """The row's `properties` and `metadata`, and beside them every field that is left."""
        for name in list(self.given(*dropped)):
            del self.rest[name]
        for name in list(self.given(*VECTORS)):
            if isinstance(self.rest[name], list):
                del self.rest[name]
                self.source.note("Left out, as vectors are computed anew", name)
        merged: Values = {}
        for part in [*self._objects("properties", "metadata"), self.kept, self.rest]:
            for name, value in part.items():
                free = next(n for n in _numbered(name) if n not in merged or merged[n] == value)
                merged.setdefault(free, value)
                if free != name:
                    self.source.note("Renamed, as two properties share a name", f"{name} to {free}")
        for name in self.rest:
            self.source.note(heading, name)
        return merged

    def _objects(self, *wanted: str) -> Iterator[Values]:
        for name in list(self.given(*wanted)):
            value = self.rest[name]
            if isinstance(value, str):
                with suppress(ValueError):
                    value = TYPED["properties"](value)
            if isinstance(value, dict) or value == []:
                del self.rest[name]
                yield value or {}

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise BadLine(self.line, f"{name}: {error}") from None


def _as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, float) else value


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in count(2))


def body(row: Row, page: Values | None = None, heading: str = BECOME_PROPERTIES) -> Values:
    """The row as a body for `POST /memories`."""
    placed = {"content": row.label("content") or "", **row.clocks()}
    placed |= {field: row.label(field) for field in TEXTS}
    for field in TYPED:
        if field != "properties" and not _is_foreign_word(row, field):
            placed[field] = row.typed(field)
    if expires_at := row.moment("expires_at", past=False):
        placed["expires_at"] = expires_at.isoformat()
    if placed["namespace"] is None:
        placed |= row.owner(page)
    return {**placed, "properties": row.properties(heading=heading) or None}


def _is_foreign_word(row: Row, field: str) -> bool:
    """Another program has its own kinds. Among Remem's fields alone, it is a slip, and refused."""
    if field not in WORDS or not row.is_foreign:
        return False
    return any(snake_case(str(row.rest[name])) not in WORDS[field] for name in row.given(field))


def place_of(owner: object, source: Source) -> Values:
    """An owner's namespace: the id itself if it can be, and else one that no other id maps to."""
    from memories import access  # with Django, which would slow the start of every command

    if (name := str(owner)) in (access.SHARED, access.DEFAULT_ACTOR):
        source.warn(
            f"Others read the namespace {name}, so the owner of that name gets {_respelled(name)}."
            f" To import into {name}, add --namespace {name}."
        )
        # Earlier releases took the name as it was.
        return {"namespace": _respelled(name), "unless_in": name}
    if access.NAME.fullmatch(name):
        return {"namespace": name}
    source.warn(
        "Some owners' ids aren't valid as namespaces, and were respelled. A property has each as"
        " it was."
    )
    return {"namespace": _respelled(name)}


def _respelled(name: str) -> str:
    readable = "-".join(re.findall("[A-Za-z0-9]+", name))[:100] or "user"
    return f"{readable}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:12]}"
