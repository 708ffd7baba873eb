"""The records of an import that come from Markdown notes and from chat exports."""

from typing import Any

from rest_framework.serializers import ValidationError

from memories import limits
from memories.api import fields as f
from memories.api.serializers.base import Input
from memories.api.serializers.threads import NewMessage
from memories.api.serializers.writing import content
from memories.writing.threads import Sent

MARK_CHARS = 100
LIST_ITEMS = 200_000


def origin(help_text: str) -> f.Text:
    return f.Text(max_bytes=limits.PATH_BYTES, help_text=help_text)


def mark(help_text: str) -> f.Text:
    return f.Text(max_length=MARK_CHARS, help_text=help_text)


def names(help_text: str) -> f.Many:
    child = f.Text(max_length=limits.MESSAGE_ID_CHARS, allow_blank=True)
    return f.Many(child=child, max_length=LIST_ITEMS, help_text=help_text)


class Placed(Input):
    namespace = f.Name(required=False)


class SectionMarks(Input):
    name = mark("The same for a section that an edit has made of it: a hash of its headings.")
    digest = mark("The same for as long as it is unchanged: a hash of its text.")


class ImportedSection(SectionMarks):
    content = content()


class ExportedSection(SectionMarks):
    """Where in a note a memory came from."""

    origin = origin("The note's path.")
    labels = f.Text(
        max_length=limits.CONTENT_BYTES, help_text="Hashes of the note's tags and properties."
    )
    removed = f.Flag(help_text="Archived by an import, as the note no longer had it.")


class ImportedNote(Placed):
    """A whole note. Its stored sections are superseded, archived or restored to match."""

    origin = origin("Its path, by which a later import knows it.")
    sections = f.Many(child=ImportedSection(), max_length=limits.NOTE_SECTIONS)
    tags = f.tags(default=list)
    properties = f.Properties(default=dict)
    created_at = f.Moment(required=False)
    updated_at = f.Moment(required=False)


class ImportedFolder(Placed):
    """The notes under it that it no longer holds are archived."""

    origin = origin("Its path, with a slash at the end.")
    holds = names("The paths within it of the notes, and of whole folders, that are to stay.")

    def validate_origin(self, path: str) -> str:
        if not path.endswith("/"):
            raise ValidationError("Must end with a slash.")
        return path


class ImportedLink(Placed):
    """One section references another."""

    to = origin("The note that it leads to.")
    to_digest = mark("Its section.")
    origin = origin("The note that has the link.")
    digest = mark("Its section.")


class InImportedThread(Placed):
    thread_id = f.Text(max_length=limits.LABEL_CHARS)


class ImportedMessage(InImportedThread):
    """It is appended, unless the thread has a message with its id."""

    message = NewMessage()
    source: Any = f.Text(max_length=limits.SOURCE_CHARS, required=False)
    properties = f.Properties(required=False)
    unless_captured = f.Flag(
        required=False,
        help_text="For a coding agent's turn. Also skip it if any thread of the namespace has its"
        " id, or if its thread has the same words from another source.",
    )

    def validate_message(self, sent: Sent) -> Sent:
        if sent.id is None:
            raise ValidationError({"id": ["Required, so that a later import knows the message."]})
        return sent


class ImportedBranch(InImportedThread):
    """For a conversation that was edited."""

    left = names("The ids of the messages on other branches, which are archived if stored.")
    taken = names("Those on this one. If any were left just now, these return from the archive.")
