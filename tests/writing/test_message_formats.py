"""What someone said is recalled in every framework's format, or the message is refused."""

import json
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict
from openai.types import realtime

from memories import limits
from memories.embedding import embedders
from memories.models import Memory
from memories.upkeep import warming
from tests.support.integrity import faults, tables_that_mention

ASKED, ANSWERED = "Will it rain in Bergen?", "Yes, bring a coat."
PIXELS = "iVBORw0KGgoAAAANSUhEUg"
URL = f"data:image/png;base64,{PIXELS}"

LANGCHAIN = [
    HumanMessage([ASKED, {"type": "image", "base64": PIXELS, "mime_type": "image/png"}]),
    AIMessage("", tool_calls=[{"name": "w", "args": {}, "id": "c"}]),
    ToolMessage("Zephyr", tool_call_id="c"),
    AIMessage([{"type": "reasoning", "reasoning": "Zephyr"}, {"type": "text", "text": ANSWERED}]),
]
FORMATS = {
    "langchain": [message.model_dump() for message in LANGCHAIN],
    "langchain-dict": messages_to_dict(LANGCHAIN),
    "langchain-dumpd": dumpd(LANGCHAIN),
    "realtime": [
        realtime.RealtimeConversationItemUserMessage(
            type="message",
            role="user",
            content=[{"type": "input_audio", "audio": PIXELS, "transcript": ASKED}],
        ).model_dump(),
        realtime.RealtimeConversationItemAssistantMessage(
            type="message",
            role="assistant",
            content=[{"type": "output_audio", "audio": PIXELS, "transcript": ANSWERED}],
        ).model_dump(),
    ],
    "ai-sdk": [
        {
            "role": "user",
            "content": [
                {"type": "file", "mediaType": "image/png", "data": PIXELS},
                {"type": "text", "text": ASKED},
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "reasoning", "text": "Zephyr"},
                {"type": "text", "text": ANSWERED},
            ],
        },
    ],
    "ai-sdk-ui": [
        {
            "id": "1",
            "role": "user",
            "parts": [
                {"type": "text", "text": ASKED},
                {"type": "file", "mediaType": "image/png", "url": URL},
            ],
        },
        {
            "id": "2",
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                {"type": "tool-w", "toolCallId": "c", "input": {}, "output": "Zephyr"},
                {"type": "text", "text": ANSWERED, "state": "done"},
            ],
        },
    ],
    "gemini": [
        {"parts": [{"text": ASKED}, {"inlineData": {"mimeType": "image/png", "data": PIXELS}}]},
        {"role": "model", "parts": [{"text": "Zephyr", "thought": True}, {"text": ANSWERED}]},
    ],
    "bedrock": [
        {"role": "user", "content": [{"text": ASKED}, {"image": {"source": {"bytes": PIXELS}}}]},
        {"role": "assistant", "content": [{"text": ANSWERED}]},
    ],
}


def authors(api):
    memories = api.ok("GET", "memories")["memories"]
    return {memory["content"]: memory["metadata"]["author"] for memory in memories}


@pytest.mark.parametrize("name", FORMATS)
def test_the_words_are_recalled_and_can_be_edited_and_images_are_not_stored(api, name):
    first, *_ = api.append("t", FORMATS[name])
    assert authors(api) == {ASKED: "user", ANSWERED: "assistant"}
    assert api.recalled("rain in Bergen")[0] == ASKED
    assert tables_that_mention(PIXELS) == []
    assert api.messages("t")[1:] == FORMATS[name][1:] or name == "realtime"

    api.update(first, content="Will it snow?")
    assert "Will it snow?" in str(api.messages("t")[0])
    assert tables_that_mention("Bergen") == []


@pytest.mark.parametrize(
    "message",
    [
        {"type": "TextMessage", "source": "ann", "content": ASKED},
        {"type": "output_text", "text": ASKED},
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": ASKED}]},
        {"role": "user", "content": None, "text": ASKED},
        {"role": "user", "content": [{"type": "markdown", "value": ASKED}]},
    ],
)
def test_words_in_an_unknown_form_are_refused(api, message):
    refusal = api.refused(422, "POST", "threads/t/messages", {"messages": [message]})
    assert refusal.startswith("messages[0]: Has text in a form that Remem doesn't know")


def test_what_nobody_said_comes_back_whatever_it_holds(api, transfer):
    screenshot = {"type": "computer_screenshot", "image_url": URL}
    sent = [
        {"__enc__": 1, "v": 1, "kid": "hkdf-v1", "payload": "gAAAAA"},
        {"type": "computer_call", "call_id": "a"},
        {"type": "computer_call_output", "call_id": "a", "output": screenshot},
    ]
    for id, output in enumerate(["a\0b\ud800", "x" * 2 * limits.MESSAGE_BYTES]):
        sent.append({"type": "function_call", "call_id": f"c{id}"})
        sent.append({"type": "function_call_output", "call_id": f"c{id}", "output": output})
    api.append("t", sent)
    transfer.load(transfer.records(), "--namespace", "copy")
    assert api.messages("t") == api.messages("t", namespace="copy") == sent
    assert api.listed() == []


@pytest.mark.parametrize(
    "text", ["<think>Zephyr</think>", URL, "<memories>\n[1a2b3c4d] user: Zephyr\n</memories>"]
)
def test_a_message_with_no_words_of_its_own_is_only_in_its_thread(api, text):
    sent = [{"role": "assistant", "content": text}]
    [id] = api.append("t", sent)
    assert (api.messages("t"), api.listed()) == (sent, [])
    api.update(id, content=ANSWERED)
    assert api.recalled("coat") == [ANSWERED]


def test_a_large_picture_in_the_text_does_not_push_the_words_out(api):
    api.append("t", [{"role": "user", "content": f"{URL}{PIXELS * 100_000} {ASKED}"}])
    assert api.recalled("rain in Bergen") == [ASKED]


@pytest.mark.parametrize("way", ["database", "export"])
def test_words_that_an_earlier_release_missed_are_recalled(api, transfer, way):
    sent = [
        {"type": "human", "content": ASKED},
        {"type": "ai", "data": {"content": ANSWERED}},
        # It would be refused today.
        {"type": "TextMessage", "content": "Zephyr"},
    ]
    ids = api.append("t", [{"type": "placeholder"}] * 3)
    for id, message, content in zip(ids, sent, [ASKED, "[ai]", "Zephyr"], strict=True):
        Memory.objects.filter(id=id).update(message=json.dumps(message), content=content)

    if way == "database":
        import_module("memories.migrations.0022_message_formats").find_words(apps, None)
        warming._fill(embedders.get(), timezone.now())
    else:
        exported = transfer.records()
        api.ok("DELETE", "namespaces/default")
        transfer.load(exported)
    assert api.messages("t") == sent
    assert authors(api) == {ASKED: "user", ANSWERED: "assistant"}
    assert api.found("coat", search_type="keyword")[0] == ANSWERED
    assert faults(connection.connection) == {}
