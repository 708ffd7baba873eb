"""What `remem setup` and later sessions import of a project's past."""

import json
import uuid

from remem import datadir
from tests.support.server import wait_for

DECISION = "Round prices half to even, because the tax office rejects our totals otherwise"


def imported(desk, remote):
    """Everything in the project's namespace, once the import has ended."""
    with datadir.locked(desk.record.with_name("history.lock")):
        return sorted(each["content"] for each in remote.get("memories?limit=100")["memories"])


def test_setup_imports_the_commits_and_each_session_the_new_ones(desk, remote):
    desk.commit(DECISION)
    assert "in the background" in desk.setup("claude-code", "--namespace", remote.namespace)
    assert imported(desk, remote) == [DECISION]
    prompt = "The tax totals of prices are off. How do we round?"
    assert DECISION in wait_for(lambda: desk.hook("UserPromptSubmit", prompt=prompt).stdout)

    worktree = desk.home / "feature"
    desk.git("worktree", "add", worktree)
    desk.commit("Ship parcels by rail", worktree)
    done = desk.hook("SessionStart", session_id="two", cwd=str(worktree))
    assert "Round prices" not in done.stdout
    assert imported(desk, remote) == [DECISION, "Ship parcels by rail"]

    other = desk.home / "other"
    other.mkdir()
    desk.commit("Belongs to another repository", other)
    desk.hook("SessionStart", cwd=str(other))
    assert len(imported(desk, remote)) == 2


def test_no_history_holds_until_it_is_asked_for(desk, remote):
    desk.commit(DECISION)
    desk.setup("claude-code", "--namespace", remote.namespace, "--no-history")
    assert "background" not in desk.setup("codex")
    desk.hook("SessionStart")
    assert imported(desk, remote) == []
    desk.setup("codex", "--history")
    assert imported(desk, remote) == [DECISION]


def past_session(desk, folder, words):
    session, turn = str(uuid.uuid4()), str(uuid.uuid4())
    entry = {"type": "user", "sessionId": session, "promptId": turn, "cwd": str(folder)}
    entry |= {"timestamp": "2026-05-04T10:00:00Z", "message": {"role": "user", "content": words}}
    file = desk.home / f".claude/projects/any/{session}.jsonl"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(entry) + "\n")
    return {"session_id": session, "prompt_id": turn, "prompt": words}


def test_capture_brings_in_this_projects_past_sessions_once(desk, remote):
    turn = past_session(desk, desk.project / "api", "We chose Stripe for the payments")
    past_session(desk, desk.home / "other", "This is about another project")
    desk.setup("claude-code", "--namespace", remote.namespace)
    assert imported(desk, remote) == []
    assert "past sessions" in desk.setup("claude-code", "--capture")
    assert imported(desk, remote) == [turn["prompt"]]

    past_session(desk, desk.project, "This came after the import")
    assert "past sessions" not in desk.setup("codex", "--capture")
    desk.hook("UserPromptSubmit", **turn)
    desk.hook("Stop", session_id=turn["session_id"], last_assistant_message="Noted that.")
    wait_for(lambda: "Noted that." in imported(desk, remote), 300)
    assert imported(desk, remote) == ["Noted that.", turn["prompt"]]
