"""Whatever is removed from a thread, it reads as a history that model APIs accept."""

from itertools import combinations

import pytest
from django.db import connection

from memories.text import history
from tests.support.integrity import faults
from tests.support.model_api import objection


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def openai(a, b):
    calls = [{"id": id, "type": "function", "function": {"name": "f"}} for id in (a, b)]
    results = [{"role": "tool", "tool_call_id": id, "content": "7"} for id in (a, b)]
    return [user("Go"), {**assistant("Checking"), "tool_calls": calls}, *results, assistant("Done")]


def anthropic(a, b):
    calls = [{"type": "tool_use", "id": id, "name": "f", "input": {}} for id in (a, b)]
    results = [{"type": "tool_result", "tool_use_id": id, "content": "7"} for id in (a, b)]
    checking = {"type": "text", "text": "Checking"}
    return [user("Go"), assistant([checking, *calls]), user(results), assistant("Done")]


def responses(a, b):
    return [
        user("Go"),
        {"type": "reasoning", "id": f"rs_{a}", "summary": []},
        {**assistant("Checking"), "type": "message", "id": f"msg_{a}"},
        *({"type": "function_call", "id": f"fc_{id}", "call_id": id} for id in (a, b)),
        *({"type": "function_call_output", "call_id": id, "output": "7"} for id in (a, b)),
        assistant("Done"),
    ]


def gemini(a, b):
    calls = [{"functionCall": {"name": id, "args": {}}} for id in (a, b)]
    results = [{"functionResponse": {"name": id, "response": {}}} for id in (a, b)]
    return [
        {"role": "user", "parts": [{"text": "Go"}]},
        {"role": "model", "parts": [{"text": "Checking"}, *calls]},
        {"role": "user", "parts": results},
        {"role": "model", "parts": [{"text": "Done"}]},
    ]


def ai_sdk(a, b):
    calls = [{"type": "tool-call", "toolCallId": id, "toolName": "f"} for id in (a, b)]
    results = [{"type": "tool-result", "toolCallId": id, "toolName": "f"} for id in (a, b)]
    checking = {"type": "text", "text": "Checking"}
    tool = {"role": "tool", "content": results}
    return [user("Go"), assistant([checking, *calls]), tool, assistant("Done")]


def langchain(a, b):
    calls = [{"name": "f", "args": {}, "id": id, "type": "tool_call"} for id in (a, b)]
    return [
        {"type": "human", "content": "Go"},
        {"type": "ai", "content": "Checking", "tool_calls": calls},
        *({"type": "tool", "content": "7", "tool_call_id": id} for id in (a, b)),
        {"type": "ai", "content": "Done", "tool_calls": []},
    ]


each_format = pytest.mark.parametrize(
    "exchange", [openai, anthropic, responses, gemini, ai_sdk, langchain]
)


def every_page(api, **options):
    pages = [api.ok("GET", "threads/t/messages", **options)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(api.ok("GET", "threads/t/messages", limit=options["limit"], cursor=cursor))
    return [message for page in pages for message in page["messages"]]


@each_format
def test_any_part_of_a_chat_is_repaired_and_keeps_its_words(exchange):
    sent = [*exchange("a", "b"), *exchange("c", "d")]
    assert objection(sent) is None
    assert list(history.repair(sent).values()) == sent
    damaged = 0
    for gone in (each for n in (1, 2, 3) for each in combinations(range(len(sent)), n)):
        rest = [message for place, message in enumerate(sent) if place not in gone]
        repaired = list(history.repair(rest, awaits_results=False).values())
        damaged += objection(rest) is not None
        assert objection(repaired) is None, gone
        for word in ("Go", "Checking", "Done"):
            assert str(repaired).count(word) == str(rest).count(word), gone
    assert damaged


@each_format
@pytest.mark.parametrize("hard", [False, True])
def test_a_thread_is_accepted_after_a_tool_call_is_removed(api, exchange, hard):
    sent = [*exchange("a", "b"), *exchange("c", "d")]
    ids = api.append("t", sent)
    place = next(place for place, message in enumerate(sent) if history.call_ids(message))
    api.delete(ids[place], hard=hard)

    assert "no call for the results" in objection(api.messages("t", as_sent=True))
    read = api.messages("t")
    assert objection(read) is None
    assert read[-len(sent) // 2 :] == exchange("c", "d")
    assert every_page(api, limit=1) == read
    if not hard:
        api.restore(ids[place])
        assert api.messages("t") == sent


@each_format
def test_the_last_few_are_accepted_wherever_they_begin(api, exchange):
    sent = exchange("a", "b")
    api.append("t", sent)
    for last in range(1, len(sent) + 1):
        read = api.messages("t", last=last)
        assert objection(read) is None
        assert read[-1] == sent[-1] and len(read) <= last
        assert every_page(api, last=last, limit=2) == read
    assert read == sent


def test_a_call_at_the_end_stays_unless_its_result_was_deleted(api):
    *asking, first, second, _ = openai("a", "b")
    api.append("t", asking)
    assert api.messages("t") == asking
    for id in api.append("t", [first, second]):
        api.delete(id)
    assert api.messages("t") == [user("Go"), assistant("Checking")]


def test_items_lose_their_ids_with_their_reasoning(api):
    """The Responses API refuses an item whose id ties it to reasoning that isn't there."""
    sent = responses("a", "b")
    ids = api.append("t", sent)
    assert not any("id" in item for item in api.messages("t", last=len(sent) - 2))
    api.delete(ids[1])
    assert [item.get("id") for item in api.messages("t")] == [None] * (len(sent) - 1)


def test_items_may_be_answered_later_or_by_the_provider():
    sent = [
        {"type": "mcp_approval_request", "id": "m"},
        {"type": "mcp_approval_response", "approval_request_id": "m", "approve": True},
        {"type": "mcp_call", "id": "mcp_1", "approval_request_id": "m", "output": "7"},
        {"type": "web_search_call", "id": "ws_1"},
        {"type": "function_call", "call_id": "a"},
        user("Are you still there?"),
        {"type": "function_call_output", "call_id": "a", "output": "7"},
        assistant("Done"),
    ]
    assert list(history.repair(sent, awaits_results=False).values()) == sent


def test_a_compaction_shortens_the_history_and_forgets_nothing(api, transfer):
    ids = api.append("t", [user("I keep bees"), assistant("Mind the varroa mites"), user("I will")])
    bees = {"type": "message", "role": "user", "content": [{"type": "text", "text": "I keep bees"}]}
    short = [bees, user("I will"), {"type": "compaction", "id": "c", "encrypted_content": "x"}]
    first = api.append("t", short, compact=True)
    assert api.append("t", short, compact=True) == first
    assert first[:2] == [ids[0], ids[2]]

    transfer.load(transfer.records(), "--namespace", "copy")
    for namespace in ("default", "copy"):
        assert api.messages("t", namespace=namespace) == short
        assert sorted(api.recalled("varroa", namespace=namespace)) == sorted(
            ["I keep bees", "Mind the varroa mites", "I will"]
        )
    api.append("t", [], compact=True)
    assert (api.messages("t"), api.ok("POST", "threads/t/pop")["message"]) == ([], None)
    assert api.ok("DELETE", "threads/t", hard=True)["count"] == 4
    assert faults(connection.connection) == {}
