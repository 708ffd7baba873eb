"""A worker's cached columns never show in the answers."""

import random
from datetime import timedelta

import pytest
from django.db import transaction

from memories.index import change_log
from memories.search import cache, candidates, columns, search_space
from memories.upkeep import aging
from tests.support.corpus import FACTS, engineering_notes
from tests.support.mock_embedder import MockEmbedder

WORDS = ["kiln", "glaze", "clay", "wheel", "slip", "bisque", "oxide", "raku", "grog"]


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch):
    monkeypatch.setattr(cache, "_cache", cache.Cache())


def scores(api, query, **fields):
    results = api.search(query, limit=500, **fields)
    return {result["memory"]["id"]: result["score"] for result in results}


def uncached_scores(api, query, **fields):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "_cache", cache.Cache())
        return pytest.approx(scores(api, query, **fields), rel=1e-4)


@pytest.mark.parametrize("search_type", ["hybrid", "keyword"])
def test_whatever_changes_a_search_gives_what_a_new_worker_would(
    api, clock, monkeypatch, search_type
):
    monkeypatch.setattr(cache, "FEW_ROWS", 3)
    monkeypatch.setattr(cache, "JOIN_RATIO", 1)
    monkeypatch.setattr(change_log, "KEPT", 4)
    chance, ids = random.Random(search_type), []

    def text():
        return " ".join([*chance.choices(WORDS, k=3), str(chance.random())])

    changes = [
        lambda id: api.call("PATCH", f"memories/{id}", {"content": text()}),
        lambda id: api.call("PATCH", f"memories/{id}", {"tags": chance.sample(WORDS, 1)}),
        lambda id: api.call("PATCH", f"memories/{id}", {"importance": chance.random()}),
        lambda id: api.call("PATCH", f"memories/{id}", {"pinned": True}),
        lambda id: api.call("POST", "memories", {"content": text(), "supersedes": id}),
        lambda id: api.call("POST", "memories/feedback", {"target_id": id, "signal": "useful"}),
        lambda id: api.call("POST", "memories/feedback", {"target_id": id, "signal": "wrong"}),
        lambda id: api.call("DELETE", f"memories/{id}"),
        lambda id: api.call("DELETE", f"memories/{id}", hard=True),
        lambda id: api.call("POST", f"memories/{id}/restore"),
        lambda _: api.store(text(), ttl=3_600),
        lambda _: (clock.advance(days=3), aging.apply_decay(clock.now)),
    ]
    for _ in range(30):
        ids.append(api.store(text(), memory_type="long_term", thread_id=chance.choice("ab"))["id"])
        for change in chance.sample(changes, chance.choice([1, 1, 2, 6])):
            change(chance.choice(ids))
        query = {"query": " ".join(chance.sample(WORDS, 2)), "search_type": search_type}
        assert scores(api, **query) == uncached_scores(api, **query)


def test_a_change_that_was_rolled_back_is_forgotten(api):
    kept = api.store("The kiln is cold")
    with transaction.atomic():
        api.delete(kept["id"], hard=True)
        api.store("The kiln is hot")
        assert api.recalled("kiln") == ["The kiln is hot"]
        transaction.set_rollback(True)
    api.store("The wheel is broken")
    assert api.recalled("kiln") == ["The kiln is cold", "The wheel is broken"]


def test_as_of_finds_what_was_superseded_after_it_was_cached(api, clock):
    old = api.store("The kiln is cold")
    assert api.recalled("kiln") == ["The kiln is cold"]
    clock.advance(days=2)
    api.store("The kiln is hot", supersedes=old["id"])
    assert api.recalled("kiln") == ["The kiln is hot"]
    yesterday = (clock.now - timedelta(days=1)).isoformat()
    assert api.recalled("kiln", as_of=yesterday) == ["The kiln is cold"]


def test_the_cache_keeps_to_its_setting_however_many_namespaces_are_searched(api, settings):
    settings.REMEM_CACHE_MB = 0.1
    with MockEmbedder(384) as mock:
        settings.REMEM_EMBEDDING_MODELS = [mock.config()]
        for number, size in enumerate([1, 20, 20, 100, 20, 40]):
            texts = [f"{WORDS[n % 9]} {number} {n}" for n in range(size)]
            api.store_all(texts, namespace=f"tenant-{number}")
            for _ in range(2):
                assert api.recalled(texts[-1], namespace=f"tenant-{number}")[0] == texts[-1]
                assert 0 < cache._cache.nbytes <= 0.1 * 2**20


def test_choosing_by_signs_finds_the_closest_that_pass_the_filters(api, monkeypatch):
    notes = [{"content": text, "tags": [f"t{n % 2}"]} for n, text in enumerate(engineering_notes())]
    api.store_all([*notes, *(fact for fact, _ in FACTS)])
    asked = [{"query": query, "limit": 1} for _, query in FACTS]
    asked.append({"query": "slow payments", "limit": 1, "tags": ["t1"]})
    exact = [api.found(**each, search_type="semantic") for each in asked]
    monkeypatch.setattr(cache, "_cache", cache.Cache())
    monkeypatch.setattr(search_space, "SMALL", 2)
    monkeypatch.setattr(columns, "MANY_PASSAGES", 2)
    for name in ("FEWEST", "SAMPLE"):
        monkeypatch.setattr(candidates, name, 2)
    assert [api.found(**each, search_type="semantic") for each in asked] == exact


def test_a_large_namespace_is_read_whole_only_once_it_is_searched_often(api, monkeypatch):
    monkeypatch.setattr(search_space, "SMALL", 2)
    monkeypatch.setattr(cache, "PASSAGES_A_MISS", 25)
    api.store_all(engineering_notes())
    answers, sizes = [], []
    for _ in range(3):
        answers.append(scores(api, "slow payments", search_type="hybrid"))
        sizes.append(cache._cache.nbytes)
    assert sizes[0] == sizes[1] < 1_000 < sizes[2]
    assert answers[2] == pytest.approx(answers[0], rel=1e-4)
