"""Postgres keeps a plan for as long as its statistics stand, and those lag behind the store."""

import pytest
from django.db import connection, transaction

from memories.models import Memory, MemoryPosterior, Profile
from memories.search import search_space

FEW, MANY = 8, 250
ROWS_READ = """
    SELECT coalesce(indrelid, oid)::regclass::text, sum(pg_stat_get_xact_tuples_returned(oid))
    FROM pg_class LEFT JOIN pg_index ON indexrelid = oid
    WHERE relnamespace = current_schema()::regnamespace GROUP BY 1
"""
INDEXES = """
    SELECT indexrelid::regclass::text, indisprimary FROM pg_index
    WHERE indrelid::regclass::text LIKE 'remem%'
"""


def run(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return dict(cursor.fetchall()) if cursor.description else None


def fill(api, namespace, count):
    notes = [f"I always take tea number {n}" for n in range(count)]
    api.store_all(notes, namespace=namespace, thread_id="t")
    stored = Memory.objects.filter(namespace=namespace)
    MemoryPosterior.objects.bulk_create(
        MemoryPosterior(memory=memory, profile_id="global") for memory in stored
    )


def work_as_the_small_tenant(api):
    asked = {"namespace": "small", "query": "Which tea did I take today?"}
    api.ok("POST", "memories/recall", {**asked, "around": 1})
    api.ok("POST", "memories/context", {**asked, "thread_id": "t"})
    api.ok("POST", "memories/context", {"namespace": "small"})
    api.store("More tea", namespace="small", thread_id="t")


@pytest.fixture(params=["new", "lean primary keys", "lean other indexes"])
def tables(request, api):
    """The planner goes by their sizes on disk, so nothing that other tests left may count."""
    own = [name for name in connection.introspection.table_names() if name.startswith("remem_")]
    run(f"TRUNCATE {', '.join(own)}")
    Profile.objects.create(name="global")
    if request.param != "new":
        with transaction.atomic():
            fill(api, "gone", 100)
            transaction.set_rollback(True)
        for index, is_primary in run(INDEXES).items():
            if is_primary == (request.param == "lean primary keys"):
                run(f"REINDEX INDEX {index}")


@pytest.mark.usefixtures("tables")
@pytest.mark.parametrize("path", ["cached", "read each time", "candidates"])
@pytest.mark.parametrize("analysed_with", ["small", "large"])
def test_a_small_tenant_reads_none_of_a_large_ones_rows(
    api, monkeypatch, settings, analysed_with, path
):
    if path != "cached":
        settings.REMEM_CACHE_MB = 0
    if path == "candidates":
        monkeypatch.setattr(search_space, "SMALL", FEW // 2)
    api.ok("POST", "memories/recall", {"query": "anything"})
    sizes = {"small": FEW, "large": MANY}
    fill(api, analysed_with, sizes.pop(analysed_with))
    run("ANALYZE")
    work_as_the_small_tenant(api)
    fill(api, *sizes.popitem())
    before = run(ROWS_READ)
    work_as_the_small_tenant(api)
    read = {table: rows - before[table] for table, rows in run(ROWS_READ).items()}
    assert read["remem_entry"] > (0 if path == "cached" else FEW)
    assert {table: rows for table, rows in read.items() if rows >= MANY} == {}
