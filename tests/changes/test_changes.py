"""The transaction around every change, when the database fails it at the worst moment."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from memories.models import Memory, Namespace
from tests.support.integrity import faults, fingerprints
from tests.support.server import wait_for
from tests.support.tasks import is_waiting_for_a_lock


@pytest.fixture
def disk_full_at(transactional_db):
    """Has Postgres report a full disk when it writes to one table."""
    with connection.cursor() as cursor:
        cursor.execute(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql"
            " AS $$ BEGIN RAISE disk_full; END $$"
        )
    yield lambda table: connection.connection.execute(
        f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()"
    )
    connection.connection.execute("DROP FUNCTION no_room CASCADE")


def test_a_write_that_fails_at_its_last_row_leaves_nothing_and_says_why(api, disk_full_at):
    memory = api.store("Lives in Porto", key="home")
    tables = connection.introspection.table_names()
    before = fingerprints(connection.connection, tables)
    disk_full_at("remem_event")
    for request in (
        ("POST", "memories", {"content": "Lives in Lisbon", "key": "home"}),
        ("PATCH", f"memories/{memory['id']}", {"content": "Lives in Faro"}),
        ("DELETE", f"memories/{memory['id']}"),
    ):
        assert "disk is full" in api.refused(503, *request)
    assert fingerprints(connection.connection, tables) == before


def test_a_write_that_has_committed_is_acknowledged_whatever_fails_after_it(api, disk_full_at):
    disk_full_at("remem_model")
    api.store("Lives in Porto")
    assert Memory.objects.count() == 1
    assert faults(connection.connection) == {}


def test_writes_do_not_use_up_the_ids_of_namespaces(api):
    for namespace in "aaaab":
        api.store("A note", namespace=namespace)
    first, second = Namespace.objects.order_by("id")
    assert second.id == first.id + 1


@pytest.mark.parametrize(
    "request_of",
    [
        lambda id: ("POST", "memories", {"content": "Lives in Faro", "key": "home"}),
        lambda id: ("PATCH", f"memories/{id}", {"content": "Lives in Faro"}),
        lambda id: ("POST", "memories/prune", {"namespace": "default", "min_salience": 1}),
    ],
)
def test_a_write_that_postgres_ends_for_a_deadlock_is_tried_again(
    api, transactional_db, request_of
):
    id = api.store("Lives in Porto", key="home")["id"]

    def write():
        try:
            # Postgres looks for a deadlock only once, so it must have come about by then.
            connection.cursor().execute("SET deadlock_timeout = '2s'")
            return api.call(*request_of(id)).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        # Some other program takes our locks in the opposite order, and waits more patiently.
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL deadlock_timeout = '1min'")
            cursor.execute("SELECT FROM remem_memory FOR UPDATE")
            writing = pool.submit(write)
            wait_for(is_waiting_for_a_lock)
            cursor.execute("SELECT FROM remem_namespace FOR UPDATE")
        assert writing.result() < 300
    assert "Lives in Porto" not in api.listed()
    assert faults(connection.connection) == {}
