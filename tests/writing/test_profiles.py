"""Which profile feedback teaches, taking feedback back, and renaming and deleting a profile."""

import pytest

from memories.models import Question
from tests.support.tasks import run_task

ASK = "Where is the office?"


def bind(api, profile, namespace, actor="bot"):
    api.call("POST", "profiles", {"name": profile})
    api.ok("POST", f"profiles/{profile}/bindings", {"actor": actor, "namespace": namespace})


def marks(api, memory):
    return api.ok("GET", f"memories/{memory['id']}/feedback")["feedback"]


@pytest.fixture
def bot(api):
    return api.as_new_key("bot", namespaces=["bot", "acme", "local"])


@pytest.fixture
def shared(api):
    return api.store("The office is in Lisbon", namespace="local")


@pytest.mark.parametrize("bound", [["bot"], ["acme"], ["local"], ["bot", "acme", "local"]])
def test_feedback_trains_the_profile_that_the_recall_used(api, bot, shared, bound):
    for namespace in bound:
        bind(api, f"for-{namespace}", namespace)
    for namespace in (None, ["acme", "local"], "local", None):
        used = bot.recall(ASK, namespace=namespace)["profile"]
        assert bot.feedback(shared["id"], "useful")["profile"] == used


def test_with_no_recall_since_a_binding_it_trains_the_one_that_a_recall_would_use(api, bot, shared):
    bind(api, "first", "bot")
    bot.recall(ASK)
    bind(api, "second", "bot")
    assert bot.feedback(shared["id"], "useful")["profile"] == "second"


@pytest.mark.parametrize("signal", ["explicit_positive", "correction"])
def test_a_mark_that_is_taken_back_leaves_no_lesson(clock, api, bot, shared, signal):
    def score():
        return api.search(ASK, search_type="hybrid")[0]["score"]

    before = score(), api.ok("GET", "profiles/global")
    bot.feedback(shared["id"], signal, query=ASK)
    [mark] = marks(bot, shared)
    assert (mark["query"], mark["signal"]) == (ASK, signal) and score() != before[0]
    path = f"memories/{shared['id']}/feedback/{mark['id']}"
    other = api.as_new_key("other", namespaces=["other", "local"])
    assert marks(other, shared) == [] and other.refused(404, "DELETE", path)
    bot.ok("DELETE", path)
    assert (score(), api.ok("GET", "profiles/global")) == before
    assert not Question.objects.exists() and bot.refused(404, "DELETE", path)


def test_a_mark_that_came_with_a_twin_is_taken_back_from_both_at_once(api):
    survivor, twin = api.store_all(["Likes tea", "Likes tea."])
    api.feedback(twin["id"], "useful")
    run_task(api, "consolidate_similar")
    api.ok("DELETE", f"memories/{survivor['id']}/feedback/{marks(api, survivor)[0]['id']}")
    assert marks(api, twin) == [] and api.ok("GET", "profiles/global")["total_events"] == 0
    for memory in (survivor, twin):
        assert api.ok("GET", f"profiles/global/memories/{memory['id']}")["alpha"] == 1


def test_a_renamed_profile_keeps_all_and_a_deleted_one_frees_its_actors(api, bot, shared, settings):
    bind(api, "old", "bot")
    bot.recall(ASK)
    bot.feedback(shared["id"], "useful", query=ASK)
    before = api.ok("GET", "profiles/old")
    assert api.ok("PATCH", "profiles/old", {"name": "new"}) == {**before, "name": "new"}
    assert api.ok("GET", f"profiles/new/memories/{shared['id']}")["alpha"] == 3
    assert marks(api, shared)[0]["profile"] == bot.recall(ASK)["profile"] == "new"
    api.refused(409, "PATCH", "profiles/new", {"name": "global"})
    api.refused(409, "DELETE", "profiles/global")
    settings.REMEM_RECALL_PROFILE = "new"
    assert "configuration" in api.refused(409, "DELETE", "profiles/new")
    settings.REMEM_RECALL_PROFILE = None
    api.ok("DELETE", "profiles/new")
    assert (marks(api, shared)[0]["profile"], bot.recall(ASK)["profile"]) == ("", "global")
    api.refused(404, "DELETE", "profiles/new")
