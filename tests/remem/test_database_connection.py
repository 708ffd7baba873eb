import socket
from contextlib import closing

import psycopg
import pytest
from django.db import OperationalError, connection

from remem.postgres.backend import base


def backend_pid(database):
    database.close_if_unusable_or_obsolete()  # as at the start of a request
    with database.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return cursor.fetchone()[0]


def test_a_connection_is_kept_between_requests_and_replaced_once_it_is_cut(db):
    with closing(connection.copy()) as second, connection.cursor() as cursor:
        first = backend_pid(second)
        assert [backend_pid(second) for _ in range(3)] == [first] * 3
        cursor.execute("SELECT pg_terminate_backend(%s, 5000)", [first])
        assert backend_pid(second) != first


def test_after_one_attempt_has_timed_out_the_next_fail_without_trying(db, monkeypatch):
    monkeypatch.setattr(base.DatabaseWrapper, "paused_until", {})
    monkeypatch.setattr(base, "PAUSE_SECS", 600)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        away = connection.copy()
        away.settings_dict.update(HOST="127.0.0.1", PORT=silent.getsockname()[1])
        with pytest.raises(OperationalError, match="timeout"):
            away.ensure_connection()
        with pytest.raises(OperationalError, match="has just failed"):
            away.copy().ensure_connection()


@pytest.mark.parametrize("name", ["PGSERVICE", "PGCHANNELBINDING", "PGTARGETSESSIONATTRS"])
def test_libpqs_variables_for_another_database_leave_the_embedded_one_alone(
    cluster, monkeypatch, name
):
    monkeypatch.setenv(name, "require")
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(**cluster.connection())
    cluster.start()
    with psycopg.connect(**cluster.connection()) as embedded:
        assert embedded.execute("SELECT current_database()").fetchone() == ("remem",)
