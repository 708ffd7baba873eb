"""Choosing what to show without a search: at a start, and for questions about the store itself.

Each function gives its items in the order of their claim on the budget.
"""

import re
from collections import Counter
from collections.abc import Callable
from datetime import timedelta
from itertools import chain

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef, Q

from memories.context.items import Item
from memories.context.reader import Reader
from memories.models import Entry, Namespace
from memories.text import small_talk, traits
from memories.vocabulary import COMMIT_TAG, DISTILLED_TAG

# How many of a namespace's latest notes, and of its latest turns of each kind, are weighed.
NOTES_IN_VIEW, TURNS_IN_VIEW = 2_000, 200
# The newest few notes come before more important ones, since one may be a handoff.
NEWEST_NOTES = 3
RECENT_THREADS, RECENT_TURNS = 3, 6
# For a client's clock. What is dated further ahead isn't recent.
LEEWAY = timedelta(days=1)

# Each of these has an index of its own.
NOTES = (
    Q(thread_id=None) | Q(thread_id=""),
    Q(key__isnull=False, state="live"),
    Q(tags__contains=[DISTILLED_TAG]),
)
NEWEST_FIRST = ("-created_at", "-seq")

_CATCHING_UP = re.compile(
    r"\b(?:where (?:were|was|are) (?:we|i)\b(?=\W{0,9}$| with| on)|le(?:ft|ave) off|catch me up"
    r"|where (?:did (?:we|i) (?:stop|get to)|(?:we|i) (?:stopped|were))(?=\W{0,9}$)"
    r"|what (?:was|were|am|are|have|had) (?:i|we) (?:been |last )?(?:working on|doing(?=\W{0,9}$))"
    r"|what did (?:i|we) (?:do|work on|talk about|discuss) last(?: time)?(?=\W{0,9}$))",
    re.IGNORECASE,
)
_ABOUT_THE_USER = re.compile(
    r"\b(?:(?:know|remember|recall|learn\w{0,3}|stored?|saved?|have|got|told you|tell me|tell you"
    r"|everything|anything|facts|information) (?:about|on|of) (?:me|myself|the user)\b(?!['’])"
    r"|who (?:am i|i am|is the user)\b|describe (?:me|myself|the user)\b(?!['’])"
    r"|(?:you|what do you) (?:still )?(?:remember|know)(?: me)?(?=\W{0,9}$))",
    re.IGNORECASE,
)
_NO_SUBJECT = frozenset(
    """remind remember recall tell told show list give summarize summarise summary saved stored
    last yesterday earlier previously previous recently session week pick resume currently
    already personally personal details facts memory memories""".split()  # noqa: SIM905
)


def pinned(reader: Reader) -> list[Item]:
    found = reader.read_pinned()
    for item in found:
        item.size, item.grows = 3, True
    return _nearest_first(found, reader)


def notes(reader: Reader) -> list[Item]:
    """What was stored on purpose: the newest, then rules and keyed facts, then by importance."""
    on_purpose = reader.memories.filter(entity=None).exclude(tags__contains=[COMMIT_TAG])
    latest = on_purpose.order_by(*NEWEST_FIRST).values_list(
        "seq", "namespace", "created_at", "key", "importance", "access_count", named=True
    )
    lists = (latest.filter(part, kind)[:NOTES_IN_VIEW] for part in _parts(reader) for kind in NOTES)
    in_view = sorted(set(chain(*lists)), key=lambda note: (note.created_at, note.seq), reverse=True)
    is_near = {note: note.namespace == reader.by.home for note in in_view}
    recent = [note for note in in_view if note.created_at <= reader.now + LEEWAY]
    newest = sorted(recent, key=is_near.__getitem__, reverse=True)[:NEWEST_NOTES]
    rules = Entry.objects.filter(seq__in=[note.seq for note in in_view], standing=True)
    rule_seqs = set(rules.values_list("seq", flat=True))
    in_view.sort(
        key=lambda note: (
            note in newest,
            note.seq in rule_seqs or note.key is not None,
            is_near[note],
            round(note.importance, 1),
            note.access_count,
        ),
        reverse=True,
    )
    place = {note.seq: n for n, note in enumerate(in_view[: reader.request.most_items])}
    found = reader.read(reader.memories.filter(seq__in=place), len(place))
    return sorted((item for item in found if item.informs), key=lambda item: place[item.row.seq])


def lasting_wishes(reader: Reader) -> list[Item]:
    """The turns in which the user asks for something for good, or states a preference."""
    spaces = Namespace.objects.filter(reader.by.reading(reader.request.filters.namespace, "name"))
    standing = Entry.objects.filter(standing=True, current=True)
    # With a plain equality, the primary key would give this order too, through every namespace.
    own = standing.filter(namespace__range=(OuterRef("id"), OuterRef("id")))
    latest = own.order_by("-namespace", "-seq").values("seq")[:TURNS_IN_VIEW]
    seqs = chain(*spaces.values_list(ArraySubquery(latest), flat=True))
    turns = reader.memories.filter(seq__in=sorted(seqs)[-NOTES_IN_VIEW:], thread_id__gt="")
    found = [
        item
        for item in reader.read(turns, NOTES_IN_VIEW)
        if not item.by_assistant and traits.holds_for_good(item.text)
    ]
    found.sort(key=lambda item: (traits.of(item.text) & traits.RULE, item.order), reverse=True)
    return _nearest_first(found, reader)[: reader.request.most_items]


def recent_turns(reader: Reader) -> list[Item]:
    """The ends of the latest few conversations, taking turns so that a long one buries no other."""
    ranks: dict[Item, int] = {}
    taken: Counter[object] = Counter()
    for item in _latest_turns(reader, Q()):
        is_wanted = item.group in taken or len(taken) < RECENT_THREADS
        if is_wanted and taken[item.group] < RECENT_TURNS and _is_news(item):
            ranks[item] = taken[item.group] // 2
            taken[item.group] += 1
    return sorted(ranks, key=ranks.__getitem__)


def for_question(query: str) -> Callable[[Reader], list[Item]] | None:
    """How to answer a query that has no subject to search for, if it is one of the known kinds."""
    for pattern, answer in ((_ABOUT_THE_USER, _about_the_user), (_CATCHING_UP, _latest_work)):
        rest, matches = pattern.subn(" ", query)
        # "Who am I meeting on Friday?" has a subject.
        if matches and set(small_talk.informative_words(rest)) <= _NO_SUBJECT:
            return answer
    return None


def _about_the_user(reader: Reader) -> list[Item]:
    """The notes and distilled facts, and then the turns in which the user speaks of themselves."""
    turns = _latest_turns(reader, Q(content__iregex=r"\m(i|my|we|our)\M"))
    own = [e for e in turns if not e.by_assistant and e.wording.is_personal and _is_news(e)]
    return notes(reader) + own


def _latest_work(reader: Reader) -> list[Item]:
    return notes(reader)[:NEWEST_NOTES] + recent_turns(reader)


def _latest_turns(reader: Reader, condition: Q) -> list[Item]:
    turns = reader.memories.filter(condition, thread_id__gt="", created_at__lte=reader.now + LEEWAY)
    lists = (turns.filter(part).order_by(*NEWEST_FIRST) for part in _parts(reader))
    found = [item for each in lists for item in reader.read(each, TURNS_IN_VIEW)]
    return _nearest_first(sorted(found, key=lambda item: item.order, reverse=True), reader)


def _is_news(turn: Item) -> bool:
    return turn.informs and (turn.by_assistant or not traits.is_passing_order(turn.text))


def _parts(reader: Reader) -> list[Q]:
    """A condition for each namespace, since an index gives the latest rows of one at a time."""
    names = reader.by.readable(reader.request.filters.namespace)
    return [Q(namespace=name) for name in names] if names else [Q()]


def _nearest_first(items: list[Item], reader: Reader) -> list[Item]:
    return sorted(items, key=lambda item: item.row.namespace != reader.by.home)
