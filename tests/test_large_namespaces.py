"""Namespaces that the HNSW index covers, with its threshold lowered to keep the tests quick."""

import pytest
from django.db import connection
from django.utils import timezone

from memories.models import EmbeddingModel, Passage
from memories.search import embedders, hnsw, registry, scope, warming

DRINKS = ["espresso", "latte", "mocha", "cold brew", "filter coffee"]
LOOSE = [f"The kitchen on floor {n} has a kettle" for n in range(10)]


def scalar(statement):
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_force_next_flush()")
        cursor.execute(statement)
        return cursor.fetchone()[0]


def warm():
    warming.warm(embedders.get(), timezone.now())


@pytest.fixture
def index(transactional_db, monkeypatch):
    monkeypatch.setattr(scope, "SMALL", 100)
    monkeypatch.setattr(hnsw, "LARGE", 200)
    monkeypatch.setattr(hnsw, "WORN_AT_LEAST", 50)
    name = hnsw.name_of(registry.id_of(embedders.get()))
    yield name
    with connection.cursor() as cursor:
        cursor.execute(f"DROP INDEX IF EXISTS {name}")


def coffee(count):
    return [f"Coffee note {n}: {DRINKS[n % 5]} at table {n % 97}" for n in range(count)]


def test_a_small_namespace_is_not_starved_by_a_large_one(api, index):
    api.store_all(coffee(5_000), namespace="B")
    api.store_all(LOOSE, namespace="A")
    warm()
    assert Passage.objects.filter(in_hnsw=True).count() == 5_000
    for search_type in ("semantic", "hybrid"):
        assert sorted(api.found("coffee", namespace="A", search_type=search_type)) == LOOSE
        assert len(api.found("coffee", namespace="B", search_type=search_type)) == 10


def test_search_uses_the_index_and_sees_a_write_before_the_index_does(api, index):
    api.store_all(coffee(300), tags=["drink"])
    warm()
    api.store("The parrot escaped on Sunday", tags=["drink"])
    for filters in ({}, {"tags": ["drink"]}):
        scans = scalar(f"SELECT pg_stat_get_numscans('{index}'::regclass)")
        assert api.found("a bird got out", **filters)[0] == "The parrot escaped on Sunday"
        assert scalar(f"SELECT pg_stat_get_numscans('{index}'::regclass)") == scans + 1
    warm()
    assert not Passage.objects.filter(in_hnsw=False).exists()
    assert api.found("a bird got out")[0] == "The parrot escaped on Sunday"


def test_a_filter_against_the_grain_of_the_index_still_gets_the_closest(api, index):
    api.store_all(coffee(300))
    api.store_all([f"Tax form {n} is due" for n in range(120)] + LOOSE, tags=["other"])
    warm()
    with connection.cursor() as cursor:
        cursor.execute("SET hnsw.max_scan_tuples = 10")
    assert sorted(api.found("coffee", tags=["other"])) == LOOSE
    connection.close()


def test_only_heavy_churn_rebuilds_the_index(api, index):
    api.store_all([{"content": text, "salience": n / 300} for n, text in enumerate(coffee(300))])
    warm()
    built = scalar(f"SELECT pg_relation_filenode('{index}')")
    for share, rebuilt in [(0.1, False), (0.5, True)]:
        api.ok("POST", "memories/prune", {"namespace": "default", "min_salience": share})
        warm()
        assert (scalar(f"SELECT pg_relation_filenode('{index}')") != built) is rebuilt
    assert EmbeddingModel.objects.get().churn == 0
    assert len(api.found("coffee")) == 10
