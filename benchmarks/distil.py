"""Distilling on one persona of Memora, with any OpenAI-compatible endpoint.

The whole week is stored, and its last chats are distilled. See `memora.py` for the data.
"""

import argparse
import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import httpx2

from benchmarks import memora, report
from benchmarks.speed import Client
from tests.support.server import Server, wait_for

TASK = "tasks/distil_conversations"
STAND_IN = "a scripted stand-in"
TIMEOUT_SECS = 3_600
# Failed turns are tried this often before the figures are taken without them.
MOST_FAILED_RUNS = 3
SHORT_RUN_SECS = 60
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y)\b")

Json = dict[str, Any]
Answer = tuple[int, str]


def ask(url: str, answers: Path | None, request: Json) -> Answer:
    """The endpoint's answer, or the one that it gave to the same request before."""
    saved = json.loads(answers.read_text()) if answers and answers.exists() else {}
    digest = hashlib.sha256(json.dumps(request).encode()).hexdigest()
    if digest not in saved:
        key = os.environ.get("REMEM_LLM_API_KEY")
        response = httpx2.post(
            f"{url.rstrip('/')}/chat/completions",
            json=request,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=TIMEOUT_SECS,
        )
        if response.status_code != 200:
            return response.status_code, response.text
        saved[digest] = response.text
        if answers:
            answers.write_text(json.dumps(saved))
    return 200, saved[digest]


def stand_in(chats: list[Json], request: Json) -> Answer:
    """No model: it knows the marked turns, and copies each from its first "I" or "my" on."""
    asked = request["messages"][-1]["content"].partition("\nMessages:")[2]
    turns = (turn for chat in chats for turn in chat["conversation"] if turn["share_memory"])
    facts = []
    for text in dict.fromkeys(turn["message"] for turn in turns if turn["message"] in asked):
        words = text[start.start() :] if (start := _FIRST_PERSON.search(text)) else text
        facts.append({"quote": words, "fact": words, "replaces": None})
    return 200, json.dumps({"choices": [{"message": {"content": json.dumps({"facts": facts})}}]})


@contextmanager
def serving(answer: Callable[[Json], Answer]) -> Iterator[str]:
    """The URL of a local endpoint that answers with this function."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            status, text = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *arguments: Any) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def distil(server: Server) -> None:
    """Run the task until a run has nothing left to do."""
    failures = 0
    with server.client() as client:

        def finished() -> Json | None:
            time.sleep(1)
            last = client.get(f"{TASK}/history").json()["history"][-1]
            return last if last["status"] in ("succeeded", "failed") else None

        while failures < MOST_FAILED_RUNS:
            started = time.monotonic()
            client.post(f"{TASK}/run").raise_for_status()
            run = wait_for(finished, 2 * TIMEOUT_SECS)
            if run["status"] == "failed":
                failures += 1
                print(f"A run failed: {run['error']}")
            # A run stops after some minutes, also if turns are left.
            elif time.monotonic() - started < SHORT_RUN_SECS:
                return


def facts_of(server: Server, namespace: str) -> list[Json]:
    """In any state, each with the `chat` of its turn."""
    with server.client() as client:
        lines = client.get("export", params={"namespace": namespace}).text.split("\n")[:-1]
    memories = {each["id"]: each for each in map(json.loads, lines) if each["type"] == "memory"}
    return [
        {**fact, "turn": turn, "chat": int(memories[turn]["thread_id"])}
        for fact in memories.values()
        if (turn := fact["properties"].get("distilled_from"))
    ]


def run(file: Path, chats: int, model: str, url: str) -> Iterator[str]:
    namespace, persona = f"memora-{file.stem}", json.loads(file.read_bytes())
    earlier, sample = persona["sessions"][:-chats], persona["sessions"][-chats:]
    toml = f"[llm]\nquiet_secs = 0\ntimeout_secs = {TIMEOUT_SECS}\ndaily_tokens = {10**9}"
    unset = dict.fromkeys(("REMEM_LLM_URL", "REMEM_LLM_MODEL", "REMEM_LLM_API_KEY"))
    with Server(env=unset, toml=toml) as server:
        marked = memora.store(Client(server.port, server.key), {namespace: {"sessions": earlier}})
        server.stop()
        server.env |= {"REMEM_LLM_URL": url, "REMEM_LLM_MODEL": model.replace(" ", "-")}
        client = Client(server.start().port, server.key)
        client.post(f"{TASK}/pause", {})
        wanted = memora.store(client, {namespace: {"sessions": sample}})
        marked |= wanted
        without = memora.measure(client, {namespace: persona}, marked)
        distil(server)
        facts = facts_of(server, namespace)
        # A fact counts as its turn does.
        marked |= {fact["id"]: fact["chat"] for fact in facts if fact["turn"] in wanted}
        with_facts = memora.measure(client, {namespace: persona}, marked)

    idle = {chat["session_id"] for chat in sample} - set(wanted.values())
    turns, their_chats = {fact["turn"] for fact in facts}, {fact["chat"] for fact in facts}
    rows: list[list[object]] = [
        ["Marked turns that gave a fact", f"{len(turns & wanted.keys())} of {len(wanted)}"],
        ["Chats with nothing to keep that gave one", f"{len(their_chats & idle)} of {len(idle)}"],
        ["Facts from marked turns", f"{sum(f['turn'] in wanted for f in facts)} of {len(facts)}"],
        ["Facts that were replaced", sum(fact["state"] == "superseded" for fact in facts)],
    ]
    yield report.table([f"The last {len(sample)} chats of {file.stem}", model], rows)
    yield report.columns("The block", {"Without facts": without, "With facts": with_facts})
    yield "\n".join(f"- {fact['content']} ({fact['properties']['quote']})" for fact in facts)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.distil", description=__doc__)
    parser.add_argument("persona", type=Path, help="one of Memora's files")
    parser.add_argument("--url", help="the API's base, such as http://localhost:11434/v1")
    parser.add_argument("--model")
    parser.add_argument("--stand-in", action="store_true", help="a script in place of a model")
    parser.add_argument("--chats", type=int, default=40, help="how many to distil (default: 40)")
    parser.add_argument("--answers", type=Path, help="a file that keeps the model's answers")
    given = parser.parse_args()
    if given.stand_in == bool(given.url and given.model) or given.chats < 1:
        parser.error("Give --url and --model, or --stand-in, and at least one chat.")
    if given.stand_in:
        answer = partial(stand_in, json.loads(given.persona.read_bytes())["sessions"])
    else:
        answer = partial(ask, given.url, given.answers)
    with serving(answer) as url:
        for section in run(given.persona, given.chats, given.model or STAND_IN, url):
            print(section, end="\n\n")


if __name__ == "__main__":
    main()
