"""Namespaces that the HNSW index covers, with its threshold lowered to keep the tests quick."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
from django.db import connection
from django.utils import timezone

from memories import db
from memories.embedding import embedders, registry
from memories.index import hnsw
from memories.models import EmbeddingModel, Passage
from memories.search import health_checks, search_space
from memories.upkeep import warming
from tests.support.mock_embedder import MockEmbedder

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
def index(transactional_db, monkeypatch, settings):
    settings.REMEM_CACHE_MB = 0
    monkeypatch.setattr(search_space, "SMALL", 100)
    monkeypatch.setattr(hnsw, "LARGE", 200)
    monkeypatch.setattr(hnsw, "WORN_AT_LEAST", 50)
    name = hnsw.name_of(registry.id_of(embedders.get()))
    yield name
    with connection.cursor() as cursor:
        cursor.execute(f"DROP INDEX IF EXISTS {name}")


def coffee(count):
    return [f"Coffee note {n}: {DRINKS[n % 5]} at table {n % 97}" for n in range(count)]


def test_a_small_namespace_is_not_starved_by_a_large_one(api, index):
    api.store_all(coffee(1_000), namespace="B")
    api.store_all(LOOSE, namespace="A")
    warm()
    assert Passage.objects.filter(in_hnsw=True).count() == 1_000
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


def vacuums_the_index(index):
    """Whether a vacuum with the table's own options, as autovacuum runs it, goes into the index."""
    said = []

    def listen(notice):
        said.append(notice.message_primary)

    connection.connection.add_notice_handler(listen)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM (VERBOSE) remem_passage")
    connection.connection.remove_notice_handler(listen)
    assert said
    return f'index "{index}"' in "".join(said)


def dead_passages():
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_force_next_flush()")  # or deletes would be counted later
        cursor.execute("ANALYZE remem_passage")
    return scalar("SELECT pg_stat_get_dead_tuples('remem_passage'::regclass)")


def test_autovacuum_stays_out_of_the_index_and_remem_clears_it_instead(api, index):
    api.store_all([{"content": text, "salience": n / 300} for n, text in enumerate(coffee(300))])
    warm()
    api.ok("POST", "memories/prune", {"namespace": "default", "min_salience": 0.1})
    assert not vacuums_the_index(index)
    assert dead_passages() >= 30
    api.ok("POST", "memories/vacuum")
    assert dead_passages() == 0

    api.ok("POST", "memories/prune", {"namespace": "default", "min_salience": 0.5})
    warm()
    assert dead_passages() == 0


def test_nothing_enters_the_index_during_a_vacuum(api, index):
    old, *_ = api.store_all(coffee(300))
    warm()
    indexed = Passage.objects.filter(in_hnsw=True)

    def grow():
        with closing(connection):
            hnsw.grow(registry.id_of(embedders.get()), 384)

    with ThreadPoolExecutor(1) as pool:
        with db.alone(hnsw.MAINTENANCE):
            api.store("Coffee is off the menu", supersedes=old["id"])
            growing = pool.submit(grow)
            assert not wait([growing], timeout=0.3).done
            assert indexed.count() == 299
        growing.result()
    assert indexed.count() == 301


def test_a_model_too_large_to_index_is_searched_and_named(api, index, settings, caplog):
    with MockEmbedder(4096) as mock:
        settings.REMEM_EMBEDDING_MODELS = [mock.config("wide")]
        api.store_all([*coffee(200), "parrot"])
        warm()
        assert not hnsw.is_usable(registry.id_of(embedders.get()))
        assert api.found("parrot", search_type="semantic")[0] == "parrot"
        check = health_checks.vector_search()
    assert check.ok
    assert "wide has 4096 dimensions" in check.detail
    assert "wide has 4096 dimensions" in caplog.text


def test_moving_passages_into_the_index_does_not_double_their_table(api, index, monkeypatch):
    monkeypatch.setattr(hnsw, "PRUNE_AFTER", 30)
    api.store_all(coffee(300))
    size = "SELECT pg_relation_size('remem_passage')"
    before = scalar(size)
    warm()
    assert not Passage.objects.filter(in_hnsw=False).exists()
    assert scalar(size) < 1.3 * before
