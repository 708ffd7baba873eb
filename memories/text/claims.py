"""Whether a later text gives another value for what an earlier one says. In doubt, it doesn't.

"Standup is at 09:00" and "Standup is at 10:30" conflict. "Has a dog" and "Has a cat" don't,
as both may hold, and neither do the ports of two servers. The patterns know English only.
"""

import re

from django.utils.functional import cached_property

from memories.text import dates, terms, traits

# Of a longer text, only the opening is read.
READ_CHARS, READ_SENTENCES = 600, 6

_MONTH = f"(?:{dates.MONTH_NAMES})"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_COUNT_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_VALUE = re.compile(
    r"(?<![\w.-])(?:(?P<time>\d\d?(?::\d\d)? ?[ap]\.?m\b|\d\d?:\d\d|noon|midnight)"
    rf"|(?P<date>\d{{4}}-\d\d-\d\d|{_DAY} (?:of )?{_MONTH}|{_MONTH} {_DAY})(?:,? \d{{4}})?"
    r"|(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?"
    r"|(?P<money>[$€£¥] ?\d[\d,.]*(?<![,.])[km]?)"
    rf"|(?P<number>v?\d[\d,.]*(?<![,.])|(?:{'|'.join(_COUNT_WORDS[2:])})\b)"
    r"(?:%|[a-z]{1,3}| (?:sec|second|min|minute|hour|day|week|month|year)s?)?)(?![\w-])",
    re.IGNORECASE,
)
_SENTENCES = re.compile(r"(?<=[.!?;])\s+|\n+|, (?:but|so|which|can you) ")
_NEGATION = re.compile(r"\b(?:not|no|never|cannot)\b|n['’]t\b", re.IGNORECASE)
_ADDS = re.compile(
    r"\b(?:also|too|as well|another|second|additional(?:ly)?|again)\b", re.IGNORECASE
)
# Something that happened stays true.
_EVENT = re.compile(
    r"(?<!\bis )(?<!\bare )(?<!\bbe )(?<!\bnow )\b(?:\w{3,}ed(?! (?:on|for|in|to|at|by)\b)|was|were"
    r"|ran|went|took|had|got|bought|paid|spent|met|saw|ate|drank|won|lost|found|sent|made|did|slept"
    r"|(?:i|we|he|she|they|user) \w+ed|today|yesterday|tonight|last night|this morning)\b",
    re.IGNORECASE,
)
# After these, a number is said of the subject. Before any of them, it is part of its name.
_PREDICATE = re.compile(
    r"[:=]|\b(?:is|are|am|at|on|to|in|of|for|by|with|have|\w+s)\b", re.IGNORECASE
)
_GIVEN_UP = re.compile(
    r"\b(?:(?:switch|mov|migrat|chang|renam)ed (?:\w+ ){0,3}?(?:from|off)|over (?:\w+ ){0,3}?from"
    r"|replace[ds]|dropped|ditched|instead of|no longer|stopped|quit|gave up|given up)"
    r"(?P<what>(?: (?!with\b|to\b|for\b|and\b|because\b|in\b|as\b)[\w#+./-]+){1,4})",
    re.IGNORECASE,
)
_SWITCHED = re.compile(
    r"\b(?:switch|chang|migrat|renam|mov|relocat)ed\b(?P<subject>.{0,60}?) to\b", re.IGNORECASE
)
# Of these, a subject has one at a time.
_ONE_AT_A_TIME = re.compile(
    r"\b(?:lives? in|living in|based in|works? (?:at|for|as)|married to|reports? to"
    r"|is (?:called|named)|hosted (?:on|at|by)|owned by|drives? an?|favou?rite \w+(?: \w+)? is)\b"
    r"|^(?:the|our|my|his|her|\w+['’]s) [\w -]+ is(?= (?-i:[A-Z`'\"]|\S+[_./]\w))",
    re.IGNORECASE,
)

# Its kind, and how it is spelled.
Value = tuple[str, str]


class Claim:
    """One sentence. Each fact about it is worked out when a rule first asks for it."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def _found(self) -> list[re.Match[str]]:
        return list(_VALUE.finditer(self.text))

    @cached_property
    def _without_values(self) -> tuple[str, int]:
        """Also without its words of change, and how many those were."""
        return traits.CHANGE.subn(" ", _VALUE.sub(" ", self.text) if self._found else self.text)

    @cached_property
    def words(self) -> frozenset[str]:
        """Its terms, less values and words of change."""
        return _words(self._without_values[0])

    @property
    def announces_change(self) -> bool:
        return self._without_values[1] > 0

    @cached_property
    def values(self) -> frozenset[Value]:
        return frozenset(_value(each) for each in self._found if not _names_subject(each))

    @cached_property
    def denies(self) -> bool:
        return bool(_NEGATION.search(self.text))

    @cached_property
    def given_up(self) -> list[frozenset[str]]:
        return [_words(found["what"]) for found in _GIVEN_UP.finditer(self.text)]

    @cached_property
    def single_valued(self) -> re.Match[str] | None:
        return _ONE_AT_A_TIME.search(self.text)

    @property
    def subject_values(self) -> frozenset[Value]:
        """As in "room 214 needs paint"."""
        return frozenset(_value(each) for each in self._found if _names_subject(each))


def claims(text: str) -> list[Claim]:
    sentences = _SENTENCES.split(text[:READ_CHARS])[:READ_SENTENCES]
    return [Claim(sentence) for sentence in sentences if sentence.strip()]


def _value(found: re.Match[str]) -> Value:
    kind = str(found.lastgroup)
    spelled = found[kind].lower().replace(",", "").removeprefix("v").lstrip("0")
    return kind, str(_COUNT_WORDS.index(spelled)) if spelled in _COUNT_WORDS else spelled


def _names_subject(found: re.Match[str]) -> bool:
    text = found.string
    predicate = _PREDICATE.search(text, text.find(" ") + 1)
    before_predicate = found.end() <= predicate.start() if predicate else found[0].isdecimal()
    is_version = "." in _value(found)[1]
    names_it = before_predicate and found.start() > 0 and not is_version
    return names_it and not traits.CHANGE.search(text[: found.start()])


def _words(text: str) -> frozenset[str]:
    return frozenset(terms.document_terms(text)) - terms.STOP_WORDS


def kinds_that_differ(old: list[Claim], new: list[Claim]) -> set[str]:
    """The kinds of value, such as times, of which the later text has one that the earlier lacks."""
    earlier = {value for claim in old for value in claim.values}
    later = {value for claim in new for value in claim.values}
    return {kind for kind, _ in later - earlier} & {kind for kind, _ in earlier}


def replaces(old: list[Claim], new: list[Claim]) -> bool:
    """The rules test what is quickest to tell first, since most pairs fail them."""
    return any(
        rule(earlier, later)
        and earlier.words & later.words
        and earlier.subject_values == later.subject_values
        for earlier in old
        if not earlier.text.endswith("?")
        for later in new
        for rule in (_other_value, _reversal, _gives_it_up, _other_name)
    ) and not any(_ADDS.search(claim.text) for claim in new)


def _other_value(old: Claim, new: Claim) -> bool:
    """The same sentence with another number, time or date. One of change may be worded freely."""
    if not (old.values and kinds_that_differ([old], [new])):
        return False
    if old.words == new.words:
        return new.announces_change or not _EVENT.search(new.text)
    own, others = old.words - new.words, new.words - old.words
    return new.announces_change and (not own or not others)


def _reversal(old: Claim, new: Claim) -> bool:
    if old.denies == new.denies:
        return False
    same = old.words - {"not"} == new.words - {"not"} and old.values == new.values
    return same and not _EVENT.search(old.text)


def _gives_it_up(old: Claim, new: Claim) -> bool:
    """As in "Replaced Prisma with Drizzle", after a sentence that counts on Prisma."""
    if not (new.given_up and new.announces_change) or old.denies or _EVENT.search(old.text):
        return False
    return any(words and words <= old.words for words in new.given_up)


def _other_name(old: Claim, new: Claim) -> bool:
    """Alike up to a verb that allows one value at a time, and different after it."""
    if not ((first := old.single_valued) and (second := new.single_valued)):
        return False
    if old.denies or new.denies:
        return False
    frames = [_words(traits.CHANGE.sub(" ", f.string[: f.end()])) for f in (first, second)]
    earlier, later = old.words - frames[0], new.words - frames[1]
    return frames[0] == frames[1] and bool(earlier - later) and bool(later - earlier)


def switches_subject(old: list[Claim], new: list[Claim]) -> bool:
    """As in "Switched the frontend to pnpm". It may have changed something else about that."""
    subjects = (_words(f["subject"]) for claim in new if (f := _SWITCHED.search(claim.text)))
    return any(subject and subject <= claim.words for subject in subjects for claim in old)
