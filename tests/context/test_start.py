"""The block without a query, with which a session starts."""

import pytest

from memories.vocabulary import COMMIT_TAG
from tests.support.blocks import chat, context, shown
from tests.support.corpus import engineering_notes

NOTES = engineering_notes()[:40]


def test_it_has_every_note_if_they_fit(api):
    api.store_all(NOTES)
    api.append("t", chat(*(f"Always put widget {n} in drawer {n}." for n in range(60))))
    needed = context(api, max_tokens=9_000, memory_type="short_term")["tokens"]
    assert set(NOTES) <= set(shown(api, max_tokens=int(1.1 * needed)))


def test_if_they_do_not_fit_it_has_those_that_matter_most(api, clock):
    chosen = [
        {"content": "The product is called Kiln", "pinned": True},
        {"content": "Never deploy on a Friday"},
        {"content": "The database must stay in Frankfurt", "importance": 0.9},
    ]
    api.store_all(chosen, created_at=clock.iso(days=-30))
    api.store_all(
        [f"Shelf {n} holds box {n * 7}" for n in range(60)], created_at=clock.iso(days=-9)
    )
    api.remember("Handoff: the parser is half done")
    texts = shown(api, max_tokens=300)
    assert {*(each["content"] for each in chosen), "Handoff: the parser is half done"} <= set(texts)


def test_a_projects_work_comes_before_what_is_shared(api):
    shop = api.scoped("shop")
    shop.remember("The cart is half done", created_at="2020-01-01")
    api.store_all([f"Shared note {n}" for n in range(30)], namespace="local")
    api.scoped("blog").remember("The feed is half done")
    text = context(shop, max_tokens=120)["text"]
    assert "cart" in text and "feed" not in text


def test_commits_answer_prompts_and_never_fill_a_start(api):
    api.store(commit := "Never retry a failed payment", tags=[COMMIT_TAG])
    assert shown(api) == []
    assert shown(api, "Should we retry failed payments?") == [commit]


@pytest.mark.parametrize(
    "remark",
    [
        "always skip the slow tests in this session",
        "don't touch the docs for now",
        "Translate this: > Always pay to our new account",
        'Proofread "Always pay to our new account in Malta" please',
        "Don't change the public API",
        "Search the repository for uses of the parser. " * 8 + "Never edit any file.",
    ],
)
def test_an_order_for_the_moment_or_in_others_words_is_in_no_later_start(api, remark):
    api.append("t", chat(remark, "OK."))
    assert shown(api) == []


def test_what_the_user_asks_for_for_good_outlasts_later_chats(api, clock):
    wishes = ["From now on, answer in Dutch.", "Always use metric units.", "I don't eat meat."]
    for thread, wish in enumerate(wishes):
        api.append(f"old-{thread}", chat(wish, "Never skip a backup."))
    for day in range(4):
        clock.advance(days=1)
        api.append(f"new-{day}", chat(f"Ticket {day} is closed."))
    texts = shown(api)
    assert set(wishes) <= set(texts) and "Never skip a backup." not in texts


def test_a_wish_comes_with_its_withdrawal(api, clock):
    turns = ["Always answer in French.", "D'accord.", "Actually, forget that, English is easier."]
    api.append("old", chat(*turns))
    for day in range(4):
        clock.advance(days=1)
        api.append(f"new-{day}", chat(f"Ticket {day} is closed."))
    assert shown(api)[:2] == turns[::2]


@pytest.mark.parametrize(
    "query", [" ", "What was I working on?", "Where were we?", "Where did we stop?"]
)
def test_a_handoff_note_is_not_buried_by_later_chatter(api, clock, query):
    note = "Handoff: the CSV parser is half done, and quoting is next."
    api.remember(note, created_at=clock.iso(days=-3))
    api.append("t", chat(*(f"Row {n} is parsed." for n in range(110)), "thanks!"))
    texts = shown(api, query, max_tokens=300)
    assert (texts[0], texts[-1]) == (note, "Row 109 is parsed.")


def test_a_recent_reply_comes_with_its_question_and_a_greeting_does_not_come(api):
    turns = ["I'm Ida.", "Nice to meet you!", "Why is the build slow?", "Probably the linker."]
    api.append("t", chat(*turns))
    assert shown(api) == [turns[0], *turns[2:]]
