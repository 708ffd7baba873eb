import os
import re
import shutil
from datetime import UTC, datetime

import pytest
from django.db import connection

from memories import limits
from memories.models import Memory, Section
from tests.support.integrity import faults, tables_that_mention
from tests.support.samples import IMPORTS

NOTES = IMPORTS.parent / "notes"
NOTHING = dict.fromkeys(("superseded", "archived", "restored", "edited"), 0)


@pytest.fixture
def vault(tmp_path):
    return shutil.copytree(NOTES, tmp_path / "vault")


@pytest.fixture
def save(transfer, tmp_path):
    """Writes a note and imports it. Returns the summary."""

    def save(text, name="Note.md", *flags):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        return transfer.load(path, *flags)

    return save


def contents(state="live"):
    return list(
        Memory.objects.filter(state=state).order_by("seq").values_list("content", flat=True)
    )


def lead(memory):
    return memory["content"].partition("\n")[0].removeprefix("# ")


def links(transfer):
    leads = {m["id"]: lead(m) for m in transfer.memories() if m["state"] == "live"}
    ends = [(r.get("source_id"), r.get("target_id")) for r in transfer.records()]
    return sorted((leads[a], leads[b]) for a, b in ends if a in leads and b in leads)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_vault_becomes_sections_with_tags_dates_and_connections(api, transfer, vault):
    os.utime(vault / "Garden/Tools.md", (0, datetime(2026, 2, 1, tzinfo=UTC).timestamp()))
    trial, summary = transfer.load(vault, "--dry-run"), transfer.load(vault)
    assert {**trial, "dry_run": False} == summary
    assert (summary["format"], summary["added"]) == ("markdown", 6)

    memories = {lead(memory): memory for memory in transfer.memories()}
    assert {
        "tags": ["home", "heating"],
        "created_at": "2025-11-23T00:00:00Z",
        "properties": {"aliases": ["Heater"], "room": "cellar"},
        "source": str(vault.resolve() / "Boiler.md"),
        "memory_type": "long_term",
        "auto_forget": False,
    }.items() <= memories["Boiler > Service"].items()
    assert memories["Boiler > Service"]["content"].endswith("link]]\nboilerctl reset\n```")
    saws = memories["Tools > Saws"]
    assert (saws["tags"], saws["created_at"]) == (["garden", "shed"], "2026-02-01T00:00:00Z")
    assert links(transfer) == [
        ("Boiler", "Tools > Wrenches"),
        ("Boiler > Faults > F28", "Boiler > Service"),
        ("Boiler > Service", "Pond care"),
        ("Pond care", "Boiler"),
        ("Tools > Wrenches", "Boiler > Faults > F28"),
    ]
    assert api.recalled("What does boiler fault F28 mean?")[0].startswith("# Boiler > Faults > F28")


def test_unchanged_notes_change_nothing_however_they_are_saved_or_named(
    transfer, vault, monkeypatch
):
    transfer.load(vault)
    before = transfer.records()
    for path in vault.rglob("*.md"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n"))
    monkeypatch.chdir(vault / "Garden")
    for place in ("..", ".", "Tools.md"):
        summary = transfer.load(type(vault)(place))
        assert (summary["added"], summary.get("changes")) == (0, None)
    assert transfer.records() == before


def test_edits_supersede_removals_archive_and_what_returns_is_restored(api, transfer, vault):
    transfer.load(vault)
    first = {lead(memory): memory["id"] for memory in transfer.memories()}
    api.update(first["Tools > Wrenches"], pinned=True)
    edit(vault / "Garden/Tools.md", "22 mm", "24 mm")
    edit(vault / "Garden/Tools.md", "## Saws\n\nThe bow saw needs a new blade.", "")
    edit(vault / "Boiler.md", "heating]", "gas]")
    (vault / "Garden/Pond care.md").unlink()

    changes = {**NOTHING, "superseded": 1, "archived": 2, "edited": 3}
    assert transfer.load(vault, "--dry-run")["changes"] == changes
    assert "before: 1 superseded, 2 archived, 3 edited." in transfer.run("import", vault).out
    successor = api.peek(api.peek(first["Tools > Wrenches"])["metadata"]["superseded_by"])
    assert "24 mm" in successor["content"] and successor["metadata"]["pinned"]
    assert api.peek(first["Boiler"])["metadata"]["tags"] == ["home", "gas"]
    assert ("Boiler", "Tools > Wrenches") in links(transfer)
    assert "changes" not in transfer.load(vault)

    shutil.copytree(NOTES, vault, dirs_exist_ok=True)
    assert transfer.load(vault)["changes"] == {**changes, "archived": 0, "restored": 2}
    assert api.get(first["Pond care"]) and api.get(first["Tools > Saws"])
    assert (len(contents()), len(links(transfer))) == (6, 5)
    assert faults(connection.connection) == {}


def test_what_someone_did_to_a_memory_stands_until_its_section_changes(api, transfer, save):
    text = "## A\none\n## B\ntwo\n## C\nthree\n"
    save(text + "## D\nfour")
    a, b, c, d = (memory["id"] for memory in transfer.memories())
    save(text)
    api.update(a, content="Reworded")
    api.delete(b)
    api.remember("Corrected", supersedes=c)
    api.restore(d)
    before = transfer.records()
    save(text)
    assert transfer.records() == before
    save(text.replace("one", "uno"))
    assert contents("superseded")[0] == "Reworded"


@pytest.mark.parametrize("stored_by", ["this release", "0.2.0"])
def test_tags_and_properties_that_someone_added_outlast_the_notes_own(api, save, stored_by):
    def labels():
        return Memory.objects.values_list("tags", "properties").get(state="live")

    save("---\ntags: [draft]\nroom: attic\n---\nOne")
    if stored_by == "0.2.0":
        Section.objects.update(labels=Section.objects.get().labels[:32])
    save("---\ntags: [home]\nroom: cellar\n---\nOne")
    mine = {"tags": ["home", "mine"], "properties": {"room": "cellar", "seen": True}}
    api.update(Memory.objects.get().id, **mine)

    save("---\ntags: [house]\nfloor: 1\n---\nOne")
    assert labels() == (["house", "mine"], {"floor": 1, "seen": True})
    save("---\ntags: [flat]\n---\nTwo")
    assert labels() == (["flat", "mine"], {"seen": True})


def test_a_repeated_heading_keeps_to_its_own_text(api, transfer, save):
    plum, fig = "## Tip\nPrune the plum in June\n", "## Tip\nWrap the fig before frost\n"
    assert save(plum + fig + plum)["added"] == 3
    assert save("## Tip\nMow less\n" + fig + plum + plum)["added"] == 1
    summary = save("## Tip\nMow less\n## Tip\nSow beans\n" + fig.replace("before", "in") + plum)
    assert summary["changes"] == {**NOTHING, "superseded": 2}
    [old] = [m for m in transfer.memories() if "fig before" in m["content"]]
    assert "fig in frost" in api.peek(old["superseded_by"])["content"]


def test_two_places_never_disturb_each_other(transfer, save, tmp_path):
    text = "# CLAUDE.md\n## Build\nRun make."
    for project in ("shop", "shop-2"):
        save(text, f"{project}/CLAUDE.md")
    save(text, "shop/CLAUDE.md", "--namespace", "other")
    (tmp_path / "shop/CLAUDE.md").unlink()
    (tmp_path / "shop/Empty.md").touch()
    assert transfer.load(tmp_path / "shop")["changes"]["archived"] == 1
    assert contents() == ["# shop-2 > Build\n\nRun make.", "# shop > Build\n\nRun make."]


def test_a_folder_without_notes_is_refused_and_archives_nothing(transfer, vault):
    transfer.load(vault)
    before = contents()
    shutil.rmtree(vault)
    vault.mkdir()
    assert "holds no Markdown files" in transfer.refusal(vault)
    (vault / "plan.org").write_text("* Plan")
    assert "with pandoc): plan.org" in transfer.refusal(vault)
    assert contents() == before


def test_a_folder_leaves_alone_what_it_does_not_read(transfer, save, tmp_path, monkeypatch):
    save("Hidden, and imported by name", ".claude/rules.md")
    save("Grows too large later", "Large.md")
    save("Shared", "AGENTS.md")
    (tmp_path / "CLAUDE.md").symlink_to("AGENTS.md")
    monkeypatch.setattr(limits, "NOTE_BYTES", 10)
    summary = transfer.load(tmp_path)
    assert (summary["added"], summary.get("changes")) == (0, None)
    assert "Large.md was skipped" in summary["warnings"][0]
    assert "at most" in transfer.refusal(tmp_path / "Large.md")


def test_a_note_of_too_many_sections_is_refused(transfer, save, tmp_path, monkeypatch):
    save("# One\na\n# Two\nb\n# Three\nc", "Many.md")
    monkeypatch.setattr(limits, "NOTE_SECTIONS", 2)
    assert "at most 2 sections" in transfer.refusal(tmp_path / "Many.md")


def test_a_moved_folder_is_known_by_its_origin_and_an_export_keeps_that(api, transfer, vault):
    transfer.load(vault)
    exported = transfer.records()
    api.ok("DELETE", "namespaces/default")
    transfer.load(exported)
    assert transfer.records() == exported
    origin = vault.resolve()
    assert transfer.load(vault.rename(vault.with_name("moved")), "--origin", origin)["added"] == 0


def test_erasing_leaves_no_path_behind(api, save):
    save("## A\none\n## B\ntwo", "Zanzibar.md")
    connection.connection.execute("ANALYZE remem_section")
    api.ok("DELETE", "namespaces/default")
    assert tables_that_mention("Zanzibar") == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Top\n===\none\n\nSub\n---\ntwo", ["# Note > Top\n\none", "# Note > Top > Sub\n\ntwo"]),
        ("### *Deep* `x` ##\none\n# note\ntwo", ["# Note > Deep x\n\none", "# note\n\ntwo"]),
        ("~~~\n# a\n~~~\n> # b\n\n    # c", ["# Note\n\n~~~\n# a\n~~~\n> # b\n\n    # c"]),
        ("## Tasks\n## Never push to main", ["Note > Never push to main"]),
        ("---\ntitle: 会議\n---\n#tag", ["# 会議\n\n#tag"]),
        ("---\nborn: 1961\n---\n", ["# Note\n\nborn: 1961"]),
        ("---\n\nA rule above\n\n---\nmore", ["# Note\n\n---\n\nA rule above\n\n---\nmore"]),
        ("---\ndate: {{date}}\n---\ntext", ["# Note\n\ndate: {{date}}\n\ntext"]),
        ("long " * 61 + "\n---", ["# Note\n\n" + "long " * 61 + "\n---"]),
        (
            "| content | n |\n|---|---|\n| a | 1 |",
            ["# Note\n\n| content | n |\n|---|---|\n| a | 1 |"],
        ),
        ("", []),
        ("---\nborn: 1961\n---\n# Ada\n", ["# Note > Ada\n\nborn: 1961"]),
        ('+++\ntitle = "Kiln"\ndate = 2026-01-05\n+++\nHot', ["# Kiln\n\nHot"]),
        ("---\nglobs: *.ts\n---\nUse tabs", ["# Note\n\nUse tabs"]),
        ("a %%b%%c\n%%\n# Hidden\n%%\n`%%d%%` 5%%", ["# Note\n\na c\n\n`%%d%%` 5%%"]),
        ("```\n%% a\n%% b\n```<!-- c", ["# Note\n\n```\n%% a\n%% b\n```<!-- c"]),
        ("## A\n<!-- Fill in -->\n## B\nb <!-- c -->", ["# Note > B\n\nb"]),
        ("---\nexcalidraw-plugin: parsed\n---\n# Drawing\nN4KAkARA", []),
    ],
)
def test_what_counts_as_a_section(save, text, expected):
    save(text)
    assert contents() == expected


def test_a_logseq_graph_reads_as_logseq_shows_it(transfer, tmp_path):
    files = {
        "logseq/config.edn": "{}",
        "logseq/bak/Old.md": "- A backup",
        "journals/2022_03_09.md": "- Sowed [[Garden/Beans]]\n  id:: 6228a1f0\n-",
        "pages/Empty.md": "-",
        "pages/Garden___Beans.md": "tags:: veg, [[raised bed]]\n\n"
        "- ## Soil\n\t- Likes loam\n- See [[Mar 9th, 2022]]",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    transfer.load(tmp_path)
    assert contents() == [
        "# Mar 9th, 2022\n\n- Sowed [[Garden/Beans]]",
        "# Garden/Beans\n\n- See [[Mar 9th, 2022]]",
        "# Garden/Beans > Soil\n\n- Likes loam",
    ]
    journal, page, _ = transfer.memories()
    assert (journal["created_at"][:10], page["tags"]) == ("2022-03-09", ["veg", "raised bed"])
    assert links(transfer) == [("Garden/Beans", "Mar 9th, 2022"), ("Mar 9th, 2022", "Garden/Beans")]


def test_a_folders_other_files_are_named_with_what_to_do(transfer, vault):
    for name in ("Plan.org", "chat.json", "photo.png", ".settings.json"):
        (vault / name).write_text("{}")
    told = " ".join(transfer.load(vault)["warnings"])
    for advice in ("pandoc): Plan.org.", "its own name): chat.json.", "left out: .png."):
        assert advice in told
    assert "pandoc" in transfer.refusal(vault / "Plan.org")


def test_front_matter_is_yaml_and_its_values_keep_their_spelling(transfer, save):
    save(
        "---\nTags:\n  - no\n  - '#2024'\n  - 1.10\nDate: 25.03.2026\nbase: &b {at: 12:30, n: 3}\n"
        "more:\n  <<: *b\n  done: true\nnote: >-\n  two\n  lines\n---\ntext"
    )
    save("Sunny", "2026-02-14.md")
    memory, daily = transfer.memories()
    assert (memory["tags"], memory["created_at"][:10]) == (["no", "2024", "1.10"], "2026-03-25")
    base = {"at": "12:30", "n": 3}
    assert memory["properties"] == {
        "base": base,
        "more": {**base, "done": True},
        "note": "two lines",
    }
    assert daily["created_at"] == "2026-02-14T00:00:00Z"


@pytest.mark.parametrize(
    "front", ["a: b: c", "a: &a [*a, *a, *a]", "a: " + "[" * 600], ids=range(3)
)
def test_front_matter_that_cannot_be_used_stays_in_the_text(save, front):
    [warning] = save(f"---\n{front}\n---\ntext")["warnings"]
    assert warning.startswith("Front matter kept as text") and front in contents()[0]


def test_a_section_over_the_limit_is_split_and_nothing_is_lost(save, monkeypatch):
    monkeypatch.setattr(limits, "CONTENT_BYTES", 100)
    body = "\n\n".join(f"Paragraph number {n} of many." for n in range(8)) + "\n\n" + "語" * 80
    save(f"## Long\n{body}")
    parts = [content.removeprefix("# Note > Long\n\n") for content in contents()]
    assert all(len(content.encode()) <= 100 for content in contents())
    assert parts[0].endswith("many.") and "".join("".join(parts).split()) == "".join(body.split())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"fine\ncaf\xe9", "line 2 of Garden/Bad.md: This is not UTF-8"),
        (b"---\ndate: 01/02/2026\n---", "line 1 of Garden/Bad.md: date: '01/02/2026' is ambiguous"),
    ],
)
def test_a_bad_note_is_named_and_stops_the_import(transfer, vault, content, cause):
    (vault / "Garden/Bad.md").write_bytes(content)
    assert cause in transfer.refusal(vault)


def test_the_commands_of_the_guide_run(api, transfer, monkeypatch):
    monkeypatch.chdir(root := IMPORTS.parents[2])
    guide = (root / "docs/how-to/notes-and-chats.md").read_text()
    for command in re.findall(r"^remem (.*)", guide, re.MULTILINE):
        assert transfer.run(*command.split()).status == 0
    assert api.recalled("sticky rye bread", namespace="chats")
    assert api.recalled("When is the boiler serviced?", namespace="home")
