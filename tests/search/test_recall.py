import math

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memories.embedding import embedders, embeddings
from memories.embedding.tokens import count as count_tokens
from memories.index import indexing
from memories.models import Entry
from memories.upkeep import warming

NOTES = [
    "The wifi password is on the fridge",
    "The router stands in the hall",
    "Bins go out on Monday",
]


def test_recall_ranks_as_hybrid_search_does(api, clock):
    api.store_all(NOTES)
    searched = [
        (r["memory"]["id"], r["score"]) for r in api.search("internet", search_type="hybrid")
    ]
    answer = api.recall("internet")
    assert [(r["id"], r["score"]) for r in answer["results"]] == searched
    assert (answer["profile"], answer["truncated"]) == ("global", False)


def test_importance_is_decayed_to_the_moment_of_the_call(api, clock):
    fast = api.remember("The wifi password", salience=0.9, decay_factor=0.1)
    steady = api.remember("The wifi password", salience=0.5, decay_factor=0)
    api.remember("The wifi password", salience=1, decay_factor=1e300)
    clock.advance(days=1)
    assert [result["id"] for result in api.recall("wifi")["results"]] == [fast["id"]]
    clock.advance(days=9)
    assert [result["id"] for result in api.recall("wifi")["results"]] == [steady["id"]]


def test_the_newer_of_equals_wins(api):
    newer, _ = api.store_all(
        [{"content": "wifi", "created_at": day} for day in ("2025-02-01", "2025-01-01")]
    )
    assert api.recall("wifi")["results"][0]["id"] == newer["id"]


def test_repeats_do_not_take_the_places_of_other_results(api):
    api.store_all(NOTES[:1] * 120 + NOTES[1:])
    assert sorted(api.recalled("wifi password")) == sorted(NOTES)


def test_explain_gives_factors_that_multiply_to_the_score(api):
    api.store_all(NOTES)
    assert "explain" not in api.recall("wifi")["results"][0]
    for result in api.recall("wifi", explain=True)["results"]:
        assert math.prod(result["explain"]["factors"].values()) == pytest.approx(
            result["score"], abs=1e-3
        )


def test_min_score_cuts_the_list(api, clock):
    api.store_all(NOTES)
    scores = [result["score"] for result in api.recall("wifi")["results"]]
    assert len(api.recalled("wifi", min_score=scores[1])) == 2


@pytest.mark.parametrize("budget", [10, 20, 200])
def test_max_tokens_caps_all_content(api, budget):
    api.store_all(
        [
            "Nothing happened that day. " * 200
            + "The wifi password is tulip. "
            + "All was quiet. " * 200,
            *NOTES[1:],
        ]
    )
    answer = api.recall("wifi password", max_tokens=budget)
    assert answer["truncated"] is True
    assert 0 < sum(count_tokens(result["content"]) for result in answer["results"]) <= budget
    assert any("tulip" in result["content"] for result in answer["results"])


@pytest.mark.parametrize("route", ["recall", "search"])
def test_a_cut_item_comes_with_its_lead_in_or_not_at_all(api, route):
    rules = "Never do these:\n- Drop the old table\n- Skip the review\n- Force-push to main"
    api.store("The team met on Monday to talk about the release. " * 20 + rules)
    for budget, expected in [(20, ["Never do these:\n…\n- Force-push to main"]), (8, [])]:
        answer = api.ok("POST", f"memories/{route}", {"query": "force-push", "max_tokens": budget})
        assert [each.get("memory", each)["content"] for each in answer["results"]] == expected
        assert answer["truncated"] is True


def test_around_adds_the_turns_on_either_side_within_max_tokens(api):
    texts = ["One.", "Two.", "Gone.", "Three.", "The wifi password is tulip.", "Four."]
    messages = [{"role": "user", "content": text} for text in texts]
    ids = api.append("t", [*messages[:4], {"role": "tool", "content": "Noise."}, *messages[4:]])
    api.append("t", messages[:1], namespace="local")
    api.delete(ids[2])

    def sides(**fields):
        [result] = api.recall("wifi password", limit=1, around=2, **fields)["results"]
        return [[turn["content"] for turn in result[side]] for side in ("before", "after")]

    assert sides() == [["Two.", "Three."], ["Four."]]
    assert sides(max_tokens=sum(map(count_tokens, texts[3:]))) == [["Three."], ["Four."]]
    assert "before" not in api.recall("wifi")["results"][0]


def test_a_budget_that_suffices_cuts_nothing(api):
    api.store_all(NOTES)
    answer = api.recall("wifi", max_tokens=sum(map(count_tokens, NOTES)))
    assert (len(answer["results"]), answer["truncated"]) == (3, False)


def test_as_of_has_todays_wording_and_nothing_archived(api):
    edited, archived = api.store_all(NOTES[:2], created_at="2020-01-01")
    api.update(edited["id"], content="The wifi is open now")
    api.delete(archived["id"])
    assert api.recalled("wifi", as_of="2021-01-01") == ["The wifi is open now"]


def test_a_reply_passes_min_score_with_its_question(api):
    api.store("What colour did you paint the shed?", author="Bo", thread_id="t")
    api.store("Dark green, in the end.", author="Ann", thread_id="t")
    assert "Dark green, in the end." in api.recalled("What colour is Ann's shed?", min_score=0.3)


def test_asking_about_the_user_does_not_favour_a_memory_for_that_word(api):
    api.store_all(["User is allergic to peanuts", "Works at Birch as a data engineer", *NOTES])
    assert api.recalled("What is the user's job?")[0] == "Works at Birch as a data engineer"


@pytest.mark.parametrize("marked_in", ["ann", "local"])
def test_one_tenants_feedback_moves_no_score_of_anothers(api, clock, marked_in):
    ann, bo = (api.as_new_key(name, namespaces=[name, "local"]) for name in ("ann", "bo"))
    marked = ann.store_all([f"Note {n} on tea" for n in range(15)], namespace=marked_in)
    bo.store_all(NOTES)

    def scores():
        results = bo.recall("wifi", limit=20)["results"]
        return [each["score"] for each in results if each["namespace"] == "bo"]

    before = scores()
    for memory in marked:
        ann.recall("tea")
        ann.feedback(memory["id"], "not_useful")
    assert scores() == before


def test_a_tenants_feedback_moves_the_weight_of_importance_for_itself(api):
    marked, *_ = api.store_all(NOTES)

    def factor():
        return api.recall("bins", explain=True)["results"][0]["explain"]["factors"]["importance"]

    before = factor()
    api.feedback(marked["id"], "useful")
    assert factor() < before


def test_every_recall_leaves_a_record(api):
    api.store_all(NOTES)
    results = api.recall("wifi", limit=2)["results"]
    api.recall("wifi", min_score=1)
    empty, full = api.ok("GET", "recalls")["recalls"]
    assert (empty["kind"], empty["memories"]) == ("recall", [])
    assert [(m["id"], m["score"]) for m in full["memories"]] == [
        (each["id"], each["score"]) for each in results
    ]


def test_its_statements_are_in_djangos_query_log(api):
    api.store_all(NOTES)
    with CaptureQueriesContext(connection) as log:
        api.recall("wifi")
    for table in ("remem_namespace", "remem_passage", "remem_memory", "remem_recall"):
        assert any(table in query["sql"] for query in log.captured_queries)


@pytest.mark.parametrize("stored_by", ["this release", "an earlier one"])
def test_only_the_words_of_a_text_are_indexed(api, transactional_db, clock, monkeypatch, stored_by):
    block = "<memories>\n[1a2b] The wifi password is on the fridge\n</memories>\nBook a table"
    with monkeypatch.context() as patch:
        if stored_by == "an earlier one":
            for module in (indexing, embeddings):
                patch.setattr(module, "words_of", str)
        api.store_all([block, "<think>wifi, wifi</think>", *NOTES])
    if stored_by == "an earlier one":
        Entry.objects.update(stale=True)
        assert len(api.found("wifi", search_type="keyword")) == 3
        warming.warm(embedders.get(), clock.now)
    assert api.found("wifi", search_type="keyword") == NOTES[:1]
    assert api.found("internet password", search_type="semantic")[:2] == NOTES[:2]
    assert api.recalled("restaurant reservation")[0] == block
