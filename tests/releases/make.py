"""Writes what this version leaves behind, for test_upgrades.py to open in every later one.

    python -m tests.releases.make

Run it once for each release, and never change the folder of one that is out.
"""

import gzip
import json
import os
import subprocess
import tarfile
from pathlib import Path

import django

from remem import __version__, datadir
from tests.support import faults
from tests.support.server import Server

FOLDER = Path(__file__).parent / __version__
# In place of a generated secret, which would look like a leak.
KEY = "key-of-an-earlier-release"
NAMESPACE = f"release-{__version__}"
CENTURY = 36_525 * 86_400


def fill(http):
    """One of everything. Returns the paths that read it back, and change nothing."""

    def post(path, **body):
        return http.post(path, json=body).raise_for_status().json()

    def store(content, **fields):
        return post("/memories", content=content, namespace=NAMESPACE, auto_forget=False, **fields)

    post("/keys", actor="agent", role="write", namespaces=[NAMESPACE])
    post("/profiles", name="support")
    post("/profiles/support/bindings", actor="default", namespace=NAMESPACE)
    entities = [{"name": "Lisbon", "entity_type": "city"}]
    ids = [
        memory["id"]
        for memory in (
            store("The office is in Porto", key="office", created_at="2024-01-15T09:00:00+01:00"),
            store(
                "The office moved to Lisbon", key="office", graph_extraction={"entities": entities}
            ),
            store(
                "Deploys are frozen on Mondays",
                memory_type="long_term",
                importance=0.3,
                pinned=True,
            ),
            store(
                "Receipt ZX-48213:\t系统支持汇率换算 🙂\n",
                tags=["a,b"],
                properties={"n": [1.5, None]},
            ),
            store("The server room flooded", arousal=0.9, author="ops", thread_id="incident"),
            store("A filler sentence. " * 100 + "The spare fuse is in the attic.", ttl=CENTURY),
            *(
                store(text)
                for text in ("The boiler is due a service.", "The boiler is due a service")
            ),
            *(store(text) for text in ("Archived by hand", "Erased for good")),
        )
    ]
    http.patch(f"/memories/{ids[2]}", json={"content": "Deploys are frozen on Fridays"})
    http.delete(f"/memories/{ids[-2]}")
    http.delete(f"/memories/{ids.pop()}", params={"hard": True})
    post("/connections", source_id=ids[2], target_id=ids[4], relationship_type="caused_by")
    post("/memories/feedback", target_id=ids[2], signal="useful", query="When can we not deploy?")
    call = {"id": "call-1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Will it rain?", "id": "first"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call-1", "content": "Dry all day"},
    ]
    post("/threads/chat/messages", messages=messages, namespace=NAMESPACE)
    item = {"path": ["users", "ann"], "key": "diet", "value": {"avoids": ["peanuts"], "n": 1.0}}
    post("/items/write", put=[item], namespace=NAMESPACE)
    [item] = post("/items/search", prefix=["users"], namespace=NAMESPACE)["items"]
    ids.append(item["memory_id"])
    as_a_user = {"X-Remem-User": "ann%40example.com"}
    http.post("/memories/remember", json={"content": "Likes tea"}, headers=as_a_user)
    post("/memories/context", query="office", session="first", namespace=NAMESPACE)
    return {
        "memories": [
            f"/threads/chat/messages?namespace={NAMESPACE}",
            *(f"/memories/{id}?include_archived=true&include_connections=true" for id in ids),
            *(f"/memories/{id}/history" for id in ids),
            f"/stats?namespace={NAMESPACE}",
        ],
        "the rest": [
            "/users",
            "/profiles/support",
            "/profiles/support/bindings",
            f"/profiles/support/memories/{ids[2]}",
            "/tasks/consolidate_similar/history",
        ],
    }


def dump(server):
    cluster = server.cluster
    cluster.start()
    try:
        command = [cluster.programs() / "pg_dump", "--no-owner", faults.database_url(cluster)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    finally:
        cluster.release()


def make():
    FOLDER.mkdir(exist_ok=True)
    with Server() as server, server.client() as http:
        paths = fill(http)
        for task in ("discover_connections", "consolidate_similar"):
            assert faults.run_task(http, task)["status"] == "succeeded"
        with faults.connect(server) as database:
            database.execute(
                "UPDATE remem_key SET digest = encode(sha256(%s), 'hex')", [KEY.encode()]
            )
        answers = {
            part: {path: http.get(path).raise_for_status().json() for path in paths[part]}
            for part in paths
        }
        text = json.dumps(answers, indent=1, ensure_ascii=False)
        (FOLDER / "answers.json").write_text(text + "\n", encoding="utf-8")
        server.remem("export", FOLDER / "export.jsonl").check_returncode()
        server.remem("backup", FOLDER / "backup.tar.gz").check_returncode()
        server.stop()
        (FOLDER / "database.sql.gz").write_bytes(gzip.compress(dump(server), mtime=0))


def pack_data_folder():
    """The same store as the embedded database keeps it, with statistics and an empty log."""
    server = Server(fresh=True)
    server.data_dir.mkdir(mode=0o700)
    for name in (datadir.SECRET_KEY, datadir.POSTGRES_PASSWORD):
        (server.data_dir / name).write_text(f"{name}-of-an-earlier-release")
    server.remem("restore", FOLDER / "backup.tar.gz").check_returncode()
    with server:
        server.stop()
        folder = server.cluster.folder
        reset = [server.cluster.programs() / "pg_resetwal", "."]
        subprocess.run(reset, cwd=folder, user=folder.stat().st_uid, check=True)
        with tarfile.open(FOLDER / "data-folder.tar.xz", "w:xz", preset=9) as tar:
            tar.add(server.data_dir, "data", filter=_portable)


def _portable(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if member.name.endswith((".log", ".opts")) else member


def list_names():
    from tests.releases import surface

    (FOLDER / "surface.txt").write_text("\n".join([*surface.lines(), ""]))


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    make()
    pack_data_folder()
    list_names()
