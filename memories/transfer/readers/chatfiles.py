"""The conversations of a chat export, one at a time: from a file, a folder or a zip."""

import codecs
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import IO, Any, NamedTuple

from memories.errors import Malformed
from memories.transfer.readers.jsonfile import too_deep
from memories.transfer.readers.source import BadLine, Line, Source, not_text

# The field that marks each format.
FORMATS = {
    "mapping": "chatgpt",
    "chat_messages": "claude",
    "conversations_memory": "claude-memory",
    "project_memories": "claude-memory",
}
BESIDE_CONVERSATIONS = (
    "Left out, as they hold no conversations (import memories.json or a note by its own name)"
)
ZIP_START = b"PK\x03\x04"
READ_CHARS = 1 << 20
BYTES_TO_RECOGNISE = 1 << 20

_MARK = re.compile(rf'"({"|".join(FORMATS)})"\s*:\s*[\[{{"]')
# A large export comes in numbered parts, and a whole account's has them in an inner zip.
_PART = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_INNER_ZIP = re.compile(r"^conversations[^/]*\.zip", re.IGNORECASE)
_OTHER_DATA = re.compile(r"^(?!conversations).*\.(json|zip|md)", re.IGNORECASE)
_BETWEEN_VALUES = re.compile(r"[\s,]*")
# The last two are what `zipfile` raises for an unknown compression and for a password.
_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError)


class Part(NamedTuple):
    name: str
    size: int
    open: Callable[[], AbstractContextManager[IO[bytes]]]


def format_of(source: Source) -> str | None:
    """One of FORMATS, if it is an export of ChatGPT or Claude."""
    with _parts(source) as parts:
        for part in parts:
            if format := _format_in(source, part):
                return format
        if _is_zip(source):
            raise Malformed(
                "This zip holds no conversations of ChatGPT or Claude. Unpack it, and import the"
                " file or the folder."
            )
    return None


def _format_in(source: Source, part: Part) -> str | None:
    with part.open() as raw:
        start = raw.read(BYTES_TO_RECOGNISE).decode(source.file.encoding, errors="ignore")
    if not (field := _MARK.search(start)):
        return None
    # A row of another format may have such a field too. Damaged JSON is reported when it is read.
    with suppress(ValueError, RecursionError):
        first = next(filter(None, _values(source, part)), None)
        if not isinstance(first, dict) or field[1] not in first or {"content", "memory"} & {*first}:
            return None
    return FORMATS[field[1]]


def conversations(source: Source) -> Iterator[tuple[Line, Any]]:
    with _parts(source) as parts:
        if not parts:
            raise Malformed("It holds no conversations.json.")
        done, total = 0, sum(part.size for part in parts)
        for part in parts:
            line = Line(1, file=part.name, unit="conversation")
            try:
                for value in _values(source, part, (done, total)):
                    if too_deep([value]):
                        raise RecursionError
                    yield line, value
                    line = line._replace(number=line.number + 1)
            except UnicodeError:
                raise BadLine(line, not_text(source.file.encoding)) from None
            except RecursionError:
                raise BadLine(line, "The JSON is nested too deeply.") from None
            except ValueError as error:
                cause = getattr(error, "msg", str(error)).removesuffix(" at")
                raise BadLine(line, f"This is not valid JSON: {cause}.") from None
            done += part.size


def _values(source: Source, part: Part, progress: tuple[int, int] | None = None) -> Iterator[Any]:
    """The members of the file's list, or else its values, with only one in memory at a time."""
    text, at, in_list = "", 0, False
    with part.open() as raw:
        file = codecs.getreader(source.file.encoding)(raw)
        while gap := _BETWEEN_VALUES.match(text, at):
            if text.startswith("]" if in_list else "[", at := gap.end()):
                in_list, at = not in_list, at + 1
                continue
            try:
                value, at = json.JSONDecoder().raw_decode(text, at)
            except json.JSONDecodeError as error:
                # An error in the last token may only mean that the value goes on in the file.
                if len(text) - error.pos > len("-Infinity") and "Unterminated" not in error.msg:
                    raise
                if not (more := file.read(max(READ_CHARS, len(text) - at))):
                    break
                text, at = text[at:] + more, 0
                if progress:
                    source.report(progress[0] + raw.tell(), progress[1])
            else:
                yield value
    if in_list or at < len(text):
        raise ValueError("the file was cut short")


def _is_zip(source: Source) -> bool:
    source.file.seek(0)
    return source.file.buffer.read(len(ZIP_START)) == ZIP_START


@contextmanager
def _parts(source: Source) -> Iterator[list[Part]]:
    raw = source.file.buffer

    def from_the_start() -> AbstractContextManager[IO[bytes]]:
        raw.seek(0)
        return nullcontext(raw)  # it stays open for the next pass

    try:
        with ExitStack() as stack:
            if source.folder:
                found = [path for path in source.folder.iterdir() if path.is_file()]
                files = [Part(p.name, p.stat().st_size, partial(io.FileIO, p)) for p in found]
                yield _among(files, stack, source)
            elif _is_zip(source):
                yield _among(_unzipped(raw, stack), stack, source)
            else:
                yield [Part("", raw.seek(0, io.SEEK_END), from_the_start)]
    except _UNREADABLE as error:
        raise Malformed(f"It is damaged, or can't be read: {str(error).rstrip('.')}.") from None


def _unzipped(file: IO[bytes], stack: ExitStack, name: str = "") -> list[Part]:
    archive = stack.enter_context(zipfile.ZipFile(file))
    return [
        Part(f"{name}{each.filename}", each.file_size, partial(archive.open, each))
        for each in archive.infolist()
    ]


def _among(files: list[Part], stack: ExitStack, source: Source) -> list[Part]:
    """The files that hold conversations. Beside those, the export's other data is named."""
    parts = _named(files, _PART)
    for inner in [] if parts else _named(files, _INNER_ZIP):
        parts += _named(
            _unzipped(stack.enter_context(inner.open()), stack, f"{inner.name}/"), _PART
        )
    for file in _named(files, _OTHER_DATA) if parts else []:
        source.note(BESIDE_CONVERSATIONS, file.name)
    return parts


def _named(files: list[Part], pattern: re.Pattern[str]) -> list[Part]:
    found = [file for file in files if pattern.fullmatch(file.name.rpartition("/")[2])]
    return sorted(found, key=lambda file: file.name)
