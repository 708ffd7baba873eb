"""CSV, as spreadsheets and people save it."""

import csv
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from memories import limits
from memories.transfer.readers import dates
from memories.transfer.readers.source import BadLine, Record, Source, Values, quoted

SEPARATORS = ",;\t|"
# For a table of one column, where a comma in an unquoted cell is just text.
NO_SEPARATOR = "\x00"
LINES_ABOVE_HEADER = 100
# What is left around a table that was copied from a chat.
CODE_FENCE = "```"
TOTALS = {"total", "totals", "grand total", "sum"}
FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "on", "x", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "no", "n", "f", "0", "off", "falsch", "faux", "falso"), False),
}
# What programs write for no value. In a column of text, they are text.
NO_VALUE = {"null", "none", "n/a", "na", "nan", "#n/a", "-", "\\n"}

_DECIMAL = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' ])\d{3}(\1\d{3})*")


def _number(text: str, whole: float = 1) -> float:
    """No column reaches 1,000 with a fraction, so a comma is a decimal one. `whole` is 100%."""
    digits = unicodedata.normalize("NFKC", text).lower().replace("−", "-")
    if not _DECIMAL.fullmatch(bare := digits.removesuffix("%").strip()):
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


def _name(text: str) -> str:
    """`Created At`, `created-at` and `createdAt` as `created_at`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text).strip())
    return re.sub(r"[\s_-]+", "_", spaced.lower())


def _json(text: str, kind: type, name: str) -> Any:
    try:
        if isinstance(value := json.loads(text), kind):
            return value
    except (ValueError, RecursionError):
        pass
    raise ValueError(f"{quoted(text)} is not a JSON {name}.")


def split_tags(text: str) -> list[str]:
    if text.startswith("["):
        return _json(text, list, "list")
    return [tag.strip() for tag in re.split("[,;|\n]", text) if tag.strip()]


TEXTS = ("namespace", "source", "author", "thread_id", "key", "supersedes")
DATES = ("created_at", "updated_at", "expires_at")
TYPED: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("importance", "salience", "decay_factor"), _number),
    **dict.fromkeys(("emotional_valence", "arousal"), _number),
    **dict.fromkeys(("pinned", "auto_forget"), _flag),
    **dict.fromkeys(("memory_type", "kind"), _name),
    "health": partial(_number, whole=100),
    "ttl": _seconds,
    "tags": split_tags,
    "properties": partial(_json, kind=dict, name="object"),
}
COLUMNS = {"content", *TEXTS, *DATES, *TYPED}


def read(source: Source) -> Iterator[Record]:
    header_line, separator, names = _header(source)
    if others := [name for name in names if name and name not in COLUMNS]:
        source.warn(f"These columns become properties, as text: {', '.join(others)}.")
    for line, cells in _rows(source, header_line, separator):
        filled = [cell.strip() for cell in cells if cell.strip()]
        if filled in ([], [CODE_FENCE]) or (len(names) > 1 and list(map(_name, cells)) == names):
            continue
        if _is_total(filled):
            source.warn(f"Line {line} is left out, as it only totals the columns.")
            continue
        yield source.row(line, _body(line, names, cells, source.date_order))


def _is_total(filled: list[str]) -> bool:
    label, *sums = filled
    return label.lower().rstrip(":") in TOTALS and bool(sums) and all(map(_DECIMAL.fullmatch, sums))


def _header(source: Source) -> tuple[int, str, list[str]]:
    """The first line that names a column `content`, with its separator and its names."""
    for line, text in islice(source.lines(), LINES_ABOVE_HEADER):
        text = text[: csv.field_size_limit()]
        for separator in SEPARATORS:
            cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            if "content" in (names := [_name(cell) for cell in cells]):
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise BadLine(line, f"The header has the column {quoted(twice[0])} twice.")
                return line, separator if len(names) > 1 else NO_SEPARATOR, names
    line, start = next(((n, text.strip()) for n, text in source.lines() if text.strip()), (1, ""))
    raise BadLine(
        line,
        f"The format is not recognised. JSON can't start with {quoted(start)}, and no row names a"
        " column 'content', as CSV must.",
    )


def _rows(source: Source, header_line: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(limits.CONTENT_BYTES + 1)
    below = (text for _, text in islice(source.lines(), header_line, None))
    reader = csv.reader(below, delimiter=separator, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for cells in reader:
            yield line, cells
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            cause = f"A cell has over {limits.CONTENT_BYTES:,} bytes, or a quote is never closed."
        else:
            cause = 'A quote is never closed, or text follows it. Within quotes, write " as "".'
        raise BadLine(line, cause) from None


def _body(line: int, names: list[str], cells: list[str], date_order: str | None) -> Values:
    body: Values = {"content": ""}
    others = {}
    for position, cell in enumerate(cells):
        name, text = names[position] if position < len(names) else None, cell.strip()
        if not text or (text.lower() in NO_VALUE and (name in TYPED or name in DATES)):
            continue
        try:
            if name is None:
                raise ValueError("Put quotes around a text that holds the separator.")
            if name in DATES:
                body[name] = dates.moment(text, date_order).isoformat()
            elif name in COLUMNS:
                body[name] = cell if name == "content" else TYPED.get(name, str)(text)
            else:
                others[name or f"column_{position + 1}"] = text
        except ValueError as error:
            where = f"{name}:" if name else "The row has more cells than the header."
            raise BadLine(line, f"{where} {error}") from None
    return {**body, "properties": {**others, **body.get("properties", {})}} if others else body
