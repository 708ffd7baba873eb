"""Figures as Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def columns(title: str, figures: Mapping[Any, Mapping[str, Any]]) -> str:
    """A column for each key of `figures`, such as a size, and a row for each figure."""
    flat = {key: dict(_flattened(values)) for key, values in figures.items()}
    names = dict.fromkeys(name for values in flat.values() for name in values)
    rows = [[name, *(_shown(values.get(name)) for values in flat.values())] for name in names]
    return table([title, *map(_shown, flat)], rows)


def _flattened(values: Mapping[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{path}{name}, ")
        else:
            yield f"{path}{name}", value


def _shown(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.3g}"
    return "" if value is None else str(value)
