import shutil

import pytest
import zstandard

from memories.text import capture
from tests.support.samples import IMPORTS, rows

FOLDER = IMPORTS.parent / "transcripts"
CLAUDE, CODEX = FOLDER / "claude-code.jsonl", FOLDER / "codex.jsonl"
FIRST = [
    ("user", "Why do uploads time out?"),
    ("user", "Look at the proxy too."),
    ("assistant", "The proxy allows only five seconds."),
    ("user", "/deploy to staging"),
]
SECOND = [
    ("user", "Which feed format do we use?"),
    ("assistant", "Atom."),
    ("user", "Keep it so."),
    ("assistant", "I will."),
]


def said(api, thread_id):
    return [(message["role"], message["content"]) for message in api.messages(thread_id)]


def test_a_folder_gives_each_sessions_prompts_and_final_replies_with_their_times(api, transfer):
    summary = transfer.load(FOLDER)
    assert (summary["format"], summary["warnings"]) == ("transcripts", [])
    assert (said(api, "first"), said(api, "second")) == (FIRST, SECOND)
    times = {memory["content"]: memory["created_at"] for memory in transfer.memories()}
    assert times["Atom."] == "2026-01-06T10:00:05Z"
    assert [transfer.load(file)["skipped"] for file in (CLAUDE, CODEX)] == [4, 4]


def test_an_import_and_capture_never_double_each_other(api, transfer):
    def captured(role, text, turn):
        body = {"messages": [capture.message(role, text, turn)], "source": "remem hook"}
        api.ok("POST", "threads/second/messages", body)

    captured(*SECOND[0], "t1")
    captured(*SECOND[1], "an id that the file doesn't have")
    assert transfer.load(CODEX)["added"] == 2
    captured(*SECOND[3], "t2")
    assert said(api, "second") == SECOND


def test_a_fork_adds_only_its_own_turns_and_a_subagent_nothing(api, transfer):
    transfer.load(CODEX)
    fork = CODEX.read_text().replace('"second"', '"fork"').replace("I will.", "Agreed.")
    assert transfer.load(fork.replace('"cli"', '{"subagent":"review"}'))["added"] == 0
    transfer.load(fork)
    assert said(api, "fork") == [("assistant", "Agreed.")]


def test_a_fork_of_claude_code_is_known_though_it_rewrites_its_prompts_ids(transfer):
    transfer.load(CLAUDE)
    fork = CLAUDE.read_text().replace('"first"', '"fork"')
    fork = fork.replace('"promptId":', '"promptId":"new","turnPromptId":')
    assert transfer.load(fork)["added"] == 0


def test_only_a_projects_sessions_are_read_also_if_compressed(api, transfer, tmp_path):
    shutil.copy(CLAUDE, tmp_path)
    (tmp_path / "MEMORY.md").write_text("A note")
    (tmp_path / "old.jsonl.zst").write_bytes(zstandard.compress(CODEX.read_bytes()))
    (tmp_path / "bad.jsonl.zst").write_bytes(b"damaged")
    summary = transfer.load(tmp_path, "--project", "/home/ann/blog", "--project", "/home/ann/sh")
    assert (summary["added"], said(api, "second")) == (4, SECOND)
    assert summary["warnings"] == ["Skipped, as they can't be read: bad.jsonl.zst."]


@pytest.mark.parametrize(
    "bad", [b'{"type":"us', b"\xff\0", b"[1]", b'{"type":"user"}', b"[" * 9999]
)
def test_a_line_that_cannot_be_read_is_named_and_the_rest_is_imported(transfer, bad):
    summary = transfer.load(bad + b"\n" + CLAUDE.read_bytes() + bad)
    assert summary["added"] == 4
    assert summary["warnings"] == ["Skipped, as they can't be read: line 1, line 16."]


def test_secrets_are_masked():
    text = CODEX.read_text().replace("Atom.", "It is at postgres://ann:Tr0ub4dor9x@db.shop.io/feed")
    assert rows(text)[1]["message"]["content"] == "It is at postgres://ann:[masked]@db.shop.io/feed"


def test_a_session_that_was_saved_in_another_way_is_not_taken_for_rows(transfer):
    as_list = f"[{','.join(CLAUDE.read_text().splitlines())}]"
    assert "not one JSON object to a line" in transfer.refusal(as_list)


def test_rows_with_a_session_id_stay_rows(transfer):
    row = '{"type": "user", "sessionId": "s", "content": "Tea"}'
    assert transfer.load(row)["format"] == "jsonl"
    assert "not a session file" in transfer.refusal(row, "--format", "transcripts")
