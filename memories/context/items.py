"""A memory as a candidate for the block, and what may not be shown without what."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from uuid import UUID

from memories.ranking import cues
from memories.ranking.inputs import Vectors
from memories.search.turns import MemoryRow
from memories.text import messages
from memories.text.wording import Wording, wording_of
from memories.text.words import words_of
from memories.vocabulary import COMMIT_TAG, DISTILLED_TAG

# Two memories are compared by this much of their text.
COMPARED_CHARS = 2_000
# A long item of usual size is cut so that this many would fill the budget.
USUAL_ITEMS = 12


@dataclass(eq=False)
class Item:
    row: MemoryRow
    # From the search, if that found it.
    score: float | None = None
    similarity: float | None = None
    is_standing: bool = False
    vector: Vectors | None = None
    # The later statements that may correct it. It is shown with all of them or not at all.
    later: list["Item"] | None = None
    # The question that it answers, if it can't be understood without that.
    question: "Item | None" = None
    # The turn before it in its conversation and those after it, once they have been read.
    before: "Item | None" = None
    after: list["Item"] = field(default_factory=list)
    has_neighbours: bool = False
    # Its share of the budget beside a usual item's, should it have to be cut.
    size: float = 1
    # Whether a cut gets the budget that is left in the end.
    grows: bool = False
    may_be_cut: bool = True

    @property
    def id(self) -> UUID:
        return self.row.id

    @cached_property
    def text(self) -> str:
        words = words_of(self.row.content)
        return words.removeprefix(f"{self.row.author}: ").strip() or words

    @cached_property
    def lower(self) -> str:
        return self.text.lower()

    @property
    def stated_at(self) -> datetime:
        """When it got its present wording."""
        return self.row.reworded_at or self.row.created_at

    @cached_property
    def order(self) -> tuple[datetime, int]:
        return self.stated_at, self.row.seq

    @cached_property
    def is_turn(self) -> bool:
        return bool(self.row.thread_id) and DISTILLED_TAG not in self.row.tags

    @property
    def is_commit(self) -> bool:
        return COMMIT_TAG in self.row.tags

    @cached_property
    def conversation(self) -> tuple[str, str | None] | None:
        return (self.row.namespace, self.row.thread_id) if self.is_turn else None

    @cached_property
    def group(self) -> object:
        """Its conversation, or else itself."""
        return self.conversation or self

    @property
    def speaker(self) -> tuple[str | None, bool]:
        return self.row.author, self.by_assistant

    @cached_property
    def by_assistant(self) -> bool:
        author = cues.author_key(self.row.author, self.row.content)
        if author in (cues.ASSISTANT, cues.USER):
            return author == cues.ASSISTANT
        return messages.is_assistants(self.row.message)

    @cached_property
    def wording(self) -> Wording:
        on_purpose = self.row.key or self.row.pinned
        is_spoken = self.is_turn or bool(self.row.author and not self.is_commit)
        return wording_of(self.text[:COMPARED_CHARS], is_spoken and not on_purpose)

    @property
    def informs(self) -> bool:
        # A key gives "yes" a meaning.
        return bool(self.text and (self.row.key or self.row.pinned or self.wording.told))

    @property
    def terms(self) -> frozenset[str]:
        return self.wording.terms

    @property
    def labels(self) -> list[str | None]:
        row = self.row
        return [
            "pinned" if row.pinned else None,
            "commit" if self.is_commit else None,
            "distilled" if DISTILLED_TAG in row.tags else None,
            row.author,
            row.key and f"key {row.key}",
        ]

    def with_later(self) -> list["Item"]:
        """The later statements that it can't be shown without, at any remove, and then itself."""
        found, waiting = {self: None}, [self]
        while waiting:
            new = [item for item in waiting.pop().later or () if item not in found]
            found.update(dict.fromkeys(new))
            waiting += new
        return sorted(found, key=lambda item: item.order, reverse=True)
