import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from memories.models import Feedback, Memory, NamespacePosterior
from memories.rules import decay, posteriors
from memories.rules.forecast import health_at

PRIORS = {"total_events": 0, "relevance": (7, 3), "salience": (2, 8), "temporal": (1, 9)}


def pair(posterior):
    assert posterior["mean"] == posterior["alpha"] / (posterior["alpha"] + posterior["beta"])
    return posterior["alpha"], posterior["beta"]


def profile(api, name="global"):
    answer = api.ok("GET", f"profiles/{name}")
    return {
        field: pair(answer[field]) if field != "total_events" else answer[field] for field in PRIORS
    }


def posterior(api, memory, name="global"):
    return pair(api.ok("GET", f"profiles/{name}/memories/{memory['id']}"))


@pytest.mark.parametrize(
    ("signal", "relevance", "salience", "own"),
    [
        ("useful", (7, 3), (3, 8), (2, 1)),
        ("not_useful", (7, 3), (2, 9), (1, 2)),
        ("wrong", (7, 3), (2, 9), (1, 2)),
        ("explicit_positive", (7, 3), (3.5, 8), (2.5, 1)),
        ("explicit_negative", (7, 3), (2, 9.5), (1, 2.5)),
        ("implicit_positive", (7, 3), (2.1, 8), (1.1, 1)),
        ("implicit_negative", (7, 3), (2, 8.1), (1, 1.1)),
        ("correction", (7, 5), (2, 10), (1, 3)),
    ],
)
def test_each_signal_moves_the_posteriors_by_its_weight(api, signal, relevance, salience, own):
    memory = api.remember("x")
    answer = api.feedback(memory["id"], signal)
    assert answer == {"ok": True, "target_id": memory["id"], "signal": signal, "profile": "global"}
    assert profile(api) == {
        **PRIORS,
        "total_events": 1,
        "relevance": relevance,
        "salience": salience,
    }
    assert posterior(api, memory) == own
    reinforced = signal in ("useful", "explicit_positive")
    assert api.peek(memory["id"])["metadata"]["access_count"] == reinforced


@pytest.mark.parametrize(("microseconds", "temporal"), [(50_000, (2, 9)), (50_001, (1, 10))])
def test_a_recall_with_results_is_a_success_for_the_top_one(
    api, monkeypatch, microseconds, temporal
):
    top, other = api.store_all(["The wifi password", "Bins go out on Monday"])
    monkeypatch.setattr(
        "memories.search.recall.perf_counter_ns", iter([0, microseconds * 1000]).__next__
    )
    api.recall("wifi")
    assert profile(api) == {**PRIORS, "total_events": 1, "relevance": (8, 3), "temporal": temporal}
    assert posterior(api, top) == (2, 1)
    api.refused(404, "GET", f"profiles/global/memories/{other['id']}")


def test_a_recall_with_no_results_is_a_failure(api):
    api.recall("wifi")
    assert profile(api) == {**PRIORS, "total_events": 1, "relevance": (7, 4), "temporal": (1, 10)}


def test_an_unknown_signal_is_refused_first_and_changes_nothing(api):
    body = {"target_id": str(uuid.uuid4()), "signal": "great"}
    assert "signal" in api.refused(422, "POST", "memories/feedback", body)
    api.refused(404, "POST", "memories/feedback", {**body, "signal": "useful"})
    assert profile(api) == PRIORS
    assert posteriors.from_signal("great") == posteriors.Lesson()


def test_useful_puts_importance_back_to_salience(api, clock):
    memory = api.remember("x", salience=0.8)
    clock.advance(days=30)
    assert api.update(memory["id"], decay_factor=0.01)["metadata"]["importance"] < 0.5
    api.feedback(memory["id"], "useful")
    assert api.peek(memory["id"])["metadata"]["importance"] == 0.8


def test_the_configured_profile_beats_the_bound_one_which_beats_the_global_one(api, settings):
    ann = api.as_new_key("ann", namespaces=["ann", "local"])
    own, shared = ann.remember("x"), ann.remember("y", namespace="local")

    def used():
        recalls = []
        for memory, named in ((own, None), (shared, ["local", "ann"])):
            recalls.append(ann.recall(memory["content"], namespace=named)["profile"])
            assert ann.feedback(memory["id"], "useful")["profile"] == recalls[-1]
        return recalls

    settings.REMEM_RECALL_PROFILE = "configured"
    assert used() == ["global", "global"]
    api.ok("POST", "profiles", {"name": "bound"})
    api.ok("POST", "profiles/bound/bindings", {"actor": "ann", "namespace": "local"})
    assert used() == ["global", "bound"]
    assert api.recall("x", namespace="local")["profile"] == "global"
    api.ok("POST", "profiles", {"name": "configured"})
    assert used() == ["configured", "configured"]
    assert profile(api, "bound")["total_events"] == 2


def test_bindings_are_listed_replaced_and_removed(api):
    for name in ("one", "two"):
        api.ok("POST", "profiles", {"name": name})
    api.refused(409, "POST", "profiles", {"name": "one"})
    who = {"actor": "ann", "namespace": "local"}
    api.ok("POST", "profiles/one/bindings", who)
    binding = api.ok("POST", "profiles/two/bindings", who)
    assert api.ok("GET", "profiles/one/bindings") == {"bindings": []}
    assert api.ok("GET", "profiles/two/bindings") == {"bindings": [binding]}
    api.ok("DELETE", f"profiles/two/bindings/{binding['id']}")
    api.ok("POST", "profiles/two/bindings", who)
    api.ok("DELETE", "profiles/two/bindings", **who)
    api.refused(404, "DELETE", "profiles/two/bindings", who)


def test_feedback_moves_a_score_by_the_formula_and_recalls_do_not(api, clock):
    memory = api.remember("The wifi password")

    def factor():
        return api.recall("wifi", explain=True)["results"][0]["explain"]["factors"]["posterior"]

    assert [factor() for _ in range(3)] == [1, 1, 1]
    for _ in range(4):
        api.feedback(memory["id"], "wrong")
    assert factor() == pytest.approx(1 + 0.3 * (1 / 6 - 0.5) * 4 / 20, abs=1e-4)


def test_a_profile_sets_how_much_importance_counts_within_bounds(api):
    api.remember("The wifi password", salience=0)
    api.feedback(api.remember("Bins go out on Monday")["id"], "implicit_positive")

    def factor(**posteriors):
        NamespacePosterior.objects.update(**posteriors)
        return api.recall("wifi", explain=True)["results"][0]["explain"]["factors"]["importance"]

    assert (
        0.75 < factor(salience_alpha=1e6) < factor(salience_alpha=2) < factor(salience_beta=1e6) < 1
    )


def test_feedback_with_a_query_stays_in_its_namespace(api):
    for namespace in ("A", "B"):
        api.store_all(
            ["Deploys happen on Tuesdays", "Releases need two approvals"], namespace=namespace
        )
    first, second = api.recall("When do we deploy?", namespace="A")["results"]
    api.feedback(first["id"], "wrong", query="When do we deploy?")
    api.feedback(second["id"], "useful", query="When do we deploy?")
    assert api.recalled("When do we deploy?", namespace="A")[0] == second["content"]
    assert api.recalled("When do we deploy?", namespace="B")[0] == first["content"]


def test_concurrent_feedback_loses_nothing(api, transactional_db):
    memories = [api.remember("x", namespace=namespace) for namespace in "ABCD"]

    def give(memory):
        try:
            for _ in range(25):
                api.feedback(memory["id"], "useful")
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(give, memories * 2))
    assert profile(api) == {**PRIORS, "total_events": 200, "salience": (202, 8)}
    assert [posterior(api, memory) for memory in memories] == [(51, 1)] * 4


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_taking_marks_back_leaves_an_aged_memory_like_one_never_marked(clock, api, order):
    fields = {"memory_type": "long_term", "importance": 0.8, "decay_factor": 0.05, "health": 60}
    marked, control = api.store_all(["Lunch is at noon", "The cat sleeps"], **fields)
    for _ in order:
        clock.advance(days=5)
        api.feedback(marked["id"], "useful")
    marks = list(Feedback.objects.order_by("id"))
    clock.advance(days=2)
    for place in order:
        api.ok("DELETE", f"memories/{marked['id']}/feedback/{marks[place].id}")
    one, other = (
        (decay.importance_at(memory, clock.now), health_at(memory, clock.now), memory.access_count)
        for memory in Memory.objects.filter(pk__in=[marked["id"], control["id"]])
    )
    assert one == pytest.approx(other)
