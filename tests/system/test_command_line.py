import json
import os
import pty
import stat
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from remem import cli
from tests.support.agents import agent_of
from tests.support.samples import IMPORTS
from tests.support.server import Server, free_port


@pytest.fixture(scope="module")
def home():
    """A server as a new user starts it: with no key in the environment, and a port as a flag."""
    unset = dict.fromkeys(["REMEM_API_KEY", "REMEM_SERVER_URL", "REMEM_PORT"])
    server = Server(env=unset)
    server.flags = ("--port", server.port)
    with server:
        yield server


def succeeds(server, *arguments, **options):
    done = server.remem(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fails(server, *arguments, **env):
    done = server.remem(*arguments, env={**server.env, **env}, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def on_a_terminal(server, *arguments):
    """All that the command writes."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    command = [sys.executable, "-m", "remem", *map(str, arguments)]
    written = b""
    with subprocess.Popen(command, env=server.env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                written += chunk
    os.close(ours)
    return written.decode()


def test_on_the_servers_machine_commands_need_no_set_up(home):
    assert "in default" in succeeds(
        home, "remember", "The", "wifi is on channel 11", "--tag", "net"
    )
    heading, row = succeeds(home, "recall", "Which wifi channel?", "--tag", "net").splitlines()
    assert heading.split() == ["SCORE", "ID", "DATE", "NAMESPACE", "CONTENT"]
    assert row.endswith("The wifi is on channel 11")
    assert stat.S_IMODE((home.data_dir / "cli-key").stat().st_mode) == 0o600


def test_an_agent_on_that_machine_gets_a_key_that_is_no_admins(home):
    with agent_of(home, None, "stdio") as agent:
        assert agent.call("remember", content="Tabs, not spaces")["namespace"] == "default"
        assert "role admin" in agent.error("vacuum")


def test_an_agent_for_a_project_gets_a_key_for_that_project_alone(home):
    with agent_of(home, None, "stdio", namespace="shop") as agent:
        stored = agent.call("remember", content="The shop uses pnpm", memory_type="semantic")
        assert stored["namespace"] == "shop"
        assert "no grant" in agent.error("recall", query="pnpm", namespace="blog")
    assert "The shop uses pnpm" in succeeds(home, "recall", "pnpm", "--scope", "shop")


def test_a_conversation_is_appended_read_put_in_context_and_erased(home):
    where, thread = ["--scope", "gym"], "../a b"
    messages = [{"role": "user", "content": "My locker is 12.", "id": "1"}]
    succeeds(home, "threads", "append", thread, *where, input=json.dumps(messages))
    assert succeeds(home, "threads", *where).splitlines()[1].endswith(thread)
    assert "user    My locker is 12." in succeeds(home, "threads", "show", thread, *where)
    assert "user: My locker is 12.\n" in succeeds(home, "context", "my", "locker", *where)
    assert succeeds(home, "threads", "delete", thread, *where) == "Deleted 1 message.\n"
    assert succeeds(home, "erase", "--author", "user", *where).startswith("Would erase 1 memory.")
    assert succeeds(home, "erase", "--author", "user", "--yes", *where) == "Erased 1 memory.\n"


def test_the_machines_key_goes_to_no_other_server(home, server):
    assert "needs a key. Set REMEM_API_KEY" in fails(home, "recall", "x", "--url", server.url)


@pytest.mark.parametrize("command", [["recall", "x"], ["mcp"]])
def test_no_server_or_a_wrong_key_gives_one_line(home, command):
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert f"No server answers at {nowhere}" in fails(home, *command, REMEM_SERVER_URL=nowhere)
    assert "refuses the key" in fails(home, *command, REMEM_API_KEY="rmm_wrong")


def test_a_refusal_is_the_servers_sentence(home):
    assert fails(home, "remember", "x", "--salience", "2").startswith("remem: salience:")


def test_a_memory_cannot_drive_the_terminal(home):
    text = "Red \x1b[31m alert\x9b2J \u202eevil\rover"
    succeeds(home, "remember", "-", "--namespace", "wild", input=text.encode(), text=False)
    recall = ["recall", "red alert", "--namespace", "wild"]
    for arguments in (recall, [*recall, "--json"], ["export", "--namespace", "wild"]):
        shown = on_a_terminal(home, *arguments)
        assert "alert" in shown
        assert not {"\x1b", "\x9b", "\u202e"} & set(shown)
    assert json.loads(succeeds(home, *recall, "--json"))["results"][0]["content"] == text


def test_an_export_for_a_user_holds_that_user_alone(home):
    succeeds(home, "remember", "Drinks oolong", "--user", "李雷/1")
    header, memory = succeeds(home, "export", "--user", "李雷/1").splitlines()
    assert '"李雷/1"' in header and "oolong" in memory
    assert "oolong" not in succeeds(home, "export")


def test_an_export_moves_to_another_server_through_a_pipe(home, server):
    shown = on_a_terminal(home, "import", IMPORTS / "mcp-reference.jsonl", "--namespace", "moved")
    assert "Importing:" in shown and "Imported 8 memories" in shown
    exported = succeeds(home, "export", "--namespace", "moved")
    succeeds(server, "import", "-", input=exported)
    assert succeeds(server, "export", "--namespace", "moved") == exported


def test_two_imports_of_one_file_at_once_store_each_row_once(home, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("content\n" + "".join(f"Row {number}\n" for number in range(100)))
    arguments = ["import", file, "--namespace", "raced", "--json"]
    with ThreadPoolExecutor() as pool:
        summaries = pool.map(lambda _: json.loads(succeeds(home, *arguments)), range(2))
    assert sorted(summary["added"] for summary in summaries) == [0, 100]


def test_tasks_are_run_paused_and_listed(home):
    assert "succeeded" in succeeds(home, "tasks", "run", "cleanup_archived")
    assert "is paused" in succeeds(home, "tasks", "pause", "cleanup_archived")
    [row] = [line for line in succeeds(home, "tasks").splitlines() if "cleanup_archived" in line]
    assert "paused" in row
    assert "succeeded" in succeeds(home, "tasks", "history", "cleanup_archived")
    assert "Name a task after run" in fails(home, "tasks", "run", "sweep")


def test_a_key_is_created_listed_and_revoked(home):
    shared = home.remem("keys", "create", "team", "--local")
    assert "granted team, local" in shared.stderr
    key = json.loads(succeeds(home, "keys", "create", "acme", "--json"))
    assert key["namespaces"] == ["acme"]
    with home.client(key["key"]) as client:
        assert client.get("stats").status_code == 200
        succeeds(home, "keys", "revoke", key["prefix"])
        assert client.get("stats").status_code == 401
    listed = succeeds(home, "keys")
    assert "revoked" in listed and shared.stdout.strip() not in listed


@pytest.mark.parametrize(
    "command",
    [
        "remember",
        "recall",
        "context",
        "threads",
        "erase",
        "tasks",
        "keys",
        "import",
        "export",
        "mcp",
        "setup",
        "hook",
        "start",
        "status",
        "stop",
    ],
)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    assert capsys.readouterr().out.startswith(f"usage: remem {command}")
