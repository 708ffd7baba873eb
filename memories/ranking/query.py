"""What the wording of a query gives away. The patterns know English only."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memories.ranking import bm25, cues, late_interaction
from memories.ranking.inputs import Embedding, Floats, Vectors
from memories.text import dates, terms, traits

# From this length on, a query is taken for a question with background around it.
LONG_CHARS = 280
BACKGROUND_CHARS = 600
# What a word counts for that is about the asking, and not about the subject.
ASIDE = 0.15
PROPER_NAME = 1.25  # a memory about someone else is no answer, however well the rest fits
MAX_NAMES = 40


class Mode(IntEnum):
    QUESTION = 0
    # It wants something done, so what the user prefers matters more than shared words.
    REQUEST = 1
    # It wants a topic as a whole.
    OVERVIEW = 2


class Time(IntEnum):
    NOW = 0
    # In the past tense, as one asks about events and also about what still holds.
    UNSURE = 1
    EARLIER = 2


def _pattern(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


_WANTS = {
    traits.TELLS_TIME: _pattern(
        r"^when\b|\b(?:how long|when (?:did|do|does|is|was|were|will)"
        r"|(?:what|which) (?:year|month|week|day|date|time))\b"
    ),
    traits.NAMES_SOMETHING: _pattern(r"\b(?:who|where|which|names?|named|called)\b"),
    traits.COUNTS: _pattern(
        r"\bhow (?:many|much|long|old|often|big|far)\b",
        r"\b(?:what|which) (?:time|port|version|size|percent)",
    ),
}
_REQUEST = _pattern(
    rf"{traits.SENTENCE_START}(?:add|book|build|buy|change|choose|come up|compose|convert|cook"
    r"|create|delete|deploy|design|draft|explain|find me|fix|generate|get|give|help|implement"
    r"|install|let's|make|order|organi[sz]e|pick|plan|prepare|propose|put|recommend|refactor"
    r"|remove|rename|reply|review|rewrite|schedule|send|set|sort|suggest|translate|update|write) ",
    r"\b(?:can|could|would|will) you (?!(?:please )?(?:remind|tell me|recall|remember)\b)",
    r"\b(?:how|what|which|where|when)\b[^.?]{0,40}\b(?:should|can|could|shall) (?:i|we)\b",
    r"\bhow (?:do|would) (?:i|we|you)\b|^should (?:i|we)\b",
    r"\b(?:what|which)(?: are| is|['’]s| would be) (?:some|a good|the best|good)\b",
    r"\b(?:any|some) (?:\w+ )?(?:ideas|tips|suggestions|recommendations|advice)\b",
    r"\b(?:would|do) you (?:suggest|recommend)\b",
    r"\bi(?:['’]m| am) looking (?:for|to)\b|\bi(?: want| need|['’]d like) (?:to|an?|some)\b",
)
_OVERVIEW = _pattern(
    r"\b(?:summari[sz]e|(?:an?|me) (?:\w+,? ){0,3}(?:summary|overview|recap|timeline)|recap of"
    r"|in (?:what |which )?order(?! to)|the order in|chronolog\w+|over time|throughout"
    r"|across (?:our|my|all))\b"
)
_ABOUT_THE_ASKING = _pattern(
    r"\b(?:conversations?|chats?|discuss\w*|mention\w*|br(?:ing|ought) up|talk(?:ed)? about"
    r"|so far|please|(?:remind|tell|give|help|show) me|walk me through"
    r"|yesterday|today|tonight|(?:last|this) (?:night|morning|week|weekend|month|year))\b"
)
_OF_A_MODE = {
    Mode.REQUEST: _pattern(r"\b(?:suggest\w*|recommend\w*|ideas|tips|advice|help|good|best)\b"),
    Mode.OVERVIEW: _pattern(
        r"\b(?:summar\w+|overview|recap|comprehensive|order|list|throughout|across|aspects?)\b"
    ),
}
_ABOUT_THE_ASSISTANT = _pattern(
    r"\byou(?:['’]ve| had| have)? (?:\w+ed|said|told|gave|wrote|made|sent)\b|\bdid you\b"
)
_ABOUT_THE_USER = _pattern(r"\b(?:i|me|my|user)\b")
_ABOUT_THE_USERS_WORDS = _pattern(
    r"\bi(?:['’]ve| have| had)? (?:\w+ )?"
    r"(?:said|say|mention\w*|br(?:ing|ought) up|told|tell|asked|talked|shared|raised)\b"
)
_EARLIER = _pattern(
    r"\b(?:previous(?:ly)?|use[d]? to|original(?:ly)?|former(?:ly)?|earlier|at first|initial(?:ly)?"
    r"|back (?:then|when)|in the past|prior to|to begin with|the old|my old|our old)\b"
)
_PAST_TENSE = _pattern(r"\b(?:did|was|were|had)\b")
_BEFORE = _pattern(
    r"\b(?:before|until|first|old|last time|began|begin|start(?:ed)?|replaced?|(?<=\w )when)\b"
)
_STILL = _pattern(r"\b(?:now|current(?:ly)?|latest|these days|nowadays|still)\b")
# How an agent speaks of the person that it serves. As a keyword it would only mislead.
_THE_USER = _pattern(r"\bthe user['’]s\b|\b(?:do|does|did|is|was|has|would|will|about) the user\b")
_PROPER_NAME = re.compile(r"(?<=\w )[A-Z][a-z]+")
_SENTENCES = re.compile(r"(?<=[.!?])\s+|(?<=[。？！])|\n+")
_QUESTION = _pattern(
    r"[?？][^\w?？]*+$", r"^(?:what|which|who|where|how|remind me|tell me)\b[^.]*$"
)


@dataclass(frozen=True, slots=True)
class Query:
    # What is asked, and the rest of a long query, which then has this share of the say.
    question: str
    background: str
    background_share: float
    terms: list[str]
    emphasis: Floats  # for each term
    literal: frozenset[str]  # the terms that are proper names, for which a near miss is no match
    names: list[int]  # the authors it may be about, likeliest first
    about_the_user: bool
    speaker: int  # `cues.USER` or `cues.ASSISTANT` if it asks what that one said, or else 0
    periods: list[dates.Period]
    wants: int  # the traits that an answer would have
    mode: Mode
    time: Time
    now: float

    @classmethod
    def parse(cls, text: str, now: datetime) -> "Query":
        """`now` is in the asker's time zone."""
        question, background = _parts(text)
        mode = _mode(question)
        literal = frozenset(terms.query_terms(" ".join(_PROPER_NAME.findall(text))))
        emphasis = _emphasis(question, mode, literal)
        own = sum(emphasis.values())
        if background:
            others = [term for term in terms.query_terms(background) if term not in emphasis]
            others = others[: max(terms.MAX_QUERY_TERMS - len(emphasis), 0)]
            emphasis |= dict.fromkeys(others, 1 / max(len(others), 1))
        names = [word for word in cues.WORD.findall(question) if word not in terms.STOP_WORDS]
        return cls(
            question=question,
            background=background[-BACKGROUND_CHARS:],
            background_share=1 / (1 + own) if background else 0,
            terms=list(emphasis),
            emphasis=np.array(list(emphasis.values())),
            literal=literal,
            names=[cues.name_key(name) for name in names[:MAX_NAMES]],
            about_the_user=bool(_ABOUT_THE_USER.search(question)),
            speaker=_speaker(question),
            periods=dates.periods(question, now),
            wants=sum(bit for bit, pattern in _WANTS.items() if pattern.search(question)),
            mode=mode,
            time=_time(question),
            now=now.timestamp(),
        )

    def as_typed(self, text: str) -> "Query":
        """For a search by keyword or by meaning alone, in which all of the text counts alike."""
        found = terms.query_terms(text) if self.background else self.terms
        return replace(
            self, question=text, background="", terms=found, emphasis=np.ones(len(found))
        )

    def embedded(self, embed: Callable[[str], Embedding]) -> Embedding:
        asked = embed(self.question)
        return (
            replace(asked, background=embed(self.background).vectors[0])
            if self.background
            else asked
        )

    def aim(self, asked: Embedding, holders: NDArray[Any], total: int) -> Vectors:
        """The vector to search with, in which a word counts as far as it is rare in the scope.

        A name that half the memories hold would otherwise pull in all of them.
        """
        vector = asked.vectors[0]
        if asked.word_vectors is not None and self.terms:
            rarity = bm25.rarity(holders, total) / np.log((total + 1) / 0.5)
            weight = dict(zip(self.terms, rarity * np.minimum(self.emphasis, 1), strict=True))
            weights = [max(weight.get(term_of(word), ASIDE), ASIDE) for word in asked.all_words]
            vector = _unit(np.array(weights, np.float32) @ asked.word_vectors)
        if asked.background is not None:
            share = self.background_share
            vector = _unit((1 - share) * vector + share * asked.background)
        return vector


@lru_cache(maxsize=10_000)
def term_of(word: str) -> str:
    """The keyword term for one of the model's words."""
    return next(iter(terms.query_terms(word)), "") if late_interaction.is_word(word) else ""


def _unit(vector: Floats) -> Vectors:
    return (vector / max(float(np.linalg.norm(vector)), 1e-12)).astype(np.float32)


def _parts(text: str) -> tuple[str, str]:
    """A long query as its first and last questions, and the rest."""
    if len(text) < LONG_CHARS:
        return text, ""
    sentences = [each for each in _SENTENCES.split(text) if each.strip()]
    asking = [n for n, each in enumerate(sentences) if _QUESTION.search(each)] or [
        n for n in (0, len(sentences) - 1) if sentences and _REQUEST.search(sentences[n])
    ]
    chosen = {*asking[:1], *asking[-2:]}
    question = " ".join(sentences[n] for n in sorted(chosen))
    background = " ".join(each for n, each in enumerate(sentences) if n not in chosen)
    return (question, background) if question else (text, "")


def _mode(question: str) -> Mode:
    if _OVERVIEW.search(question):
        return Mode.OVERVIEW
    return Mode.REQUEST if _REQUEST.search(question) else Mode.QUESTION


def _emphasis(question: str, mode: Mode, literal: frozenset[str]) -> dict[str, float]:
    text = _THE_USER.sub(" ", question)
    found = terms.query_terms(text) or terms.query_terms(question)
    subject = _ABOUT_THE_ASKING.sub(" ", text)
    subject = _OF_A_MODE[mode].sub(" ", subject) if mode in _OF_A_MODE else subject
    meant = found if subject == text else terms.query_terms(subject)
    return {t: PROPER_NAME if t in literal else 1 if t in meant else ASIDE for t in found}


def _speaker(question: str) -> int:
    if _ABOUT_THE_ASSISTANT.search(question):
        return cues.ASSISTANT
    return cues.USER if _ABOUT_THE_USERS_WORDS.search(question) else 0


def _time(question: str) -> Time:
    if _STILL.search(question):
        return Time.NOW
    in_the_past = _PAST_TENSE.search(question)
    if _EARLIER.search(question) or (in_the_past and _BEFORE.search(question)):
        return Time.EARLIER
    return Time.UNSURE if in_the_past else Time.NOW
