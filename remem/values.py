"""Parsers for configuration values. Each takes TOML's own type, or text from the environment.

A parser raises ValueError with the rest of a sentence that starts with the key's name.
"""

import ipaddress
import math
import re
from collections.abc import Callable
from datetime import tzinfo
from pathlib import Path
from urllib.parse import urlsplit

Parser = Callable[[object], object]

TRUTHS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise ValueError("must be text in quotes")
    return value


def word(value: object) -> str:
    return text(value).strip()


def api_key(value: object) -> str:
    if not re.fullmatch(r"[!-~]+", word(value)):
        raise ValueError("must be ASCII without spaces, since it travels in an HTTP header")
    return word(value)


def path(value: object) -> Path:
    try:
        return Path(word(value)).expanduser()
    except RuntimeError:
        raise ValueError(f"names a home folder that does not exist: {value!r}") from None


def zone(value: object) -> tzinfo:
    from memories.text import dates  # its patterns take a while to compile

    return dates.zone_named(word(value))


def switch(value: object) -> bool:
    try:
        return TRUTHS[str(value).strip().lower()]
    except KeyError:
        raise ValueError(f"must be true or false, not {value!r}") from None


def whole(low: int, high: int) -> Parser:
    def parse(value: object) -> int:
        if re.fullmatch(r"[0-9]{1,18}", str(value).strip()) and low <= int(str(value)) <= high:
            return int(str(value))
        raise ValueError(f"must be a whole number from {low} to {high}, not {value!r}")

    return parse


def number(low: float, high: float) -> Parser:
    def parse(value: object) -> float:
        try:
            parsed = float(str(value))
        except ValueError:
            parsed = math.nan
        if not low <= parsed <= high:
            raise ValueError(f"must be a number from {low} to {high}, not {value!r}")
        return parsed

    return parse


def one_of(*choices: str) -> Parser:
    def parse(value: object) -> str:
        if str(value).strip().lower() not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}, not {value!r}")
        return str(value).strip().lower()

    return parse


def words(value: object) -> tuple[str, ...]:
    """A list, or one text with commas."""
    items = value if isinstance(value, list) else text(value).split(",")
    return tuple(word(item) for item in items if word(item))


def host_names(value: object) -> tuple[str, ...]:
    for name in words(value):
        if not re.fullmatch(r"\*|[A-Za-z0-9.-]+|\[[0-9A-Fa-f:.]+\]", name):
            raise ValueError(f"must hold host names with no scheme or port, not {name!r}")
    return words(value)


def networks(value: object) -> tuple[str, ...]:
    for network in set(words(value)) - {"*"}:
        try:
            ipaddress.ip_network(network)
        except ValueError:
            raise ValueError(f"must hold IP addresses or networks, not {network!r}") from None
    return words(value)


def origins(value: object) -> tuple[str, ...]:
    found = tuple(origin.rstrip("/").lower() for origin in words(value))
    for origin in found:
        if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/*\s]+", origin):
            raise ValueError(f"must hold origins such as https://app.example.com, not {origin!r}")
    return found


def http_url(value: object) -> str:
    if urlsplit(word(value)).scheme not in ("http", "https"):
        raise ValueError("must start with http:// or https://")
    return word(value)


def request_fields(value: object) -> tuple[tuple[str, object], ...]:
    """A table of plain values, as sorted pairs."""
    if not isinstance(value, dict) or not all(
        isinstance(each, str | int | float) for each in value.values()
    ):
        raise ValueError('must be a table of plain values, such as { input_type = "query" }')
    if value.keys() & {"model", "input"}:
        raise ValueError("must not hold model or input, which Remem sends itself")
    return tuple(sorted(value.items()))


def postgres_url(value: object) -> str:
    if not word(value).startswith(("postgres://", "postgresql://")):
        raise ValueError("must start with postgres://, since Remem runs on PostgreSQL only")
    return word(value)


def postgres_urls(value: object) -> tuple[str, ...]:
    """A list, or one text with commas. A URL may have commas of its own."""
    items = (
        value
        if isinstance(value, list)
        else re.split(r"(?<![,\s])[,\s]++(?=\w+://|$)", text(value))
    )
    return tuple(postgres_url(item) for item in items if word(item))
