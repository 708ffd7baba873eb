"""Making a thread's messages into a history that model APIs accept.

They all refuse a tool's result whose call is missing, and a call that the conversation moved on
from without a result. Deleting a message or reading only the last few can leave either behind.
`repair` leaves those out, and keeps the words that stood beside them.
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

from memories.text.messages import (
    PART_LISTS,
    Message,
    fields_of,
    objects,
    parts_of,
    role_of,
    speech_of,
)

# The AI SDK's request to approve a call, and the answer to it, pair up like a call and its result.
_APPROVAL = "approval "
# For each type of part, the key that has the id of the call.
_CALL_PARTS = {
    "tool_use": "id",  # Anthropic
    "tool_call": "id",  # LangChain
    "function_call": "call_id",  # LangChain, for a model of the Responses API
    "tool-call": "toolCallId",  # AI SDK
}
_RESULT_PARTS = {"tool_result": "tool_use_id", "tool-result": "toolCallId"}
# Parts that have no type hold an object under one of these keys. Gemini pairs them by name.
_CALL_OBJECTS = {"functionCall": "name", "function_call": "name", "toolUse": "toolUseId"}
_RESULT_OBJECTS = {
    "functionResponse": "name",
    "function_response": "name",
    "toolResult": "toolUseId",
}


class _Piece(NamedTuple):
    """A call or a result. `value` is its part or entry in a message, or the whole message."""

    id: str
    value: Message


def call_ids(message: Message) -> list[str]:
    """The ids of the tool calls that it makes."""
    return list(dict.fromkeys(piece.id for pieces in _call_lists(message) for piece in pieces))


def result_ids(message: Message) -> list[str]:
    """The ids of the tool calls that it answers."""
    return [piece.id for piece in _results(message)]


def gist(message: Message) -> str:
    """Equal for two messages that say and do the same, however they are formatted."""
    if speech := speech_of(message):
        return json.dumps([role_of(message), speech, call_ids(message), result_ids(message)])
    return json.dumps(fields_of(message) | {"id": None, "created_at": None}, sort_keys=True)


def belong_together(earlier: Message, later: Message) -> bool:
    """Whether `repair` must see these two neighbours together."""
    is_one_reply = "type" in earlier and _is_models(earlier) and _is_models(later)
    return is_one_reply or bool(result_ids(later))


def _call_lists(message: Message) -> list[list[_Piece]]:
    """Its calls. There are several lists, as LangChain repeats the calls in the provider's form."""
    if _is_item(message):
        id = _item_call_id(message)
        return [[_Piece(id, message)]] if id and not _is_result_item(message) else []
    if role_of(message) != "assistant":
        return []
    lists = [_in_parts(message, _CALL_PARTS, _CALL_OBJECTS, "tool-approval-request")]
    for holder in _call_holders(message):
        calls = objects(holder.get("tool_calls"))
        lists.append([_Piece(str(call.get("id") or ""), call) for call in calls])
    if isinstance(call := message.get("function_call"), dict):
        lists.append([_Piece(str(call.get("name")), call)])
    return lists


def _call_holders(message: Message) -> list[Message]:
    fields = fields_of(message)
    return [fields, *objects([fields.get("additional_kwargs")])]


def _results(message: Message) -> list[_Piece]:
    if _is_item(message):
        id = _item_call_id(message)
        return [_Piece(id, message)] if id and _is_result_item(message) else []
    role, fields = role_of(message), fields_of(message)
    if role == "assistant":
        return []
    parts = _in_parts(message, _RESULT_PARTS, _RESULT_OBJECTS, "tool-approval-response")
    if parts or role not in ("tool", "function"):
        return parts
    return [_Piece(str(fields.get("tool_call_id" if role == "tool" else "name") or ""), message)]


def _in_parts(
    message: Message, by_type: dict[str, str], by_key: dict[str, str], approval: str
) -> list[_Piece]:
    pieces = []
    for part in parts_of(message):
        kind = str(part.get("type"))
        if kind == approval:
            pieces.append(_Piece(f"{_APPROVAL}{part.get('approvalId')}", part))
        elif kind in by_type and not part.get("providerExecuted"):
            pieces.append(_Piece(str(part.get(by_type[kind])), part))
        elif "type" not in part:
            inner = [(part[k], id) for k, id in by_key.items() if isinstance(part.get(k), dict)]
            pieces += [_Piece(str(value.get(id)), part) for value, id in inner]
    return pieces


def _is_item(message: Message) -> bool:
    return "type" in message and role_of(message) is None


def _is_result_item(item: Message) -> bool:
    return str(item["type"]).endswith(("_output", "_result", "_response"))


def _item_call_id(item: Message) -> str | None:
    keys = ["call_id", "callId"]
    if item["type"] == "mcp_approval_response":
        keys.append("approval_request_id")
    elif item["type"] in ("mcp_approval_request", "local_shell_call_output"):
        keys.append("id")
    return next((str(item[key]) for key in keys if item.get(key)), None)


def _is_reasoning(message: Message) -> bool:
    return _is_item(message) and message["type"] == "reasoning"


def _is_models(message: Message) -> bool:
    """Whether the model wrote it."""
    if _is_item(message):
        return not _is_result_item(message)
    return role_of(message) == "assistant"


def repair(
    messages: Sequence[Message],
    *,
    left_out: Collection[int] = (),
    from_start: bool = True,
    awaits_results: bool = True,
) -> dict[int, Message]:
    """The messages that can stay, by their index. Those that need no repair are unchanged.

    `left_out` has the indexes of messages that are given only to show what is missing. Without
    `from_start`, the reader has earlier messages too. With `awaits_results`, calls at the very end
    stay, as their results may be on the way.
    """
    present = dict(_without_ties_to_missing_reasoning(messages, set(left_out)))
    exempt = _answered_at_any_time(present.values())
    kept: dict[int, Message] = {}
    steps, user_has_spoken = list(_steps(present)), not from_start
    for step in steps:
        is_open = awaits_results and step is steps[-1]
        # Gemini refuses a call that no turn of the user precedes.
        is_too_early = step[min(step)].get("role") == "model" and not user_has_spoken
        repaired = _paired(step, exempt, is_open=is_open, drop_all=is_too_early)
        user_has_spoken |= any(role_of(each) == "user" for each in repaired.values())
        kept |= repaired
    return _without_dangling_reasoning(kept)


def _answered_at_any_time(messages: Iterable[Message]) -> set[str]:
    """An item's result needn't follow it directly, and an asynchronous call needs none."""
    called, ids = Counter[str](), set[str]()
    for item in filter(_is_item, messages):
        called.update(call_ids(item))
        ids.update(call_ids(item) if item.get("async") else filter(called.get, result_ids(item)))
    # Some providers number the calls of each reply anew.
    return {id for id in ids if called[id] == 1}


def _without_ties_to_missing_reasoning(
    messages: Sequence[Message], left_out: Collection[int]
) -> Iterator[tuple[int, Message]]:
    """The Responses API refuses an item without its reasoning, unless the item has no id."""
    is_missing = False
    for index, message in enumerate(messages):
        if _is_reasoning(message) or not _is_models(message):
            is_missing = _is_reasoning(message) and index in left_out
        if index not in left_out:
            if is_missing and (role_of(message) or "call_id" in message):
                message = {key: value for key, value in message.items() if key != "id"}
            yield index, message


def _steps(messages: dict[int, Message]) -> Iterator[dict[int, Message]]:
    """Group each message of the model with the results that directly follow it.

    In the Responses API one reply is several items, so its step lasts while a call is unanswered.
    """
    step: dict[int, Message] = {}
    unanswered: set[str] = set()
    for index, message in messages.items():
        results = result_ids(message)
        if step and not results and not (unanswered and _is_models(message)):
            yield step
            step, unanswered = {}, set()
        step[index] = message
        unanswered.difference_update(results)
        unanswered.update(call_ids(message) if _is_item(message) else ())
    if step:
        yield step


def _paired(
    step: dict[int, Message], exempt: set[str], *, is_open: bool, drop_all: bool
) -> dict[int, Message]:
    """The step with only those calls and results that have their counterpart in it."""
    results = Counter(id for message in step.values() for id in result_ids(message))
    # Ollama's results have no ids, so they pair up by their order.
    key: Callable[[str], str] = (lambda id: "") if "" in results else str
    results = Counter(map(key, results.elements()))
    calls = Counter[str]()
    for message in step.values():
        own = Counter[str]()
        for pieces in _call_lists(message):
            own |= Counter(key(piece.id) for piece in pieces)
        calls.update(own)

    allowed = Counter[str]() if drop_all else calls if is_open else calls & results
    if allowed != calls:
        # An approval is refused without the call that it is for.
        allowed = Counter({id: n for id, n in allowed.items() if not id.startswith(_APPROVAL)})
    allowed.update(id for id in calls | results if id in exempt)
    if calls <= allowed and results <= allowed:
        return step

    kept, results_left = {}, allowed.copy()
    for index, original in step.items():
        message = deepcopy(original)
        extra = _beyond(_results(message), results_left, key)
        for pieces in _call_lists(message):
            ids = [key(piece.id) for piece in pieces]
            extra += _beyond(pieces, Counter({id: allowed[id] for id in ids}), key)
        if not extra or _remove(message, extra):
            kept[index] = message
    return kept


def _beyond(pieces: list[_Piece], left: Counter[str], key: Callable[[str], str]) -> list[Message]:
    """Count the pieces off `left`, and return those for which nothing was left."""
    extra = []
    for piece in pieces:
        left[key(piece.id)] -= 1
        if left[key(piece.id)] < 0:
            extra.append(piece.value)
    return extra


def _remove(message: Message, pieces: list[Message]) -> bool:
    """Take these calls or results out of the message. Returns whether the rest is worth keeping."""
    unwanted = set(map(id, pieces))
    if id(message) in unwanted:
        return False
    for holder in _call_holders(message):
        for key in (*PART_LISTS, "tool_calls"):
            if isinstance(holder.get(key), list):
                holder[key] = [each for each in holder[key] if id(each) not in unwanted]
    # OpenAI refuses an empty list of calls.
    if "role" in message and message.get("tool_calls") == []:
        del message["tool_calls"]
    if id(message.get("function_call")) in unwanted:
        del message["function_call"]
    if role_of(message) == "assistant":
        return bool(speech_of(message) or call_ids(message))
    return bool(parts_of(message))


def _without_dangling_reasoning(messages: dict[int, Message]) -> dict[int, Message]:
    """The Responses API refuses a reasoning item unless more of the model's reply follows it."""
    kept, reply_follows = [], False
    for index, message in reversed(messages.items()):
        if not _is_reasoning(message):
            reply_follows = _is_models(message)
        elif not reply_follows:
            continue
        kept.append((index, message))
    return dict(reversed(kept))
