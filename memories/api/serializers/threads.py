"""The requests and answers of the routes for conversations."""

from datetime import UTC, datetime
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s
from rest_framework.serializers import ValidationError

from memories import limits
from memories.api import fields as f
from memories.api.serializers.base import Input, Output, Query
from memories.api.serializers.memories import Done
from memories.api.serializers.reading import LARGEST_OFFSET, InNamespaces, offset, page_size
from memories.text import media, messages
from memories.text.words import words_of
from memories.vocabulary import State
from memories.writing.threads import Sent

_TOO_LARGE = f"Must have at most {limits.WHOLE_MESSAGE_BYTES:,} bytes as JSON, images aside."
_TOO_DEEP = f"Must be at most {limits.MESSAGE_DEPTH} levels deep."
_UNREAD = (
    "Has text in a form that Remem doesn't know, so it could never be recalled. Give the message"
    ' a role, and its words in content: as a string, or as {"type": "text", "text": "Hi"}.'
)
# With one of these, a message needs no content.
_INSTEAD_OF_CONTENT = {"parts", "tool_calls", "function_call", "refusal", "audio"}
# The mark of the Agents SDK's encrypted items, which have neither a role nor a type.
_ENCRYPTED = "__enc__"


@extend_schema_field(
    {
        "type": "object",
        "additionalProperties": True,
        "description": "A message as model APIs and frameworks have it: role, content (a string,"
        " null or a list of parts), and optionally name, id and created_at. The forms of OpenAI,"
        " Anthropic, Gemini, LangChain and Vercel's AI SDK are all read. Other keys are kept.",
    }
)
class Message(s.Field[Any, Any, Any, Any]):
    """A message as it is stored, and so as an export has it."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValidationError('Must be an object such as {"role": "user", "content": "Hi"}.')
        f.check_json(
            data, limits.MESSAGE_DEPTH, [limits.MESSAGE_BYTES], _TOO_LARGE, _TOO_DEEP, any_text=True
        )
        message = self.to_store(data)
        if len(messages.dumps(message).encode()) > limits.WHOLE_MESSAGE_BYTES:
            raise ValidationError(_TOO_LARGE)
        return message

    def to_store(self, message: messages.Message) -> messages.Message:
        return message


class NewMessage(Message):
    def to_store(self, message: messages.Message) -> messages.Message:
        if faults := _faults(message) or _label_faults(messages.fields_of(message)):
            raise ValidationError(faults)
        message = media.without_media(message)
        if messages.has_unread_words(message):
            raise ValidationError(_UNREAD)
        # Only speech must be proper text. A tool's output may hold anything.
        f.check_text(speech := messages.speech_of(message))
        if len(words_of(speech).encode()) > limits.MESSAGE_BYTES:
            raise ValidationError(f"Must have at most {limits.MESSAGE_BYTES:,} bytes of words.")
        return message

    def to_internal_value(self, data: Any) -> Sent:
        message = super().to_internal_value(data)
        f.check_text((id := messages.id_of(message)) or "")
        try:
            return Sent(message, id, _moment(message.get("created_at")))
        except ValidationError as error:
            raise ValidationError({"created_at": error.detail}) from None


def _faults(message: messages.Message) -> dict[str, Any]:
    fields, kind = messages.fields_of(message), message.get("type")
    has_type = isinstance(kind, str) and kind not in ("", "message")
    if messages.role_of(message) is None:
        if fields.get("role") is None and (has_type or _ENCRYPTED in message):
            return {}
        return {"role": [f"Must be one of {', '.join(messages.ROLES)}. A speaker goes in name."]}
    if not (has_type or fields.keys() & {"content", *_INSTEAD_OF_CONTENT}):
        return {"content": ["This field is required, though it may be null."]}
    if not isinstance(fields.get("content"), str | list | None):
        return {"content": ["Must be a string, null, or a list of parts."]}
    if "content" not in fields and not isinstance(fields.get("parts"), list | None):
        return {"parts": ["Must be a list of parts."]}
    for key in messages.PART_LISTS:
        for place, part in enumerate(fields[key] if isinstance(fields.get(key), list) else ()):
            # Only LangChain, which goes by type, takes a bare string for a part.
            if isinstance(part, str) and has_type:
                continue
            if not isinstance(part, dict):
                return {key: {place: ['Must be a part such as {"type": "text", "text": "Hi"}.']}}
            if part.get("type") in messages.TEXT_PARTS and not isinstance(part.get("text"), str):
                return {key: {place: {"text": ["Must be a string."]}}}
    return {}


def _label_faults(fields: messages.Message) -> dict[str, Any]:
    name, id = fields.get("name"), fields.get("id")
    if name is not None and not (isinstance(name, str) and len(name) <= limits.LABEL_CHARS):
        return {"name": [f"Must be a string of at most {limits.LABEL_CHARS} characters."]}
    if id is not None and (type(id) not in (str, int) or len(str(id)) > limits.MESSAGE_ID_CHARS):
        most = f"{limits.MESSAGE_ID_CHARS:,}"
        return {"id": [f"Must be a number, or a string of at most {most} characters."]}
    return {}


def _moment(value: Any) -> datetime | None:
    if type(value) not in (int, float):
        return None if value is None else f.Moment().to_internal_value(value)
    try:
        return datetime.fromtimestamp(value, UTC)
    except (OverflowError, OSError, ValueError):
        raise ValidationError("As a number, it must be a time in Unix seconds.") from None


class InThread(Input):
    thread_id = f.Text(max_length=limits.LABEL_CHARS, allow_blank=True)


def namespace() -> f.Name:
    return f.Name(required=False, help_text="Where the thread lies. By default your own.")


class AppendRequest(Input):
    messages = f.Many(child=NewMessage(), max_length=limits.BATCH)
    namespace = namespace()
    message_ids = f.Many(
        child=f.Text(max_length=limits.MESSAGE_ID_CHARS),
        max_length=limits.BATCH,
        required=False,
        help_text="One for each message, to count in place of its own id.",
    )
    compact = f.Flag(
        required=False,
        help_text="These messages replace the thread's history. What was said stays recallable.",
    )
    tags = f.tags(required=False, help_text="For the memory of each message.")
    source: Any = f.Text(max_length=limits.SOURCE_CHARS, required=False, help_text="Likewise.")
    properties = f.Properties(required=False, help_text="Likewise.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if (ids := attrs.pop("message_ids", None)) is not None:
            if len(ids) != len(attrs["messages"]):
                raise ValidationError({"message_ids": ["Must have one id for each message."]})
            pairs = zip(attrs["messages"], ids, strict=True)
            attrs["messages"] = [Sent(sent.message, id, sent.created_at) for sent, id in pairs]
        return attrs


class ThreadOptions(Query):
    namespace = namespace()


class MessageListOptions(ThreadOptions):
    last = f.Whole(
        min_value=1, max_value=LARGEST_OFFSET, required=False, help_text="Only the final ones."
    )
    limit = page_size(limits.BATCH, cap=limits.BATCH)
    cursor = f.Text(max_length=40, required=False, help_text="The next_cursor of the last page.")
    as_sent = f.Flag(
        default=False, help_text="Keep the tool calls and results that lack their counterpart."
    )


class ThreadDeleteOptions(ThreadOptions):
    hard = f.Flag(default=False, help_text="Erase it for good, instead of archiving it.")


class ThreadListOptions(InNamespaces):
    limit = page_size(100, cap=1_000)
    offset = offset()
    archived = f.Flag(default=False, help_text="List what the archive has instead.")


class AppendedMessage(Output):
    id = s.UUIDField(help_text="The id of its memory.")
    created = s.BooleanField(help_text="False if the thread had a message with this id.")
    state = s.ChoiceField(State.choices)
    created_at = s.DateTimeField()


class AppendedMessages(Output):
    messages = AppendedMessage(many=True)
    namespace = s.CharField()


class MessagePage(Output):
    messages = s.ListField(child=Message())
    memory_ids = s.ListField(child=s.UUIDField(), help_text="One for each message.")
    next_cursor = s.CharField(allow_null=True)


class PoppedMessage(Output):
    message = Message(allow_null=True)


class Thread(Output):
    thread_id = s.CharField()
    namespace = s.CharField()
    count = s.IntegerField()
    first_at = s.DateTimeField()
    last_at = s.DateTimeField()


class ThreadPage(Output):
    threads = Thread(many=True)
    total = s.IntegerField()
    limit = s.IntegerField()
    offset = s.IntegerField()


class ThreadChanged(Done):
    count = s.IntegerField(help_text="How many memories changed.")
