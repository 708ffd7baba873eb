"""`remem hook`, against the shared server as one that is elsewhere."""

import json
import socket
import subprocess
import sys

import pytest

from remem.coding import hook

FACT = "The shop deploys to Frankfurt."
QUESTION = "Where does the shop deploy?"


@pytest.fixture
def remote(desk, remote):
    """The project is set up, and knows one fact."""
    desk.setup("claude-code", "--namespace", remote.namespace)
    remote.post("memories/remember", {"content": FACT})
    return remote


def answer(desk, name, client="claude-code", **fields):
    event = {"hook_event_name": name, "session_id": "one", **fields}
    return hook.answer_to(event, str(desk.record.parent), client=client)


def context(desk, name, **fields):
    return answer(desk, name, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")


def test_the_key_is_kept_for_its_owner_alone_and_outside_the_project(desk, remote):
    assert not any(remote.key.encode() in text for text in desk.files().values() if text)
    record = desk.record
    assert remote.key in record.read_text() and record.stat().st_mode & 0o077 == 0


def test_a_key_without_the_grant_is_refused_before_any_file_changes(desk, remote):
    before = desk.files()
    assert "no grant" in desk.run("setup", "gemini", "--namespace", "another").err
    assert desk.files() == before


def test_each_client_gets_the_context_in_its_own_form(desk, remote):
    for name in ("SessionStart", "UserPromptSubmit", "BeforeAgent"):
        [(key, said)] = answer(desk, name, session_id=name, prompt=QUESTION).items()
        assert (key, said["hookEventName"]) == ("hookSpecificOutput", name)
        assert said["additionalContext"].count(FACT) == 1
    vscode = answer(desk, "SessionStart", "vscode")
    assert FACT in vscode["additionalContext"] == vscode["hookSpecificOutput"]["additionalContext"]
    assert FACT in answer(desk, "sessionStart", "cursor")["additional_context"]
    assert answer(desk, "beforeSubmitPrompt", "cursor", prompt="Where?") == {"continue": True}
    assert answer(desk, "Stop") == answer(desk, "UserPromptSubmit", prompt=" ") == {}


def test_a_session_gets_a_memory_once_until_it_compacts_or_clears(desk, remote):
    assert FACT in context(desk, "SessionStart", source="startup")
    assert context(desk, "UserPromptSubmit", prompt=QUESTION) == ""
    assert context(desk, "SessionStart", source="resume") == ""
    for source in ("compact", "clear"):
        assert FACT in context(desk, "SessionStart", source=source)
    assert answer(desk, "PreCompact", "vscode") == {}
    assert FACT in context(desk, "UserPromptSubmit", client="vscode", prompt="ok")
    assert not list(desk.record.parent.glob("sessions/*"))


def test_what_a_subagent_is_given_does_not_count_for_its_parent(desk, remote):
    assert FACT in context(desk, "UserPromptSubmit", prompt=QUESTION, agent_id="a")
    assert FACT in context(desk, "UserPromptSubmit", prompt=QUESTION)


def test_gemini_starts_over_when_its_transcript_shows_a_compaction(desk, remote):
    transcript = desk.write("chat.jsonl", "")
    gemini = {"client": "gemini", "transcript_path": str(transcript), "prompt": "ok"}
    assert FACT in context(desk, "SessionStart", **gemini)
    assert context(desk, "BeforeAgent", **gemini) == ""
    transcript.write_text(
        '{"type":"gemini","content":[{"text":"Got it. Thanks for the additional context!"}]}\n'
    )
    assert FACT in context(desk, "BeforeAgent", **gemini)
    assert context(desk, "BeforeAgent", **gemini) == ""
    assert FACT in context(desk, "SessionStart", source="resume", **gemini)


def test_gemini_gets_nothing_that_it_would_escape(desk, remote):
    assert "less-than" not in context(desk, "SessionStart", client="gemini")
    remote.post("memories/remember", {"content": "Handlers return Result<Cart> in a <b> if n > 0."})
    text = context(desk, "SessionStart", client="gemini")
    assert "Result‹Cart› in a ‹b› if n › 0" in text and "less-than" in text
    assert not {"<", ">"} & set(text)


def test_a_start_fills_what_the_client_takes_or_the_budget_that_was_set(desk, remote):
    notes = [f"Clé {n}: the café service {n * 7919:x} listens on port {n}." for n in range(250)]
    remote.post("memories/batch", {"memories": [{"content": note} for note in notes]})
    assert 9_000 < len(context(desk, "SessionStart").encode()) <= 10_000
    assert len(context(desk, "SessionStart", client="gemini").encode()) > 10_000
    answer(desk, "PreCompact")
    both = context(desk, "UserPromptSubmit", prompt=QUESTION)
    assert both.count(FACT) == 1 and 9_000 < len(both.encode()) <= 10_000
    desk.setup("claude-code", "--start-tokens", "300", "--prompt-tokens", "200")
    desk.setup("codex")
    assert 0 < len(context(desk, "SessionStart")) < 1_200
    steps = " ".join(f"Step {n} of the rollback restores table {n * 31}." for n in range(60))
    remote.post("memories/remember", {"content": steps})
    assert (
        0 < len(context(desk, "UserPromptSubmit", prompt="What does the rollback restore?")) < 800
    )


def test_of_a_worktrees_hook_and_the_main_checkouts_only_one_gives_the_context(desk, remote):
    desk.commit("wip")
    desk.git("worktree", "add", worktree := desk.home / "feature")
    desk.setup("claude-code", "--capture", "--no-history", folder=worktree)
    given = [desk.hook("SessionStart", folder=each).stdout for each in (desk.project, worktree)]
    assert "".join(given).count(FACT) == 1


def test_claude_codes_hook_does_nothing_when_cursor_runs_it(desk, remote):
    event = {"hook_event_name": "beforeSubmitPrompt", "cursor_version": "3", "prompt": "Hello"}
    for client in ("claude-code", ""):
        assert answer(desk, "sessionStart", client, cursor_version="3") == {}
        hook.answer_to(event, str(desk.record.parent), client=client, capture=True)
    assert [file.name for file in desk.record.parent.iterdir()] == ["project.json"]


def test_a_long_paste_with_stray_bytes_still_gets_an_answer(desk, remote):
    prompt = f"\0\ud83d{'log line ' * 5_000}\nWhere does the shop deploy? To Frankfurt?"
    assert FACT in json.dumps(answer(desk, "UserPromptSubmit", prompt=prompt))


@pytest.mark.parametrize(
    ("flags", "given"),
    [
        ([], "not JSON"),
        ([], "[]"),
        (["--project", "gone"], '{"hook_event_name": "Stop"}'),
        (["--unknown"], "{}"),
    ],
)
def test_a_failure_is_one_line_and_blocks_nothing(desk, flags, given):
    command = [sys.executable, "-P", "-m", "remem", "hook", *flags]
    done = subprocess.run(command, input=given, env=desk.env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (0, "", 1)


def test_a_server_that_never_answers_blocks_nothing(desk, remote):
    record = desk.record
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        record.write_text(record.read_text().replace(remote.url, url))
        done = desk.hook("SessionStart")
    assert done.stdout == "" and "No answer in time" in done.stderr
    # The session's next prompt makes up for it, once.
    record.write_text(record.read_text().replace(url, remote.url))
    assert FACT in context(desk, "UserPromptSubmit", prompt="Hello")
    assert context(desk, "UserPromptSubmit", prompt="Hello") == ""
