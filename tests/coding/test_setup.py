"""What `remem setup` does to a client's files."""

import json
import shlex
import stat
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remem.coding.clients import CLIENTS
from remem.coding.json_files import JsonEntries
from remem.coding.jsonc import Document
from remem.coding.toml_files import SET_ASIDE

COMMENTED = """\
// Ours.
{
    "theme": "dark", /* not "light", } */
    "mcpServers": {
        "other": {"url": "http://example.com/a//b"} // keep me
    },
    "hooks": {
        "SessionStart": [
            {"hooks": [{"type": "command", "command": "echo é"}]},
        ],
        "BeforeAgent": [ ]
    }
}
"""
JSON_FILES = {
    "commented": COMMENTED,
    "windows": "\ufeff" + COMMENTED.replace("\n", "\r\n"),
    "tabs": COMMENTED.replace("    ", "\t").rstrip(),
    "one line": '{"a":1,"mcpServers":{"b":{}}}',
    "empty object": "{}",
    "open object": '{\n  "mcpServers": {\n  }\n}\n',
    "empty": "",
    "only a comment": "// Nothing yet",
    "a comment inside": "{ // Nothing yet\n}",
    "an earlier remem": '{"mcpServers": {"remem": { "url": "http://x" /* mine */ }}}',
}
TOML = '# Ours.\nmodel = "o3"\n\n[mcp_servers.other] # keep me\ncommand = "x"\n'
TOML_FILES = {
    "commented": TOML,
    "windows": "\ufeff" + TOML.replace("\n", "\r\n"),
    "no last line break": TOML.rstrip(),
    "blank lines at the end": TOML + "\n\n",
    "empty": "",
    "dotted keys": 'mcp_servers.other.command = "x"\nmodel = "o3"\n',
    "an earlier remem": f'[mcp_servers."remem"]\nurl = "x"\n[mcp_servers.remem.env]\n{TOML[21:]}',
}
GEMINI, CODEX = ".gemini/settings.json", ".codex/config.toml"


def value(file):
    return Document(file.read_text(encoding="utf-8-sig")).value


def is_within(part, whole):
    """Whether `whole` is `part` with something put in."""
    rest = iter(whole)
    return all(each in rest for each in part)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_second_run_changes_nothing_and_undo_leaves_no_trace(offline, client):
    before = offline.files()
    assert "remem" in offline.setup(client, "--dry-run")
    assert offline.files() == before and not offline.data.exists()
    offline.setup(client)
    after = offline.files()
    assert after != before
    assert "up to date" in offline.setup(client)
    assert offline.files() == after
    offline.setup(client, "--undo")
    assert offline.files() == before
    assert list(offline.data.glob("*/*")) == []
    assert "not set up" in offline.setup(client, "--undo")


@pytest.mark.parametrize("text", JSON_FILES.values(), ids=JSON_FILES)
def test_json_keeps_all_else_and_comes_back_byte_for_byte(offline, text):
    file = offline.write(GEMINI, text)
    offline.setup("gemini", "--capture")
    assert value(file)["mcpServers"]["remem"]["args"][3:6] == ["mcp", "--tools", "core"]
    assert "remem hook" in value(file)["hooks"]["AfterAgent"][-1]["hooks"][0]["command"]
    assert "remem" in text or is_within(text, file.read_bytes().decode())
    offline.setup("gemini")
    assert "AfterAgent" not in value(file)["hooks"] and "--capture" not in file.read_text()
    offline.setup("gemini", "--undo")
    assert file.read_bytes() == text.encode()


@pytest.mark.parametrize("text", TOML_FILES.values(), ids=TOML_FILES)
def test_toml_keeps_all_else_and_comes_back_byte_for_byte(offline, text):
    file = offline.write(CODEX, text)
    offline.setup("codex")
    server = tomllib.loads(file.read_text(encoding="utf-8-sig"))["mcp_servers"]["remem"]
    assert set(server) == {"command", "args", "startup_timeout_sec"}
    assert "remem" in text or is_within(text, file.read_bytes().decode())
    offline.setup("codex", "--undo")
    assert file.read_bytes() == text.encode()


def test_undo_keeps_what_the_user_changed_meanwhile(offline):
    def edited(text):
        return text.replace('"dark"', '"light", // at last\n"size": 3').replace("echo é", "true")

    file, toml = offline.write(GEMINI, COMMENTED), offline.write(CODEX, TOML)
    later = '\n# Mine.\n[mcp_servers.later]\ncommand = "y"\n'
    for client in ("gemini", "codex"):
        offline.setup(client)
    file.write_text(edited(file.read_text()))
    toml.write_text(toml.read_text() + '\n[mcp_servers.remem.tools.recall]\na = "b"\n' + later)
    for client in ("gemini", "codex"):
        assert "up to date" in offline.setup(client)
        offline.setup(client, "--undo")
    assert (file.read_text(), toml.read_text()) == (edited(COMMENTED), TOML + later)


def test_undo_keeps_what_the_client_added_when_it_wrote_the_file_anew(offline):
    offline.setup("claude-code")
    file = offline.project / ".claude/settings.local.json"
    rewritten, mine = {"permissions": {}, **value(file)}, {"command": "date", "type": "command"}
    rewritten["enabledMcpjsonServers"].append("other")
    rewritten["hooks"]["SessionStart"][0]["hooks"].append(mine)
    file.write_text(json.dumps(rewritten, indent=4, sort_keys=True))
    offline.setup("claude-code", "--undo")
    left = {
        "enabledMcpjsonServers": ["other"],
        "hooks": {"SessionStart": [{"hooks": [mine]}]},
        "permissions": {},
    }
    assert file.read_text() == json.dumps(left, indent=4)


def test_two_projects_of_one_name_share_claude_desktops_file_and_no_namespace(offline):
    twin = offline.home / "clients/shop"
    twin.mkdir(parents=True)
    before = offline.files()
    for folder in (offline.project, twin):
        offline.setup("claude-desktop", folder=folder)
    [file] = offline.home.rglob("claude_desktop_config.json")
    assert len(value(file)["mcpServers"]) == 2
    projects = json.loads(offline.run("status", "--json").out)["projects"]
    assert len({each["namespace"] for each in projects}) == 2
    for folder in (offline.project, twin):
        offline.setup("claude-desktop", "--undo", folder=folder)
    assert offline.files() == before


@pytest.mark.parametrize(
    ("client", "name", "text", "cause"),
    [
        ("claude-code", ".claude/settings.local.json", '{\n"a": 1 "b": 2}', "line 2"),
        ("claude-code", ".mcp.json", "[]", "no JSON object"),
        ("claude-code", ".mcp.json", '{"mcpServers": null}', "mcpServers is not an object"),
        ("cursor", ".cursor/hooks.json", '{"hooks": {"sessionStart": {}}}', "is not a list"),
        ("vscode", ".vscode/mcp.json", "{}".encode("utf-16"), "not UTF-8"),
        ("vscode", ".vscode/mcp.json", "{,}", "line 1"),
        ("gemini", GEMINI, '{"a": 1} /* open', "line 1"),
        ("gemini", GEMINI, "[" * 5_000, "nested too deeply"),
        ("codex", CODEX, "model = o3\n", "line 1"),
        ("codex", CODEX, 'mcp_servers = {other = {command = "x"}}\n', "a table of its own"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_file_that_cannot_be_parsed_is_named_and_nothing_changes(
    offline, client, name, text, cause
):
    file = offline.write(name, text)
    before = offline.files()
    done = offline.run("setup", client)
    assert done.status == 1 and str(file) in done.err and cause in done.err
    assert offline.files() == before and not offline.data.exists()


def test_undo_brings_back_a_server_that_was_set_aside_in_comments(offline):
    mine = '[mcp_servers.remem]\nurl = "x"\n'
    aside = "".join(SET_ASIDE + line for line in mine.splitlines(keepends=True))
    ours = '\n[mcp_servers.remem]\ncommand = "python"\nargs = ["-P", "-m", "remem", "mcp"]\n'
    file = offline.write(CODEX, aside + ours)
    offline.setup("codex")
    offline.setup("codex", "--undo")
    assert file.read_text() == mine


def test_a_linked_file_stays_a_link_and_keeps_its_mode(offline):
    target = offline.write("dotfiles/mcp.json", "{}\n")
    target.chmod(0o640)
    (offline.project / ".mcp.json").symlink_to(target)
    offline.setup("claude-code")
    assert "remem" in value(target)["mcpServers"]
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_a_path_stays_one_word_in_the_hooks_command(offline):
    offline.env["REMEM_DATA_DIR"] = str(data := offline.data / 'it\'s; $(my) "data"')
    folder = offline.home / "Café 店"
    folder.mkdir()
    assert "namespace cafe-" in offline.setup("cursor", folder=folder)
    command = value(folder / ".cursor/hooks.json")["hooks"]["sessionStart"][0]["command"]
    assert shlex.split(command)[-1].startswith(f"{data}/projects/cafe-")


def test_a_namespace_that_was_named_holds_for_the_projects_other_clients(offline):
    offline.setup("cursor", "--namespace", "acme:shop")
    assert "namespace acme:shop." in offline.setup("codex")


def test_what_cannot_work_is_refused(offline):
    assert "no hooks" in offline.run("setup", "claude-desktop", "--capture").err
    assert "every project" in offline.run("setup", "codex", folder=offline.home).err
    assert "--namespace must be" in offline.run("setup", "codex", "--namespace", "a b").err
    assert "REMEM_API_KEY" in offline.run("setup", "codex", "--url", "http://127.0.0.1:1").err
    assert list(offline.files()) == [offline.project]


GAPS = st.sampled_from(["", " ", "\n", "\n\t", ' // a, } "\n', "/* ] */", "\r\n  "])


@st.composite
def written(draw, shape):
    """JSON text of this shape, with comments and spaces wherever they may stand."""
    if isinstance(shape, dict):
        names = draw(st.lists(st.sampled_from(list(shape)), unique=True))
        parts, ends = [f'"{n}"{draw(GAPS)}:{draw(written(shape[n]))}' for n in names], "{}"
    elif isinstance(shape, list):
        parts, ends = draw(st.lists(written(shape[0]), max_size=2)), "[]"
    else:
        return json.dumps(shape)
    inner = ",".join(draw(GAPS) + part + draw(GAPS) for part in parts)
    comma = "," * (bool(parts) and draw(st.booleans()))
    return f"{ends[0]}{inner}{comma}{draw(GAPS)}{ends[1]}"


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(written({"servers": {"remem": 1, "b": 2}, "hooks": {"A": [{"c": "/*"}]}, "on": ["x"]}))
def test_taking_out_is_the_exact_inverse_of_putting_in(text):
    ours = {"command": "python -P -m remem hook"}
    entries = JsonEntries(
        servers={("servers", "remem"): ours},
        hooks={"A": ours, "B": {"hooks": [ours]}},
        listed={"on": "remem"},
        defaults={"version": 1},
    )
    before = {}
    put = entries.put(text, before)
    assert Document(put).value["hooks"]["A"][-1] == ours
    assert entries.put(put, before) == put
    assert entries.take(put, before) == text
