"""Postgres as providers run it: no superuser, a schema for extensions, and short timeouts."""

import re
import time
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from django.db import OperationalError, connection

from memories import db
from memories.access import Caller
from memories.transfer import export
from remem.errors import Failure
from remem.postgres import schema
from tests.support.server import wait_for

GUIDE = Path(__file__).parents[2] / "docs/how-to/deployment.md"
LOCK_HOLDERS = """
    SELECT pid FROM pg_locks JOIN pg_database ON oid = database
    WHERE locktype = 'advisory' AND datname = current_database()
"""
TIMEOUTS = "-c idle_in_transaction_session_timeout=2s -c transaction_timeout=2s"
LONGER_SECS = 2.3


@pytest.fixture(scope="session")
def provider(cluster):
    """The provider's own connection to a database that its customer made by the guide."""

    def connect(**other):
        return psycopg.connect(**{**cluster.connection(), **other}, autocommit=True)

    with connect() as superuser:
        superuser.execute("CREATE ROLE customer LOGIN CREATEDB CREATEROLE PASSWORD 'customer'")
    guide = re.search(r"```sql\n(CREATE ROLE.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    with connect(user="customer", password="customer") as customer:
        for statement in guide.replace("remem", "managed").splitlines():
            customer.execute(statement)
    with connect(dbname="managed") as superuser:
        superuser.execute("CREATE SCHEMA extensions")
        superuser.execute("GRANT USAGE ON SCHEMA extensions TO PUBLIC")
        superuser.execute("CREATE EXTENSION vector WITH SCHEMA extensions")
        superuser.execute("ALTER DATABASE managed SET idle_in_transaction_session_timeout = '9s'")
        yield superuser


@pytest.fixture
def managed(provider, db, monkeypatch):
    with closing(connection.copy()) as other:
        other.settings_dict.update(NAME="managed", USER="managed", PASSWORD="change-me")
        monkeypatch.setattr(schema, "connection", other)
        yield other


@pytest.fixture
def impatient(transactional_db):
    """Each new connection has short timeouts."""
    # The `monkeypatch` fixture is undone too late: the tables would be emptied under them.
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(connection.settings_dict["OPTIONS"], "options", TIMEOUTS)
        yield
    connection.close()


def test_remem_runs_on_it(provider, cluster, start_server):
    url = f"postgres://managed:change-me@/managed?host={cluster.socket_dir}"
    with start_server(env={"DATABASE_URL": url}).client() as client:
        for content in ("Her cat is called Miso", "Taxes are due in April"):
            assert client.post("/memories", json={"content": content}).status_code == 201
        found = client.post("/memories/search", json={"query": "Which pet does she have?"})
        assert "Miso" in found.json()["results"][0]["memory"]["content"]
        assert client.post("/memories/vacuum").status_code == 200
        assert client.post("/backup").content.startswith(b"\x1f\x8b")
        wait_for(lambda: client.get("/health/deep").status_code == 200)


def test_a_role_that_may_not_use_the_extensions_is_told_what_to_ask_for(provider, managed):
    provider.execute("REVOKE USAGE ON SCHEMA extensions FROM PUBLIC")
    try:
        with pytest.raises(Failure, match="GRANT USAGE ON SCHEMA extensions TO managed"):
            schema.check_pgvector_is_in_reach()
    finally:
        provider.execute("GRANT USAGE ON SCHEMA extensions TO PUBLIC")


def test_a_pooled_connection_is_told_how_to_find_the_extensions(provider, managed):
    with managed.cursor() as cursor:
        cursor.execute("RESET search_path")  # a pooler's connections never had it set
        with pytest.raises(Failure) as raised:
            schema.check_pgvector_is_in_reach()
        cursor.execute(re.search("Run (.*) and restart", str(raised.value))[1])
    managed.close()
    with managed.cursor() as cursor:
        cursor.execute("RESET search_path")
        schema.check_pgvector_is_in_reach()
        cursor.execute("ALTER ROLE managed RESET search_path")


def test_a_lock_outlasts_the_timeouts(impatient):
    with db.alone("a long job"):
        time.sleep(LONGER_SECS)
        assert len(db.rows(LOCK_HOLDERS)) == 1


def test_an_export_outlasts_the_timeouts(api, impatient):
    api.store("Read slowly")
    api.store("and to the end")
    connection.close()
    lines = export.lines([], by=Caller.operator("test"))
    next(lines)
    time.sleep(LONGER_SECS)
    assert len(list(lines)) == 2


def test_a_job_whose_lock_is_cut_stops_at_its_next_statement(transactional_db):
    with db.alone("a job"):
        db.rows(f"SELECT pg_terminate_backend(pid, 5000) FROM ({LOCK_HOLDERS}) AS holders")
        with pytest.raises(OperationalError, match="lock for a job was lost"):
            db.rows("SELECT 1")
    with db.alone("a job"):
        assert len(db.rows(LOCK_HOLDERS)) == 1
