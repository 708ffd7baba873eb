"""A stand-in for the check that model APIs make of a chat's history.

It shares no code with the server. Each format is first reduced to a list of turns.
"""

from collections import Counter
from typing import NamedTuple


class Turn(NamedTuple):
    calls: list
    results: list
    # The Responses API's calls are items of their own, so several may come in a row.
    is_item: bool = False


def objection(history, *, more_to_come=False):
    """Why a model API would refuse this history, or None.

    With `more_to_come`, the last calls may still await their results.
    """
    awaited = Counter()
    for place, message in enumerate(history):
        turn = _turn(message)
        if message.get("tool_calls") == [] and "role" in message:
            return f"[{place}]: tool_calls must not be empty"
        if [] in (message.get("content"), message.get("parts")):
            return f"[{place}]: it must have a part"
        if message.get("type") == "reasoning" and not _is_reply(history[place + 1 : place + 2]):
            return f"[{place}]: reasoning without its required following item"
        if awaited and not turn.results and not turn.is_item:
            return f"[{place}]: no result for the calls {list(awaited)}"
        if stray := Counter(turn.results) - awaited:
            return f"[{place}]: no call for the results {list(stray)}"
        awaited = awaited - Counter(turn.results) + Counter(turn.calls)
    if awaited and not more_to_come:
        return f"the end: no result for the calls {list(awaited)}"
    return None


def _is_reply(following):
    return any(
        each.get("type") in ("reasoning", "function_call") or each.get("role") == "assistant"
        for each in following
    )


def _turn(message):
    kind = message.get("type")
    if kind in ("function_call", "reasoning"):
        return Turn([message["call_id"]] if "call_id" in message else [], [], is_item=True)
    if kind == "function_call_output":
        return Turn([], [message["call_id"]])
    calls = [call["id"] for call in message.get("tool_calls") or ()]
    results = [message["tool_call_id"]] if "tool_call_id" in message else []
    parts = message.get("parts") or message.get("content")
    for part in parts if isinstance(parts, list) else ():
        match part:
            case {"type": "tool_use", "id": id} | {"type": "tool-call", "toolCallId": id}:
                calls.append(id)
            case {"functionCall": {"name": id}}:
                calls.append(id)
            case {"type": "tool_result", "tool_use_id": id} | {"functionResponse": {"name": id}}:
                results.append(id)
            case {"type": "tool-result", "toolCallId": id}:
                results.append(id)
    return Turn(calls, results)
