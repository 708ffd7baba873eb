"""What a context block asks of a text's wording, each worked out once."""

import re
from dataclasses import dataclass
from functools import lru_cache

from django.utils.functional import cached_property

from memories.text import small_talk, traits
from memories.text.terms import document_terms

_NEGATION = re.compile(r"\b(?:not?|never|cannot|without)\b|n['’]t\b", re.IGNORECASE)
_REVERSAL = re.compile(r"\b(?:used to|remov\w{1,3}|revert\w{0,3}|amend\w{0,4})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Wording:
    text: str
    # Whether it is a turn of a conversation, and wasn't stored on purpose.
    is_spoken: bool

    @cached_property
    def told(self) -> str:
        """What it tells. That is nothing for small talk, and for a turn that only asks."""
        if self.is_spoken:
            return small_talk.statements(self.text)
        return "" if small_talk.is_bare_courtesy(self.text) else self.text

    @property
    def opens_with_small_talk(self) -> bool:
        return self.told[:20] != self.text[:20]

    @cached_property
    def all_terms(self) -> frozenset[str]:
        return frozenset(document_terms(self.told))

    @cached_property
    def terms(self) -> frozenset[str]:
        """Without everyday words such as "like" and "good"."""
        return self.all_terms - small_talk.EMPTY_TERMS

    @cached_property
    def asked(self) -> frozenset[str]:
        """The terms of its questions."""
        return small_talk.informative_terms(small_talk.questions(self.text))

    @cached_property
    def particulars(self) -> set[str]:
        return small_talk.particulars(self.told)

    @cached_property
    def is_personal(self) -> bool:
        return traits.speaks_of_oneself(self.told)

    @cached_property
    def is_liking(self) -> bool:
        return traits.is_liking(self.told, own=self.is_spoken)

    @cached_property
    def is_for_now(self) -> bool:
        return traits.is_for_now(self.told)

    @cached_property
    def negates(self) -> bool:
        return bool(_NEGATION.search(self.told))

    @cached_property
    def objects(self) -> bool:
        return small_talk.objects(self.text)

    @cached_property
    def retracts(self) -> bool:
        return small_talk.retracts(self.text)

    @cached_property
    def changed(self) -> frozenset[str]:
        """The terms of the sentences that deny something or tell of a change."""
        patterns = (_NEGATION, _REVERSAL, traits.CHANGE)
        found = (s for s in small_talk.sentences(self.told) if any(p.search(s) for p in patterns))
        return self.terms if self.retracts else small_talk.informative_terms(" ".join(found))


# The same memories come up from one call to the next.
wording_of = lru_cache(maxsize=4_096)(Wording)
