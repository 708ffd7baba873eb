"""Replaces the secrets in a text with a mask. Nothing here uses the network.

Kingfisher finds the keys that have a provider's format. The patterns below find the secrets that
are known only by what stands before them, such as `--password`. Every repetition that could be
retried from many positions has an upper bound, so the time is linear in the text's length.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

Span = tuple[int, int]

MASK = "[masked]"
# Kingfisher's time grows faster than the length of a line, so it reads a long text in windows.
# They overlap by more than the size of the largest private key.
WINDOW_CHARS, OVERLAP_CHARS = 64_000, 16_000
# A secret is also masked where it is repeated without its label. Each costs a pass over the text.
MOST_REPEATED, SHORTEST_REPEATED = 100, 6
# Default passwords, which are ordinary words wherever else they stand.
NOT_REPEATED = {"postgres", "password", "secret", "example"}

_PASSWORD = (
    r"(?:pass(?:word|wd|phrase|code|wort)|[_.-](?:pass|pwd?)|\bpwd(?==[^/])"
    r"|contraseña|mot de passe|пароль|密码|パスワード)"
)
_TOKEN = r"(?:secret|token|(?:api|access|secret|private|auth|master|account)[ _-]?key)"
_QUOTED = r"""(?P<quote>["'`])(?P<quoted>(?:\\.|(?!(?P=quote))[^\\\n]){1,5000}+)(?P=quote)"""
_VALUE = rf"""(?:{_QUOTED}|["'`]?(?P<bare>[^\s"'`，。；]{{1,5000}}+))"""

# A name, an equals sign or the like, and a value. Markdown may put stars around the name.
_LABELLED = re.compile(
    rf"(?:(?P<password>{_PASSWORD})|(?P<token>{_TOKEN})|_key)"
    r"""["'`*_\]]{0,3}"""
    r"(?P<link>[ \t]{0,40}(?::=|=>|[:=：是])(?![=:])"
    r"|(?: (?:for|of|to|on)(?: \S{1,40}){1,3}?)? (?P<verb>is|was|to)(?: now)?(?::|(?= )))"
    rf"(?:\*\*|__)?(?P<gap>[ \t]{{0,40}}+)(?:\*\*)?{_VALUE}",
    re.IGNORECASE,
)
# The arguments between a command's name and its option, within one command or sentence.
_BETWEEN = r"(?:[^\n|;&`,]{0,200}? )?"
# After these, a command's next argument is a secret.
_OPTIONS = (
    rf"--[\w-]{{0,30}}?(?:{_PASSWORD}|{_TOKEN}|pass)(?:=| +)",
    rf"\b(?:mysql|mariadb)[\w-]{{0,10}} {_BETWEEN}-p",
    rf"\b(?:sshpass|mongo(?:sh|dump|restore)|(?:docker|podman|az) login) {_BETWEEN}-p ?",
    rf"\bredis-cli {_BETWEEN}-a ",
    rf"""\bcurl {_BETWEEN}(?:-u|--user)[ =]?["']?[^\s:]{{1,100}}:""",
    r"(?i:\b(?:identified by|password)) (?=')",  # in SQL
)
_ARGUMENT = re.compile(rf"(?:{'|'.join(_OPTIONS)})(?!-){_VALUE}")
# In each of these, the first group is the secret.
_FORMATS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?is)(<private>.*?(?:</private>|\Z))",
        r"\b(rmm_[\w-]{20,})",
        r"\b((?:AKIA|ASIA)[A-Z2-7]{16})\b",
        r"""(?i)(?:\bbearer|authorization["']?: ?["']?(?:basic|token)) +([\w.~+/=-]{16,})""",
        r"://[^\s:/@]{0,100}:(?![$<{%]|\d+[/?])([^\s/]{1,200})@",  # a password in a URL
        # Letters with digits are a password after any separator, as in a table, XML or a sentence.
        r"(?i)\b(?:password|(?:pass|pwd?)(?: is|(?=:)))[\s|>:*]{1,20}+"
        r"(?=[a-z@!#-]{0,50}\d)(?=\d{0,50}[a-z])([^\s<|`'\"]{6,200})(?<![.,;:!?)*])",
    )
]
_CARD = re.compile(
    r"(?<![\w.-])(?=[3-6]|2[2-7])"
    r"(?:\d{4}([ -]?)\d{4}\1\d{4}\1\d{4}|3\d{3}([ -]?)\d{6}\2\d{5})(?![\w-]|\.\d)",
    re.ASCII,
)

# `$NAME`, `<your password>`, `***` and the mask itself only stand for a secret.
_PLACEHOLDER = re.compile(r"\$(?:[{(]|[A-Za-z_]+$|[A-Z_0-9]+$)|[<{\[]|%[s(]|[\W_]*$")
# A name in a program, such as `request.headers`, `read()` or `new_value`.
_CODE = re.compile(r"[A-Za-z_]+(?:\.[A-Za-z_]|[(\[]|_[A-Za-z]++$)")
_RANDOM = re.compile(r"(?=[A-Za-z]{0,100}\d)(?=\d{0,100}[A-Za-z])[A-Za-z0-9]{12}")
_END_OF_CLAUSE = re.compile(r"[ \t]*(?:$|[\n，。]|(?:and|but|so|for|on|if)\b)")
_PUNCTUATION = ".,;:!?)]}*"
# What is said about a password, and the types and constants of programs.
_ORDINARY = re.compile(
    r"\w+ed|\w+ly|wrong|(?:in)?correct|(?:in)?valid|right|fine|okay|good|weak|strong|long|short"
    r"|empty|blank|missing|optional|mandatory|(?:un)?necessary|(?:in)?secure|(?:un)?safe|secret"
    r"|hidden|visible|(?:un)?known|(?:un)?set|reset|sent|shown|given|kept|lost|gone|forgotten"
    r"|different|identical|(?:un)?available|(?:case-)?sensitive|plaintext|here|there|below|above"
    r"|working|failing|something|the|this|that|them|not|see|use|same|login|text"
    r"|must|should|will|str|string|bytes|int|bool|boolean|any|none|null|nil|true|false|await|new|value"
    r"|\w*(?:password|passwd|token|secret|key|str|field)",
    re.IGNORECASE,
)


def masked(text: str) -> str:
    spans = [*_known_formats(text), *_labelled(text), *_arguments(text), *_cards(text)]
    secrets = dict.fromkeys(text[a:b] for a, b in spans if b - a >= SHORTEST_REPEATED)
    for secret in [each for each in secrets if each not in NOT_REPEATED][:MOST_REPEATED]:
        start = text.find(secret)
        while start >= 0:
            spans.append((start, start + len(secret)))
            start = text.find(secret, start + len(secret))
    parts, end = [], 0
    for start, stop in sorted(spans):
        if start >= end:
            parts += [text[end:start], MASK]
        end = max(end, stop)
    return "".join([*parts, text[end:]])


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    # Compiling the rules takes seven seconds, so Kingfisher keeps them in the user's cache folder.
    return Scanner(Rules(confidence="low"))


def _known_formats(text: str) -> Iterator[Span]:
    for pattern in _FORMATS:
        yield from (found.span(1) for found in pattern.finditer(text))
    # With a space for every other character, a key between Chinese words stands alone, and
    # Kingfisher's offsets in bytes are offsets in the text.
    plain = re.sub(r"[^\t\n\r -~]", " ", text)
    for offset in range(0, len(plain), WINDOW_CHARS - OVERLAP_CHARS):
        for finding in _scanner().scan(plain[offset : offset + WINDOW_CHARS]):
            place = finding.location
            yield offset + place["start_offset"], offset + place["end_offset"]


def _arguments(text: str) -> Iterator[Span]:
    for found in _ARGUMENT.finditer(text):
        start, stop = _value_span(found)
        value = text[start:stop]
        # As in "the --password option".
        if not (_PLACEHOLDER.match(value) or value in ("flag", "option", "argument", "and", "or")):
            yield start, stop


def _labelled(text: str) -> Iterator[Span]:
    at = 0
    while found := _LABELLED.search(text, at):
        start, stop = _value_span(found)
        at = start  # what is no secret may be the next label
        if not _PLACEHOLDER.match(text[start:stop]) and _is_secret(found, text[start:stop]):
            yield start, stop
            at = stop


def _value_span(found: re.Match[str]) -> Span:
    """Without its quotes, or the punctuation that follows it."""
    if found["quoted"]:
        return found.span("quoted")
    return found.start("bare"), found.start("bare") + len(found["bare"].rstrip(_PUNCTUATION))


def _is_secret(found: re.Match[str], value: str) -> bool:
    """Whether a labelled value is a secret, rather than code or a sentence about one."""
    if not (found["password"] or found["token"]):  # `cache_key` and `sort_key` are no secrets
        return bool(_RANDOM.search(value))
    has_digit = any(map(str.isdigit, value))
    is_variable = (
        (found["password"] or found["token"]).isupper()
        and found["link"] == "="
        and not found["gap"]
    )
    if found["token"]:
        is_long = len(value) >= 8 and not value.isdigit()
        is_literal = found["quoted"] and not found["verb"] and not _ORDINARY.fullmatch(value)
        return is_long and bool(
            is_variable or ((has_digit or is_literal) and not _CODE.match(value))
        )
    if is_variable or (found["quoted"] and (found["quote"] != "`" or has_digit)):
        return value.lower() not in ("true", "false")
    if len(value) < 4 or (_CODE.match(value) and not has_digit):
        return False
    if not value.replace("-", "").isalpha():
        return True
    if _ORDINARY.fullmatch(value):
        return False
    # A plain word in a sentence: "my password is sunflower", but not "the password is part of it".
    ends_clause = found["quoted"] or found["bare"] != value
    ends_clause = ends_clause or _END_OF_CLAUSE.match(found.string, found.end("bare"))
    return not found["verb"] or len(value) >= 12 or bool(ends_clause)


def _cards(text: str) -> Iterator[Span]:
    """The numbers of payment cards, whose last digit is a Luhn checksum."""
    for found in _CARD.finditer(text):
        digits = [int(each) for each in reversed(found[0]) if each.isdigit()]
        doubled = sum(sum(divmod(2 * each, 10)) for each in digits[1::2])
        if (sum(digits[::2]) + doubled) % 10 == 0:
            yield found.span()
