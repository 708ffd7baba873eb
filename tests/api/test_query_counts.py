"""The statements on the hot paths, counted with a stored key. None grows with the input."""

import pytest

from memories.search import search_space

# The test's own transaction turns BEGIN and COMMIT into these two statements.
SAVEPOINTS = 2


@pytest.fixture
def agent(api):
    agent = api.as_new_key("agent")
    agent.store_all([f"Note {n} on the garden" for n in range(30)], thread_id="t")
    return agent


@pytest.mark.parametrize("count", [1, 100])
def test_a_write(agent, django_assert_num_queries, count):
    with django_assert_num_queries(10 + SAVEPOINTS):
        agent.store_all([f"Note {n}" for n in range(count)], thread_id="t")


@pytest.mark.parametrize("limit", [1, 30])
def test_a_recall_at_first_then_from_the_cache_and_then_after_a_write(
    agent, django_assert_num_queries, limit
):
    with django_assert_num_queries(7):
        agent.recall("garden", limit=limit)
    # The key, the search space, the winners and the bookkeeping.
    with django_assert_num_queries(4):
        agent.recall("garden", limit=limit)
    agent.store("The garden has a pond")
    with django_assert_num_queries(6):
        agent.recall("garden", limit=limit)


def test_a_recall_beyond_the_cache(agent, django_assert_num_queries, monkeypatch, settings):
    monkeypatch.setattr(search_space, "SMALL", 2)
    settings.REMEM_CACHE_MB = 0
    with django_assert_num_queries(11):
        agent.recall("garden")


@pytest.mark.parametrize("max_tokens", [100, 5_000])
def test_a_context(agent, django_assert_max_num_queries, max_tokens):
    with django_assert_max_num_queries(12):
        agent.ok(
            "POST",
            "memories/context",
            {"query": "garden", "thread_id": "u", "max_tokens": max_tokens},
        )


def test_a_fetch(agent, django_assert_num_queries):
    memory = agent.store("x")
    with django_assert_num_queries(3 + SAVEPOINTS):
        agent.get(memory["id"])


@pytest.mark.parametrize("limit", [1, 30])
def test_a_list_with_connections(agent, django_assert_num_queries, limit):
    with django_assert_num_queries(6):
        agent.listed(limit=limit, include_connections=True)
