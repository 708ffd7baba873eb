from memories.admin import conversation_page, conversations
from tests.support.backoffice import MEMORIES, THREADS, page_of
from tests.support.backoffice import staff as staff

ONE = f"{THREADS}one/"


def link_to(page, part):
    return next(url for url in page.values("a", "href") if part in url)


def test_a_thread_is_shown_in_order_with_its_tool_calls_and_archived_turns(api, staff):
    call = {"id": "c", "function": {"name": "<i>weather</i>"}}
    messages = [
        {"role": "user", "name": "Ann", "content": "Will it rain?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "assistant", "content": "Yes."},
    ]
    api.delete(api.append("a/b &c", messages)[-1])
    listing = staff.get(THREADS)
    assert listing.listed == ["a/b &c"] and "2 messages" in listing.text
    text = staff.get(link_to(listing, ONE)).text
    places = [text.index(words) for words in ("Ann", "rain?", "<i>weather</i>", "Archived Yes.")]
    assert places == sorted(places)
    assert staff.get(ONE, namespace="default", id="other").status == 404


def test_a_memory_leads_to_its_place_in_a_long_thread(api, staff, monkeypatch):
    monkeypatch.setattr(conversation_page, "MESSAGES", 2)
    memories = api.store_all([f"Turn {n}." for n in range(5)], thread_id="t")
    page = staff.get(link_to(staff.get(page_of(memories[1])), ONE))
    assert [n for n in range(5) if f"Turn {n}." in page.text] == [1, 2]
    assert "Earlier messages" in page.text and "Later messages" in page.text


def test_a_tools_result_stands_beside_its_call(api, staff):
    calls = [{"id": city, "function": {"name": f"weather_{city}"}} for city in ("oslo", "rome")]
    api.append(
        "t",
        [
            {"role": "assistant", "tool_calls": calls},
            {"role": "tool", "tool_call_id": "rome", "content": "Sunny"},
            {"role": "user", "content": "Hurry up"},
            {"role": "tool", "tool_call_id": "oslo", "content": "Snow"},
        ],
    )
    text = staff.get(ONE, namespace="default", id="t").text
    order = ("weather_oslo", "Result of call 2", "Sunny", "Result of call 1", "Snow", "Hurry up")
    places = [text.index(words) for words in order]
    assert places == sorted(places)


def test_conversations_are_searched_and_filtered(api, staff):
    api.store_all(["Hello", "About the invoice"], thread_id="first")
    api.store("Another invoice", thread_id="second", namespace="acme")
    api.store("Hello", thread_id="third")
    assert staff.get(THREADS, q="INVOICE").listed == ["second", "first"]
    assert staff.get(THREADS, q="invoice", namespace="default").listed == ["first"]
    assert staff.get(THREADS, q="third").listed == ["third"]


def test_a_conversation_is_archived_restored_and_deleted_as_a_whole(api, staff):
    said = [{"role": "user", "content": f"Turn {n}"} for n in range(3)]
    api.delete(api.append("a/b &c", said)[0])
    api.append("a/b &c", said, namespace="other")
    which = "?namespace=default&id=a%2Fb+%26c"
    assert "Moved 2 messages" in staff.post(f"{ONE}archive/{which}").text
    assert api.messages("a/b &c") == []
    assert "Restored 2 messages" in staff.post(f"{ONE}restore/{which}").text
    question = staff.get(f"{ONE}delete/{which}")
    api.append("a/b &c", [{"role": "user", "content": "Just in"}])
    assert "Deleted 3 memories" in staff.submit(question).text
    assert api.listed() == ["Just in"] and len(api.listed(namespace="other")) == 3


def test_deleting_a_message_leads_to_its_conversation_while_there_is_one(api, staff):
    first, last = api.store_all(["First", "Last"], thread_id="t")
    assert "Conversation t 1 message" in staff.fill(f"{page_of(first)}delete/").text
    assert "No memory is live" in staff.fill(f"{page_of(last)}delete/").text


def test_a_page_of_threads_that_has_emptied_leads_to_the_last(api, staff, monkeypatch):
    monkeypatch.setattr(conversations.ConversationAdmin, "list_per_page", 1)
    api.store_all([{"content": "Hello", "thread_id": name} for name in "ab"])
    page = staff.get(THREADS, p=9, namespace="default")
    assert len(page.listed) == 1 and "2 conversations" in page.text
    assert (
        "Previous" in page.text and "Nothing matches" in staff.get(THREADS, state="archived").text
    )


def test_a_system_prompt_is_marked_and_the_dashboards_counts_add_up(api, staff):
    said = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello."}]
    prompt, _ = api.append("t", said)
    api.append("t", said[:1], namespace="quiet")
    text = staff.get("/admin/").text
    assert "3 Live memories" in text and "default 2 quiet 1" in text
    assert staff.get(MEMORIES).text.count("Never recalled") == 2
    assert "Recall and context leave it out" in staff.get(page_of({"id": prompt})).text


def test_the_form_promises_no_history_for_a_messages_words(api, staff):
    [message] = api.append("t", [{"role": "user", "content": "Hello."}])
    for id, is_kept in ((message, False), (api.store("A note")["id"], True)):
        text = staff.get(f"{MEMORIES}{id}/change/").text
        assert ("history keeps" in text, "kept nowhere" in text) == (is_kept, not is_kept)
