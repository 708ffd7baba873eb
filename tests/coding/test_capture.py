"""What the hooks store of a conversation."""

import json
import socket
from datetime import UTC, datetime

import psutil
import pytest

from remem.coding import capture, handoff, hook
from tests.support.server import wait_for

TOKEN = "ghp_" + "i0VpEBOWfbZAVaBSo63bbH6xnAbnBEoonCrb"


@pytest.fixture
def home(desk, remote):
    desk.setup("claude-code", "--namespace", remote.namespace, "--capture")
    return desk.record.parent


def send(home, name, **fields):
    event = {"hook_event_name": name, "session_id": "one", **fields}
    hook.answer_to(event, str(home), client="claude-code", capture=True)


def thread(remote):
    return remote.get("threads/one/messages")["messages"]


def processes(home):
    return [each for each in psutil.Process().children() if str(home) in command_of(each)]


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def test_turns_are_stored_once_in_order_and_masked(desk, remote, home):
    for _ in range(2):
        desk.hook("UserPromptSubmit", prompt=f"Push with {TOKEN}", prompt_id="1")
    desk.hook("Stop", last_assistant_message="Pushed.", prompt_id="1")
    wait_for(lambda: len(thread(remote)) == 2, 300)
    said = [(each["role"], each["content"]) for each in thread(remote)]
    assert said == [("user", "Push with [masked]"), ("assistant", "Pushed.")]


def test_messages_outlast_the_server_and_the_process_with_their_order_and_times(desk, remote, home):
    record = desk.record.read_text()
    replies = [f"Step {n} used {TOKEN}" for n in range(50)] + ["word " * 19_000 + "end"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        desk.record.write_text(record.replace(remote.url, url))
        for reply in replies:
            send(home, "Stop", last_assistant_message=reply)
        said_by = datetime.now(UTC)
        wait_for(lambda: len(list(home.glob("outbox/*.json"))) == len(replies), 300)
        [process] = processes(home)
        process.kill()
        process.wait()
    assert not any(TOKEN in file.read_text() for file in home.rglob("*") if file.is_file())

    desk.record.write_text(record)
    send(home, "SessionStart", session_id="next")
    wait_for(lambda: not list(home.glob("outbox/*")), 300)
    assert [m["content"] for m in thread(remote)] == [r.replace(TOKEN, "[masked]") for r in replies]
    [listed] = remote.get("threads")["threads"]
    assert datetime.fromisoformat(listed["last_at"]) <= said_by


def test_a_message_that_the_server_refuses_is_set_aside_and_holds_up_no_other(
    desk, remote, home, monkeypatch
):
    monkeypatch.setattr("remem.coding.project.Project.enter", lambda project: None)
    (home / "outbox").mkdir()
    for name, role in (("1", "nobody"), ("2", "user")):
        message = {"role": role, "content": "Hello"}
        (home / f"outbox/{name}.json").write_text(json.dumps(["one", message]))
    capture.deliver(home)
    assert [each["role"] for each in thread(remote)] == ["user"]
    assert (home / "refused-1.json").exists()


def test_after_a_compaction_the_sessions_own_words_are_found(remote, home):
    lock = "The deploy lock lives in /var/run/shop.lock"
    turns = [lock, *(f"Renamed the helper number {n} in the cart module" for n in range(20))]
    remote.post(
        "threads/one/messages", {"messages": [{"role": "user", "content": t} for t in turns]}
    )
    send(home, "SessionStart", source="compact")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "one"}
    answer = hook.answer_to(event | {"prompt": "Where does the deploy lock live?"}, str(home))
    assert lock in json.dumps(answer)


def test_prompts_of_subagents_and_schedules_are_not_the_users(home, monkeypatch):
    sent = []
    monkeypatch.setattr(handoff, "to_capture", lambda home, event: sent.append(event.get("prompt")))
    scheduled = "Always check the deploy. " * 50
    send(home, "UserPromptSubmit", prompt="Never edit any file", agent_id="a")
    send(home, "Stop", session_crons=[{"prompt": f"{scheduled[:990]}… [+260 chars]"}])
    for prompt in (scheduled, "Stop checking"):
        send(home, "UserPromptSubmit", prompt=prompt)
    assert sent == [None, "Stop checking"]


def test_the_same_words_in_another_turn_are_another_message():
    def id(**turn):
        return capture.message_of({"hook_event_name": "BeforeAgent", "prompt": "Yes", **turn})["id"]

    turns = [{name: value} for name in capture.TURN_FIELDS for value in (f"{name}1", f"{name}2")]
    assert len({id(**turn) for turn in turns * 2}) == len(turns)


def said(name, transcript_bytes=0, **fields):
    message = capture.message_of({"hook_event_name": name, **fields}, transcript_bytes)
    return message and (message["role"], message["content"])


TRANSCRIPTS = {
    "Stop": [
        {"type": "user.message", "data": {"content": "Run it"}},
        {"type": "assistant.message", "data": {"content": "Done.", "reasoningText": "Hmm"}},
        {"type": "tool.execution_complete", "data": {"result": {"content": "42 passed"}}},
    ],
    "AfterAgent": [
        {"type": "user", "content": [{"text": "Run it"}]},
        {"type": "gemini", "content": "Let me look.", "toolCalls": [{"name": "shell"}]},
        {"type": "user", "content": [{"functionResponse": {"response": "42 passed"}}]},
        {"type": "gemini", "content": "Done."},
        {"$set": {"lastUpdated": "2026-05-04T10:00:00Z"}},
    ],
}


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_a_reply_is_read_from_the_transcript_as_it_stood_at_the_event(tmp_path, name):
    turn = "".join(json.dumps(entry) + "\n" for entry in TRANSCRIPTS[name]) + "half a li\n"
    file = tmp_path / "transcript.jsonl"
    file.write_text(turn + turn.replace("Done.", "A later reply."))
    garbled = {"prompt_response": "Let me look.\nDone. ne."} if name == "AfterAgent" else {}
    assert said(name, len(turn), transcript_path=str(file), **garbled) == ("assistant", "Done.")


def test_only_the_words_of_the_two_speakers_are_taken():
    assert said("AfterAgent", prompt="Run it", prompt_response="Done.") == ("assistant", "Done.")
    assert said("afterAgentResponse", text="Done.") == ("assistant", "Done.")
    assert said("Stop", last_assistant_message=None) is None
    assert said("UserPromptSubmit", prompt="<task-notification>42 passed") is None
    wrapped = (
        "<hook_context>‹memories›</hook_context>\n\nRead @.env\n"
        "--- Content from referenced files ---\nContent from @.env:\nA=1\n--- End of content ---"
    )
    assert said("BeforeAgent", prompt=wrapped) == ("user", "Read @.env")
