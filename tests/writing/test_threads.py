from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, connections

from memories import limits
from memories.reading import threads
from tests.support.integrity import faults, tables_that_mention
from tests.support.tasks import DAILY, run_directly

PIXELS = "iVBORw0KGgoAAAANSUhEUg"
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"at": 1}'}}
OPENAI = [
    {"role": "system", "content": "You are a forecaster called Zephyr."},
    {"role": "user", "name": "Ann", "content": "Will it rain in Bergen?", "x-trace": [2**70, 0.5]},
    {"role": "assistant", "content": None, "tool_calls": [CALL], "refusal": None},
    {"role": "tool", "tool_call_id": "c1", "content": "Zephyr reports drizzle"},
    {"role": "assistant", "content": "Yes, bring a coat.", "annotations": []},
]
ANTHROPIC = [
    {"role": "user", "content": [{"type": "text", "text": "Will it rain in Bergen?"}]},
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Ask Zephyr", "signature": "abc"},
            {"type": "tool_use", "id": "t", "name": "w", "input": {"content": [{"type": "image"}]}},
        ],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t", "content": "Zephyr"}]},
    {"role": "assistant", "content": [{"type": "text", "text": "Yes, bring a coat."}]},
]
RESPONSES = [
    {"role": "user", "content": "Will it rain in Bergen?"},
    {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Zephyr"}]},
    {"type": "function_call", "id": "__fake_id__", "call_id": "c", "name": "w", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c", "output": "Zephyr reports drizzle"},
    {"type": "item_reference", "id": "rs_1"},
    {
        "type": "message",
        "id": "__fake_id__",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Yes, bring a coat.", "annotations": []}],
    },
]
each_api = pytest.mark.parametrize(
    "sent", [OPENAI, ANTHROPIC, RESPONSES], ids=["openai", "anthropic", "responses"]
)


def said(*texts, **fields):
    return [{"role": "user", "content": text, **fields} for text in texts]


@each_api
def test_messages_come_back_as_sent_and_only_what_was_said_is_recalled(api, sent):
    ids = api.append("t", sent)
    page = api.ok("GET", "threads/t/messages")
    assert page == {"messages": sent, "memory_ids": ids, "next_cursor": None}
    assert [list(message) for message in page["messages"]] == [list(message) for message in sent]
    spoken = ["Will it rain in Bergen?", "Yes, bring a coat."]
    assert sorted(api.recalled("Zephyr drizzle")) == api.listed()[::-1] == spoken
    assert api.ok("GET", "stats")["stats"]["total_memories"] == 2
    assert api.ok("GET", "models")["models"][0]["missing"] == 0
    assert faults(connection.connection) == {}


def test_a_message_is_an_episode_that_no_task_takes(api, clock):
    first, *_ = api.append("t", [OPENAI[1], *said("Yes.", "Yes.")], tags=["chat"])
    memory = api.peek(first)
    assert (memory["kind"], memory["metadata"]["author"]) == ("episodic", "Ann")
    assert memory["metadata"]["tags"] == ["chat"]
    for _ in range(3):
        clock.advance(days=200)
        for name in (*DAILY, "consolidate_similar"):
            run_directly(name)
    assert api.messages("t") == [OPENAI[1], *said("Yes.", "Yes.")]


def test_images_and_audio_are_not_stored(api):
    text, url = {"type": "text", "text": "Look"}, f"data:image/png;base64,{PIXELS}"
    image = {"type": "image", "source": {"type": "base64", "data": PIXELS * 100_000}}
    pairs = [
        ([text, {"type": "image_url", "image_url": {"url": url}}], [text]),
        ([{"type": "input_audio", "input_audio": {"data": PIXELS}}, text], [text]),
        ([{"type": "file", "file": {"file_data": url}}, text], [text]),
        ([{"type": "input_image", "image_url": url}], [{"type": "input_text", "text": "[image]"}]),
        (
            [{"type": "tool_result", "content": [image, text]}],
            [{"type": "tool_result", "content": [text]}],
        ),
    ]
    items = [
        {"role": "assistant", "audio": {"id": "a", "data": PIXELS, "transcript": "Hello there"}},
        {"type": "image_generation_call", "result": PIXELS},
    ]
    api.append("t", [*said(*(sent for sent, _ in pairs)), *items])
    assert api.messages("t", as_sent=True)[: len(pairs)] == said(*(kept for _, kept in pairs))
    assert tables_that_mention(PIXELS) == []
    assert api.listed() == ["Hello there", "Look", "Look", "Look"]


@pytest.mark.parametrize(
    ("message", "start"),
    [
        ("Hi", "messages[1]: Must be an object"),
        (None, "messages[1]: "),
        ({"content": "Hi"}, "messages[1].role: Must be one of"),
        ({"type": "message", "content": "Hi"}, "messages[1].role: "),
        ({"role": ["user"], "content": "Hi"}, "messages[1].role: "),
        ({"role": "Ann", "content": "Hi"}, "messages[1].role: "),
        ({"role": "user", "text": "Hi"}, "messages[1].content: This field is required"),
        ({"role": "user", "content": 5}, "messages[1].content: Must be a string, null"),
        ({"role": "user", "content": ["Hi"]}, "messages[1].content[0]: Must be a part"),
        ({"role": "user", "content": [{"type": "text"}]}, "messages[1].content[0].text: "),
        ({"role": "user", "content": "Hi", "name": 1}, "messages[1].name: "),
        ({"role": "user", "content": "Hi", "id": {}}, "messages[1].id: "),
        ({"role": "user", "content": "Hi", "created_at": "soon"}, "messages[1].created_at: "),
        ({"role": "user", "content": "Hi", "created_at": 1e15}, "messages[1].created_at: "),
        ({"role": "user", "content": "a\0"}, "messages[1]: Text can't hold a NUL"),
        ({"type": "x", "n": float("nan")}, "messages[1]: Must hold only finite"),
        (
            {"role": "user", "content": "xx" * limits.MESSAGE_BYTES},
            "messages[1]: Must have at most",
        ),
        ({"role": "tool", "content": "x" * limits.WHOLE_MESSAGE_BYTES}, "messages[1]: Must have"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_message_is_named_and_nothing_is_stored(api, message, start):
    body = {"messages": [*said("Fine"), message]}
    assert api.refused(422, "POST", "threads/t/messages", body).startswith(start)
    assert api.messages("t") == []


def test_a_message_too_long_for_a_memory_comes_back_whole(api, monkeypatch):
    monkeypatch.setattr(limits, "CONTENT_BYTES", 100)
    [id] = api.append("t", said("汇" * 50))
    assert (api.messages("t"), api.peek(id)["content"]) == (said("汇" * 50), "汇" * 33)


def test_an_id_is_stored_once_in_its_thread(api):
    one, two = ({"role": "user", "content": f"Turn {n}", "id": n} for n in (1, 2))
    [first] = api.append("t", [one])
    answer = api.ok("POST", "threads/t/messages", {"messages": [one, two, two]})["messages"]
    assert [each["created"] for each in answer] == [False, True, False]
    assert (answer[0]["id"], answer[1]["id"]) == (first, answer[2]["id"])
    assert api.messages("t") == [one, two]
    assert first not in api.append("u", [one]) + api.append("t", [one], namespace="other")


@pytest.mark.parametrize("at_once", [False, True])
def test_another_message_under_a_known_id_is_a_conflict(api, at_once):
    first = said("I live in Oslo", id="m")
    if not at_once:
        api.append("t", first)
    body = {"messages": [*first, *said("Hi"), *said("I live in Rome", id="m")]}
    assert api.refused(409, "POST", "threads/t/messages", body).startswith("messages[2].id: ")
    assert api.messages("t") == ([] if at_once else first)

    reformatted = said([{"type": "text", "text": "I live in Oslo"}], id="m", created_at=1)
    assert api.append("t", first) == api.append("t", reformatted)


def test_message_ids_stand_in_for_the_messages_own(api):
    twins = said("Yes.", "Yes.", id="same")
    assert api.append("t", twins, message_ids=["a", "b"]) == api.append(
        "t", twins, message_ids=["a", "b"]
    )
    assert api.messages("t") == twins
    api.refused(422, "POST", "threads/t/messages", {"messages": twins, "message_ids": ["a"]})


def test_retries_at_once_store_one_copy_and_pops_at_once_get_one_each(api, transactional_db):
    def at_once(call):
        def run(_):
            try:
                return call()
            finally:
                connections.close_all()

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(run, range(4)))

    sent = [{"role": "user", "content": f"Turn {n}", "id": n} for n in range(4)]
    assert len(set(at_once(lambda: tuple(api.append("t", sent))))) == 1
    popped = at_once(lambda: api.ok("POST", "threads/t/pop")["message"])
    assert sorted(popped, key=lambda message: message["id"]) == sent


def test_the_order_is_that_of_sending_and_the_dates_are_kept(api):
    dates = ["2024-05-01T10:00:00Z", "2024-05-01T12:00:00+02:00", 1_700_000_000.5]
    sent = [{"role": "user", "content": "x", "created_at": date} for date in dates]
    api.append("old", sent)
    api.append("new", said("y"))
    assert api.messages("old") == sent
    listed = api.ok("GET", "threads")
    assert [thread["thread_id"] for thread in listed["threads"]] == ["new", "old"]
    assert listed["threads"][1] == {
        **{"thread_id": "old", "namespace": "default", "count": 3},
        **{"first_at": "2023-11-14T22:13:20.500000Z", "last_at": "2024-05-01T10:00:00Z"},
    }
    assert [api.ok("GET", "threads", limit=1, offset=n)["total"] for n in (0, 1, 5)] == [2, 2, 2]


@pytest.mark.parametrize("last", [None, 1, 3, 7, 50])
@pytest.mark.parametrize("bound", ["limit", "bytes"])
def test_pages_give_each_message_once(api, monkeypatch, last, bound):
    sent = said(*"abcdefghij", role="system")
    api.append("t", sent)
    options = {"limit": 3} if bound == "limit" else {}
    monkeypatch.setattr(threads, "PAGE_BYTES", 1_000 if options else 70)
    pages = [api.ok("GET", "threads/t/messages", **options, **({"last": last} if last else {}))]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(api.ok("GET", "threads/t/messages", **options, cursor=cursor))
    assert [message for page in pages for message in page["messages"]] == sent[-(last or 10) :]
    assert max(len(page["messages"]) for page in pages) <= 3


@pytest.mark.parametrize(
    "id", ["/a//b/", "v1.2", "a b%2F?#", "会话/一", "می‌خواهم", "a/messages", "a/pop", "a\n", " "]
)
def test_a_thread_may_have_any_id(api, id):
    api.append("a", said("Another thread"))
    api.append(id, said("Hi"))
    assert (api.messages(id), api.listed(thread_id=id)) == (said("Hi"), ["Hi"])
    assert api.ok("DELETE", api.thread(id))["count"] == 1
    assert api.listed() == ["Another thread"]


def test_memories_with_a_thread_id_are_a_thread(api):
    api.store("Hello", thread_id="t", author="Ann")
    api.remember("Hi Ann", thread_id="t", author="assistant")
    api.store("No thread", thread_id="")
    api.append("t", said("Bye"))
    assert api.messages("t") == [
        {"role": "user", "name": "Ann", "content": "Hello"},
        {"role": "assistant", "content": "Hi Ann"},
        *said("Bye"),
    ]
    assert [thread["count"] for thread in api.ok("GET", "threads")["threads"]] == [3]


def test_a_thread_of_another_namespace_is_another_thread(api):
    api.append("t", said("Shared"), namespace="local")
    assert (api.messages("t"), api.messages("t", namespace="local")) == ([], said("Shared"))
    api.refused(404, "DELETE", "threads/t")
    assert api.ok("POST", "threads/t/pop") == {"message": None}


def test_an_archived_thread_returns_as_it_was(api, clock):
    ids = api.append("t", OPENAI)
    api.delete(ids[0])
    clock.advance(seconds=1)
    assert api.ok("DELETE", "threads/t")["count"] == 4
    assert (api.messages("t"), api.recalled("rain"), api.ok("GET", "threads")["total"]) == (
        [],
        [],
        0,
    )
    assert api.ok("GET", "threads", archived=True)["threads"][0]["count"] == 5
    assert api.ok("POST", "threads/t/restore")["count"] == 4
    assert api.ok("POST", "threads/t/restore")["count"] == 0
    assert api.messages("t") == OPENAI[1:]
    assert faults(connection.connection) == {}


def test_a_thread_that_was_archived_in_two_goes_returns_whole(api, clock):
    for text in ("One", "Two"):
        api.append("t", said(text))
        api.ok("DELETE", "threads/t")
        clock.advance(seconds=1)
    assert api.ok("POST", "threads/t/restore")["count"] == 2


def test_restoring_a_thread_brings_back_what_a_prune_took_but_nothing_deleted(api, clock):
    for id in api.append("t", said("One", "Two")):
        api.delete(id)
        clock.advance(seconds=1)
    assert api.ok("POST", "threads/t/restore")["count"] == 0

    api.append("t", said("Three"))
    api.ok("POST", "memories/prune", {"min_salience": 1})
    api.ok("POST", "threads/t/restore")
    assert api.messages("t") == said("Three")


@each_api
def test_an_erased_thread_is_nowhere(api, sent):
    ids = api.append("t", [*sent, *said("Bye", id="Zephyr"), *said("Bye", id="Zephyr 2")])
    connection.connection.execute("ANALYZE remem_memory")
    api.delete(ids[0])
    assert api.ok("POST", "threads/t/pop")["message"]["id"] == "Zephyr 2"
    api.ok("DELETE", "threads/t", hard=True)
    assert tables_that_mention("zephyr|bergen") == []


def test_an_edit_changes_the_message_and_leaves_the_old_words_nowhere(api):
    old = "The code is quokka"
    parts = [{"type": "output_text", "text": old, "logprobs": [{"token": "quokka"}]}]
    call = {"type": "tool_use", "id": "t", "name": "w", "input": {}}
    sent = [
        {"role": "assistant", "content": old, "parsed": {"code": "quokka"}, "id": "1"},
        {"role": "assistant", "content": [*parts, call, *parts]},
        {"role": "assistant", "audio": {"id": "a", "transcript": old}},
        {"role": "user", "content": [{"type": "tool_result", "content": parts}]},
        {"type": "function_call_output", "output": old},
    ]
    ids = api.append("t", [*sent, OPENAI[2]])
    connection.connection.execute("ANALYZE remem_memory")
    for id in ids[:-1]:
        api.update(id, content="Ask me")
    assert tables_that_mention("quokka") == []
    new = {"type": "output_text", "text": "Ask me", "logprobs": []}
    assert api.messages("t", as_sent=True)[:2] == [
        {"role": "assistant", "content": "Ask me", "parsed": None, "id": "1"},
        {"role": "assistant", "content": [new, call]},
    ]
    assert api.append("t", sent[:1]) == ids[:1]
    assert api.listed() == ["Ask me"] * 3
    assert "Erase it" in api.refused(422, "PATCH", f"memories/{ids[-1]}", {"content": "x"})


def test_threads_and_their_ids_come_through_an_export(api, transfer):
    sent = [*OPENAI, *RESPONSES, *said("Bye", id="m1")]
    api.append("t", sent)
    api.append("u", said("Hi"), message_ids=["m2"])
    exported = transfer.records()
    api.ok("DELETE", "namespaces/default")
    api.append("u", said("Hi"), message_ids=["m2"])
    transfer.load(exported)
    transfer.load(exported, "--namespace", "copy")
    for namespace in ("default", "copy"):
        api.append("t", sent[-1:], namespace=namespace)
        api.append("u", said("Hi"), message_ids=["m2"], namespace=namespace)
        assert api.messages("t", namespace=namespace) == sent
        assert api.messages("u", namespace=namespace) == said("Hi")
    assert "Zephyr" not in str(api.recalled("Zephyr"))
    assert faults(connection.connection) == {}
