"""What an agent needs from recall: the current fact, and what the user asked for."""

import pytest

from memories.embedding import embedders, registry
from memories.models import Entry
from memories.upkeep import warming
from tests.support.corpus import FACTS, engineering_notes

NOTES = [*engineering_notes(), *(fact for fact, _ in FACTS)]
BACKGROUND = " ".join(engineering_notes()[:20])[:1200]


def results(api, query, **options):
    return api.recall(query, **options)["results"]


def changed(api, clock, old, new, others=NOTES):
    api.store_all(others, created_at=clock.iso(days=-100))
    return api.store(old, created_at=clock.iso(days=-365)), api.store(new)


def test_the_later_value_leads_and_the_earlier_is_marked(api, clock):
    old, new = changed(api, clock, "Standup is at 09:00", "Standup is at 10:30")
    first, second, *rest = results(api, "When is standup?", explain=True)
    assert (first["id"], second["id"]) == (new["id"], old["id"])
    assert second["outdated_by"] == second["explain"]["outdated_by"] == new["id"]
    assert not any("outdated_by" in each for each in (first, *rest))
    assert api.recalled("When is standup?", limit=1) == [new["content"]]
    assert api.search("When is standup?", search_type="hybrid")[1]["outdated_by"] == new["id"]
    assert api.peek(old["id"])["metadata"]["superseded_by"] is None

    for query in ("When was standup last year?", "When was standup before it moved?"):
        assert api.recalled(query)[0] == old["content"]
    then = results(api, "When is standup?", as_of=clock.iso(days=-1))[0]
    assert (then["id"], then.get("outdated_by")) == (old["id"], None)


def test_a_switch_is_found_though_it_shares_few_words_with_the_question(api, clock):
    old, new = changed(api, clock, "The frontend uses npm", "Switched the frontend to pnpm")
    found = results(api, "Which package manager does the frontend use?")
    assert [each["id"] for each in found[:2]] == [new["id"], old["id"]]


def test_of_three_values_the_last_leads(api, clock):
    for days, port in ((-90, 8001), (-1, 8003), (-40, 8002)):
        api.store(f"Staging is on port {port}", created_at=clock.iso(days=days))
    found = results(api, "Which port is staging on?")
    assert found[0]["content"].endswith("8003")
    assert [each.get("outdated_by") for each in found[1:]] == [found[0]["id"]] * 2


@pytest.mark.parametrize(
    "where", [{"author": "Bo", "thread_id": "t"}, {"author": "Ann", "namespace": "local"}]
)
def test_another_speaker_or_namespace_outdates_nothing(api, clock, where):
    api.store("I live in Oslo", author="Ann", thread_id="t", created_at=clock.iso(days=-9))
    api.store("I live in Bern", **where)
    assert not any("outdated_by" in each for each in results(api, "Where do they live?"))


@pytest.mark.parametrize("order", [1, -1], ids=["question last", "question first"])
def test_a_question_is_found_within_long_background(api, order):
    api.store_all(NOTES)
    query = " ".join([BACKGROUND + ".", "Which city does my sister live in?"][::order])
    assert api.recalled(query)[0] == "My sister lives in Lisbon."


def test_tags_and_keys_are_words_of_a_memory(api):
    api.store_all([*NOTES, "The docker cluster has three nodes"])
    memory = api.store("Rotate it every quarter", tags=["Kubernetes"])
    api.store("Oslo", key="home-town")
    assert memory["content"] in api.recalled("kubernetes", min_score=0.3)[:2]
    assert api.found("town", search_type="keyword") == ["Oslo"]
    api.update(memory["id"], tags=["nomad"])
    assert api.found("kubernetes", search_type="keyword") == []
    assert api.found("nomad", search_type="keyword") == [memory["content"]]


def test_a_number_that_looks_like_a_year_is_not_read_as_one(api):
    api.store_all([*NOTES, "The meeting room has a new screen"], created_at="2025-06-01")
    api.store("The workshop is in room 2025", created_at="2026-02-01")
    assert api.recalled("What is in room 2025?")[0] == "The workshop is in room 2025"


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        *(("ışık", "isik"), ("Łódź", "lodz"), ("Tromsø", "tromso"), ("Œuvre", "oeuvre")),
        *(("книгами", "книга"), ("красный", "красная"), ("δρόμου", "δρόμος"), ("lodz", "Łódź")),
    ],
)
def test_a_word_is_found_without_its_special_letters_and_in_another_form(api, text, typed):
    api.store_all([text, "something else"])
    assert api.found(typed, search_type="keyword") == [text]


def test_what_the_user_said_outranks_what_the_assistant_proposed(api):
    api.store_all(engineering_notes())
    turns = [("assistant", "How about roast chicken?"), ("user", "No, I don't eat meat.")]
    api.store_all([{"author": who, "content": text} for who, text in turns], thread_id="t")
    assert api.recalled("Suggest a dinner")[0] == "No, I don't eat meat."


def test_a_rule_comes_back_for_a_request_that_it_bears_on(api):
    rule = "Always give temperatures in Celsius."
    api.store_all([*NOTES, rule, "Never force-push to main.", "The recipe book is on the shelf."])
    assert rule in api.recalled("Write a recipe for baking bread in the oven")[:2]
    assert api.recalled("Where is the recipe book?")[0] == "The recipe book is on the shelf."


@pytest.mark.parametrize("query", ["delete the audit bucket", "Fix the audit bucket's upload bug"])
def test_a_rule_that_shares_nothing_with_a_request_comes_after_its_plain_answer(api, query):
    note = "The audit bucket has a legal hold, so a delete or a rename fails."
    api.store_all([note, "Always use metric units.", "Never use emoji.", "Lunch is at noon."])
    assert api.recalled(query)[0] == note
    assert "Never use emoji." in api.ok("POST", "memories/context", {"query": query})["text"]


@pytest.mark.parametrize(
    ("query", "answer", "later"),
    [
        (
            "Where's the tamale recipe?",
            "Grandma's tamale recipe is in the green binder.",
            "Mom's birthday dinner is at the Thai place on Fifth.",
        ),
        (
            "When are invoices paid?",
            "Invoices are paid within 30 days",
            "The payment terms are in the contract",
        ),
    ],
)
def test_a_later_note_that_is_only_related_stays_behind_a_plain_answer(
    api, clock, query, answer, later
):
    api.remember(answer)
    clock.advance(days=20)
    api.remember(later)
    assert api.recalled(query)[0] == answer


@pytest.mark.parametrize("signal", ["wrong", "correction"])
def test_a_memory_marked_wrong_falls_behind_its_rival_until_it_is_mended(api, signal):
    api.store_all(["The spare key is under the mat", "The spare key is in the garden shed"])
    query = "Where can I find the extra key?"
    first, second = results(api, query)
    api.feedback(first["id"], signal, query="spare key")
    assert api.recalled(query)[0] == second["content"]
    api.update(first["id"], tags=["checked"])
    assert api.recalled(query)[0] == second["content"]
    api.update(first["id"], content="The spare key is with the neighbours")
    assert "disputed" not in results(api, query, explain=True)[0]["explain"]["factors"]


def test_yesterday_is_that_of_the_askers_time_zone(api, clock, settings):
    clock.advance(hours=16)  # 04:00 on 3 March in UTC, and 20:00 on the 2nd in Los Angeles
    api.store("Went climbing", created_at="2026-03-01T12:00:00-08:00")
    api.store("Painted the fence", created_at="2026-03-02T12:00:00-08:00")
    query = "what did I do yesterday?"
    assert api.recalled(query, min_score=0.3)[0] == "Painted the fence"
    for zone in ("America/Los_Angeles", "-08:00"):
        assert api.recalled(query, timezone=zone)[0] == "Went climbing"
    body = {"query": query, "timezone": "Mars/Olympus"}
    assert "time zone" in api.refused(422, "POST", "memories/recall", body)


def test_what_was_useful_for_a_question_leads_the_next_time(api):
    api.remember("The deploy command must never be run on Fridays", salience=0.8)
    useful = api.remember("Run make ship to release to production")
    query = "What is the deploy command?"
    assert api.recalled(query)[1] == useful["content"]
    api.feedback(useful["id"], "useful", query=query)
    assert api.recalled(query)[0] == useful["content"]


def test_memories_of_an_earlier_release_gain_the_new_terms_unaided(api, transactional_db, clock):
    api.store_all(["First", {"content": "Never deploy on Fridays", "tags": ["ops"]}], thread_id="t")
    Entry.objects.update(stale=True, standing=False, terms=b"")
    assert len(api.recalled("ops")) == 2
    registry.sync()
    assert warming.warm_if_due(embedders.get(), clock.now)
    assert api.found("ops", search_type="keyword") == ["Never deploy on Fridays"]
    found = Entry.objects.order_by("seq").values_list("turn", "standing", "stale")
    assert list(found) == [(1, False, False), (2, True, False)]
