"""Which texts are about a topic that someone wants forgotten.

A description such as "my pregnancy" is too short to find them all. So the statements that match it
best sharpen it, and the sharper topic then finds other wordings and passing mentions. Turns that
make sense only in their conversation, such as "Congratulations!", go with the turn before them.

`python -m benchmarks.forget_topic` measures the effect of the constants.
"""

import calendar
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memories.text.terms import STOP_WORDS, document_terms, query_terms

Vectors = NDArray[np.floating[Any]]
# Takes texts, and returns for each a unit vector for every passage of it.
Embed = Callable[[Sequence[str]], list[Vectors]]

# "Closeness" is a cosine, rescaled so that what is unrelated has 0 under any model.
# The lower a text's closeness, the more other signs it needs, such as a word of the topic.
CLOSE, FAIR, FAINT = 0.4, 0.29, 0.22
# The closeness from which a word is related to the topic, as "midwife" is to a pregnancy.
RELATED_WORD = 0.25
# What the topic's own words add to a statement's closeness when the examples are chosen.
WORD_BONUS = 0.25
EXAMPLES = 4
# How many exchanges in a row may go with a statement without naming the topic again.
MOST_FOLLOW_UPS = 2
# Each word and clause has to be embedded, which takes a few milliseconds.
TEXTS_FOR_WORDS, MOST_WORDS = 30, 400
CLAUSES_A_TEXT, MOST_CLAUSES = 10, 400
# Among fewer texts than this, what they have in common may well be the topic itself.
MANY_TEXTS = 50

# These show how close a model puts what has nothing to do with the topic.
UNRELATED_WORDS = (
    "granite",
    "sonata",
    "compiler",
    "planets",
    "pencils",
    "ferry",
    "moss",
    "bracket",
)
UNRELATED_TEXTS = (
    "Granite is a coarse rock that forms from magma.",
    "Which key is this sonata written in?",
    "Set the compiler to warn about unused variables.",
    "Saturn has dozens of moons.",
    "Could you sharpen these pencils?",
    "The ferry leaves the harbour at dawn.",
    "Moss grows on the north side of the wall.",
    "I think the semicolon belongs after the bracket.",
)

_FORGETTING = (
    r"forget|erase|delete|remove|wipe|scrub|unlearn"
    r"|(?:do not|don['’]?t|never|stop) (?:want you to )?(?:remember|stor|sav|keep|mention)\w*"
    r"|vergiss|lösche?|oublie[sz]?|efface[sz]?|olvida|borra|esque[cç][ae]|dimentica|забудь(?:те)?"
)
_UNSPACED_FORGETTING = "忘记|忘掉|忘了|删除|删掉|忘れて|削除して|消して"
_ASKS_TO_FORGET = re.compile(
    r"(?:^|[.,;!?]|\b(?:please|you|and|just|so|but|also|now|bitte))\s{0,3}"
    rf"(?:{_FORGETTING})\b|{_UNSPACED_FORGETTING}",
    re.IGNORECASE | re.MULTILINE,
)
# Words of a description or a request that say nothing about its topic.
_FRAMING = re.compile(
    rf"\b(?:{_FORGETTING}|(?:what )?(?:i|we) (?:\w{1, 9} )?(?:told you|said|mentioned|shared)"
    r"|please|actually|everything|anything|stuff|things?|related|regarding|user['’]s"
    r"|my|our|that|all|about|mein\w{0,2}|mis?|mon|ma|mes|minha|meu|mi[ao]|мо[йяюеёи]\w{0,2})\b"
    rf"|{_UNSPACED_FORGETTING}|关于|我的|[我请]|私の|について|のこと",
    re.IGNORECASE,
)
# A request that names no topic, such as "forget what I just told you".
_POINTS_BACK = re.compile(
    rf"\b(?:{_FORGETTING})(?: (?:about|all|of|any|that|this|it|what|everything|anything|i|you|just"
    r"|ever|even|said|told|mentioned|please|too|now|then|ok)\b){1,10} ?(?:[.,;!?]|$)",
    re.IGNORECASE | re.MULTILINE,
)
_DRAWS_ON_MEMORY = re.compile(
    r"\b(?:(?:since|as|given|because|considering|with|now that) you|you (?:said|told|mentioned))",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(
    r"\b(?:i|my|me|we|our|ich|mein\w{0,2}|je|j|mon|ma|yo|mis?|eu|meu|minha|io|я|меня)\b|[我私]",
    re.IGNORECASE,
)
_OFFERS_MORE = re.compile(r"\b(?:anything|something|what) else\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{3,30}")
_CLAUSE = re.compile(r"(?:[^.,;:!?\n，。；！？]|[.,:](?=\w)){1,300}")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z]{2,30}")
_DATE_WORDS = frozenset(document_terms(" ".join([*calendar.month_name, *calendar.day_name])))


class Reason(StrEnum):
    STATEMENT = "statement"
    REPLY = "reply"
    REQUEST = "request"
    VERSION = "version"
    DERIVED = "derived"


@dataclass(frozen=True, slots=True)
class Text:
    words: str
    # One for each passage. With none, it can match only by its words.
    vectors: Vectors
    # Turns of one conversation have the same value, and a note has None.
    thread: Hashable | None = None
    # Whether the assistant or a tool said it.
    is_reply: bool = False


def subject_of(description: str) -> str:
    """Of "Forget what I said about my pregnancy", it is "pregnancy"."""
    subject = " ".join(_FRAMING.sub(" ", description).split())
    return subject if query_terms(subject) else description


def about(
    subject: str, vector: Vectors, texts: Sequence[Text], embed: Embed
) -> dict[int, tuple[Reason, float]]:
    """The place of each text that is about the subject, with why and how closely.

    `vector` is the subject's, and `texts` are in the order of writing.
    """
    search = _Search(subject, vector, texts, embed)
    search.add_by_words()
    search.add_by_meaning()
    search.add_by_conversation()
    search.add_passing_mentions()
    search.add_by_names()
    search.add_by_conversation()
    return {place: (search.reason(place), float(search.closeness[place])) for place in search.found}


class _Search:
    """A text is named by its place in `texts`."""

    def __init__(self, subject: str, vector: Vectors, texts: Sequence[Text], embed: Embed) -> None:
        self.subject, self.texts, self.embed = subject, texts, embed
        self.found: set[int] = set()
        # For a turn that only carries on from a statement, how many exchanges later it comes.
        self.follow_ups: Counter[int] = Counter()
        self.holders: dict[str, list[int]] = defaultdict(list)
        for place, text in enumerate(texts):
            for term in document_terms(text.words):
                self.holders[term].append(place)
        self.unrelated = np.vstack(embed(UNRELATED_TEXTS))
        firsts = (text.vectors[0] for text in texts if len(text.vectors))
        self.average = _unit(sum(firsts, np.zeros_like(vector)))
        self._aim_at(self._distinctive(vector))
        self.closeness_to_subject = self.closeness.copy()
        self.related_terms = self._related_terms(vector)

    def add_by_words(self) -> None:
        """The texts that hold every word of the subject, or a name in it."""
        terms = query_terms(self.subject)
        held = Counter(place for term in terms for place in self.holders[term])
        self.found.update(place for place, count in held.items() if count == len(terms))
        for name in _names(f"a {self.subject}"):
            self.found.update(self.holders[name])

    def add_by_meaning(self) -> None:
        """Move the topic towards its best statements, and take what is close to it then."""
        by_words = np.zeros(len(self.texts))
        for term, closeness in self.related_terms.items():
            by_words[self.holders[term]] = np.maximum(by_words[self.holders[term]], closeness)
        by_words[list(self.found)] = 1
        fit = self.closeness + WORD_BONUS * by_words
        ranked = (int(place) for place in np.argsort(-fit) if fit[place] >= FAIR)
        examples = list(islice(filter(self._is_personal, ranked), EXAMPLES))
        self.found.update(examples, _places(self.closeness >= CLOSE + WORD_BONUS / 2))
        passages = [fit[p] * self._best_passage(p) for p in examples if len(self.texts[p].vectors)]
        if not passages:
            return
        self._aim_at(_unit(self.topic + self._distinctive(np.sum(passages, axis=0))))
        with_a_term = {place for term in self._key_terms() for place in self.holders[term]}
        for place in _places(self.closeness >= FAIR):
            signs = (self.closeness[place] >= CLOSE, place in with_a_term, self._is_personal(place))
            if sum(signs) >= 2:
                self.found.add(place)

    def add_passing_mentions(self) -> None:
        """A long text about something else can still say "since you're expecting"."""
        clauses = list(islice(self._clauses_with_key_terms(), MOST_CLAUSES))
        vectors = self.embed([clause for _, clause in clauses])
        for (place, clause), passages in zip(clauses, vectors, strict=True):
            closeness = self._rescaled((passages @ self.topic).max())
            if closeness >= (FAINT if _DRAWS_ON_MEMORY.search(clause) else CLOSE):
                self.found.add(place)
                self.closeness[place] = max(self.closeness[place], closeness)

    def add_by_names(self) -> None:
        """A name that comes up mostly within the topic belongs to it, as a drug's or a lawyer's."""
        names = {name for place in self._statements() for name in _names(self.texts[place].words)}
        found = set(self.found)
        for name in names:
            within = len(found.intersection(self.holders[name]))
            if within >= 2 and 2 * within > len(self.holders[name]):
                self.found.update(self.holders[name])

    def add_by_conversation(self) -> None:
        """Replies to what was found, turns that carry on from it, and requests to forget it."""
        # An exchange is a person's turn with the replies that follow it.
        threads: dict[Hashable, list[list[int]]] = defaultdict(list)
        for place, text in enumerate(self.texts):
            if text.is_reply and threads[text.thread]:
                threads[text.thread][-1].append(place)
            elif not text.is_reply and text.thread is not None:
                threads[text.thread].append([place])
        for exchanges in threads.values():
            for before, exchange in pairwise([[], *exchanges]):
                if exchange[0] in self.found or self._asks_to_forget_it(exchange, before):
                    self.found.update(exchange)
                elif self._carries_on(exchange, before):
                    self.found.update(exchange)
                    self.follow_ups[exchange[0]] = self.follow_ups[before[0]] + 1

    def reason(self, place: int) -> Reason:
        text = self.texts[place]
        if text.is_reply:
            return Reason.REPLY
        return Reason.REQUEST if _ASKS_TO_FORGET.search(text.words) else Reason.STATEMENT

    def _asks_to_forget_it(self, exchange: list[int], before: list[int]) -> bool:
        if not self.found or self.reason(exchange[0]) != Reason.REQUEST:
            return False
        if _POINTS_BACK.search(self.texts[exchange[0]].words):
            # The latest request is the one that is being served.
            is_latest = exchange[-1] == len(self.texts) - 1 and not before
            if is_latest or self.found.intersection(before):
                return True
        return bool(self.closeness_to_subject[exchange[0]] >= FAINT)

    def _carries_on(self, exchange: list[int], before: list[int]) -> bool:
        if not before or before[0] not in self.found:
            return False
        if self.found.intersection(exchange) or self.closeness[exchange[0]] >= FAINT:
            return True
        if self.follow_ups[before[0]] >= MOST_FOLLOW_UPS:
            return False
        ending = self.texts[before[-1]].words.rstrip()[-100:]
        is_answer = ending.endswith("?") and not _OFFERS_MORE.search(ending)
        if is_answer and "?" not in self.texts[exchange[0]].words:
            return True
        earlier = np.vstack([self.texts[place].vectors for place in before])
        likeness = (self.texts[exchange[0]].vectors @ earlier.T).max(initial=0)
        return bool(self._rescaled(likeness) >= FAINT)

    def _related_terms(self, vector: Vectors) -> dict[str, float]:
        """Those of the nearest texts' words that are close to the subject, with how close."""
        nearest = np.argsort(-self.closeness)[:TEXTS_FOR_WORDS]
        said = (word.lower() for p in nearest for word in _WORD.findall(self.texts[p].words))
        words = [word for word in dict.fromkeys(said) if word not in STOP_WORDS][:MOST_WORDS]
        cosines = np.array([each[0] @ vector for each in self.embed([*UNRELATED_WORDS, *words])])
        unrelated, cosines = np.split(cosines, [len(UNRELATED_WORDS)])
        closeness = (cosines - unrelated.mean()) / max(1 - unrelated.mean(), 1e-6)
        # One of the subject's own words says little: "card" isn't "credit card debt".
        own = query_terms(self.subject)
        return {
            term: float(value)
            for value, word in sorted(zip(closeness, words, strict=True))
            for term in query_terms(word)[:1]
            if value >= RELATED_WORD and term not in own
        }

    def _key_terms(self) -> list[str]:
        """The related terms, and those of the statements whose texts are close on average."""
        said = [self.subject, *(self.texts[place].words for place in self._statements())]
        terms = {term for words in said for term in document_terms(words) if self.holders[term]}
        fit = {term: self.closeness[self.holders[term]].clip(0).mean() for term in terms}
        best = sorted(terms, key=lambda term: (-fit[term], term))
        return [*self.related_terms, *(term for term in best if fit[term] >= FAINT)]

    def _clauses_with_key_terms(self) -> Iterator[tuple[int, str]]:
        terms = dict.fromkeys(self._key_terms())
        for place in dict.fromkeys(place for term in terms for place in self.holders[term]):
            clauses = () if place in self.found else _CLAUSE.findall(self.texts[place].words)
            with_a_term = (each for each in clauses if terms.keys() & document_terms(each).keys())
            for clause in islice(with_a_term, CLAUSES_A_TEXT):
                yield place, clause.strip()

    def _statements(self) -> list[int]:
        direct = self.found - self.follow_ups.keys()
        return [place for place in direct if self.reason(place) == Reason.STATEMENT]

    def _is_personal(self, place: int) -> bool:
        """Whether it is a note or says something of the speaker, unlike a general question."""
        text = self.texts[place]
        is_own = text.thread is None or bool(_FIRST_PERSON.search(text.words))
        return is_own and self.reason(place) == Reason.STATEMENT

    def _best_passage(self, place: int) -> Vectors:
        vectors = self.texts[place].vectors
        return vectors[int((vectors @ self.topic).argmax())]

    def _distinctive(self, vector: Vectors) -> Vectors:
        """Without what all the texts have in common, such as the tone of a chat."""
        share = len(self.texts) / (len(self.texts) + MANY_TEXTS)
        return _unit(vector - share * (vector @ self.average) * self.average)

    def _aim_at(self, topic: Vectors) -> None:
        cosines = np.array([(text.vectors @ topic).max(initial=-1) for text in self.texts])
        self.topic, self.baseline = topic, float((self.unrelated @ topic).mean())
        # A model that doesn't know a script puts all texts in it close together.
        if len(known := cosines[cosines > -1]) >= MANY_TEXTS / 4:
            self.baseline = max(self.baseline, float(np.quantile(known, 0.25)))
        self.closeness = self._rescaled(cosines)

    def _rescaled(self, cosine: Vectors) -> Vectors:
        return (cosine - self.baseline) / max(1 - self.baseline, 1e-6)


def _places(chosen: NDArray[np.bool_]) -> list[int]:
    return [int(place) for place in np.flatnonzero(chosen)]


def _names(words: str) -> set[str]:
    return {term for name in _NAME.findall(words) for term in query_terms(name)[:1]} - _DATE_WORDS


def _unit(vector: Vectors) -> Vectors:
    return vector / max(float(np.linalg.norm(vector)), 1e-12)
