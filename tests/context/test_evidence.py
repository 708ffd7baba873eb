"""What a query's block holds: what informs, in order, and never a claim without its correction."""

import pytest

from memories.context import answers
from memories.vocabulary import DISTILLED_TAG
from tests.support.blocks import chat, context, shown
from tests.support.corpus import engineering_notes

NOTES = engineering_notes()[:25]


def in_order(wanted, texts):
    return [text for text in texts if text in wanted] == list(wanted)


@pytest.mark.parametrize(
    ("turns", "query"),
    [
        (
            [
                *("Why is the build slow?", "Probably the linker."),
                *("no, look again", "You're right, it is the cold cache."),
            ],
            "The build is slow again, what was it?",
        ),
        (
            [
                *("Which port does the mock server use?", "The mock server uses port 8080."),
                *("that doesn't work", "My mistake: 9191."),
            ],
            "What port is the mock server on?",
        ),
        (
            ["I'm on the Pro plan.", "Thanks.", "Sorry, I was wrong, it's Basic."],
            "Which plan am I on?",
        ),
        (
            ["My flight leaves on Tuesday.", "Have a good trip!", "Oops, make that Thursday."],
            "When is my flight?",
        ),
    ],
)
@pytest.mark.parametrize("budget", [90, 1_000])
def test_a_claim_never_comes_without_its_correction(api, turns, query, budget):
    api.store_all(NOTES)
    api.append("t", chat(*turns))
    texts = [text for text in shown(api, query, max_tokens=budget) if text in turns]
    assert in_order(texts, turns)
    assert texts[-1:] == turns[-1:] or (budget == 90 and not texts)


def test_changes_of_mind_stand_together_and_oldest_first(api, clock):
    views = [f"I {verb} films by Agnes Varda." for verb in ("love", "dislike", "love")]
    for day, view in enumerate(views):
        api.append(f"day-{day}", chat(view, "Noted."))
        api.append(f"other-{day}", chat(f"I never eat popcorn before {day + 5} pm."))
        clock.advance(days=1)
    texts = shown(api, "Suggest a film")
    first = texts.index(views[0])
    assert texts[first : first + 3] == views


def test_a_withdrawal_that_shares_no_word_with_the_query_comes_too(api, clock):
    api.store_all(NOTES)
    old, new = "Our CI server is Jenkins.", "We no longer use Jenkins, it was too slow."
    api.remember(old, created_at=clock.iso(days=-90))
    api.remember(new)
    assert in_order([old, new], shown(api, "Which CI server do we have?"))


def test_two_conversations_of_one_day_are_not_interleaved(api, clock):
    one = ["The Oslo office has 12 desks.", "The Oslo office opens at 7."]
    two = ["The Bern office has 30 desks.", "The Bern office opens at 9."]
    for pair in zip(one, two, strict=True):
        for thread, text in zip("ab", pair, strict=True):
            api.append(thread, chat(text))
            clock.advance(minutes=1)
    assert shown(api, "Tell me about the offices") == one + two


def test_an_edited_note_is_dated_by_its_edit_and_follows_a_reply_that_repeated_it(api, clock):
    note = api.remember("Refunds are possible within 14 days.")
    clock.advance(days=1)
    api.append("t", chat("How long can I get a refund?", "Refunds are possible within 14 days."))
    clock.advance(days=1)
    api.update(note["id"], content="Refunds are possible within 30 days.")
    *_, heading, last, _ = context(api, "What is the refund period?")["text"].splitlines()
    assert (heading, last[11:]) == ("## 2026-03-04", "Refunds are possible within 30 days.")


@pytest.mark.parametrize("prompt", ["ok", "thanks!", "continue", "lgtm", "Yes, go ahead.", "👍"])
def test_a_prompt_that_says_nothing_gets_nothing(api, prompt):
    api.remember("The OK button must continue to the next page")
    api.append("t", chat("thanks!", "You're welcome!", "lgtm", "Great, I'll continue."))
    assert shown(api, prompt) == []


def test_small_talk_and_echoes_are_no_items(api):
    fact = "I paid $4.10 for a tram ticket."
    echo = "Got it, I've noted that you paid $4.10 for a tram ticket. Anything else?"
    api.append(
        "t", chat("Hi there!", "Hello! How are you?", fact, echo, "Thanks for the tram tip!")
    )
    assert shown(api, "What did I pay for the tram?") == [fact]


def test_a_pleasantry_or_a_question_that_also_tells_something_is_kept(api):
    told = [
        "That's true, and I paid $40 for the bike lock.",
        "I parked my bike behind the old library yesterday evening, is that safe overnight?",
    ]
    for thread, text in enumerate(told):
        api.append(str(thread), chat(text))
    assert shown(api, "What do I know about my bike?") == told


def test_a_repeat_is_shown_once_unless_it_tells_of_another_day(api, clock):
    for day in range(3):
        api.append(f"a{day}", chat("My gym is in Elm Street." + "!" * (day == 1)))
        api.append(f"b{day}", chat("I ran 5 km at the gym today."))
        clock.advance(days=1)
    texts = shown(api, "What do you have on my gym?")
    assert sum("Elm" in text for text in texts) == 1
    assert sum("5 km" in text for text in texts) == 3


def test_a_question_is_shown_only_where_its_answer_needs_it(api):
    api.store_all(NOTES)
    trip = ["Which one shall we take for the trip?", "The blue Volvo."]
    api.append("a", chat("Hello.", *trip))
    assert shown(api, "blue Volvo") == trip
    allergy = ["Are you allergic to penicillin?", "Yes."]
    api.append("b", chat("Hello.", *allergy))
    assert shown(api, "penicillin") == allergy
    api.append("c", chat("Where is the fuse box?", "The fuse box is behind the cellar door."))
    assert shown(api, "fuse box") == ["The fuse box is behind the cellar door."]


@pytest.mark.parametrize(
    "query", ["What do you know about me?", "who am I", "Tell me about myself"]
)
def test_a_question_about_the_user_gets_what_they_said_of_themselves(api, query):
    told = ["I'm Ida, a nurse from Leeds.", "I have a beagle.", "My son is 7."]
    for thread, text in enumerate(told):
        api.append(str(thread), chat(text, "How nice!", "What is the capital of Peru?", "Lima."))
    assert shown(api, query) == told


def test_a_block_that_an_app_stored_in_a_message_is_not_recalled(api):
    api.remember("The wifi password is tulip")
    block = context(api, "wifi password")["text"]
    api.append("t", chat(f"{block}\nWhat time is it?", "Noon."))
    assert shown(api, "wifi password") == ["The wifi password is tulip"]


def distilled(api, turn, fact):
    fields = {"tags": [DISTILLED_TAG], "properties": {"distilled_from": turn}}
    return api.remember(fact, **fields)


def test_a_distilled_fact_stands_in_for_its_turn_unless_it_lacks_a_name_or_a_number(api):
    turns = ["Funny you ask, I moved to Lisbon a while ago.", "My rent went up to 900 euros."]
    moved, rent = (api.append(str(n), chat(turn))[0] for n, turn in enumerate(turns))
    distilled(api, moved, "Lives in Lisbon.")
    distilled(api, rent, "Pays rent.")
    assert shown(api, "Do I live in Lisbon?") == ["Lives in Lisbon."]
    assert shown(api, "How much is my rent?") == turns[1:]
    assert shown(api, "What do you know about me?") == ["Lives in Lisbon.", "Pays rent."]


def test_what_corrects_a_turn_comes_with_its_distilled_fact(api):
    turns = ["I'm on the Pro plan.", "Thanks.", "Sorry, I was wrong, it's Basic."]
    distilled(api, api.append("t", chat(*turns))[0], "Is on the Pro plan.")
    assert set(shown(api, "Which plan am I on?")) == {"Is on the Pro plan.", turns[2]}


def test_the_best_answer_brings_a_correction_from_beyond_the_querys_results(
    api, clock, monkeypatch
):
    monkeypatch.setattr(answers, "CANDIDATES", 1)
    old, new = "Our CI server is Jenkins.", "We no longer use Jenkins, it was too slow."
    api.store_all([old, *NOTES], created_at=clock.iso(days=-90))
    api.remember(new)
    assert in_order([old, new], shown(api, "Which CI server do we have?"))


@pytest.mark.parametrize(
    "query", ["Who am I meeting on Friday?", "Whom do I meet on Friday, do you remember?"]
)
def test_a_question_with_a_subject_is_searched_for_though_it_sounds_like_one_about_me(api, query):
    api.remember(meeting := "Meeting with the auditor on Friday", created_at="2020-01-01")
    api.store_all(NOTES)
    assert meeting in shown(api, query, max_tokens=150)


@pytest.mark.parametrize("wanted", [0, 31])
def test_one_of_a_long_series_of_like_notes_can_be_shown(api, wanted):
    notes = [f"The service node-{n * 7919:x}x listens on port {8000 + n}." for n in range(60)]
    api.store_all(notes)
    query = f"Which port does node-{wanted * 7919:x}x listen on?"
    assert notes[wanted] in shown(api, query, max_tokens=250)


def test_the_assistants_echo_of_a_note_is_not_given_beside_it(api, clock):
    api.remember(note := "Refunds are possible within 14 days.")
    clock.advance(days=1)
    api.append("t", chat("Thanks!", "Remember, refunds are possible within 14 days."))
    assert shown(api, "What is the refund period?") == [note]
