"""What `remem hook` adds to a prompt, beside starting Python and making the request.

Run it with `python -m benchmarks.hook`. It times the commands that `remem setup` writes.
"""

import argparse
import json
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from uuid import uuid4

from benchmarks import report
from benchmarks.speed import seconds
from remem.coding.events import MOST_BYTES
from remem.coding.hook import START_TOKENS
from tests.support.server import Server, wait_for

ROUNDS, WARM_UP, MEMORIES = 30, 2, 600
TARGET = 5
NAMESPACE = "hook"
PROMPT = "Which queue does service 41 read from?"


def run(server: Server, rounds: int = ROUNDS) -> dict[str, dict[str, float]]:
    project = server.folder / "project"
    project.mkdir()
    local = {**server.env, "REMEM_SERVER_URL": "", "REMEM_API_KEY": ""}
    setup = ["setup", "claude-code", "--namespace", NAMESPACE]
    server.remem(*setup, env=local, cwd=project).check_returncode()
    hooks = json.loads((project / ".claude/settings.local.json").read_text())["hooks"]
    command = shlex.split(hooks["SessionStart"][0]["hooks"][0]["command"])
    [home] = server.data_dir.glob("projects/*")

    def hook(name: str, *flags: str) -> None:
        event = {"hook_event_name": name, "session_id": uuid4().hex, "prompt": PROMPT}
        done = subprocess.run(
            [*command, *flags], input=json.dumps(event), capture_output=True, text=True
        )
        if "<memories>" not in done.stdout:
            raise RuntimeError(f"The hook gave no context. {done.stderr}")

    def settle() -> None:
        """Wait for a capture, which goes on after its hook."""
        time.sleep(0.2)
        wait_for(lambda: not list(home.glob("outbox/*")))

    with server.client() as client:
        client.headers["X-Remem-Namespace"] = NAMESPACE
        facts = [{"content": f"Service {n} reads from queue {n * 7}."} for n in range(MEMORIES)]
        client.post("memories/batch", json={"memories": facts}).raise_for_status()

        def request(**body: object) -> None:
            body |= {"session": uuid4().hex, "max_bytes": MOST_BYTES}
            client.post("memories/context", json=body).raise_for_status()

        asked = partial(request, query=PROMPT, thread_id="one")
        start = partial(request, max_tokens=START_TOKENS, start_over=True)
        cases = {
            "Start": (partial(hook, "SessionStart"), start),
            "Prompt": (partial(hook, "UserPromptSubmit"), asked),
            "With capture": (partial(hook, "UserPromptSubmit", "--capture"), asked),
        }
        return {name: compare(*case, settle, rounds) for name, case in cases.items()}


def first_answers(server: Server, rounds: int = ROUNDS) -> dict[str, float]:
    """From starting `remem mcp` to its list of tools. Call `run` first, which sets it up."""
    entry = json.loads((server.folder / "project/.mcp.json").read_text())["mcpServers"]["remem"]

    def list_tools() -> float:
        started, pipes = time.perf_counter(), dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with subprocess.Popen([entry["command"], *entry["args"]], text=True, **pipes) as proxy:
            for method in ("initialize", "tools/list"):
                request = {"jsonrpc": "2.0", "id": 1, "method": method}
                print(json.dumps(request), file=proxy.stdin, flush=True)
                result = json.loads(proxy.stdout.readline())["result"]
            if not result["tools"]:
                raise RuntimeError("remem mcp listed no tools.")
            return 1000 * (time.perf_counter() - started)

    times = [list_tools() for _ in range(rounds)]
    return {"median, ms": median(times), "slowest, ms (target: 500)": max(times)}


def compare(
    hook: Callable[[], None], request: Callable[[], None], settle: Callable[[], None], count: int
) -> dict[str, float]:
    """Medians of the three, taken in turn."""
    python = partial(subprocess.run, [sys.executable, "-c", "pass"], capture_output=True)
    rounds = []
    for _ in range(WARM_UP + count):
        rounds.append([1000 * seconds(each) for each in (python, request, hook)])
        settle()
    bare, alone, whole = map(median, zip(*rounds[WARM_UP:], strict=True))
    return {
        "python -c pass, ms": bare,
        "the request, ms": alone,
        "remem hook, ms": whole,
        f"hook less request, in starts of Python (target: {TARGET})": (whole - alone) / bare,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hook", description=__doc__)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    given = parser.parse_args()
    with Server() as running:
        print(report.columns("Hook", run(running, given.rounds)))
        print(report.columns("remem mcp", {"Tools listed": first_answers(running, given.rounds)}))
