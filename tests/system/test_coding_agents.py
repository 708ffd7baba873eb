"""From `remem setup`, with no server running, to a memory in the next session's prompt."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters

from remem import config, datadir
from tests.coding.conftest import Desk
from tests.support.server import migrated_folder, wait_for

HOW_TO = Path(__file__).parents[2] / "docs/how-to/coding-agents.md"
FACT = "The shop deploys to Frankfurt"


@pytest.fixture
def desk(make_server, capsys):
    server = make_server()
    desk = Desk(server.folder.resolve(), capsys)
    subprocess.run(["cp", "-Rp", migrated_folder(), desk.data], check=True)
    desk.env |= {
        "REMEM_PORT": str(server.port),
        "REMEM_WORKERS": "1",
        "REMEM_CACHE_DIR": str(config.load().cache_dir),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
    }
    yield desk
    desk.run("stop")


def call(folder, tool, **arguments):
    """As a client does, in a shell that has the project's own database in it."""
    entry = json.loads((folder / ".mcp.json").read_text())["mcpServers"]["remem"]
    env = {"DATABASE_URL": f"postgresql:///shop?host={folder}", **os.environ}
    command = StdioServerParameters(
        command=entry["command"], args=entry["args"], env=env, cwd=folder
    )

    async def ask():
        async with Client(command) as client:
            return await client.call_tool(tool, arguments)

    return anyio.run(ask).content[0].text


def test_two_projects_each_get_a_memory_from_one_server_that_starts_itself(desk):
    shop, twin = desk.project, desk.home / "work/shop"
    twin.mkdir(parents=True)
    desk.write("secrets.py", "raise SystemExit('imported from the project')")
    before = desk.files()
    for folder in (shop, twin):
        desk.setup("claude-code", folder=folder)
    assert desk.run("status").status == 3
    assert not any(b"rmm_" in text for text in desk.files().values() if text)

    with ThreadPoolExecutor() as pool:
        assert desk.hook("SessionStart", session_id="early").stdout.strip() in ("{}", "")
        other = pool.submit(call, twin, "remember", content="This one is written in Go")
        assert call(shop, "remember", content=FACT).startswith("Remembered")
        assert other.result().startswith("Remembered")
    assert not (desk.data / "server.log.1").exists()  # which a second start would leave
    assert "rmm_" not in (desk.data / "server.log").read_text()

    # On a busy machine a hook may give up, and print nothing.
    assert FACT in wait_for(lambda: desk.hook("SessionStart").stdout)
    theirs = wait_for(lambda: desk.hook("SessionStart", folder=twin).stdout)
    assert "written in Go" in theirs and FACT not in theirs
    imports = wait_for(
        lambda: (
            (done := desk.hook("UserPromptSubmit", prompt="Hi", python=["-Ximporttime"])).stdout
            and done.stderr
        )
    )
    imported = set(re.findall(r"\| +([\w.]+)$", imports, re.MULTILINE))
    assert "json" in imported and not imported & {
        "django",
        "kingfisher_sdk",
        "httpx2",
        "remem.config",
    }

    server = psutil.Process(json.loads(desk.run("status", "--json").out)["pid"])
    family = server.children(recursive=True)
    assert desk.run("stop").out == "Remem has stopped.\n"
    assert not any(each.is_running() and each.status() != "zombie" for each in family)
    assert desk.run("stop").out == "Remem is not running.\n"
    for folder in (shop, twin):
        desk.setup("claude-code", "--undo", folder=folder)
    assert desk.files() == before


def test_setup_in_a_repository_leaves_its_commits_to_the_first_prompt(desk):
    desk.commit("Round prices half to even, because the tax office rejects other totals")
    desk.setup("claude-code")
    with datadir.locked(desk.record.with_name("history.lock")):
        prompt = "Why do we round prices this way?"
        assert "tax office" in wait_for(lambda: desk.hook("UserPromptSubmit", prompt=prompt).stdout)


def test_the_how_to_runs_as_it_stands(desk):
    script = "".join(re.findall(r"```sh\n(.*?)```", HOW_TO.read_text(), re.DOTALL))
    script = script.partition("/bin/activate")[2].partition("\n")[2]
    done = subprocess.run(
        ["sh", "-ec", script], env=desk.env, cwd=desk.project, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert f"{FACT}\n</memories>" in done.stdout and done.stdout.endswith("Remem has stopped.\n")
    assert list(desk.project.iterdir()) == []


def test_a_start_that_fails_names_the_cause(desk, server):
    desk.env["REMEM_PORT"] = str(server.port)
    assert f"Port {server.port} on 127.0.0.1 is in use" in desk.run("start").err
