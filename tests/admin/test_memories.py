import pytest
from django.contrib.admin.models import LogEntry

from memories.admin.memory_list import MemoryAdmin
from memories.models import Memory
from tests.support.backoffice import MEMORIES, RECALL, page_of
from tests.support.backoffice import staff as staff
from tests.support.tasks import run_task, state_of

NOTES = ["The cat sleeps on the sofa", "Invoice ZX-48213 is overdue", "Standup moved to 09:30"]


def test_the_list_finds_memories_by_meaning_keyword_exact_text_and_id(api, staff):
    _, invoice, _ = api.store_all(NOTES)
    assert staff.get(MEMORIES, q="where does the kitten nap").listed == [NOTES[0]]
    assert staff.get(MEMORIES, q="zx-48213", match="keyword").listed == [NOTES[1]]
    assert staff.get(MEMORIES, q='"DUP MOV"', match="text").listed == [NOTES[2]]
    assert staff.get(MEMORIES, q="quantum chromodynamics").listed == []
    api.delete(invoice["id"])
    assert staff.get(MEMORIES, q=invoice["id"]).listed == [NOTES[1]]
    assert staff.get(MEMORIES, q=invoice["id"][:8].upper()).listed == [NOTES[1]]


def test_each_filter_narrows_the_list(api, staff):
    api.store("plain", memory_type="long_term")
    api.store("elsewhere", namespace="acme", memory_type="long_term")
    api.store("tagged", tags=["a, b"], pinned=True)
    api.store("weak", health=8)
    api.store("expiring", ttl=60)
    api.delete(api.store("gone")["id"])
    assert staff.get(MEMORIES).listed == ["expiring", "weak", "tagged", "elsewhere", "plain"]
    assert staff.get(MEMORIES, namespace="acme").listed == ["elsewhere"]
    assert staff.get(MEMORIES, namespace="nowhere").listed == []
    assert staff.get(MEMORIES, tier="long_term", namespace="default").listed == ["plain"]
    assert staff.get(MEMORIES, tag="a, b").listed == ["tagged"]
    assert staff.get(MEMORIES, state="archived").listed == ["gone"]
    assert staff.get(MEMORIES, outlook="at_risk").listed == ["expiring", "weak"]


@pytest.mark.parametrize(
    "params",
    [
        {"q": "\0"},
        {"tag": "\0"},
        {"q": 'a "b \\'},
        {"q": "x" * 10_001},
        {"q": "x", "namespace": "no such name", "match": "magic"},
        {"q": "x", "o": "3.-4.99", "outlook": "at_risk"},
        {"p": "999", "state": "odd"},
        {"p": "-1", "q": "x"},
        {"p": "9" * 30, "outlook": "at_risk"},
        {"content__regex": "("},
    ],
)
def test_an_odd_address_never_fails_the_server(api, staff, params):
    api.store("x marks the spot")
    assert staff.get(MEMORIES, **params).status in (200, 400)


def test_a_long_list_of_matches_comes_in_pages(api, staff, monkeypatch):
    monkeypatch.setattr(MemoryAdmin, "list_per_page", 2)
    api.store_all(["Note 1", "Note 2", "Other", "Note 3"])
    first, second = (staff.get(MEMORIES, q="note", match="text", p=p) for p in (1, 2))
    assert (first.listed, second.listed) == (["Note 3", "Note 2"], ["Note 1"])
    assert "3 in all" in second.text and "Page 2 of 2" in second.text


def test_a_large_store_is_counted_only_as_far_as_the_page_needs(api, staff, monkeypatch):
    monkeypatch.setattr(MemoryAdmin, "list_per_page", 2)
    monkeypatch.setattr("memories.admin.memory_list.RECENT", 4)
    api.store_all(["Rare", "Note 1", "Note 2", "Note 3", "Other", "Note 4", "Note 5"])
    pages = [staff.get(MEMORIES, q="note", match="text", p=p) for p in (1, 2, 3)]
    assert [text for page in pages for text in page.listed] == [f"Note {n}" for n in "54321"]
    assert "3 or more" in pages[0].text and "All that match" in pages[0].text
    assert "5 in all" in pages[1].text
    assert staff.get(MEMORIES, q="rare", match="text").listed == ["Rare"]
    assert "7 in all" in staff.get(MEMORIES, namespace="default").text
    assert "5 memories" in staff.act_on_all("archive", f"{MEMORIES}?q=note&match=text").text


def test_a_ticked_row_that_is_no_id_is_refused(staff):
    assert staff.act("archive", [{"id": "odd"}]).status == 400


def test_looking_searching_and_trying_a_recall_change_nothing(api, staff):
    memory = api.store(NOTES[0], health=50)
    before = list(Memory.objects.values()), api.ok("GET", "profiles/global")
    assert NOTES[0] in staff.get(page_of(memory)).text
    assert staff.get(MEMORIES, q="cat").listed == [NOTES[0]]
    tried = staff.get(RECALL, query="Where is the cat?")
    assert tried.listed == [NOTES[0]] and "How well it answers" in tried.text
    assert (list(Memory.objects.values()), api.ok("GET", "profiles/global")) == before


def test_a_tried_recall_ranks_as_the_api_does_and_a_verdict_moves_a_result(api, staff):
    stored = api.store_all(["Lunch is at noon", "Lunch is in the garden", "Lunch costs 9 euros"])
    ask = "Tell me about lunch"
    order = staff.get(RECALL, query=ask).listed
    assert order == api.recalled(ask)
    last = next(memory for memory in stored if memory["content"] == order[-1])
    page = staff.post(f"{page_of(last)}feedback/", signal="useful", query=ask)
    assert ask in page.text and "Useful" in page.text
    assert api.recalled(ask)[0] == order[-1]


def test_an_added_memory_is_found_through_the_api(api, staff):
    staff.fill(f"{MEMORIES}add/", content=" Line one\nline two", tags='a, "b, c"', importance=0.9)
    [found] = [result["memory"] for result in api.search("line")]
    assert (found["content"], found["namespace"]) == (" Line one\nline two", "local")
    assert (found["metadata"]["tags"], found["metadata"]["salience"]) == (["a", "b, c"], 0.9)
    assert [event["actor"] for event in api.history(found["id"])] == ["operator"]


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("importance", "1.5", "less than or equal to 1"),
        ("namespace", "two words", "Must have 1 to 128 letters"),
        ("properties", "{", "Must be JSON"),
        ("properties", '{"n": NaN}', "finite numbers"),
        ("tags", "x" * 201, "at most 200 characters"),
        ("created_at", "yesterday", "Must be a time"),
    ],
)
def test_a_wrong_value_is_named_and_the_typing_is_kept(staff, field, value, message):
    page = staff.fill(f"{MEMORIES}add/", content="Keep me", **{field: value})
    assert message in page.text and f"id_{field}_error" in page.values("p", "id")
    assert page.fields["content"] == "Keep me"
    assert not Memory.objects.exists()


def test_an_edit_changes_only_what_the_operator_changed(api, staff):
    fields = {"tags": ['say "hi", twice'], "properties": {"n": [1]}, "source": " padded "}
    memory = api.store("\nOne\r\ntwo\n", importance=0.123456789, **fields)
    form = staff.get(f"{page_of(memory)}change/")
    api.update(memory["id"], health=40)
    staff.submit(form, auto_forget=None)
    assert api.history(memory["id"])[-1]["old"] == {"auto_forget": True}
    assert api.peek(memory["id"])["metadata"]["health"] == 40


def test_the_page_shows_earlier_wordings_and_links_to_connected_memories(api, staff):
    effect, cause = api.store_all(["The site was slow", "A disk filled up"])
    api.connect(effect["id"], cause["id"], relationship_type="caused_by")
    page = staff.fill(f"{page_of(effect)}change/", content="The site was offline")
    assert "Until then it read: The site was slow" in page.text
    assert "Caused by" in page.text and page_of(cause) in page.values("a", "href")
    assert "Cause of" in staff.get(page_of(cause)).text
    assert api.found("offline", search_type="keyword") == ["The site was offline"]


@pytest.mark.parametrize(
    ("fields", "outlook"),
    [
        ({}, "Forgotten in 13 days"),
        ({"memory_type": "long_term", "decay_factor": 1e300}, "Forgotten in 50 days"),
        ({"arousal": 0.9}, "Forgotten in 80 days"),
        ({"ttl": 7_200}, "Expires in 2 hours"),
        ({"health": 0}, "Forgotten at the next run"),
        ({"auto_forget": False}, "Auto-forget is off"),
        ({"pinned": True}, "It doesn't expire"),
    ],
)
def test_the_page_says_what_lies_ahead(clock, api, staff, fields, outlook):
    assert outlook in staff.get(page_of(api.store("A note", **fields))).text


def test_the_plotted_health_is_what_forgetting_leaves(clock, api, staff):
    memory = api.store("A note", memory_type="long_term")
    plot = staff.get(page_of(memory)).response.context["plot"]
    clock.advance(days=25)
    run_task(api, "active_forgetting")
    assert api.peek(memory["id"])["metadata"]["health"] == 50 and "50.00,50.00" in plot.health


@pytest.mark.parametrize(
    ("action", "given", "after", "event"),
    [
        ("archive", {}, {"state": "archived"}, "archived"),
        ("promote", {}, {"tier": "long_term"}, "promoted"),
        ("pin", {}, {"pinned": True}, "edited"),
        ("unpin", {"pinned": True}, {"pinned": False}, "edited"),
        ("auto_forget_off", {}, {"auto_forget": False}, "edited"),
        ("auto_forget_on", {"auto_forget": False}, {"auto_forget": True}, "edited"),
    ],
)
def test_a_bulk_action_changes_the_ticked_rows_and_enters_their_history(
    api, staff, action, given, after, event
):
    *ticked, _ = api.store_all(NOTES, **given)
    assert "2 memories" in staff.act(action, ticked).text
    assert sorted(Memory.objects.filter(**after).values_list("content", flat=True)) == sorted(
        NOTES[:2]
    )
    last = api.history(ticked[0]["id"])[-1]
    assert (last["type"], last["actor"]) == (event, "operator")


def test_an_action_on_every_page_keeps_to_the_search_and_the_filters(api, staff):
    weak, *others = api.store_all([{"content": NOTES[0], "health": 8}, *NOTES[1:], "A cat naps"])
    staff.submit(staff.act_on_all("archive", f"{MEMORIES}?q=cat&outlook=at_risk"))
    assert [state_of(memory) for memory in (weak, *others)] == ["deleted", *["live"] * 3]


def test_a_hard_delete_asks_first_and_spares_what_arrives_meanwhile(api, staff):
    doomed = api.store_all(NOTES)
    question = staff.act("erase", doomed[:1], select_across=1)
    assert "Delete 3 memories for good?" in question.text and Memory.objects.count() == 3
    api.store("Just in")
    staff.submit(question)
    assert api.listed() == ["Just in"]
    gone = staff.get(page_of(doomed[0]))
    assert gone.status == 404 and "deleted for good" in gone.text


def test_nothing_about_a_memory_enters_the_admins_log(api, staff):
    memory = api.store("A secret")
    staff.fill(f"{page_of(memory)}change/", content="Another secret")
    staff.fill(f"{page_of(memory)}delete/")
    assert state_of(memory) is None
    assert not LogEntry.objects.exists()


@pytest.mark.parametrize("action", ["pin", "promote", "auto_forget_off"])
def test_what_was_archived_a_moment_ago_is_not_said_to_be_saved(clock, api, staff, action):
    archived, lapsed = api.store("Archived"), api.store("Lapsed", ttl=1)
    api.delete(archived["id"])
    clock.advance(seconds=2)
    before = list(Memory.objects.order_by("seq").values())
    said = staff.post(f"{page_of(archived)}act/?do={action}").text
    assert "Nothing was changed. 1 memory is in the archive, so restore it first." in said
    assert "2 memories are in the archive" in staff.act(action, [archived, lapsed]).text
    assert list(Memory.objects.order_by("seq").values()) == before


def test_a_pin_outranks_a_time_to_live_and_unpinning_says_what_follows(clock, api, staff):
    memory = api.store("Brief", ttl=60, pinned=True)
    assert "Time to live Doesn't apply while it is pinned" in staff.get(page_of(memory)).text
    clock.advance(seconds=61)
    assert "past the time to live, and now in the archive" in staff.act("unpin", [memory]).text


def test_sorting_by_importance_follows_the_numbers_shown(clock, api, staff):
    api.store("Faded", importance=0.9, memory_type="long_term", decay_factor=1)
    api.store_all(
        [{"content": "Middling", "importance": 0.5}, {"content": "Low", "importance": 0.1}]
    )
    clock.advance(days=1)
    assert staff.get(MEMORIES, o="4").listed == ["Low", "Faded", "Middling"]


@pytest.mark.parametrize("filters", ["tag=t", "tag=t&q=note&match=text"])
def test_emptying_the_last_page_leads_to_the_one_before(api, staff, monkeypatch, filters):
    monkeypatch.setattr(MemoryAdmin, "list_per_page", 2)
    oldest, *_ = api.store_all([f"Note {n}" for n in range(5)], tags=["t"])
    api.store("Note without the tag")
    page = staff.act("archive", [oldest], f"{MEMORIES}?{filters}&p=3")
    assert page.listed == ["Note 2", "Note 1"] and "Page 2 of 2" in page.text
