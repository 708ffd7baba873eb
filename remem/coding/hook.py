"""`remem hook`: answers a coding agent's event with the context for it.

The user waits for this at every prompt. So the usual path imports next to nothing, which is why it
reads its own flags and speaks HTTP itself, and whatever is slow goes to `background_capture`.
"""

import _thread
import fcntl
import json
import os
import sys
import time
import zlib
from _socket import AF_INET, AF_INET6, socket  # `socket` spends 4 ms on making enums

from memories.text.capture import thread_id, users_words
from remem.errors import Failure

RECORD = "project.json"
# Of the two seconds that are promised, the rest is for Python to start and end on a busy machine.
DEADLINE_SECS = 1.5
QUERY_CHARS = 10_000
# The agent has its own session in its prompt, until it compacts it.
TURNS_IN_HAND = 100

# Each client's names for three events. Claude Code, Codex and VS Code share the first.
STARTS = ("SessionStart", "sessionStart")
PROMPTS = ("UserPromptSubmit", "BeforeAgent", "beforeSubmitPrompt")
REPLIES = ("Stop", "AfterAgent", "afterAgentResponse")


def main(arguments: list[str]) -> int:
    """Always 0: to the clients, another status is an error to show, or an order to block."""
    _thread.start_new_thread(_give_up, ())
    try:
        event = json.loads(sys.stdin.buffer.read())
        home = _home([each for each in arguments if each != "--capture"])
        print(json.dumps(answer_to(event, home, capture="--capture" in arguments)), flush=True)
    except Exception as error:  # noqa: BLE001
        known = isinstance(error, Failure | OSError)  # another's message may quote the prompt
        cause = error if known else f"Cannot read the event or its answer: {type(error).__name__}."
        print(f"remem: {cause}", file=sys.stderr)
    return 0


def _give_up() -> None:
    time.sleep(DEADLINE_SECS)
    try:
        os.write(2, b"remem: No answer in time, so this prompt goes without memories.\n")
    finally:
        os._exit(0)


def answer_to(event: dict, home: str, *, capture: bool) -> dict:
    with open(os.path.join(home, RECORD), "rb") as file:
        project = json.load(file)
    name = event.get("hook_event_name") or event.get("hookEventName")
    if name not in (*STARTS, *PROMPTS, *REPLIES):
        raise Failure("The input has no hook_event_name that Remem knows.")

    server = (project["url"], project["key"]) if project["url"] else _local_server(project)
    if capture and name not in STARTS:
        _send_errand(home, event)
    elif not server:
        _send_errand(home, {})
    if name == "beforeSubmitPrompt":  # Cursor takes no context here
        return {"continue": True}
    if name in REPLIES:
        return {}

    # A server takes some seconds to start. A session that began without one gets the start's
    # context with its first prompt after that.
    owed = os.path.join(home, f"owed-{zlib.crc32(session_of(event).encode()):08x}")
    if name == "SessionStart":
        open(owed, "w").close()
    if not server:
        return {}
    is_owed = os.path.exists(owed)
    requests: list[dict] = [{}] if is_owed or name in STARTS else []
    if name in PROMPTS and (query := users_words(event.get("prompt") or "")):
        if len(query) > QUERY_CHARS:  # what is asked stands before or after what was pasted
            query = f"{query[: QUERY_CHARS // 2]}\n{query[1 - QUERY_CHARS // 2 :]}"
        requests.append({"query": query})
    if name in PROMPTS and (session := session_of(event)):
        requests = [{**each, "thread_id": session, "last": TURNS_IN_HAND} for each in requests]
    text = "\n".join(filter(None, [_context(project, server, each) for each in requests]))
    if is_owed:
        os.unlink(owed)

    if not text:
        return {}
    if name == "sessionStart":
        return {"additional_context": text}
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}


def session_of(event: dict) -> str:
    names = ("session_id", "sessionId", "conversation_id")
    return next((thread_id(event[name]) for name in names if event.get(name)), "")


def _home(arguments: list[str]) -> str:
    if len(arguments) == 2 and arguments[0] == "--project":
        return arguments[1]
    if arguments:
        raise Failure("hook takes --project FOLDER and --capture. See remem hook --help.")
    from pathlib import Path

    from remem import config
    from remem.coding.project import home_of

    return str(home_of(Path.cwd(), config.load()))


def _local_server(project: dict) -> tuple[str, str] | None:
    """Its address and key. This reads the lock as `local.announced` does."""
    try:
        with open(os.path.join(project["variables"]["REMEM_DATA_DIR"], "web.lock")) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return None
            except BlockingIOError:
                url = lock.read().strip()
        with open(project["key_file"]) as key:
            return (url, key.read().strip()) if url else None
    except FileNotFoundError:
        return None


def _context(project: dict, server: tuple[str, str], request: dict) -> str:
    url, key = server
    if project["url"]:  # it may need TLS or a proxy
        from remem.cli.remote import Remote

        remote = Remote(url, key, "Run `remem setup` again.", project["namespace"])
        return remote.post("memories/context", request)["text"]

    address, body = url.removeprefix("http://"), json.dumps(request)
    host, _, port = address.rpartition(":")
    head = (
        "POST /api/v1/memories/context HTTP/1.0",  # so the answer is in one piece, up to the end
        f"Host: {address}",
        f"Authorization: Bearer {key}",
        f"X-Remem-Namespace: {project['namespace']}",
        "Content-Type: application/json",
        f"Content-Length: {len(body)}",
    )
    connection = socket(AF_INET6 if ":" in host else AF_INET)
    try:
        connection.connect((host.strip("[]").encode(), int(port)))
        connection.sendall("\r\n".join([*head, "", body]).encode())
        response = b"".join(iter(lambda: connection.recv(65_536), b""))
    finally:
        connection.close()
    answer = json.loads(response.partition(b"\r\n\r\n")[2])
    if "text" not in answer:
        raise Failure(f"The server at {url} refuses: {answer['detail']}")
    return answer["text"]


def _send_errand(home: str, event: dict) -> None:
    """Errands run in the order of their events: each waits for the lock of the one before."""
    import subprocess

    home = os.path.abspath(home)
    last = os.path.join(home, "errand.lock")
    with open(os.path.join(home, "queue.lock"), "a") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)
        before = os.open(last, os.O_RDONLY | os.O_CREAT, 0o600)
        os.unlink(last)
        own = os.open(last, os.O_RDONLY | os.O_CREAT, 0o600)
        fcntl.flock(own, fcntl.LOCK_EX)
    with open(os.path.join(home, "hook.log"), "ab") as log:
        errand = subprocess.Popen(
            [sys.executable, "-P", "-m", "remem.coding.background_capture", home, str(before)],
            stdin=subprocess.PIPE,  # not a file, since its secrets aren't masked yet
            stdout=log,
            stderr=log,
            pass_fds=(before, own),
            start_new_session=True,
        )
    with errand.stdin as pipe:  # type: ignore[union-attr]
        pipe.write(json.dumps(event).encode())
