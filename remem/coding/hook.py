"""`remem hook`: answers a coding agent's event with the context for it.

The user waits for this at every prompt. So the usual path imports next to nothing, which is why it
reads its own flags and speaks HTTP itself, and whatever is slow goes through `handoff`.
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
from remem.coding import events, handoff
from remem.coding.events import COMPACTION, PROMPTS, REPLIES, STARTS
from remem.errors import Failure

# In the project's folder in the data folder.
RECORD, SESSIONS = "project.json", "sessions"
# Of the two seconds that are promised, the rest is for Python to start and end on a busy machine.
DEADLINE_SECS = 1.5
QUERY_CHARS = 10_000
# The default budgets. At a start, the client's own limit is usually the lower one.
START_TOKENS, PROMPT_TOKENS = 10_000, 1_000


def main(arguments: list[str]) -> int:
    """Always 0: to the clients, another status is an error to show, or an order to block."""
    _thread.start_new_thread(_give_up, ())
    try:
        event = json.loads(sys.stdin.buffer.read())
        home, client = _options([each for each in arguments if each != "--capture"])
        answer = answer_to(event, home, client=client, capture="--capture" in arguments)
        print(json.dumps(answer), flush=True)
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


def _options(arguments: list[str]) -> tuple[str, str]:
    """The project's folder in the data folder, and the client."""
    options = dict(zip(arguments[::2], arguments[1::2], strict=False))
    if len(arguments) % 2 or options.keys() - {"--project", "--client"}:
        raise Failure("hook takes --project, --client and --capture. See remem hook --help.")
    return options.get("--project") or _home_of_this_folder(), options.get("--client", "")


def _home_of_this_folder() -> str:
    from pathlib import Path

    from remem import config
    from remem.coding.project import Project

    if not (project := Project.around(Path.cwd(), config.load())):
        raise Failure("No project is set up here. Run `remem setup` first.")
    return str(project.home)


class Session:
    """What one hook notes for the later hooks of its session, in a small file."""

    def __init__(self, event: dict, home: str) -> None:
        self.thread_id = events.session_of(event)
        # A subagent has a prompt of its own, so what it is given must not count for its parent.
        agent = event.get("agent_id")
        self.name = thread_id(f"{agent}/{self.thread_id}") if agent else self.thread_id
        self.file = os.path.join(home, SESSIONS, f"{zlib.crc32(self.name.encode()):08x}")
        try:
            with open(self.file, "rb") as file:
                self.notes = json.load(file)
        except (FileNotFoundError, ValueError):
            self.notes = {}

    def note(self, **changes: object) -> None:
        notes = {name: value for name, value in (self.notes | changes).items() if value}
        if notes == self.notes:
            return
        self.notes = notes
        os.makedirs(os.path.dirname(self.file), mode=0o700, exist_ok=True)
        with open(self.file, "w") as file:
            json.dump(notes, file)
        if not notes:
            os.unlink(self.file)


def answer_to(event: dict, home: str, *, client: str = "", capture: bool = False) -> dict:
    with open(os.path.join(home, RECORD), "rb") as file:
        project = json.load(file)
    name = events.name_of(event) or ""
    if name not in (*STARTS, *PROMPTS, *REPLIES, COMPACTION):
        raise Failure("The input has no hook_event_name that Remem knows.")
    client = client or events.client_of(event, project["clients"])
    if events.is_borrowed(event, client):
        return events.answer(name, client, "")

    session = Session(event, home)
    if capture:
        _capture(event, name, session, home)
    if (
        project.get("elsewhere")
        and name not in REPLIES
        and _is_answered_by_twin(event, home, capture)
    ):
        return events.answer(name, client, "")
    server = (project["url"], project["key"]) if project["url"] else _local_server(project)
    if not server or (name in STARTS and (project.get("history") or project.get("transcripts"))):
        handoff.to_history(home, event.get("cwd") or project["folder"], start_server=not server)

    _note_what_is_owed(event, name, client, session)
    # Cursor takes no context with a prompt.
    if not server or name in (*REPLIES, COMPACTION, "beforeSubmitPrompt"):
        return events.answer(name, client, "")
    query = users_words(event.get("prompt") or "") if name in PROMPTS else ""
    return events.answer(name, client, _blocks(project, server, session, client, query))


def _capture(event: dict, name: str, session: Session, home: str) -> None:
    """Prompts that a parent agent or a schedule sends are not the user's words."""
    if name in STARTS:
        outbox = os.path.join(home, handoff.OUTBOX)
        if os.path.isdir(outbox) and os.listdir(outbox):
            handoff.to_capture(home, {})
    elif event.get("agent_id"):
        return
    elif name in REPLIES:
        handoff.to_capture(home, event)
        crons = event.get("session_crons") or ()
        session.note(scheduled=[events.checksum(each["prompt"]) for each in crons])
    elif name in PROMPTS:
        scheduled = session.notes.get("scheduled", ())
        if events.checksum(event.get("prompt") or "") not in scheduled:
            handoff.to_capture(home, event)


def _is_answered_by_twin(event: dict, home: str, capture: bool) -> bool:
    """In a worktree, Claude Code also runs the main checkout's hook, if its flags differ.

    The first of the two to leave its mark gives the context.
    """
    os.makedirs(os.path.join(home, SESSIONS), mode=0o700, exist_ok=True)
    mark = os.path.join(home, SESSIONS, f"event-{zlib.crc32(json.dumps(event).encode()):08x}")
    try:
        os.symlink(str(capture), mark)  # which is made with its content, in one step
    except FileExistsError:
        return os.readlink(mark) != str(capture)
    return False


def _note_what_is_owed(event: dict, name: str, client: str, session: Session) -> None:
    """A start that can't be given now, as when the server is down, comes with a later prompt."""
    if name in (*STARTS, COMPACTION):
        # A resumed session still has what it was given, except in Gemini CLI.
        kept = event.get("source") == "resume" and client != "gemini"
        session.note(owes_start=True, start_over=not kept or session.notes.get("start_over"))
    elif name == "BeforeAgent":
        compacted, size = events.gemini_compacted(event, session.notes.get("transcript_bytes", 0))
        session.note(transcript_bytes=size)
        if compacted:
            session.note(owes_start=True, start_over=True)


def _blocks(
    project: dict, server: tuple[str, str], session: Session, client: str, query: str
) -> str:
    """The start's block if it is owed, and the query's. Together they fit in the client's limit."""
    requests: list[dict] = []
    if query:
        if len(query) > QUERY_CHARS:  # what is asked stands before or after what was pasted
            query = f"{query[: QUERY_CHARS // 2]}\n{query[1 - QUERY_CHARS // 2 :]}"
        tokens = project.get("prompt_tokens") or PROMPT_TOKENS
        requests.append({"query": query, "max_tokens": tokens})
    if session.notes.get("owes_start"):  # last, so that it gets the room that is left
        requests.append({"max_tokens": project.get("start_tokens") or START_TOKENS})
    if requests and session.name:
        requests = [r | {"session": session.name, "thread_id": session.thread_id} for r in requests]
        requests[0]["start_over"] = bool(session.notes.get("start_over"))

    # If the hook gives up now, the server still counts its answer as given. So start over then.
    session.note(owes_start=True, start_over=True)
    room = events.MOST_BYTES_IN_GEMINI if client == "gemini" else events.MOST_BYTES
    blocks = []
    for request in requests:
        if room > 0 and (block := _context(project, server, request | {"max_bytes": room})):
            blocks.append(block)
            room -= len(block.encode()) + 1
    session.note(owes_start=False, start_over=False)
    return "\n".join(reversed(blocks))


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
