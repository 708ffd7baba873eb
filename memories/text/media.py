"""Taking images, audio and video out of a chat message, as Remem doesn't store them."""

import re
from typing import Any

from memories.text.messages import PART_LISTS, STAND_INS, Message, wrapper_key

# The keys under which parts nest. A tool's arguments are the caller's data, and aren't among them.
_NESTED = (*PART_LISTS, "output", "outputs", "summary", "source", "experimental_attachments")
_TOOL_RESULTS = ("functionResponse", "function_response", "toolResult")
# As in "image_url", "input_audio" and the AI SDK's "image-data".
_MEDIUM_IN_TYPE = re.compile(r"(?:input_|output_)?(image|audio|video)(?:_url|-[a-z-]+)?")
# A part for any kind of file names its media type, or has it in a data: URL, under these keys.
_MEDIA_TYPE_KEYS = ("mediaType", "media_type", "mimeType", "mime_type", "contentType")
_URL_KEYS = ("file_data", "url", "data")
_MEDIA_TYPE = re.compile(r"(image|audio|video)(?:/|$)", re.IGNORECASE)
_DATA_URL = re.compile(r"data:(image|audio|video)/", re.IGNORECASE)
# The part may have these keys one level down, under one of the following.
_FILE_KEYS = ("file", "inlineData", "inline_data", "fileData", "file_data")


def without_media(holder: Message) -> Message:
    """A copy without them. A computer tool's screenshot stays, as the API refuses it empty."""
    kept = dict(holder)
    nested = {*_NESTED, *_TOOL_RESULTS, wrapper_key(holder)}
    if holder.get("type") == "content":
        # The output of a tool, in the AI SDK.
        nested.add("value")
    for key in kept.keys() & nested:
        if isinstance(kept[key], dict):
            kept[key] = without_media(kept[key])
        elif isinstance(kept[key], list):
            kept[key] = _parts_without_media(kept[key], needs_one=_needs_a_part(holder, key))
    if isinstance(kept.get("audio"), dict):
        kept["audio"] = {name: value for name, value in kept["audio"].items() if name != "data"}
    if "transcript" in kept and isinstance(kept.get("audio"), str):
        del kept["audio"]
    if kept.get("type") == "image_generation_call" and "result" in kept:
        kept["result"] = None
    if "role" in kept and kept.get("images"):
        # Ollama's place for them.
        kept["images"] = []
    return kept


def _needs_a_part(holder: Message, key: str) -> bool:
    """No API takes empty content, but a list of attachments may be empty."""
    return key != "experimental_attachments" and not (key == "parts" and "response" in holder)


def _parts_without_media(parts: list[Any], *, needs_one: bool) -> list[Any]:
    kept = [without_media(p) if isinstance(p, dict) else p for p in parts if not _medium(p)]
    if kept or not parts or not needs_one:
        return kept
    text, kind = STAND_INS[str(_medium(parts[0]))], parts[0].get("type")
    if kind is None:
        return [{"text": text}]
    is_responses_input = kind in ("input_image", "input_file")
    return [{"type": "input_text" if is_responses_input else "text", "text": text}]


def _medium(part: Any) -> str | None:
    """Which of the three a part is. Audio that has a transcript counts as none, and so stays."""
    if not isinstance(part, dict) or part.get("transcript") or part.get("text"):
        return None
    if found := _MEDIUM_IN_TYPE.fullmatch(str(part.get("type"))):
        return found[1]
    if "type" not in part and (named := [medium for medium in STAND_INS if part.get(medium)]):
        # Bedrock's parts have no type, and are named by their only key.
        return named[0]
    file = next((part[key] for key in _FILE_KEYS if isinstance(part.get(key), dict)), part)
    for pattern, keys in ((_MEDIA_TYPE, _MEDIA_TYPE_KEYS), (_DATA_URL, _URL_KEYS)):
        for key in keys:
            if isinstance(file.get(key), str) and (found := pattern.match(file[key])):
                return found[1].lower()
    return None
