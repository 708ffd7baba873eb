import json
import stat

import pytest
from django.db import connection
from django.utils import timezone

from memories import limits
from memories.access import Caller
from memories.api.serializers import records
from memories.changes import transitions
from memories.changes.change import changing
from memories.models import Event, Memory, Namespace
from memories.transfer.readers import own
from memories.vocabulary import ArchiveReason
from remem.cli import sending
from remem.config import TASK_INTERVALS
from tests.support.samples import IMPORTS
from tests.support.tasks import run_task


@pytest.fixture
def filled(api, clock):
    """A store with a memory in every state, and every kind of reference between them."""
    api.store("Lives in Graz", key="city", created_at="2024-01-01")
    api.store("Lives in Bergen", key="city", created_at="2026-01-01")
    api.store("Lives in Turin", key="city", created_at="2025-01-01")
    graph = {"entities": [{"name": "Ledger", "entity_type": "system"}]}
    edited = api.store("Ledger runs hourly", graph_extraction=graph, properties={"big": 2**70})
    api.update(edited["id"], content="Ledger runs daily\u2028\x1b", source="wiki", properties={})
    api.delete(api.store("An archived thought", ttl=60)["id"])
    api.store("A shock", arousal=0.9, author="ops", thread_id="t1", tags=["ü"])
    api.store("Soon gone", ttl=90_000_000)
    other = api.remember("Kept elsewhere", namespace="team")
    api.connect(edited["id"], other["id"], relationship_type="supports", strength=0.25)
    twin = api.store("Ledger runs daily.")
    with changing(["default"], by=Caller.operator("task"), now=timezone.now()) as change:
        merged = change.take_one(Memory.objects.all(), twin["id"])
        merged.merged_into = edited["id"]
        transitions.archive(change, [merged], ArchiveReason.MERGED)
    clock.advance(days=3)
    api.get(edited["id"])
    api.recall("When does the ledger run?")
    return edited


def empty_the_store(api):
    for name in Namespace.objects.values_list("name", flat=True):
        api.ok("DELETE", f"namespaces/{name}")


@pytest.mark.parametrize("batch", [1, 500])
def test_an_export_comes_back_exactly(api, transfer, filled, clock, monkeypatch, batch):
    monkeypatch.setattr(sending, "BATCH_RECORDS", batch)
    exported = transfer.records()
    assert {m["state"] for m in transfer.memories()} == {"live", "superseded", "archived"}
    empty_the_store(api)
    clock.advance(days=40)

    summary = transfer.load(exported)

    assert transfer.records() == exported
    assert (summary["added"], summary["connections"]["added"]) == (10, 2)
    assert api.recalled("Where do they live?", key="city") == ["Lives in Bergen"]
    assert api.recalled("Where do they live?", as_of="2025-06-01") == ["Lives in Turin"]
    assert "An archived thought" not in api.recalled("archived thought")
    assert [event["type"] for event in api.history(filled["id"])] == ["created", "edited"]
    assert set(Memory.objects.values_list("charged_until", flat=True)) == {clock.now}


def test_the_format_holds_every_column_that_an_import_does_not_work_out():
    exported = {field.source for field in records.ExportedMemory().fields.values()}
    assert {f.name for f in Memory._meta.fields} - exported == {"seq", "charged_until", "silent"}


def test_a_file_of_version_1_stays_readable(transfer):
    file = IMPORTS / "remem-v1.jsonl"
    transfer.load(file)
    for old, new in zip(file.read_text().split("\n")[:-1], transfer.records(), strict=True):
        assert json.loads(old).items() <= new.items()


def test_importing_into_the_store_that_exported_changes_nothing(api, transfer, filled):
    exported = transfer.records()
    api.update(filled["id"], content="Ledger runs weekly")
    current = transfer.records()
    summary = transfer.load(exported)
    assert (summary["added"], summary["skipped"], summary["connections"]["added"]) == (0, 10, 0)
    assert transfer.records() == current


def test_an_export_can_be_copied_into_another_namespace(api, transfer, filled, monkeypatch):
    monkeypatch.setattr(sending, "BATCH_RECORDS", 2)
    exported = transfer.records()
    assert transfer.load(exported, "--namespace", "copy")["connections"]["added"] == 2
    assert transfer.load(exported, "--namespace", "copy")["added"] == 0

    assert transfer.records("--namespace", "default", "--namespace", "team") == exported
    copies = {m["id"]: m for m in transfer.memories("--namespace", "copy")}
    successors = {
        memory["content"]: copies[reference]["content"][:17]
        for memory in copies.values()
        if (reference := memory["superseded_by"] or memory["merged_into"])
    }
    assert successors == {
        "Lives in Graz": "Lives in Turin",
        "Lives in Turin": "Lives in Bergen",
        "Ledger runs daily.": "Ledger runs daily",
    }


def test_an_export_holds_only_what_the_key_is_granted(api, transfer, filled):
    transfer.key = api.as_new_key("team", namespaces=["team"]).key
    header, memory = transfer.records()
    assert (header["memories"], header["connections"], memory["namespace"]) == (1, 0, "team")
    assert "no grant on 'default'" in transfer.run("export", "--namespace", "default").err


def test_ids_of_another_namespace_are_neither_touched_nor_mentioned(api, transfer, filled):
    exported, admin = transfer.records(), transfer.key
    transfer.key = api.as_new_key("guest", namespaces=["guest"]).key
    assert "line 2: namespace: this key has no grant" in transfer.refusal(exported)

    taken = transfer.load(exported, "--namespace", "guest")

    assert (taken["added"], taken["skipped"]) == (10, 0)
    theirs = {record["id"] for record in exported if "id" in record}
    for record in transfer.records():
        names = ("id", "superseded_by", "merged_into", "source_id", "target_id")
        assert not theirs & {record.get(name) for name in names}
    transfer.key = admin
    assert transfer.records("--namespace", "default", "--namespace", "team") == exported


def test_a_connection_cannot_claim_a_foreign_memory_for_a_granted_namespace(api):
    guest = api.as_new_key("guest", namespaces=["guest"])
    link = {
        "source_id": guest.store("Mine")["id"],
        "target_id": api.store("Not theirs")["id"],
        **dict.fromkeys(["source_namespace", "target_namespace"], "guest"),
        "relationship_type": "related_to",
        "strength": 1,
        "discovered": False,
        "created_at": "2026-01-01",
    }
    assert guest.ok("POST", "import", {"connections": [link]})["connections"]["added"] == 0
    assert api.ok("GET", "connections", namespace="*")["total"] == 0


@pytest.mark.parametrize("events_a_record", [1, 1000])
def test_history_that_a_write_key_imports_names_that_key(
    api, transfer, monkeypatch, events_a_record
):
    monkeypatch.setattr(own, "HISTORY_EVENTS", events_a_record)
    mover = api.as_new_key("mover")
    id = api.store("Approved", namespace="mover")["id"]
    mover.update(id, content="Approved twice")
    api.delete(id)
    before, exported = api.history(id), transfer.records()
    empty_the_store(api)

    transfer.key = mover.key
    assert [transfer.load(exported)["added"] for _ in range(2)] == [1, 0]

    created, edited, archived = api.history(id)
    assert [(event["actor"], event["reason"]) for event in (created, archived)] == [
        ("mover", "imported, as done by default"),
        ("mover", "imported, as done by default: deleted"),
    ]
    assert (created["at"], edited) == (before[0]["at"], before[1])
    assert archived["cause_id"] != before[2]["cause_id"]


def test_a_hard_delete_cannot_be_imported_as_history(api, transfer):
    api.store("Still here")
    header, memory = transfer.records()
    empty_the_store(api)
    memory["history"][0]["type"] = "deleted"
    assert "line 2: history[0].type: A memory that was hard" in transfer.refusal([header, memory])


def test_an_entity_whose_folded_name_would_not_fit_the_index_is_refused(api):
    body = {"entities": [{"name": "ΐ" * 500}]}
    assert "entities[0].name: Must be shorter" in api.refused(422, "POST", "import", body)


def test_a_read_key_cannot_import(api):
    assert "role write" in api.as_new_key("viewer", role="read").refused(403, "POST", "import", {})


@pytest.mark.parametrize(("date", "live"), [("2025-06-01", "Bergen"), ("2026-02-01", "Lyon")])
def test_the_later_holder_of_a_key_stays_live(api, transfer, filled, date, live):
    exported = transfer.records()
    empty_the_store(api)
    graph = {"entities": [{"name": "LEDGER"}]}
    api.store("Lives in Lyon", key="city", created_at=date, graph_extraction=graph)
    assert transfer.load(exported)["added"] == 10
    assert api.listed(key="city") == [f"Lives in {live}"]
    assert Memory.objects.filter(entity="ledger").count() == 1


def test_a_history_too_long_for_one_request_comes_back_whole(api, transfer, monkeypatch):
    monkeypatch.setattr(own, "HISTORY_EVENTS", 2)
    monkeypatch.setattr(sending, "BATCH_RECORDS", 2)
    memory = api.store("Draft")
    for number in range(6):
        api.update(memory["id"], content=f"Draft {number}")
    exported = transfer.records()
    empty_the_store(api)
    for _ in range(2):
        transfer.load(exported)
        assert transfer.records() == exported


def test_a_message_of_the_largest_size_comes_back_whole(api, transfer):
    outputs = ["x" * 2**20, "語" * (limits.WHOLE_MESSAGE_BYTES // 3 - 20)]
    for output in outputs:
        body = {"messages": [{"role": "tool", "content": output}]}
        raw = json.dumps(body, ensure_ascii=False).encode()
        assert api.call("POST", "threads/t/messages", raw=raw).status_code == 201
    exported = transfer.records()
    empty_the_store(api)
    assert transfer.load(exported)["added"] == 2
    assert transfer.records() == exported


DAMAGE = [
    (1, {"version": 2}, "The format's version is '2'"),
    (2, {"importance": 1.5}, "importance:"),
    (2, {"content": "a\x00b"}, "content: Text can't hold a NUL"),
    (2, {"colour": "red"}, "colour: Unknown field"),
    (2, {"namespace": "no spaces", "state": "archived"}, "namespace: Must have"),
    (2, {"history": []}, "history:"),
    (2, {"superseded_by": "3f1c8a52-6d0e-4b7a-9c35-e2a47b90d618"}, "superseded_by: The file"),
    (2, {"type": "note"}, "type: Must be memory or connection"),
    (3, {"flashbulb_until": "9999-12-31"}, "flashbulb_until: Must lie before"),
    (3, {"state": "archived"}, "archive_reason: Must be set"),
    (3, {"archived_at": "2026-01-01"}, "archived_at: Must be null"),
    (3, {"memory_type": "long_term", "expires_at": "2030-01-01"}, "expires_at: Must be null"),
    (12, {"target_namespace": "elsewhere"}, "target_id: No earlier line"),
    (13, {"strength": "high"}, "strength: Must be a number"),
]


def test_a_damaged_export_is_refused_with_its_line(api, transfer, filled):
    exported = transfer.records()
    empty_the_store(api)
    for line, change, cause in DAMAGE:
        damaged = [*exported[: line - 1], exported[line - 1] | change, *exported[line:]]
        assert f"line {line}: {cause}" in transfer.refusal(damaged)


@pytest.mark.parametrize("moment", ["0001-01-01T00:00:00Z", "8999-12-31T23:59:59.999999Z"])
def test_the_most_extreme_clocks_that_are_accepted_break_nothing(api, transfer, filled, moment):
    exported = transfer.records()
    empty_the_store(api)
    for record in exported:
        for name, value in record.items():
            if value and name.endswith(("_at", "_until", "_on")):
                record[name] = moment
    transfer.load(exported)
    for memory in transfer.memories():
        api.peek(memory["id"])
    assert api.recalled("When does the ledger run?")
    for task in TASK_INTERVALS:
        run_task(api, task)
    assert api.restore(api.ok("GET", "memories", state="archived")["memories"][0]["id"])


def test_an_export_that_was_cut_short_or_repeats_itself_is_refused(transfer, filled):
    exported = transfer.records()
    assert "cut short" in transfer.refusal(exported[:-1])
    assert "line 3: id: An earlier line" in transfer.refusal([*exported[:2], *exported[1:]])


def test_an_export_is_one_snapshot(api, transactional_db):
    api.store("Before")
    lines = iter(api.call("GET", "export").streaming_content)
    assert json.loads(next(lines))["memories"] == 1
    other = connection.copy()
    with other.cursor() as cursor:
        cursor.execute(f"UPDATE {Memory._meta.db_table} SET content = 'After'")
        cursor.execute(f"DELETE FROM {Event._meta.db_table}")
    other.close()
    [memory] = map(json.loads, lines)
    assert (memory["content"], len(memory["history"])) == ("Before", 1)


def test_exporting_is_no_fetch_and_the_file_is_private(api, transfer, tmp_path):
    memory = api.store("Read often")
    done = transfer.run("export", tmp_path / "out.jsonl")
    assert done.out.startswith("Exported 1 memory and 0 connections")
    assert stat.S_IMODE((tmp_path / "out.jsonl").stat().st_mode) == 0o600
    assert api.peek(memory["id"]) == memory


def test_a_failed_export_leaves_the_earlier_file(transfer, tmp_path):
    file = transfer.file("earlier")
    assert transfer.run("export", file, "--namespace", "not a name").status == 1
    assert (file.read_text(), list(tmp_path.iterdir())) == ("earlier", [file])


def test_a_later_export_supersedes_what_an_earlier_one_brought(api, transfer):
    old = api.store("Works at Acme")
    earlier = transfer.records()
    api.store("Works at Birch", supersedes=old["id"])
    later = transfer.records()
    empty_the_store(api)
    transfer.load(earlier)
    transfer.load(later)
    assert api.listed() == ["Works at Birch"]


def test_an_imported_past_of_a_key_fits_in_among_the_stored_one(api, transfer):
    for year in (2020, 2022, 2024):
        api.store(f"Value of {year}", key="k", created_at=f"{year}-01-01")
    exported = transfer.records()
    empty_the_store(api)
    for year in (2021, 2023):
        api.store(f"Value of {year}", key="k", created_at=f"{year}-01-01")
    transfer.load(exported)
    for year in range(2020, 2025):
        assert api.recalled("value", as_of=f"{year}-06-01") == [f"Value of {year}"]
