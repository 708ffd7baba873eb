"""CSV, as spreadsheets and people save it."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from memories import limits
from memories.transfer.readers import dates, fields
from memories.transfer.readers.source import (
    CODE_FENCE,
    BadLine,
    Line,
    Record,
    Source,
    Values,
    quoted,
)

SEPARATORS = ",;\t|"
# For a table of one column, where a comma in an unquoted cell is just text.
NO_SEPARATOR = "\x00"
LINES_ABOVE_HEADER = 100
TOTALS = {"total", "totals", "grand total", "sum"}
COLUMNS = {"content", *fields.TEXTS, *fields.DATES, *fields.TYPED}
BECOME_PROPERTIES = "These columns become properties, as text"


def read(source: Source) -> Iterator[Record]:
    header_line, separator, names = _header(source)
    for number, row in _rows(source, header_line, separator):
        filled = [cell.strip() for cell in row if cell.strip()]
        if filled in ([], [CODE_FENCE]) or (
            len(names) > 1 and list(map(fields.snake_case, row)) == names
        ):
            continue
        if _is_total(filled):
            source.warn(f"Line {number} is left out, as it only totals the columns.")
            continue
        line = Line(number)
        texts = _by_name(line, names, row)
        identity = _identity(line, texts, source.date_order)
        every_column = {**dict.fromkeys(filter(None, names)), **texts}
        body = fields.body(fields.Row(source, line, every_column), heading=BECOME_PROPERTIES)
        yield source.row(line, body, identity)


def _is_total(filled: list[str]) -> bool:
    label, *sums = filled
    return (
        label.lower().rstrip(":") in TOTALS
        and bool(sums)
        and all(map(fields.DECIMAL.fullmatch, sums))
    )


def _header(source: Source) -> tuple[int, str, list[str]]:
    """The first line that names a column `content`, with its separator and its names."""
    for line, text in islice(source.lines(), LINES_ABOVE_HEADER):
        text = text[: csv.field_size_limit()]
        for separator in SEPARATORS:
            row = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            if "content" in (names := [fields.snake_case(cell) for cell in row]):
                if twice := [name for name, count in Counter(names).items() if name and count > 1]:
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
        for row in reader:
            yield line, row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            cause = f"A cell has over {limits.CONTENT_BYTES:,} bytes, or a quote is never closed."
        else:
            cause = 'A quote is never closed, or text follows it. Within quotes, write " as "".'
        raise BadLine(line, cause) from None


def _by_name(line: Line, names: list[str], row: list[str]) -> dict[str, str]:
    """The cells that aren't empty."""
    if any(cell.strip() for cell in row[len(names) :]):
        raise BadLine(
            line,
            "The row has more cells than the header."
            " Put quotes around a text that holds the separator.",
        )
    return {
        name or f"column_{position}": cell if name == "content" else cell.strip()
        for position, (name, cell) in enumerate(zip(names, row, strict=False), 1)
        if cell.strip()
    }


def _identity(line: Line, texts: dict[str, str], date_order: str | None) -> Values:
    """What a row is known by in a later import, so no release may change it for any row."""
    known: Values = {"content": ""}
    others = {name: text for name, text in texts.items() if name not in COLUMNS}
    for name, text in texts.items():
        if name in others or (fields.is_no_value(text) and name in (*fields.TYPED, *fields.DATES)):
            continue
        try:
            if name in fields.DATES:
                known[name] = dates.fingerprint(text, date_order)
            else:
                known[name] = fields.TYPED.get(name, str)(text)
        except ValueError as error:
            raise BadLine(line, f"{name}: {error}") from None
    return {**known, "properties": {**others, **known.get("properties", {})}} if others else known
