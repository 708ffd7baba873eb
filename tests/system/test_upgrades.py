"""The data folder, database, backup and export of each release open in this one.

tests/releases/make.py writes them, with what that release answered about their contents.
"""

import gzip
import json
import os
import pwd
import subprocess
from pathlib import Path

import pytest

from tests.releases.make import KEY
from tests.support.faults import connect, new_database
from tests.support.integrity import faults

RELEASES = [
    file.parent for file in sorted(Path(__file__).parents[1].glob("releases/*/answers.json"))
]
QUESTIONS = {
    "Where do we work now?": "The office moved to Lisbon",
    "48213": "Receipt ZX-48213",
    "汇率": "Receipt ZX-48213",
    "Where is the replacement fuse kept?": "A filler sentence.",
}

# These two were stored with auto_forget off. Had it been left at its old default, the upgrade
# must turn it off, and so give the same answers.
OLD_DEFAULTS = b"""
UPDATE public.remem_memory SET auto_forget = true WHERE key = 'office' OR thread_id = 'incident';
"""

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def as_far_as(then, now):
    """`now` without the fields that have been added since `then`."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: as_far_as(then[name], now[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_far_as, then, now))
    return now


def check(server, release, parts, key=None):
    answers = json.loads((release / "answers.json").read_bytes())
    with server.client() as http:
        for part in parts:
            for path, then in answers[part].items():
                assert as_far_as(then, http.get(path).json()) == then, path

    where = {"namespace": f"release-{release.name}"}
    with server.client(key) as http:
        for query, start in QUESTIONS.items():
            found = http.post("/memories/recall", json={"query": query, **where}).json()
            assert found["results"][0]["content"].startswith(start), query
        pinned = http.get("/memories", params={"pinned": True, **where}).json()["memories"]
        [edited] = [memory["metadata"] for memory in pinned]
        assert edited["reworded_at"] == edited["updated_at"]
        body = {"content": "The office moved to Faro", "key": "office", **where}
        assert http.post("/memories", json=body).status_code == 201
        assert http.get("/memories", params={"state": "superseded", **where}).json()["total"] == 2
    with connect(server) as database:
        assert faults(database) == {}


def test_there_is_a_release_to_open():
    assert RELEASES


@each_release
def test_the_data_folder_of_a_release_is_served(release, make_server):
    server = make_server("--only", "web")
    subprocess.run(["tar", "-xf", release / "data-folder.tar.xz", "-C", server.folder], check=True)
    if os.geteuid() == 0:
        owner = str(pwd.getpwnam("nobody").pw_uid)
        subprocess.run(["chown", "-R", owner, server.cluster.folder], check=True)
    check(server.start(), release, ["memories", "the rest"], KEY)


@each_release
def test_the_database_of_a_release_is_migrated_at_the_start(release, cluster, start_server):
    url = new_database(cluster, f"release-{release.name}")
    dump = gzip.decompress((release / "database.sql.gz").read_bytes())
    subprocess.run(
        [cluster.programs() / "psql", "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1", url],
        input=dump + (OLD_DEFAULTS if release.name in ("0.1.0", "0.2.0") else b""),
        check=True,
    )
    server = start_server("--only", "web", env={"DATABASE_URL": url})
    if release == RELEASES[0]:
        assert "Upgrading the database, step 1 of" in server.log
        assert "Upgraded the database in" in server.log
    check(server, release, ["memories", "the rest"], KEY)


@each_release
def test_the_backup_of_a_release_is_restored_also_after_a_first_start(release, start_server):
    server = start_server("--only", "web")
    assert server.client(KEY).get("/stats").status_code == 401
    restored = server.remem("restore", release / "backup.tar.gz")
    assert restored.returncode == 0, restored.stderr
    check(server, release, ["memories", "the rest"], KEY)


@each_release
def test_the_export_of_a_release_is_imported(release, server):
    imported = server.remem("import", release / "export.jsonl")
    assert imported.returncode == 0, imported.stderr
    check(server, release, ["memories"])
