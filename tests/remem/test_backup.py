"""Backups and restores within this process. test_nodes.py takes one under load."""

import gzip
import io
import json
import subprocess
import tarfile
from contextlib import closing

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from memories.auth import keys
from memories.embedding import embedders, registry
from memories.index import hnsw
from memories.models import ApiKey
from memories.upkeep import warming
from remem.backup import archive, layout, restoring
from remem.backup.taking import Backup
from remem.errors import Failure
from remem.postgres import schema
from tests.support.api import Api
from tests.support.integrity import faults, fingerprints, scalar

AWKWARD = 'A tab\t, a line\n\\.\n\\N, "quotes", 汇率 and 🙂\r\n'


@pytest.fixture(autouse=True)
def small_parts(transactional_db, monkeypatch):
    monkeypatch.setattr(archive, "PART_BYTES", 2_000)


def download(api):
    response = api.call("POST", "backup")
    assert (response.status_code, response["Content-Type"]) == (200, "application/gzip")
    return response.getvalue()


def restore(data):
    members = archive.unpack(io.BytesIO(data))
    restoring.load(archive.Manifest.loads(next(members).data), members)


def start_afresh():
    """Leave what a first start does."""
    call_command("flush", interactive=False)
    restoring.finish()
    connection.connection.execute("ALTER SEQUENCE remem_memory_seq RESTART")
    keys.create_key(actor="default", role="admin", now=timezone.now())
    User.objects.create_superuser("admin")


def everything():
    return fingerprints(connection.connection, connection.introspection.table_names())


def repacked(data, change):
    """With the right checksums for what `change` does to the members, by name."""
    members = dict(archive.unpack(io.BytesIO(data)))
    change(members)
    return b"".join(archive.pack((archive.Member(*each) for each in members.items()), 0))


def with_manifest(data, edit):
    def change(members):
        manifest = json.loads(members[archive.MANIFEST])
        edit(manifest)
        members[archive.MANIFEST] = json.dumps(manifest).encode()

    return repacked(data, change)


def test_a_restore_brings_back_every_row_and_the_store_works_on(api):
    User.objects.create_superuser("operator")
    acme = api.as_new_key("acme")
    api.ok("POST", "profiles", {"name": "support"})
    first, *_, last = acme.store_all(
        [f"{AWKWARD} {n}" for n in range(20)],
        importance=0.1 + 0.2,
        decay_factor=1e300,
        tags=['{"a,b"}', "NULL"],
        properties={"text": AWKWARD},
        graph_extraction={"entities": [{"name": "Lisbon"}]},
    )
    acme.store_all(["Lives in Porto", "Lives in Faro"], key="home")
    acme.feedback(first["id"], "useful", query="Which tab?")
    acme.delete(last["id"])
    said = [{"role": "user", "content": AWKWARD, "id": "1"}, {"type": "reasoning", "id": "2"}]
    appended = acme.append("t", said)
    before, data = everything(), download(api)

    start_afresh()
    restore(data)
    assert everything() == before
    restoring.rebuild_derived()
    assert Api(acme.key).recalled("Where does she live?")[0] == "Lives in Faro"
    assert (acme.append("t", said), acme.messages("t", as_sent=True)) == (appended, said)
    api.store("A new note", namespace="local")
    acme.restore(last["id"])
    assert faults(connection.connection) == {}


def test_every_table_is_backed_up_or_left_out_on_purpose():
    with closing(Backup(timezone.now())) as backup:
        missing = set(connection.introspection.table_names()) - backup.manifest.tables.keys()
    others = {name for name in missing if not name.startswith("axes_")} - layout.TABLES_LEFT_OUT
    assert others == {"django_migrations", "django_session"}


def test_a_backup_shows_the_moment_at_which_it_began(api):
    memory = api.store("Before")
    with closing(Backup(timezone.now())) as backup:
        api.update(memory["id"], content="After")
        api.store("Later")
        data = b"".join(backup)
    start_afresh()
    restore(data)
    assert api.listed() == api.found("before", search_type="keyword") == ["Before"]


def test_a_download_that_is_given_up_frees_its_snapshot(api):
    api.store_all([f"Note {n}" for n in range(50)])
    response = api.call("POST", "backup")
    pieces = iter(response)
    for _ in range(6):
        next(pieces)
    locks = "SELECT count(*) FROM pg_locks WHERE relation = 'remem_memory'::regclass"
    assert scalar(connection.connection, locks) == 1
    response.close()
    with connection.cursor() as cursor:
        cursor.execute(
            "SET lock_timeout = '30s'; BEGIN; LOCK remem_memory; END; RESET lock_timeout"
        )


def test_standard_tools_unpack_and_verify_a_backup(api, tmp_path):
    api.store("Readable without Remem")
    subprocess.run(["tar", "-xzf", "-"], input=download(api), cwd=tmp_path, check=True)
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=tmp_path, check=True)
    memories = tmp_path / "tables/remem_memory/000000"
    assert "Readable without Remem" in memories.read_text()
    assert memories.stat().st_mode & 0o077 == 0


def test_a_backup_that_a_browser_has_unzipped_is_restored(api):
    api.store("Unzipped")
    data = gzip.decompress(download(api))
    start_afresh()
    restore(data)
    assert api.listed() == ["Unzipped"]


def test_a_restore_builds_the_index_that_large_namespaces_need(api, monkeypatch):
    monkeypatch.setattr(hnsw, "LARGE", 10)
    api.store_all([f"Note {n}" for n in range(12)])
    warming.warm(embedders.get(), timezone.now())
    name, data = hnsw.name_of(registry.id_of(embedders.get())), download(api)
    connection.connection.execute(f"DROP INDEX {name}")
    start_afresh()
    restore(data)
    restoring.rebuild_derived()
    valid = "SELECT indisvalid FROM pg_index WHERE indexrelid = %s::regclass"
    assert scalar(connection.connection, valid, name)
    connection.connection.execute(f"DROP INDEX {name}")


def test_a_restore_that_stopped_after_loading_can_be_run_again(api):
    api.store("Lives in Porto")
    data, before = download(api), everything()
    api.store("Works in Faro")
    later = download(api)
    start_afresh()
    restore(data)
    restore(data)
    assert everything() == before
    with pytest.raises(Failure, match="not empty"):
        restore(later)
    restoring.finish()
    with pytest.raises(Failure, match="not empty"):
        restore(data)


def test_an_unfinished_restore_is_not_taken_up_once_the_store_has_been_used(api):
    memory = api.store("Lives in Porto")
    data = download(api)
    start_afresh()
    restore(data)
    api.delete(memory["id"])
    with pytest.raises(Failure, match="not empty"):
        restore(data)


def test_a_backup_of_an_earlier_schema_is_loaded_into_that_and_then_migrated(api):
    api.store("From an earlier release")
    User.objects.create_user("operator")
    call_command("migrate", "contenttypes", "0001", verbosity=0)
    data = download(api)
    schema.migrate()
    start_afresh()
    restore(data)
    assert schema.is_behind()
    schema.migrate()
    assert not schema.is_behind()
    assert User.objects.get().username == "operator"
    assert api.recalled("release") == ["From an earlier release"]
    api.store("From this one")
    assert faults(connection.connection) == {}


def test_a_file_that_is_cut_damaged_foreign_or_newer_is_refused_and_changes_nothing(api):
    api.store_all([f"Note {n}" for n in range(20)])
    data, first_part = download(api), "tables/remem_memory/000000"
    plain, foreign = gzip.decompress(data), io.BytesIO()
    with tarfile.open(fileobj=foreign, mode="w:gz") as tar:
        tar.add(__file__, "data/wal.log")
    refusals = {
        "not a Remem backup": [
            b"",
            data[:3],
            b'{"format": "remem", "version": 1}\n',
            foreign.getvalue(),
            with_manifest(data, lambda manifest: manifest.update(format="other")),
        ],
        "cut short or damaged": [
            *(data[: len(data) * tenths // 10] for tenths in (2, 5, 9)),
            data[:-5000] + bytes(100) + data[-4900:],
            plain[: plain.rindex(b"SHA256SUMS")],
            plain.replace(b"Note 7", b"Nope 7"),
            repacked(data, lambda members: members.update({first_part: b"one column\n"})),
            repacked(data, lambda members: members.update({"tables/pg_authid/000000": b""})),
            with_manifest(data, lambda manifest: manifest["tables"].pop("remem_key")),
            with_manifest(data, lambda manifest: manifest.pop("migrations")),
        ],
        "newer installation": [
            with_manifest(data, lambda manifest: manifest.update(version=2)),
            with_manifest(data, lambda manifest: manifest["migrations"].append("memories.9999_x")),
        ],
    }
    start_afresh()
    before = everything()
    for cause, files in refusals.items():
        for file in files:
            with pytest.raises(Failure, match=cause):
                restore(file)
            assert everything() == before


@pytest.mark.parametrize(
    ("what", "add"),
    [
        ("memories", lambda api: api.delete(api.store("Archived, yet there")["id"])),
        ("keys", lambda api: api.as_new_key("acme")),
        ("logins", lambda api: User.objects.create_user("second")),
        ("profiles", lambda api: api.ok("POST", "profiles", {"name": "support"})),
    ],
)
def test_a_store_with_more_than_a_first_start_leaves_is_refused(api, what, add):
    data = download(api)
    start_afresh()
    add(api)
    with pytest.raises(Failure, match=f"not empty: it has {what} of its own"):
        restore(data)
    assert ApiKey.objects.exists()
