"""Which words of a turn may be a source, and whether they bear a fact out. No model is asked."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from memories.distilling.prompt import Proposal
from memories.text import masking, small_talk
from memories.text.terms import UNSPACED, document_terms
from memories.text.traits import speaks_of_oneself
from memories.text.words import words_of

# Of a longer turn, which is mostly a pasted text, only this much is read.
TURN_CHARS = 4_000
FACT_CHARS = 300
QUOTE_WORDS = 2
# The share of a fact's terms that must come from its turn, or from the fact that it replaces.
SUPPORTED = 2 / 3
# Up to this many words in quotation marks are taken for a title or a name.
TITLE_WORDS = 5
# Stands for what was left out. No quote may reach across it.
GAP = "[…]"

_NOT_THEIR_OWN = re.compile(
    r"""
      (?P<fence>```|~~~) .*? (?:(?P=fence)|\Z)
    | (?:^[ \t]{0,8}(?:>|\[[0-9a-f]{8}\][ ]) [^\n]*+\n?)++    # a reply's quote, a block's line
    | ^(?:On[ ][^\n]{1,200}[ ]wrote:|-{2,40}[ ]?(?:Forwarded|Original)[ ][Mm]essage) .*
    | <(?!user[_-]?(?:query|message|input)>)    # what an app has wrapped in tags
      (?P<tag>[A-Za-z][\w-]{0,40}+)(?:[ ][^<>\n]{0,200})?>
      (?: \n.*?(?:</(?P=tag)>|\Z) | .{0,1000}?</(?P=tag)> )
    """,
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_IN_QUOTATION_MARKS = re.compile(
    r'"[^"]*+"|[“„][^“”„]*+[”“]|«[^«»]*+»|「[^「」]*+」'
    r"|(?<!\w)['‘]\w(?:[^'‘’\n]|(?<=\w)['’](?=\w)){0,500}+['’](?!\w)"
)
_WORD = re.compile(rf"[^\W_{UNSPACED}]+|[{UNSPACED}]")
# The model chooses a fact's first word, as in "Likes", "Done:" and "To do:".
# That doesn't hold for a subject, as in "Ann is", which is checked like any other name.
_OPENING = re.compile(
    r"(?:(?:the )?(?:user|person)(?:['’]s)? )?"
    rf"(?:to[ -]do|[^\W\d{UNSPACED}]++(?!['’]s| (?:is|was|has|likes|lives|works)\b))?",
    re.IGNORECASE,
)
_NAME_OR_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*|(?<!\w)[A-ZÀ-Þ][^\W\d]+")
_NEGATION = re.compile(r"n['’]t\b|\b(?:not|never|no longer|cannot|dont)\b", re.IGNORECASE)
_NEGATIVE = re.compile(
    r"\b(?:no|non|without|dislike|hate|avoid|stop|quit|cancel|drop|done|unable|lack)", re.I
)
_GUESS = re.compile(
    r"\b(?:I(?:['’]m| am| was)? (?:imagine|wonder(?:ing)?|guess|suppose|curious)|me wonder"
    r"|perhaps|maybe|what if)\b",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[.,;:!?\n]|\b(?:and|but|so|because)\b")


class Dropped(StrEnum):
    """Why a fact wasn't stored. The Backoffice shows these words after a count."""

    NO_QUOTE = "with a quote that is in no turn"
    UNSUPPORTED = "not borne out by the quote"
    SMALL_TALK = "from a guess or small talk"
    KNOWN = "known already, or removed before"


class Grounded(NamedTuple):
    # Which of the sources has the quote.
    place: int
    quote: str
    fact: str
    # Whether it has words that come from the fact that it replaces, and not from its own turn.
    borrows: bool


def own_words(turn: str) -> str:
    """What a user says themselves in a turn, with secrets masked. This alone is sent."""
    # Masked before the last cut, or half of a secret would go unrecognised.
    text = masking.masked(words_of(turn)[: 2 * TURN_CHARS])[:TURN_CHARS]
    text = _NOT_THEIR_OWN.sub(f"{GAP}\n", text)
    text = _IN_QUOTATION_MARKS.sub(lambda found: found[0] if _is_title(found[0]) else GAP, text)
    return text.strip() if _WORD.search(text) else ""


def _is_title(quoted: str) -> bool:
    return len(_WORD.findall(quoted)) <= TITLE_WORDS and not speaks_of_oneself(quoted)


def check(proposal: Proposal, sources: Sequence[str], replaced: str = "") -> Grounded | Dropped:
    """Look for a fact's quote in the `own_words` of some turns, and compare the two."""
    fact, verdict = " ".join(proposal.fact.split()), Dropped.NO_QUOTE
    for place, source in enumerate(sources):
        if not (span := _find(proposal.quote, source)):
            continue
        quote, verdict = source[span], Dropped.UNSUPPORTED
        # A quote may start after the "don't" of its sentence.
        clause = _CLAUSE_END.split(source[: span.start])[-1] + quote
        if not _is_plain(fact) or _loses_negation(fact, clause):
            continue
        if not _is_supported(fact, quote, f"{source}\n{replaced}"):
            continue
        if _GUESS.search(clause) or not small_talk.informative_words(_claim(fact)):
            return Dropped.SMALL_TALK
        borrowed = (_terms(_claim(fact)) & _terms(replaced)) - _terms(source)
        return Grounded(place, quote, fact, bool(borrowed))
    return verdict


def _find(quote: str, source: str) -> slice | None:
    """Where the source has the quote's words in a row, whatever their case and punctuation."""
    wanted, words = _WORD.findall(quote.lower()), list(_WORD.finditer(source))
    spaced = f" {' '.join(word[0].lower() for word in words)} "
    if len(wanted) < QUOTE_WORDS or (at := spaced.find(f" {' '.join(wanted)} ")) < 0:
        return None
    first = spaced.count(" ", 0, at)
    span = slice(words[first].start(), words[first + len(wanted) - 1].end())
    return None if GAP in source[span] or masking.MASK[:-1] in source[span] else span


def _is_plain(fact: str) -> bool:
    return len(fact) <= FACT_CHARS and fact.isprintable() and masking.MASK not in fact


def _loses_negation(fact: str, clause: str) -> bool:
    return bool(_NEGATION.search(clause)) and not (_NEGATION.search(fact) or _NEGATIVE.search(fact))


def _is_supported(fact: str, quote: str, said: str) -> bool:
    """All of its names and numbers were said, and most of its terms, some of them in the quote."""
    claim, words = _claim(fact), {*_WORD.findall(said.lower()), *_NAME_OR_NUMBER.findall(said)}
    terms = _terms(claim)
    return (
        all(each.lower() in words for each in _NAME_OR_NUMBER.findall(claim))
        and len(terms & _terms(said)) >= SUPPORTED * len(terms) > 0
        and not _terms(fact).isdisjoint(_terms(quote))
    )


def _claim(fact: str) -> str:
    """A fact without its opening, unless that is all there is to it."""
    rest = _OPENING.sub("", fact, count=1)
    return rest if _WORD.search(rest) else fact


def _terms(text: str) -> set[str]:
    return set(document_terms(text))
