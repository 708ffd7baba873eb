"""A memory as a candidate for the block, and what may not be shown without what."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.utils.functional import cached_property

from memories.models import Memory
from memories.ranking import cues
from memories.ranking.inputs import Vectors
from memories.search.turns import MemoryRow
from memories.text import messages
from memories.text.wording import Wording, wording_of
from memories.text.words import words_of
from memories.vocabulary import COMMIT_TAG, DISTILLED_TAG

# A memory is judged, and compared with others, by this much of its text.
COMPARED_CHARS = 2_000
# A long item of usual size is cut so that this many would fill the budget.
USUAL_ITEMS = 12


@dataclass(eq=False)
class Item:
    row: MemoryRow | Memory

    # From the search, if that found it.
    score: float | None = None
    similarity: float | None = None
    vector: Vectors | None = None
    is_standing: bool = False

    # The turn before it in its conversation and those after it, as far as they have been read.
    before: "Item | None" = None
    after: tuple["Item", ...] = ()
    has_neighbours: bool = False
    # The memories that are closest to it, with their cosines, if those were searched for.
    closest: tuple[tuple["Item", float], ...] = ()

    # The later statements that may correct it, once known. It comes with all or not at all.
    later: list["Item"] | None = None
    # The question that it answers, if it can't be understood without that.
    question: "Item | None" = None

    # Its share of the budget beside a usual item's, should it have to be cut.
    size: float = 1
    # Whether a cut gets the budget that is left in the end.
    grows: bool = False
    may_be_cut: bool = True

    def __post_init__(self) -> None:
        row = self.row
        self.is_commit, self.is_distilled = COMMIT_TAG in row.tags, DISTILLED_TAG in row.tags
        self.is_turn = bool(row.thread_id)
        # Its conversation, or else its own number.
        self.group: object = (row.namespace, row.thread_id) if self.is_turn else row.seq
        # When it got its present wording.
        self.stated_at: datetime = row.reworded_at or row.created_at
        self.order = (self.stated_at, row.seq)

    @property
    def id(self) -> UUID:
        return self.row.id

    @cached_property
    def text(self) -> str:
        words = words_of(self.row.content)
        label = f"{self.row.author}: " if self.row.author else ""
        return words.removeprefix(label).strip() or words

    @cached_property
    def by_assistant(self) -> bool:
        author = cues.author_key(self.row.author, self.row.content)
        if author in (cues.ASSISTANT, cues.USER):
            return author == cues.ASSISTANT
        return messages.is_assistants(self.row.message)

    @cached_property
    def speaker(self) -> str | bool:
        return self.row.author or self.by_assistant

    @cached_property
    def wording(self) -> Wording:
        row = self.row
        on_purpose = row.key or row.pinned or self.is_commit or self.is_distilled
        is_spoken = bool((self.is_turn or row.author) and not on_purpose)
        return wording_of(self.text[:COMPARED_CHARS], is_spoken)

    @property
    def terms(self) -> frozenset[str]:
        return self.wording.terms

    @cached_property
    def informs(self) -> bool:
        """False of small talk, of a mere question, and of an order whose time has passed."""
        # A key gives "yes" a meaning.
        if self.row.key or self.row.pinned:
            return bool(self.text)
        is_past = self.is_turn and self.wording.is_for_now and not self.by_assistant
        return bool(self.wording.told) and not is_past

    @property
    def labels(self) -> list[str | None]:
        return [
            "pinned" if self.row.pinned else None,
            "commit" if self.is_commit else None,
            "distilled" if self.is_distilled else None,
            self.row.author,
            self.row.key and f"key {self.row.key}",
        ]

    def with_later(self) -> list["Item"]:
        """The later statements that it can't be shown without, at any remove, and then itself."""
        found, waiting = {self: None}, [self]
        while waiting:
            new = [item for item in waiting.pop().later or () if item not in found]
            found.update(dict.fromkeys(new))
            waiting += new
        return sorted(found, key=lambda item: item.order, reverse=True)
