"""The transaction around every change, when the database fails it at the worst moment."""

import pytest
from django.db import connection

from memories.models import Memory, Namespace
from tests.support.integrity import faults, fingerprints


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
