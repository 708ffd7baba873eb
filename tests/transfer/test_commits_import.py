import os
import subprocess

import pytest

from memories.transfer.readers import commits
from memories.vocabulary import COMMIT_TAG

DECISION = "Cap retries at seven\n\nAn eighth attempt trips the upstream's limiter."


def git(folder, *arguments, author="Ann", date="2026-01-05T10:00:00+01:00"):
    variables = {"PATH": os.environ["PATH"], "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    identity = ("-c", f"user.name={author}", "-c", "user.email=ann@example.com")
    return subprocess.check_output(
        ["git", *identity, *arguments], cwd=folder, env=variables
    ).decode()


def commit(folder, message, *paths, **options):
    for path in paths:
        (folder / path).write_text(message)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--allow-empty-message", "-m", message, **options)
    return git(folder, "rev-parse", "HEAD").strip()


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "--initial-branch=main", "repo")
    return tmp_path / "repo"


def test_commits_arrive_newest_first_without_merges_and_bots(transfer, repo):
    assert transfer.load(repo)["added"] == 0
    hash = commit(repo, f"{DECISION}\n\nSigned-off-by: Ann <ann@example.com>", "retry é.py", "b.py")
    git(repo, "switch", "--create", "side")
    commit(repo, "Raise urllib3 to the newest version", "lock", author="dependabot[bot]")
    commit(repo, "", date="2026-01-06T09:00")
    commit(repo, "Connect to postgres://ann:Tr0ub4dor9x@db.shop.io/shop", date="2026-01-06T10:00")
    git(repo, "switch", "main")
    git(repo, "merge", "--no-ff", "side", "-m", "Bring in the side branch")

    summary = transfer.load(repo)
    assert summary["format"] == "git" and "bots: dependabot[bot]" in " ".join(summary["warnings"])
    newest, oldest = transfer.memories()
    assert newest["content"] == "Connect to postgres://ann:[masked]@db.shop.io/shop"
    assert {
        "content": f"{DECISION}\n\nFiles: b.py, retry é.py",
        "author": "Ann",
        "created_at": "2026-01-05T09:00:00Z",
        "tags": [COMMIT_TAG],
        "properties": {"commit": hash, "paths": ["b.py", "retry é.py"]},
        "memory_type": "long_term",
        "auto_forget": False,
        "keep_apart": True,
    }.items() <= oldest.items()


def test_later_imports_add_only_new_commits_also_after_a_rebase(transfer, repo):
    first = commit(repo, "Store prices in cents", "a.py")
    commit(repo, DECISION, "b.py")
    summary = transfer.load(repo, "--max-commits", "1")
    assert summary["added"] == 1 and "newest 1 commits" in summary["warnings"][0]
    git(repo, "commit", "--amend", "--no-edit", author="Bo")
    commit(repo, "Send receipts from a queue")
    summary = transfer.load(repo, "--after", first)
    assert (summary["added"], summary["skipped"]) == (1, 1)
    assert transfer.load(repo, "--after", "0" * 40)["added"] == 1


def test_a_repository_of_notes_gives_its_notes_unless_commits_are_asked_for(transfer, repo):
    commit(repo, DECISION, "Retries.md")
    summary = transfer.load(repo)
    assert summary["format"] == "markdown" and "--format git" in summary["warnings"][0]
    assert transfer.load(repo, "--format", "git")["added"] == 1
    assert transfer.load(repo / ".git")["skipped"] == 1
    assert "not a git repository" in transfer.refusal(repo.parent, "--format", "git")


def test_a_shallow_clone_does_not_claim_that_its_oldest_commit_touched_everything(transfer, repo):
    commit(repo, "Store prices in cents", "a.py")
    commit(repo, DECISION, "b.py")
    git(repo.parent, "clone", "--depth=1", repo.as_uri(), "clone")
    transfer.load(repo.parent / "clone")
    assert [memory["content"] for memory in transfer.memories()] == [DECISION]


@pytest.mark.parametrize(
    "message",
    [
        *("wip", "Fix typo.", "chore: release v1.2.0", "Update setup.py", "更新", "asdf"),
        *("fixup! Cap retries at seven", "Merge branch 'side'", "Fix\n\nCloses #12"),
    ],
)
def test_a_message_that_says_nothing_stays_out(message):
    assert commits.content_of(message, ["src/setup.py"]) is None


@pytest.mark.parametrize(
    "message",
    [
        "Use Postgres",
        "価格を整数で保存する",
        "wip\n\nBREAKING CHANGE: ids are text\nReason: sharding",
    ],
)
def test_a_message_that_says_something_is_kept_whole(message):
    content = commits.content_of(f"{message}\nCo-Authored-By: Bo <bo@example.com>", list("abcdefg"))
    assert content == f"{message}\n\nFiles: a, b, c, d, e and 2 more"
