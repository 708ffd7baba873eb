"""A Markdown file or a folder of them: a record for each note, then what is gone, then links.

The server knows a section by its note's path and its `digest`. So neither may change for a file
that hasn't.
"""

import io
import os
import re
import unicodedata
from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from memories import limits
from memories.errors import Malformed
from memories.transfer.readers import fields, frontmatter, markdown
from memories.transfer.readers.source import (
    BadLine,
    Line,
    Record,
    Source,
    Values,
    digest_of,
    folded,
    in_pieces,
    lines_of,
)
from memories.transfer.readers.vault import SUFFIXES, Outline, Vault

# Such a name says nothing of what the note is about, where its folder's name does.
GENERIC_NAMES = ("claude", "claudelocal", "agents", "gemini", "readme", "index", "memory", "skill")
SKIPPED_FOLDERS = ("node_modules", "site-packages")
# A heading with nothing under it is kept if it has this many words, as it then says something.
TELLING_WORDS = 3
TOO_LARGE = f"A note may have at most {limits.NOTE_BYTES >> 20} MiB"

_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def read(source: Source) -> Iterator[Record]:
    if source.path is None and not source.origin:
        raise Malformed("Notes from a pipe need --origin, by which a later import knows them.")
    origin = _spelled(source.origin or str(source.path and source.path.resolve()))
    vault = Vault()
    if source.folder:
        yield from _folder(source, source.folder, f"{origin.rstrip('/')}/", vault)
    else:
        if source.file.buffer.seek(0, os.SEEK_END) > limits.NOTE_BYTES:
            raise Malformed(f"{TOO_LARGE}. Split the file.")
        text = "".join(line for _, line in source.lines())
        values, outline = _note(source, Line(1), origin, text, source.path)
        vault.add(PurePosixPath(origin).name, outline)
        yield Record(Line(1), "notes", values)
    yield from vault.links(source)


def holds_any(folder: Path) -> bool:
    return any(path for _, path in _walk(Source(io.StringIO()), folder, ""))


def _folder(source: Source, folder: Path, origin: str, vault: Vault) -> Iterator[Record]:
    found = dict(_walk(source, folder, ""))
    sizes = {name: path.stat().st_size for name, path in found.items() if path}
    done, total = 0, sum(sizes.values())
    for name, path in found.items():
        if path is None:
            continue
        try:
            with path.open(encoding=source.file.encoding, errors="surrogateescape") as file:
                text = "".join(line for _, line in lines_of(file, name))
        except OSError as error:
            raise Malformed(f"Cannot read {name}: {error.strerror}.") from None
        values, outline = _note(source, line := Line(1, file=name), origin + name, text, path)
        vault.add(name, outline)
        source.report(done := done + sizes[name], total)
        yield Record(line, "notes", values)
    if not sizes:
        source.warn(f"The folder holds no Markdown files ({', '.join(SUFFIXES)}).")
    yield Record(Line(1), "folders", {"origin": origin, "holds": list(found)})


def _walk(source: Source, folder: Path, within: str) -> Iterator[tuple[str, Path | None]]:
    """Each note by its name in the folder. What is there but isn't read comes without a path."""
    try:
        for path in sorted(folder.iterdir()):
            name, is_note = within + _spelled(path.name), path.name.lower().endswith(SUFFIXES)
            if not (is_note or path.is_dir()):
                continue
            if path.name.startswith(".") or path.name in SKIPPED_FOLDERS:
                yield name, None
            elif path.is_symlink():
                source.note("Skipped, as symbolic links", name)
                yield name, None
            elif path.is_dir():
                yield from _walk(source, path, f"{name}/")
            elif path.stat().st_size > limits.NOTE_BYTES:
                source.warn(f"{name} was skipped. {TOO_LARGE}.")
                yield name, None
            elif path.is_file():
                yield name, path
    except OSError as error:
        raise Malformed(f"Cannot read {within or 'the folder'}: {error.strerror}.") from None


def _spelled(path: str) -> str:
    """One way, as macOS may take a name's accents apart. Bytes that aren't UTF-8 stay distinct."""
    return unicodedata.normalize("NFC", path.encode(errors="backslashreplace").decode())


def _note(
    source: Source, line: Line, origin: str, text: str, path: Path | None
) -> tuple[Values, Outline]:
    name = line.file or PurePosixPath(origin).name
    front, front_links, sections = _parsed(source, name, text)
    row = fields.Row(source, line, front)
    aliases = [alias for field in row.given("aliases", "alias") for alias in _many(row.rest[field])]
    title, outline = _title(row, PurePosixPath(origin)), Outline(origin, line, aliases)
    dates, tags = _dates(row, origin, path), _tags(row, name)
    parts = []
    for section, following in zip(sections, [*sections[1:], None], strict=True):
        is_last = following is None or following.level <= section.level
        lead = _lead(title, section.headings)
        outline.open(section)
        for content in _contents(lead, section, is_last, source):
            digest = digest_of([_essence(content), dates.get("created_at"), front_links])
            outline.add(digest, front_links)
            front_links = []
            parts.append({"name": digest_of(lead), "digest": digest, "content": content})
    if len(parts) > limits.NOTE_SECTIONS:
        raise BadLine(line, f"A note may have at most {limits.NOTE_SECTIONS:,} sections.")
    labels = {"tags": tags, "properties": row.rest}
    return {"origin": origin, **dates, **labels, "sections": parts}, outline


def _parsed(
    source: Source, name: str, text: str
) -> tuple[Values, list[markdown.Link], list[markdown.Section]]:
    """The fields and links of its front matter, and its sections."""
    front, rest = frontmatter.split(text)
    try:
        if (values := frontmatter.fields_of(front)) is None:
            return {}, [], markdown.sections(text)
        # A note that is all front matter, as one on a person may be, has nothing else to find.
        shown = "" if rest.strip() else front
    except frontmatter.Unusable as cause:
        source.note(f"Front matter kept as text, as it {cause}", name)
        values, shown = {}, front
    sections = markdown.sections(rest)
    sections[0].body = f"{shown}\n{sections[0].body}".strip("\n")
    return values, markdown.wiki_links(front), sections


def _essence(content: str) -> list[str]:
    """Less what an editor may change when it saves a file."""
    return [line.rstrip() for line in unicodedata.normalize("NFC", content).split("\n")]


def _title(row: fields.Row, path: PurePosixPath) -> list[str]:
    """What the note is called, and then the names that say nothing as its first heading."""
    own = next((str(row.rest[name]) for name in row.given("title")), path.stem)
    if folded(own) in GENERIC_NAMES:
        return [path.parent.name or own, own, path.name]
    return [own]


def _lead(title: list[str], headings: list[str]) -> str:
    if headings and folded(headings[0]) in map(folded, title[1:]):
        headings = headings[1:]
    if not headings or not _words(title[0]) <= _words(headings[0]):
        headings = [title[0], *headings]
    names = (" ".join(heading[: markdown.HEADING_CHARS].split()) for heading in headings)
    return " > ".join(filter(None, names))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", text.casefold()))


def _contents(lead: str, section: markdown.Section, is_last: bool, source: Source) -> list[str]:
    """Several where it is too long for a memory, each led by the headings."""
    if section.body:
        heading = f"# {lead}\n\n"
        pieces = in_pieces(section.body, limits.CONTENT_BYTES - len(heading.encode()))
        return [heading + piece.strip("\n") for piece in pieces if piece.strip()]
    if not (section.headings and is_last):
        return []
    if len(section.headings[-1].split()) >= TELLING_WORDS:
        return [lead]
    source.note("Headings skipped, as nothing stands under them", section.headings[-1])
    return []


def _dates(row: fields.Row, origin: str, path: Path | None) -> Values:
    """The front matter's. Else a daily note's name dates it, and the file says when it changed."""
    found = row.clocks()
    if day := _DAY.match(PurePosixPath(origin).name):
        try:
            found.setdefault("created_at", f"{date.fromisoformat(day[0])}T00:00:00+00:00")
        except ValueError:
            row.source.note("Not read as a date", day[0])
    if path:
        found.setdefault(
            "updated_at", datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat()
        )
    return found


def _tags(row: fields.Row, name: str) -> list[str]:
    given = [row.rest.pop(field) for field in list(row.given("tags", "tag"))]
    words = (tag.removeprefix("#").strip() for each in given for tag in _many(each, " "))
    tags = list(dict.fromkeys(filter(None, words)))
    kept = [tag for tag in tags if len(tag) <= limits.TAG_CHARS][: limits.TAGS]
    if kept != tags:
        row.source.note(f"Tags left out, as too long or beyond the first {limits.TAGS}", name)
    return kept


def _many(value: Any, otherwise: str = ",") -> list[str]:
    """A list's members, or a text's parts between commas or `otherwise`."""
    if isinstance(value, list):
        return [str(each) for each in value if isinstance(each, str | int | float)]
    return [part.strip() for part in str(value).split("," if "," in str(value) else otherwise)]
