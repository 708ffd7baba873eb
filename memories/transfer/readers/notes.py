"""A Markdown file or a folder of them: a record for each note, then what is gone, then links.

The server knows a section by its note's path and its `digest`. If a release changes either for an
unchanged file, the next import replaces that file's memories.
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
from memories.transfer.readers import fields, frontmatter, logseq, markdown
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

# These names say nothing about a note, so its folder's name is used as its title.
GENERIC_NAMES = ("claude", "claudelocal", "agents", "gemini", "readme", "index", "memory", "skill")
SKIPPED_FOLDERS = ("node_modules", "site-packages")
# A heading with nothing under it is kept if it has this many words, as it then says something.
TELLING_WORDS = 3
TOO_LARGE = f"A note may have at most {limits.NOTE_BYTES >> 20} MiB"
COMMENTS = "Comments were left out of"

# Obsidian's plugins keep a drawing in a Markdown file, and mark it with one of these fields.
DRAWING_FIELDS = {"excalidraw-plugin", "tldraw-file"}
# What to do about a folder's other files, by their suffixes.
ADVICE = {
    (".json", ".jsonl", ".csv", ".tsv", ".zip"): "import each by its own name",
    (".org", ".rst", ".txt", ".adoc", ".docx"): "convert them first, for example with pandoc",
}

_DAY = re.compile(r"\d{4}[-_]\d\d[-_]\d\d")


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
        values, outline = note(source, Line(1), origin, text, source.path)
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
        values, outline = note(source, line := Line(1, file=name), origin + name, text, path)
        vault.add(name, outline)
        source.report(done := done + sizes[name], total)
        yield Record(line, "notes", values)
    if not sizes:
        # Going on would archive all that was imported from a drive that is merely unmounted.
        cause = f"The folder holds no Markdown files ({', '.join(SUFFIXES)}) that can be read."
        raise Malformed(" ".join([cause, *source.warnings, *source.notes()]))
    yield Record(Line(1), "folders", {"origin": origin, "holds": list(found)})


def _walk(source: Source, folder: Path, within: str) -> Iterator[tuple[str, Path | None]]:
    """Each note's name and path. A skipped note or folder has no path, so its memories stay."""
    try:
        for path in sorted(folder.iterdir()):
            name, is_note = within + _spelled(path.name), path.name.lower().endswith(SUFFIXES)
            is_logseqs_own = path.name == "logseq" and (path / "config.edn").exists()
            if not (is_note or path.is_dir()):
                _name_as_left_out(source, name, path)
            elif path.name.startswith(".") or path.name in SKIPPED_FOLDERS or is_logseqs_own:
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


def _name_as_left_out(source: Source, name: str, path: Path) -> None:
    suffix = "" if path.name.startswith(".") else path.suffix.lower()
    if advice := next((advice for known, advice in ADVICE.items() if suffix in known), None):
        source.note(f"Left out, as they aren't Markdown ({advice})", name)
    elif suffix:
        source.note("Other kinds of file that were left out", _spelled(suffix))


def _spelled(path: str) -> str:
    """The path with composed accents, which macOS may split, and with escapes for bad bytes."""
    return unicodedata.normalize("NFC", path.encode(errors="backslashreplace").decode())


def note(
    source: Source, line: Line, origin: str, text: str, path: Path | None
) -> tuple[Values, Outline]:
    name = line.file or PurePosixPath(origin).name
    front, front_links, sections = _parsed(source, name, text, path)
    row = fields.Row(source, line, front)
    aliases = [alias for field in row.given("aliases", "alias") for alias in _many(row.rest[field])]
    stem = PurePosixPath(origin).stem
    if path and logseq.is_page(path, text):  # links name a page by its title, and not by its file
        stem = logseq.name_of(stem)
        aliases += [stem, *(str(row.rest[field]) for field in row.given("title"))]
    title, outline = _title(row, PurePosixPath(origin), stem), Outline(origin, line, aliases)
    dates, tags = _dates(row, origin, path), _tags(row, name)
    parts = []
    for section, following in zip(sections, [*sections[1:], None], strict=True):
        is_last = following is None or following.level <= section.level
        lead = _lead(title, section.headings)
        outline.open(section)
        for content in _contents(lead, section, is_last, source):
            digest = digest_of([_essence(content), dates.get("created_at"), front_links])
            # Removed only now, since the digests of stored sections cover their HTML comments.
            shown = markdown.without(markdown.HTML_COMMENT, content).rstrip()
            if shown != content.rstrip():
                source.note(COMMENTS, name)
            if shown != f"# {lead}":
                outline.add(digest, front_links)
                front_links = []
                parts.append({"name": digest_of(lead), "digest": digest, "content": shown})
    if len(parts) > limits.NOTE_SECTIONS:
        raise BadLine(line, f"A note may have at most {limits.NOTE_SECTIONS:,} sections.")
    labels = {"tags": tags, "properties": row.rest}
    return {"origin": origin, **dates, **labels, "sections": parts}, outline


def _parsed(
    source: Source, name: str, text: str, path: Path | None
) -> tuple[Values, list[markdown.Link], list[markdown.Section]]:
    """The fields and links of its front matter, and its sections."""
    rule, front, rest = frontmatter.split(text)
    try:
        values, is_usable = frontmatter.fields_of(rule, front), True
    except frontmatter.Unusable as cause:
        source.note(f"Front matter kept as text, as it {cause}", name)
        values, is_usable = {}, False
    if values is None:
        values, front, rest = {}, "", text
    if name.lower().endswith(".excalidraw.md") or values.keys() & DRAWING_FIELDS:
        source.note("Left out, as drawings", name)
        return {}, [], [markdown.Section([], 0)]
    if path and logseq.is_page(path, text):
        properties, lines, rest = logseq.split(rest)
        values, front, sections = values | properties, front + lines, logseq.sections(rest)
    else:
        sections = markdown.sections(shown := markdown.without(markdown.OBSIDIAN_COMMENT, rest))
        if shown != rest:
            source.note(COMMENTS, name)
    if not is_usable:
        sections[0].body = f"{front}\n{sections[0].body}".strip("\n")
    elif not any(section.body for section in sections):
        # A note on a person or a book may be only front matter and a title.
        sections[:2][-1].body = front.strip("\n")
    return values, markdown.wiki_links(front), sections


def _essence(content: str) -> list[str]:
    """The lines without what an editor may change on saving: accents' form and trailing space."""
    return [line.rstrip() for line in unicodedata.normalize("NFC", content).split("\n")]


def _title(row: fields.Row, path: PurePosixPath, stem: str) -> list[str]:
    """The note's title. Where the folder's name stands in, the generic names follow it."""
    own = next((str(row.rest[name]) for name in row.given("title")), stem)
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
    """The section's text under its headings, in several pieces if it is too long for a memory."""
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
    """The front matter's dates, or else the day in the file's name and the file's last change."""
    found = row.clocks()
    if day := _DAY.match(PurePosixPath(origin).name):
        try:
            found.setdefault(
                "created_at", f"{date.fromisoformat(day[0].replace('_', '-'))}T00:00:00+00:00"
            )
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
