"""Chat messages in the formats of model APIs and frameworks: who speaks, and what they say.

Most formats have a `role` and a `content`, which is text or a list of parts. Gemini and the AI
SDK's UI messages call the list `parts`. LangChain names the speaker in `type`. OpenAI's Responses
API also has items, such as a tool call, which have a `type` and no speaker.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from memories import jsontext, limits
from memories.text.words import words_of

Message = dict[str, Any]

SPEAKERS = ("user", "assistant")
ROLES = (*SPEAKERS, "system", "developer", "tool", "function")
# The keys under which a message lists its parts.
PART_LISTS = ("content", "parts")
TEXT_PARTS = ("text", "input_text", "output_text")
# These take the place of a message's images or audio, if it has nothing else.
STAND_INS = {"image": "[image]", "audio": "[audio]", "video": "[video]"}
# The Agents SDK gives this id to every item that didn't come from the Responses API.
PLACEHOLDER_ID = "__fake_id__"

# LangChain's and Gemini's names for the roles.
_OTHER_ROLE_NAMES = {
    **dict.fromkeys(("human", "user_input"), "user"),
    **dict.fromkeys(("ai", "model", "model_output"), "assistant"),
}
# Parts with a `text` that nobody said: a model's reasoning, and LangChain's attached documents.
_UNSPOKEN_PARTS = ("reasoning", "reasoning_text", "summary_text", "thinking", "text-plain")
# The types of parts and items whose text comes from a tool, a file or the model's own workings.
_NOT_SPEECH = re.compile(
    r"tool|call|output|result|response|code|document|file|reasoning|thinking|compaction|^data-",
    re.IGNORECASE,
)
# Where a format that we don't know would keep its words.
_WORD_KEYS = ("content", "text", "value", "message")
# These keys repeat a message's words, whole or in pieces.
_ECHOES = ("annotations", "citations", "logprobs", "parsed", "parsed_output", "audio", "refusal")


class _Place(NamedTuple):
    """Where a message has some text: under a key of an object, or at an index of a list."""

    holder: Any
    key: str | int

    @property
    def text(self) -> str:
        return str(self.holder[self.key])


def dumps(message: Message) -> str:
    return jsontext.dumps(message).decode()


def wrapper_key(message: Message) -> str | None:
    """The key under which LangChain's `messages_to_dict` or `dumpd` has put a message's fields."""
    key = "kwargs" if "lc" in message else "data"
    fields = message.get(key)
    is_wrapped = isinstance(fields, dict) and "content" in fields and "content" not in message
    return key if is_wrapped and "role" not in message else None


def fields_of(message: Message) -> Message:
    fields: Message = message[key] if (key := wrapper_key(message)) else message
    return fields


def objects(parts: Any) -> list[Message]:
    return [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []


def parts_of(message: Message) -> list[Message]:
    return [part for key in PART_LISTS for part in objects(fields_of(message).get(key))]


def role_of(message: Message) -> str | None:
    """One of ROLES, or None if the message names none of them."""
    name = fields_of(message).get("role") or message.get("type")
    if name == "constructor" and isinstance(path := message.get("id"), list) and path:
        # LangChain's class, as in ["langchain", "schema", "messages", "HumanMessage"].
        name = path[-1]
    if name is None and "parts" in message:
        # Gemini's default.
        return "user"
    if not isinstance(name, str):
        return None
    if name.endswith(("Message", "MessageChunk")):
        name = name.rpartition("Message")[0].lower()
    return name if name in ROLES else _OTHER_ROLE_NAMES.get(name)


def id_of(message: Message) -> str | None:
    id = fields_of(message).get("id")
    is_own = id not in (None, "", PLACEHOLDER_ID) and message.get("type") != "item_reference"
    return str(id) if is_own else None


def author_of(message: Message) -> str | None:
    role, name = role_of(message), fields_of(message).get("name")
    return _storable(str(name))[: limits.LABEL_CHARS] if role and name else role


def is_assistants(stored: str | None) -> bool:
    return stored is not None and role_of(json.loads(stored)) == "assistant"


def speech_of(message: Message) -> str:
    """All that the user or the assistant says in it. Empty for any other message."""
    if role_of(message) not in SPEAKERS:
        return ""
    texts = [place.text for place in _places(fields_of(message), nested=False)]
    return "" if set(texts) <= set(STAND_INS.values()) else "\n\n".join(texts)


def is_spoken(message: Message) -> bool:
    """Whether it has words to recall."""
    return bool(words_of(speech_of(message)))


def has_unread_words(message: Message) -> bool:
    """Whether it seems to hold speech in a form that `speech_of` doesn't read."""
    role, fields = role_of(message), fields_of(message)
    if role is None:
        has_text = _has_text(fields) or bool(_places(fields, nested=False))
        return has_text and _may_be_speech(message)
    if role not in SPEAKERS:
        return False
    read = {id(place.holder) for place in _places(fields, nested=False)}
    others = [part for part in parts_of(message) if id(part) not in read and _may_be_speech(part)]
    has_stray_part = id(fields) not in read and any(map(_has_text, others))
    return has_stray_part or (not read and _has_text(fields))


def _may_be_speech(holder: Message) -> bool:
    kind = str(holder.get("type"))
    return not _is_unspoken(holder) and (kind in TEXT_PARTS or not _NOT_SPEECH.search(kind))


def _has_text(holder: Message) -> bool:
    return any(_text_at(holder, key) for key in _WORD_KEYS)


def content_of(message: Message) -> str:
    """The content of its memory: its text as far as that fits, or else a label."""
    text = _text_of(message) or _label_of(message)
    if len(text.encode()) > limits.CONTENT_BYTES:
        # A pasted image or long thinking must not push the words out.
        return _cut(words_of(text) or text)
    return text


def _text_of(message: Message) -> str:
    return _storable("\n\n".join(place.text for place in _own_places(message)))


def _label_of(message: Message) -> str:
    """What a message without text consists of, as in "[tool_calls]"."""
    kinds = [part.get("type") for part in parts_of(message)]
    kinds += ["tool_calls"] if message.get("tool_calls") else []
    kinds += [] if message.get("role") else [message.get("type")]
    return _storable(f"[{', '.join(dict.fromkeys(map(str, filter(None, kinds)))) or 'no text'}]")


def _storable(text: str) -> str:
    """A tool's output may hold NUL or a lone surrogate, which Postgres takes only as JSON."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}").encode(errors="replace").decode()


def _cut(text: str) -> str:
    return text.lstrip().encode()[: limits.CONTENT_BYTES].decode(errors="ignore")


def _own_places(message: Message) -> list[_Place]:
    return _places(fields_of(message), nested=not speech_of(message))


def _places(holder: Message, *, nested: bool) -> list[_Place]:
    """Where it has words. With `nested`, also the text of tools' results and of reasoning."""
    keys = ("content", "output", "summary") if nested else ("content",)
    # Older UI messages have their words in both `content` and `parts`.
    return (
        [place for key in keys for place in _places_under(holder, key, nested)]
        or list(_places_under(holder, "parts", nested))
        or _text_at(holder, "refusal")
        or _text_at(holder.get("audio"), "transcript")
    )


def _places_under(holder: Message, key: str, nested: bool) -> Iterator[_Place]:
    yield from _text_at(holder, key)
    parts = holder.get(key)
    for index, part in enumerate(parts if isinstance(parts, list) else ()):
        if isinstance(part, str) and part.strip():
            yield _Place(parts, index)
        elif isinstance(part, dict) and (nested or not _is_unspoken(part)):
            yield from (
                _text_at(part, "text")
                or _text_at(part, "refusal")
                or _text_at(part, "transcript")
                or _text_at(part.get("audio_transcription", part.get("audioTranscription")), "text")
                # The AI SDK nests what the user says during a reply in a part of that reply.
                or (_places(part, nested=nested) if nested or "parts" in part else ())
            )


def _is_unspoken(part: Message) -> bool:
    return part.get("type") in _UNSPOKEN_PARTS or part.get("thought") is True


def _text_at(holder: Any, key: str) -> list[_Place]:
    text = holder.get(key) if isinstance(holder, dict) else None
    return [_Place(holder, key)] if isinstance(text, str) and text.strip() else []


def reworded(stored: str, content: str) -> str | None:
    """A stored message with `content` in place of its words, or None if it has no words."""
    message = json.loads(stored)
    if not (places := _own_places(message)):
        return None
    fields = fields_of(message)
    if places[0].holder is fields.get("audio"):
        places = [_Place(fields, "content")]
    repeated = list(_places_under(fields, "parts", nested=False))
    for holder in (fields, *(place.holder for place in places + repeated)):
        for name in holder.keys() & _ECHOES if isinstance(holder, dict) else ():
            holder[name] = [] if isinstance(holder[name], list) else None
    for holder, key in places + repeated:
        holder[key] = ""
    for holder, key in places[:1] + repeated[:1]:
        holder[key] = content
    _drop_empty_parts(fields)
    return dumps(message)


def _drop_empty_parts(holder: Message) -> None:
    for key in (*PART_LISTS, "output", "summary"):
        if isinstance(holder.get(key), list):
            holder[key] = [part for part in holder[key] if not _is_empty(part)]
            for part in objects(holder[key]):
                _drop_empty_parts(part)


def _is_empty(part: Any) -> bool:
    if isinstance(part, dict):
        return "" in (part.get("text"), part.get("refusal"), part.get("transcript"))
    return bool(part == "")


def columns_of(message: Message) -> dict[str, Any]:
    """What its memory takes from it."""
    return {
        "message": dumps(message),
        "content": content_of(message),
        "author": author_of(message),
        "silent": not is_spoken(message),
    }


def imported(message: Message, content: str) -> tuple[Message, str]:
    """An exported message and its content. If that was edited in the file, so is the message."""
    own = content_of(message)
    # Release 0.2.0 gave a label to messages whose words it didn't find.
    is_label = content in ("[no text]", f"[{message.get('type')}]", _label_of(message))
    if is_label or content in (own, _cut(_text_of(message))):
        return message, own
    edited = reworded(dumps(message), content)
    return (json.loads(edited) if edited else message), content
