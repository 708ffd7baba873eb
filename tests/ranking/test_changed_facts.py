"""A later statement goes first where it may be a new value, and nowhere else."""

import pytest

from tests.support.corpus import FACTS

OTHERS = [fact for fact, _ in FACTS]


@pytest.mark.parametrize("thread_id", [None, "t"])
@pytest.mark.parametrize(
    ("query", "answer", "later"),
    [
        (
            "What is the API rate limit?",
            "The API rate limit is 100 a minute",
            "The API uses bearer tokens and limits each request to 1 MB",
        ),
        (
            "How long is the session timeout?",
            "The session timeout is 30 minutes",
            "Sessions are stored in Redis, with 2 replicas",
        ),
        (
            "When does the nightly backup start?",
            "The nightly backup starts at 02:00",
            "Backups are encrypted and kept for 30 days",
        ),
        (
            "What is the hotel budget?",
            "The hotel budget is $180 a night",
            "The hotel has a gym and checks guests in from 3 pm",
        ),
    ],
)
def test_a_later_note_on_the_same_subject_does_not_displace_the_answer(
    api, clock, thread_id, query, answer, later
):
    api.store_all([*OTHERS, answer], created_at=clock.iso(days=-30), thread_id=thread_id)
    api.store(later, thread_id=thread_id)
    results = api.recall(query, explain=True)["results"]
    assert results[0]["content"] == answer
    assert "outdated_by" not in results[0]


def test_explain_calls_a_guess_a_guess_and_names_the_earlier_statement(api, clock):
    api.store_all(OTHERS, created_at=clock.iso(days=-100))
    old = api.store("I drink about four coffees a shift", created_at=clock.iso(days=-30))
    new = api.store("I've quit coffee completely, it was giving me palpitations")
    first, second, *_ = api.recall("Do I drink coffee?", explain=True)["results"]
    assert first["explain"]["guess"] == {"earlier": old["id"], "later": new["id"]}
    assert (first["id"], second["id"]) == (new["id"], old["id"])
    assert "guess" not in second["explain"]
    assert "outdated_by" not in second


@pytest.mark.parametrize("author", [None, "user"])
@pytest.mark.parametrize(
    "reply",
    ["The refund window is 14 days.", "You can get a refund within 14 days of your purchase."],
)
def test_a_corrected_memory_leads_the_reply_that_repeated_its_old_value(api, clock, author, reply):
    api.store_all(OTHERS)
    note = api.store("The refund window is 14 days.", author=author)
    clock.advance(days=1)
    asked = {"role": "user", "content": "How long do I have to get a refund?"}
    api.append("t", [asked, {"role": "assistant", "content": reply}])
    clock.advance(days=1)
    api.recall("How long is the refund window?")
    api.update(note["id"], content="The refund window is 30 days.")
    for query in ("How long is the refund window?", "Within how many days can I get a refund?"):
        first = api.recall(query)["results"][0]
        assert (first["id"], first.get("outdated_by")) == (note["id"], None)


def test_an_edit_of_the_text_makes_a_memory_the_later_one_and_a_new_tag_does_not(api, clock):
    first = api.store("Standup is at 09:00")
    clock.advance(days=1)
    second = api.store("Standup is at 10:30")
    clock.advance(days=1)
    api.update(first["id"], tags=["team"])
    assert api.recalled("When is standup?")[0] == second["content"]
    api.update(first["id"], content="Standup is at 11:15")
    results = api.recall("When is standup?")["results"]
    assert [each.get("outdated_by") for each in results] == [None, first["id"]]
