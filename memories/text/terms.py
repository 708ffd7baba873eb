"""Text to keyword terms, the same way for memories and for queries."""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache

import Stemmer

# Keeps a term well within what a B-tree entry can hold, and a SHA-256 in hex whole.
MAX_TERM_LENGTH = 64
MAX_QUERY_TERMS = 32
# A tag or a key says what a memory is about, so it counts as this many mentions.
LABEL_MENTIONS = 3

STOP_WORDS = frozenset(
    """
    a about above after again against all also am an and any are as at be because been before being
    below between both but by can cannot could did do does doing down during each few for from
    further had has have having he her here hers herself him himself his how i if in into is it its
    itself just me might more most must my myself no nor not of off on once only or other our ours
    ourselves out over own same shall she should so some such than that the their theirs them
    themselves then there these they this those through to too under until up us very was we were
    what when where which while who whom whose why will with would you your yours yourself
    yourselves
    """.split()  # noqa: SIM905
)

_ACRONYMS = frozenset({"IT", "US", "WHO"})

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul, in which spaces don't mark off the words.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
)
# The vowel signs of Indic scripts are part of a word, though \w doesn't match them.
_LETTERS = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])++"
_TOKEN = re.compile(
    rf"(?P<unspaced>[{UNSPACED}]+)"
    rf"|(?P<word>{_LETTERS}(?:(?:[-./:@]|_+){_LETTERS})*+(?:(?:\+\+|#)(?![^\W\d]))?)"
    r"|(?P<emoji>[\u2600-\u27bf\U0001f300-\U0001faff])"
)
_CONTRACTION = re.compile(r"(?<=\w)['\u2019](?:s|m|d|re|ve|ll)\b", re.IGNORECASE)
_NEGATION = re.compile(r"\b[a-z]{1,6}n['\u2019]t\b", re.IGNORECASE)
# Latin, Greek and Cyrillic accents, and the optional vowel marks of Hebrew and Arabic.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]")
_JOINERS = re.compile(r"[-./:@_]+")
_CASE_OR_DIGIT_CHANGE = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\d)(?=[^\W\d])|(?<=[^\W\d])(?=\d)"
)

# Letters that have no accent to drop, as people type them on a keyboard that lacks them.
_PLAIN_LETTERS = str.maketrans(
    dict(zip("ıłøđðħŧŋ", "iloddhtn", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
# Where the script tells the language well enough to stem it.
_LANGUAGES = {
    **{"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "ARMENIAN": "armenian"},
    **{"DEVANAGARI": "hindi", "TAMIL": "tamil"},
}
# Dropping accents has made и of й, which Russian endings need.
_SHORT_I = re.compile("(?<=[аеиоуыэюя])и")

_stemmers = {name: Stemmer.Stemmer(name, 0) for name in ("english", *_LANGUAGES.values())}
_stemmer_lock = threading.Lock()  # a Stemmer keeps the word it works on in itself


def document_terms(text: str) -> Counter[str]:
    """How often each term occurs. A text of nothing but stop words keeps them."""
    return Counter(_terms(text, single_characters=True))


def label_terms(labels: Iterable[str]) -> Counter[str]:
    """For a memory's tags and key. Those that Remem itself gives entities say nothing."""
    own = (label.removeprefix("entity:") for label in labels if not label.startswith("__"))
    terms = (term for label in own for term in document_terms(label))
    return Counter(dict.fromkeys(terms, LABEL_MENTIONS))


def query_terms(text: str) -> list[str]:
    """The distinct terms of a query in order, identifiers first if some must be left out."""
    terms = list(dict.fromkeys(_terms(text, single_characters=False)))
    if len(terms) > MAX_QUERY_TERMS:
        terms.sort(key=lambda term: (not is_identifier(term), -len(term)))
    return terms[:MAX_QUERY_TERMS]


def spelled(term: str) -> str:
    """The part of a term that its words hold letter for letter. "Happy" has the stem "happi"."""
    return term.removesuffix("i") or term


def is_identifier(term: str) -> bool:
    """Whether a term is a code or a name from a program, which only an exact match answers."""
    if term.isalpha() or len(term) < 4:
        return False
    digits = sum(map(str.isdigit, term))
    if digits == len(term):
        return digits > 4  # shorter numbers are years and amounts
    return digits > 2 or "_" in term or "@" in term or (digits > 0 and term[0].isalpha())


def _terms(text: str, *, single_characters: bool) -> list[str]:
    terms: list[str] = []
    stop_words: list[str] = []
    for unspaced, word, emoji in _TOKEN.findall(_normalised(text)):
        if unspaced:
            terms += _bigrams(unspaced)
            if single_characters or len(unspaced) == 1:
                terms += unspaced
        elif emoji:
            terms.append(emoji)
        elif word.lower() in STOP_WORDS and word not in _ACRONYMS:
            stop_words.append(word.lower())
        elif len(word) <= MAX_TERM_LENGTH:
            terms += _remembered_word_terms(word)
        else:
            terms += _word_terms(word)
    return terms or stop_words


def _normalised(text: str) -> str:
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", text)
    if "'" in text or "\u2019" in text:
        text = _CONTRACTION.sub("", _NEGATION.sub("not", text))
    return text


def _bigrams(run: str) -> Iterator[str]:
    return (run[start : start + 2] for start in range(len(run) - 1))


def _word_terms(word: str) -> tuple[str, ...]:
    """A word whole and in its parts: `getUser-v2` is also getuser, get, user, v2, v and 2."""
    pieces = _JOINERS.split(word)
    parts = [part for piece in pieces for part in _CASE_OR_DIGIT_CHANGE.split(piece)]
    if len(word) > 16 and len(pieces) == 1 and len(parts) * 3 > len(word):
        parts = []  # a hash or a key, whose fragments mean nothing
    folded = [form.casefold() for form in (*pieces, *parts)]
    forms = [word.casefold(), *(form for form in folded if form not in STOP_WORDS)]
    forms = [form[:MAX_TERM_LENGTH] for form in forms]
    stems = [_stem(form) for form in forms]
    # The exact form stays a term too, so that it outranks the word's other forms.
    stems += [_looser(form) for form in forms if not form.isascii()]
    return tuple(dict.fromkeys(stems))


_remembered_word_terms = lru_cache(maxsize=20_000)(_word_terms)


def _looser(word: str) -> str:
    language = _LANGUAGES.get(unicodedata.name(word[0], "").partition(" ")[0])
    if language is None:
        return _stem(word.translate(_PLAIN_LETTERS))
    return _stem(_SHORT_I.sub("й", word), language)


def _stem(word: str, language: str = "english") -> str:
    if language == "english" and not word.isalpha():
        return word
    with _stemmer_lock:
        return str(_stemmers[language].stemWord(word)) or word
