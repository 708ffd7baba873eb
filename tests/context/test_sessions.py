"""A session's prompt keeps what it was given, so it gets each memory once."""

from tests.support.blocks import chat, context, shown
from tests.support.tasks import run_task

WIFI, INVOICES = "The wifi password is tulip", "Invoices go out on the 5th"


def test_a_session_gets_each_memory_once(api):
    api.store_all([WIFI, INVOICES, {"content": "The product is called Kiln", "pinned": True}])
    assert shown(api, "wifi password", session="s") == [WIFI, "The product is called Kiln"]
    assert shown(api, "wifi password", session="s") == []
    assert shown(api, session="s") == [INVOICES]
    for other in ({"session": "t"}, {}, {}):
        assert WIFI in shown(api, "wifi password", **other)


def test_a_session_belongs_to_its_key_and_its_user(api):
    for each in (api.user("ann"), api.user("bo"), api.as_new_key("bot")):
        each.remember(WIFI)
        assert shown(each, "wifi password", session="s") == [WIFI]


def test_an_edit_or_a_successor_reaches_the_session_with_its_next_prompt(api, clock):
    wifi, invoices = api.store_all([WIFI, INVOICES])
    assert len(shown(api, session="s")) == 2
    clock.advance(minutes=1)
    api.update(wifi["id"], content="The wifi password is daisy")
    api.store("Invoices go out on the 9th", supersedes=invoices["id"])
    news = ["The wifi password is daisy", "Invoices go out on the 9th"]
    assert sorted(shown(api, "Refactor the parser", session="s")) == sorted(news)
    assert shown(api, "wifi password", session="s") == []


def test_using_a_memory_is_no_change(api, clock):
    wifi = api.store(WIFI)
    assert shown(api, session="s") == [WIFI]
    clock.advance(days=2)
    api.get(wifi["id"])
    api.feedback(wifi["id"], "useful", query="wifi")
    run_task(api, "apply_importance_decay")
    assert shown(api, "wifi password", session="s") == []


def test_a_correction_comes_though_its_claim_was_given_before(api, clock):
    api.append("old", chat("Our CI server is Jenkins."))
    assert len(shown(api, "Which CI server do we have?", session="s")) == 1
    clock.advance(minutes=1)
    api.append("new", chat(news := "We no longer use Jenkins, it was too slow."))
    assert shown(api, "Which CI server do we have?", session="s") == [news]


def test_after_starting_over_it_gets_everything_again_with_its_own_earlier_turns(api, clock):
    api.remember(WIFI)
    session = {"session": "s", "thread_id": "t"}
    assert shown(api, start_over=True, **session) == [WIFI]
    clock.advance(minutes=1)
    lock = "The deploy lock lives in /var/run/ship.lock."
    api.append("t", chat(lock, *(f"Row {n} is parsed." for n in range(20))))
    assert shown(api, "Where is the deploy lock?", **session) == []

    clock.advance(minutes=1)
    assert WIFI in shown(api, start_over=True, **session)
    assert lock in shown(api, "Where is the deploy lock?", **session)
    assert lock not in shown(api, "Where is the deploy lock?", **session)


def test_a_note_that_does_not_fit_the_start_whole_waits_for_its_prompt(api):
    steps = " ".join(f"Step {n} of the backup copies one more folder." for n in range(40))
    api.store_all([steps, WIFI])
    assert shown(api, session="s", max_tokens=150) == [WIFI]
    assert shown(api, "How does the backup work?", session="s") == [steps]


def test_the_record_lists_what_was_shown_and_holds_no_text(api):
    api.store_all([WIFI, {"content": INVOICES, "pinned": True}])
    answer = context(api, "wifi password", session="s", thread_id="t")
    listing = api.ok("GET", "recalls", session="s")
    [record] = listing["recalls"]
    assert [each["id"] for each in record["memories"]] == answer["memory_ids"]
    assert (record["thread_id"], record["tokens"]) == ("t", answer["tokens"])
    assert "wifi" not in str(listing)
