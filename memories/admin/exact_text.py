"""Finding exact text in every place that keeps some for a memory, and saying where it was found."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any

from django.db.models import BooleanField, ExpressionWrapper, F, Func, Q, TextField, Value
from django.db.models.functions import Cast
from django.db.models.lookups import IContains
from django.utils.text import smart_split, unescape_string_literal

from memories.models import Connection, Event, Feedback, Item, Memory, MemoryQuerySet

MOST_WORDS = 20
CONTENT = "its content"


def words_in(query: str) -> list[str]:
    """Its words, and its quoted phrases without the quotes."""
    return [
        unescape_string_literal(word) if len(word) > 1 and word[0] == word[-1] == '"' else word
        for word in list(smart_split(query))[:MOST_WORDS]
    ]


def containing(memories: MemoryQuerySet, query: str) -> MemoryQuerySet:
    """Those that hold every word and phrase of the query somewhere, in any letter case."""
    for word in words_in(query):
        memories = memories.filter(_any(place(word) for place in PLACES.values()))
    return memories


def note_places(memories: Sequence[Any], query: str) -> None:
    """Set `found_in` on each to the places, beside its content, that hold some of the query."""
    words, labels = words_in(query), [label for label in PLACES if label != CONTENT]
    tests = [ExpressionWrapper(_any(map(PLACES[label], words)), BooleanField()) for label in labels]
    rows = Memory.objects.filter(pk__in=[memory.id for memory in memories])
    found = {id: answers for id, *answers in rows.values_list("id", *tests)}
    for memory in memories:
        answers = zip(labels, found.get(memory.id, ()), strict=False)
        memory.found_in = [label for label, holds in answers if holds]


def _any(conditions: Iterable[Q]) -> Q:
    return reduce(or_, conditions)


def _in_text(columns: Sequence[str], word: str) -> Q:
    return _any(Q(**{f"{column}__icontains": word}) for column in columns)


def _in_json(column: Any, word: str) -> Q:
    """JSON escapes some characters, and twice in a tool's arguments, which are JSON within JSON."""
    spellings = {word}
    for _ in range(2):
        spellings |= {
            json.dumps(each, ensure_ascii=ascii_only)[1:-1]
            for each in spellings
            for ascii_only in (False, True)
        }
    return _any(Q(IContains(Cast(column, TextField()), each)) for each in sorted(spellings))


def _without_field_names(column: str) -> Func:
    """JSON text without names such as "content", which every message and every edit has."""
    arguments = Cast(column, TextField()), Value(r'(?<=[{,]) ?"[a-z_]+":'), Value(""), Value("g")
    return Func(*arguments, function="regexp_replace", output_field=TextField())


def _in_json_values(column: str, word: str) -> Q:
    # The first test is much the cheaper, and rules out nearly every row.
    return _in_json(F(column), word) & _in_json(_without_field_names(column), word)


def _in_item(word: str) -> Q:
    place = _in_text(["key"], word) | _in_json(F("path"), word)
    return Q(pk__in=Item.objects.filter(_in_json(F("value"), word) | place).values("pk"))


def _in_history(word: str) -> Q:
    edits = Event.objects.filter(_in_json_values("old", word), old__isnull=False)
    return Q(pk__in=edits.values("memory_id"))


def _in_description(word: str) -> Q:
    return Q(pk__in=Connection.objects.filter(description__icontains=word).values("source"))


def _in_question(word: str) -> Q:
    return Q(pk__in=Feedback.objects.filter(question__text__icontains=word).values("memory"))


PLACES: dict[str, Callable[[str], Q]] = {
    CONTENT: partial(_in_text, ["content"]),
    "the message as it was sent": partial(_in_json_values, "message"),
    "the item": _in_item,
    "its source": partial(_in_text, ["source"]),
    "its properties": partial(_in_json, F("properties")),
    "its tags": partial(_in_json, F("tags")),
    "its key, author or thread": partial(_in_text, ["key", "author", "thread_id"]),
    "its history": _in_history,
    "what it says of an entity": _in_description,
    "a question that it was marked for": _in_question,
}
