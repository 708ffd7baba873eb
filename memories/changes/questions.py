"""Keeps text that is erased from living on in the questions that came with feedback.

A question that quotes it is blanked. It keeps its vector, so its feedback goes on counting.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from uuid import UUID

from django.db.models import Exists, OuterRef, Q

from memories import db
from memories.access import SHARED, USER_MARK, Caller
from memories.models import Event, Feedback, Memory, Question
from memories.text.terms import UNSPACED, document_terms
from memories.vocabulary import EventType

# One text quotes another if they share this many words in a row, or all words of the shorter.
QUOTE_WORDS = 5
_WORD = re.compile(rf"[^\W_{UNSPACED}]+|[{UNSPACED}]")


def forget(doomed: Collection[Memory], by: Caller) -> None:
    """Before these memories are erased: delete their own questions, and blank those that quote."""
    edits = Event.objects.filter(memory_id__in=[m.id for m in doomed], old__has_key="content")
    earlier_texts = [str(text) for text in edits.values_list("old__content", flat=True)]
    _forget_judged({memory.id: memory for memory in doomed}, earlier_texts)
    blank_quotes([*(memory.content for memory in doomed), *earlier_texts], doomed, by)


def _forget_judged(doomed: dict[UUID, Memory], earlier_texts: list[str]) -> None:
    """A question that one of them was judged for may give it away with a single word."""
    theirs = Feedback.objects.filter(memory__in=doomed, question__isnull=False)
    judged = defaultdict(list)
    for question_id, memory_id in theirs.values_list("question", "memory").distinct():
        judged[question_id].append(doomed[memory_id].content)
    others = Feedback.objects.filter(question=OuterRef("pk")).exclude(memory__in=doomed)
    Question.objects.filter(~Exists(others), pk__in=judged).delete()
    if not (shared := list(Question.objects.filter(pk__in=judged).exclude(text=""))):
        return
    # A question on one value of a fact, or on an edited memory, may quote what came before.
    values = [memory.content for memory in doomed.values() if memory.key or memory.superseded_by]
    past = _terms([*earlier_texts, *values])
    for question in shared:
        staying = Memory.objects.filter(feedback__question=question).exclude(pk__in=doomed)
        quoted = _terms([question.text]) & (_terms(judged[question.pk]) | past)
        if quoted - _terms(staying.values_list("content", flat=True)):
            _blank([question])


def blank_quotes(texts: Sequence[str], memories: Collection[Memory], by: Caller) -> None:
    """Blank the questions that quote one of `texts`, which these memories are losing.

    Beyond the memories' own namespaces, only questions that their writers asked are looked at.
    """
    created = Event.objects.filter(memory_id__in=[m.id for m in memories], type=EventType.CREATED)
    writers = {by.actor, *created.values_list("actor", flat=True)}
    asked_by_writer = Exists(Feedback.objects.filter(question=OuterRef("pk"), actor__in=writers))
    word_for_word = Q(digest__in=list(map(Question.digest_of, texts)), namespace__lt=USER_MARK)
    within_reach = Q(namespace__in={SHARED, *writers}) | word_for_word
    candidates = Question.objects.filter(
        Q(namespace__in={memory.namespace for memory in memories}) | within_reach & asked_by_writer
    )
    asked = {each: _words(each.text) for each in candidates.exclude(text="").only("text")}
    if not asked:
        return
    wanted = {run for words in asked.values() for run in _longest_runs(words)}
    found, short_texts = set(), set()
    for words in map(_words, texts):
        found |= wanted.intersection(_runs(words))
        if len(words) < QUOTE_WORDS:
            short_texts.add(tuple(words))
    _blank(
        [
            question
            for question, words in asked.items()
            if not (found.isdisjoint(_longest_runs(words)) and short_texts.isdisjoint(_runs(words)))
        ]
    )


def _blank(questions: list[Question]) -> None:
    for question in questions:
        question.text, question.digest = "", secrets.token_hex()
    db.update(questions, ["text", "digest"])


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold()) or text.split()


def _runs(words: list[str], shortest: int = 1) -> Iterator[tuple[str, ...]]:
    """Each run of neighbouring words, from the `shortest` to a quote's length."""
    for size in range(shortest, QUOTE_WORDS + 1):
        yield from zip(*(words[start:] for start in range(size)), strict=False)


def _longest_runs(words: list[str]) -> Iterator[tuple[str, ...]]:
    return _runs(words, min(len(words), QUOTE_WORDS))


def _terms(texts: Iterable[str]) -> set[str]:
    return {term for text in texts for term in document_terms(text)}
