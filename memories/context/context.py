"""The context block: what an agent should know now, as text for its prompt."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from itertools import chain, zip_longest
from uuid import UUID

from django.conf import settings

from memories import db
from memories.access import Caller
from memories.context import block, sources
from memories.context.block import Block, Item, Share
from memories.filters import Filters
from memories.models import Recall
from memories.ranking import cues
from memories.ranking.query import Mode, Query
from memories.reading import replicas
from memories.search import notes, recall, records, use
from memories.search.engine import Hit
from memories.search.notes import Note
from memories.text import traits
from memories.text.terms import query_terms

PARTS = PINNED, STANDING, RELEVANT, RECENT = ("Pinned", "Standing", "Relevant", "Recent")

DEFAULT_TOKENS, TURNS_IN_HAND = 1_000, 10
# Hardly an item takes fewer tokens, which tells how many are worth reading.
SMALLEST_ITEM, MOST_ITEMS = 35, 200
# A result with the first score shows that the query is answered, and those down to the second
# then come too. Below the usual `min_score`, as a missing answer costs more than a stray line.
ANSWERED, WEAKEST = 0.25, 0.12
# A preference shares few words with the request that it should steer. So near the top it needs
# less, and a short one needs no answer beside it if it leads, or if the query wants something done.
WEAKEST_STANDING, NEAR_THE_TOP, PLAIN_STATEMENT_CHARS = 0.06, 5, 120
# Recent takes the ends of a few threads, in turns with the notes that lie in none.
RECENT_IN_VIEW, RECENT_THREADS, RECENT_TURNS, RECENT_NOTES, AT_A_TIME = 100, 3, 8, 20, 2

# Such a question shares no word with its answer.
_CATCHING_UP = re.compile(
    r"\b(?:where (?:were|was|are) (?:we|i)\b(?=\W*$| with| on)|le(?:ft|ave) off|catch me up"
    r"|where (?:did (?:we|i) (?:stop|get to)|(?:we|i) (?:stopped|were))(?=\W*$)"
    r"|what (?:was|were|am|are|have|had) (?:i|we) (?:been |last )?(?:working on|doing(?=\W*$))"
    r"|what did (?:i|we) (?:do|work on|talk about|discuss) last(?: time)?(?=\W*$))",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Request:
    query: str = ""
    max_tokens: int = DEFAULT_TOKENS
    filters: Filters = field(default_factory=Filters)
    # The conversation in progress, and how many of its last messages the caller has in hand.
    thread_id: str | None = None
    last: int = TURNS_IN_HAND
    session: str | None = None
    start_over: bool = False
    max_chars: int | None = None
    as_of: datetime | None = None
    timezone: tzinfo | None = None

    @property
    def most_items(self) -> int:
        return min(self.max_tokens // SMALLEST_ITEM + 1, MOST_ITEMS)


@dataclass(frozen=True, slots=True)
class Context:
    block: Block
    # The results of the query that it shows.
    hits: list[Hit]
    degraded: bool


def context(request: Request, *, by: Caller, now: datetime) -> Context:
    """`preview`, after which what answered the query counts as found."""
    made = preview(request, by=by, now=now)
    use.mark_found([hit.memory for hit in made.hits if hit.score >= WEAKEST], now)
    given = [(hit.memory, hit.score) for hit in made.hits]
    record = records.new(Recall.Kind.CONTEXT, given, request.filters, by=by, now=now)
    record.thread_id, record.session = request.thread_id or None, request.session
    record.started_over, record.tokens = request.start_over, made.block.tokens
    record.save()
    return made


def preview(request: Request, *, by: Caller, now: datetime) -> Context:
    """The block, without changing anything."""
    return replicas.read(lambda: _made(request, by, now), request.filters.namespace, by)


def _made(request: Request, by: Caller, now: datetime) -> Context:
    hits, degraded = _strong_hits(request, by, now) if request.query.strip() else ([], False)
    shares = _shares(request, hits, by, now)
    made = block.fill(
        shares,
        max_tokens=request.max_tokens,
        terms=query_terms(request.query),
        zone=request.timezone or settings.REMEM_TIMEZONE,
        parts=PARTS,
        in_order_of_time=RECENT,
    )
    shown = set(made.memory_ids)
    return Context(made, [hit for hit in hits if hit.memory.id in shown], degraded)


def _strong_hits(request: Request, by: Caller, now: datetime) -> tuple[list[Hit], bool]:
    found = recall.preview(
        request.query,
        # Enough to have some left should the turns in hand lead the results.
        limit=max(request.most_items, 2 * TURNS_IN_HAND),
        filters=request.filters,
        as_of=request.as_of,
        timezone=request.timezone,
        by=by,
        now=now,
    )
    is_request = Query.parse(request.query, now).mode == Mode.REQUEST
    if any(hit.score >= ANSWERED for hit in found.hits):
        least = 0 if is_request else WEAKEST_STANDING
        strong = [
            hit
            for place, hit in enumerate(found.hits)
            if hit.score >= (least if hit.standing and place < NEAR_THE_TOP else WEAKEST)
        ]
    elif is_request:
        near = found.hits[:NEAR_THE_TOP]
        strong = [hit for hit in near if _is_plain_standing(hit) and hit.score >= WEAKEST_STANDING]
    else:
        strong = [hit for hit in found.hits[:1] if _is_plain_standing(hit) and hit.score >= WEAKEST]
    return strong, found.degraded


def _is_plain_standing(hit: Hit) -> bool:
    return hit.standing and len(hit.content) <= PLAIN_STATEMENT_CHARS


def _shares(request: Request, hits: list[Hit], by: Caller, now: datetime) -> list[Share]:
    source, count = sources.Source(request.filters, request.as_of, by, now), request.most_items
    unasked = not request.query.strip()
    in_threads = [hit.memory.seq for hit in hits if hit.memory.thread_id]
    with db.pipeline():
        pinned = source.latest(sources.PINNED, count)
        in_hand = source.last_turns(request.thread_id, request.last)
        before = notes.around(in_threads, before=1, after=0, as_of=request.as_of, now=now)
        lists: list[sources.Waiting] = [list] * 4
        if unasked or _CATCHING_UP.search(request.query):
            lists[:2] = (
                source.latest(sources.ANY, RECENT_IN_VIEW),
                source.latest(sources.LOOSE, RECENT_NOTES),
            )
        if unasked:
            lists[2:] = source.latest(sources.KEYED, count), source.standing(count)
    latest, loose, keyed, standing = (rows() for rows in lists)
    items = _Items(in_hand())
    answers = items.of_hits(hits, before()[0])
    return [
        Share(answers, weight=3),
        Share(items.of(pinned(), PINNED), weight=2),
        Share(items.of(_by_turns(standing, keyed), STANDING), weight=2),
        Share(items.of(_recent(latest, loose, items.in_hand, by), RECENT), weight=3),
    ]


def _by_turns(*lists: Sequence[Note]) -> list[Note]:
    return [note for note in chain(*zip_longest(*lists)) if note]


def _recent(latest: list[Note], loose: list[Note], in_hand: set[UUID], by: Caller) -> list[Note]:
    """Newest first, but so that one long conversation doesn't bury a handoff note."""
    turns = [note for note in latest if note.thread_id and note.id not in in_hand]
    threads = list(dict.fromkeys((note.namespace, note.thread_id) for note in turns))
    seen: Counter[tuple[str, str | None]] = Counter()
    ranks = {}
    for note in chain(turns, loose):
        group = note.namespace, note.thread_id
        if not note.thread_id or (group in threads[:RECENT_THREADS] and seen[group] < RECENT_TURNS):
            ranks[note] = (
                note.namespace != by.scope,
                seen[group] // AT_A_TIME,
                -note.created_at.timestamp(),
            )
            seen[group] += 1
    return sorted(ranks, key=ranks.__getitem__)


@dataclass
class _Items:
    """One item for each memory, in the part that claims it first."""

    in_hand: set[UUID]
    by_id: dict[UUID, Item] = field(default_factory=dict)

    def of(self, found: Iterable[Note], part: str) -> deque[Item]:
        new = (note for note in found if note.pinned or note.id not in self.in_hand)
        return deque(self.by_id.setdefault(note.id, _item(note, part)) for note in new)

    def of_hits(self, hits: Sequence[Hit], before: notes.Turns) -> deque[Item]:
        items: deque[Item] = deque()
        for hit in hits:
            is_standing = hit.standing or hit.memory.key is not None
            items += self.of([Note.of(hit.memory)], STANDING if is_standing else RELEVANT)
        for hit in hits:
            if item := self.by_id.get(hit.memory.id):
                item.outdated = hit.outdated_by is not None
                item.successor = self.by_id.get(hit.outdated_by) if hit.outdated_by else None
                item.preferred = _is_standing if hit.standing else None
                for turn in before[item.note.seq]:
                    if _answers(item.note, turn) and turn.id not in self.in_hand:
                        asking = Item(turn, item.part, size=0.5, preferred=traits.asks)
                        item.question = self.by_id.get(turn.id, asking)
        if items:
            items[0].size = max(items[0].size, 2)
        return items


def _item(note: Note, part: str) -> Item:
    if note.pinned:
        return Item(note, PINNED, size=3)
    return Item(note, part, preferred=_is_standing if part == STANDING else None)


def _is_standing(sentence: str) -> bool:
    return bool(traits.of(sentence) & traits.STANDING)


def _answers(note: Note, before: Note) -> bool:
    if note.author and note.author == before.author:
        return False
    return cues.author_key(note.author, note.content) == cues.ASSISTANT or traits.asks(
        before.content
    )
