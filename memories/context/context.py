"""The context block: what an agent should know now, as text for its prompt."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from itertools import chain

from django.conf import settings

from memories import db
from memories.access import Caller
from memories.context import corrections, overview, prompt, repeats
from memories.context.answers import Answers
from memories.context.block import Block, Ranking, Timeline
from memories.context.facts import Facts
from memories.context.items import Item
from memories.context.likeness import Likeness
from memories.context.prompt import Prompt
from memories.context.reader import Reader
from memories.context.request import Request
from memories.models import Recall
from memories.reading import replicas
from memories.search import records, use
from memories.search.engine import Hit
from memories.text import small_talk
from memories.text.terms import query_terms
from memories.text.words import words_of

# Shares of the budget that a list may take while others are waiting for theirs.
PINNED_SHARE, WISHES_SHARE = 1 / 2, 1 / 4
# A start tells how the last conversations ended in at most this many tokens.
RECENT_TOKENS = 300


@dataclass(frozen=True, slots=True)
class Context:
    block: Block
    degraded: bool = False


def context(request: Request, *, by: Caller, now: datetime) -> Context:
    """`preview`, after which what it shows is on record and counts as found."""
    made = preview(request, by=by, now=now)
    given = [(item.row, item.score) for item in made.block.items]
    record = records.new(Recall.Kind.CONTEXT, given, request.filters, by=by, now=now)
    record.thread_id, record.session = request.thread_id or None, request.session
    record.started_over, record.tokens = request.start_over, made.block.tokens
    use.note_recall(record, [item.row for item in made.block.items])
    return made


def preview(request: Request, *, by: Caller, now: datetime) -> Context:
    """The block, without changing anything."""
    # From the primary, since a replica may lack the session's latest record.
    held = prompt.of(request, by=by, now=now)
    return replicas.read(
        lambda: _compose(Reader(request, by, now), held), request.filters.namespace, by
    )


def as_lines(hits: Sequence[Hit], query: str, max_tokens: int, zone: tzinfo | None = None) -> Block:
    """A search's results as lines for a model, best first."""
    page = Ranking(max_tokens, None, query_terms(query), zone or settings.REMEM_TIMEZONE)
    page.take([Item(hit.memory, grows=True) for hit in hits])
    return page.close()


def _compose(reader: Reader, held: Prompt) -> Context:
    request, query = reader.request, words_of(reader.request.query).strip()

    def new_page() -> Timeline:
        page = Timeline(
            request.max_tokens, request.max_bytes, query_terms(query), request.zone, held.holds
        )
        page.open(request.as_of or reader.now)
        return page

    if not request.query.strip():
        with db.using_indexes():
            return Context(_start(reader, new_page).close())
    page, is_trivial = new_page(), small_talk.is_trivial_prompt(query)
    about_the_store = overview.for_question(query)
    if is_trivial and request.session and not about_the_store:
        return Context(page.close())
    # Before the transaction, since a remote embedder can take seconds.
    answers = None if is_trivial or about_the_store else Answers(query, reader)
    with db.using_indexes():
        pinned = overview.pinned(reader)
        page.take(pinned, PINNED_SHARE)
        page.take(prompt.changes(held, reader))
        if about_the_store:
            items = about_the_store(reader)
            page.take(_examiner(reader, items)(items))
        page.take(answers or ())
        page.take(pinned)
    return Context(page.close(), bool(answers and answers.degraded))


def _start(reader: Reader, new_page: Callable[[], Timeline]) -> Timeline:
    """All notes if they fit, or else those that matter most. Then what is worth having of chats."""
    pinned, notes = overview.pinned(reader), overview.notes(reader)
    wishes, recent = overview.lasting_wishes(reader), overview.recent_turns(reader)
    for note in notes:
        # A session gets a memory once, so a note that doesn't fit whole waits for its prompt.
        note.may_be_cut, note.grows = note.row.pinned or not reader.request.session, True
    examined = _examiner(reader, notes + wishes + recent)
    page = new_page()
    page.take(chain(pinned, examined(notes)))
    if page.left_out and (pinned or wishes):
        page = new_page()
        page.take(pinned, PINNED_SHARE)
        page.take(examined(wishes), WISHES_SHARE)
        page.take(examined(notes))
        page.take(pinned)
    page.take(examined(wishes), 1 / 2 if recent else 1)
    page.take(examined(recent), min(1, RECENT_TOKENS / max(page.room, 1)))
    page.take(examined(wishes))
    return page


def _examiner(reader: Reader, items: list[Item]) -> Callable[[list[Item]], Iterator[Item]]:
    """Goes through some of these items, which no search found, and gives each its corrections.

    It leaves out repeats, and the turns that have distilled facts.
    """
    reader.read_turns_around(items)
    facts = Facts(items, reader)
    distilled = facts.of_turn
    among = Likeness([item for item in dict.fromkeys(items) if item not in distilled])

    def examined(some: list[Item]) -> Iterator[Item]:
        for item in (repeats.best_of(each, among) for each in some if each not in distilled):
            if item.by_assistant and item.before and item.before.wording.asked:
                item.question = item.before
            corrections.link(item, among, facts.turn_of.get(item))
            yield item

    return examined
