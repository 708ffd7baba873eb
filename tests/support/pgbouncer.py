"""The system's PgBouncer in transaction mode, in front of an embedded Postgres."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.server import free_port, wait_for

CONFIG = """
[databases]
* = host={host}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {users}
pool_mode = transaction
default_pool_size = 20
max_client_conn = 2000
; Each transaction gets another server connection, so whatever relies on a session fails.
server_round_robin = 1
"""


@contextmanager
def pgbouncer(cluster):
    """Yields its port on loopback."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("PgBouncer is not installed.")
    host, account, port = cluster.socket_dir, {}, free_port()
    if os.geteuid() == 0:  # which it refuses, as Postgres does, so it takes the same way in
        host, account = "/proc/self/cwd", {"user": cluster.folder.stat().st_uid}
    with tempfile.TemporaryDirectory() as name:
        users, config = Path(name, "users.txt"), Path(name, "pgbouncer.ini")
        users.write_text('"{user}" "{password}"\n'.format(**cluster.connection()))
        config.write_text(CONFIG.format(host=host, port=port, users=users))
        if account:
            for path in (name, users, config):
                shutil.chown(path, **account)
        process = subprocess.Popen([program, "--quiet", config], cwd=cluster.socket_dir, **account)
        try:
            wait_for(lambda: process.poll() is not None or listens(port))
            assert process.poll() is None
            yield port
        finally:
            process.kill()
            process.wait()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
