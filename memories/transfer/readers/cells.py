"""Numbers, flags, lists and names that are written as text. Each parser raises `ValueError`."""

import json
import re
import unicodedata
from collections.abc import Callable
from functools import partial
from typing import Any

from memories.transfer.readers import jsonfile
from memories.transfer.readers.source import quoted

FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "on", "x", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "off", "falsch", "faux", "falso"), False),
}
# What programs write for no value. In a column of text, they are text.
NO_VALUE = {"null", "none", "n/a", "na", "nan", "#n/a", "-", "\\n"}

DECIMAL = re.compile(r"[+-]?(\d+(?:[.,]\d*)?|[.,]\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' ])\d{3}(\1\d{3})*")


def is_no_value(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in NO_VALUE


def _number(text: str, whole: float = 1) -> float:
    """No column reaches 1,000 with a fraction, so a comma is a decimal one. `whole` is 100%."""
    digits = unicodedata.normalize("NFKC", text).lower().replace("−", "-")
    if not DECIMAL.fullmatch(bare := digits.removesuffix("%").strip()):
        raise ValueError(f"{quoted(text)} is not a number.")
    number = float(bare.replace(",", "."))
    return number * whole / 100 if digits.endswith("%") else number


def _seconds(text: str) -> float:
    digits = unicodedata.normalize("NFKC", text).replace("’", "'")
    return _number(re.sub(r"\D", "", digits) if _GROUPED.fullmatch(digits) else digits)


def _flag(text: str) -> bool:
    if text.lower() not in FLAGS:
        raise ValueError(f"{quoted(text)} is neither true nor false.")
    return FLAGS[text.lower()]


def name(text: str) -> str:
    """`Created At`, `created-at` and `createdAt` as `created_at`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text).strip())
    return re.sub(r"[\s_-]+", "_", spaced.lower())


def _json(text: str, kind: type, called: str) -> Any:
    try:
        if isinstance(value := json.loads(text), kind) and not jsonfile.too_deep(value):
            return value
    except (ValueError, RecursionError):
        pass
    raise ValueError(f"{quoted(text)} is not a JSON {called}.")


def _tags(text: str) -> list[str]:
    if text.startswith("["):
        return _json(text, list, "list")
    return [tag.strip() for tag in re.split("[,;|\n]", text) if tag.strip()]


TEXTS = ("namespace", "source", "author", "thread_id", "key", "supersedes")
DATES = ("created_at", "updated_at", "expires_at")
FLAGGED = ("pinned", "auto_forget")
TYPED: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("importance", "salience", "decay_factor"), _number),
    **dict.fromkeys(("emotional_valence", "arousal"), _number),
    **dict.fromkeys(FLAGGED, _flag),
    **dict.fromkeys(("memory_type", "kind"), name),
    "health": partial(_number, whole=100),
    "ttl": _seconds,
    "tags": _tags,
    "properties": partial(_json, kind=dict, called="object"),
}
