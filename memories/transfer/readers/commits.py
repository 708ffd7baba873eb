"""The commit messages of a git repository, newest first."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from memories import limits
from memories.errors import Malformed
from memories.text.masking import masked
from memories.transfer.readers.source import Line, Record, Source, Values, digest_of
from memories.vocabulary import COMMIT_TAG

MOST_COMMITS = 2_000
MESSAGE_CHARS = 8_000
PATHS_IN_CONTENT = 5
# Together these keep the property `paths` under the limit for properties.
PATHS_IN_PROPERTY, PATH_BYTES = 25, 500
# A message needs two words, and one that isn't among these.
FILLER = frozenset(
    """a add added address again and another apply attempt bug bugs build bump change changelog
    changes checkpoint chore ci clean cleanup code comment comments commit create delete deps doc
    docs feat feedback few file files first fix fixed fixes fixing for format formatting from in
    init initial it lint minor misc more new of oops pr progress readme refactor release remove
    review save small some stuff style temp test tests the to try tweak tweaks typo typos up update
    updated updates upload v version via whitespace wip work""".split()  # noqa: SIM905
)

_BOT = re.compile(r"\[bot\]|[-_ ]bot$|^(dependabot|renovate|github.actions)\b", re.IGNORECASE)
# Subjects that git writes itself. A merge that was squashed or rebased has only one parent.
_AUTOMATIC = re.compile(r"(fixup|squash|amend)! |Merge (branch|remote-tracking|pull request|tag) ")
# Only trailers that keep records. Others, such as "BREAKING CHANGE:" or "Reason:", explain.
_TRAILER = re.compile(
    r"([\w-]{1,40}-(by|id|session)|reviewed-on|cc): |\(cherry picked from commit "
    r"|(fixes|closes|resolves|refs):? #\d+$|\W{0,3}generated with \[|-{3,}$",
    re.IGNORECASE,
)
# Chinese and Japanese have no spaces, so two of their characters count as a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\d_]+")


class Commit(NamedTuple):
    hash: str
    unix_time: str
    author: str
    email: str
    message: str
    paths: list[str]


def is_repository(folder: Path) -> bool:
    """The top of a working tree, or a bare repository, which a `.git` folder also is."""
    return (folder / ".git").exists() or all((folder / n).exists() for n in ("HEAD", "objects"))


def read(source: Source) -> Iterator[Record]:
    if not source.folder:
        raise Malformed("Commits are read from a repository's folder, and this is no folder.")
    most = source.max_commits or MOST_COMMITS
    for number, commit in enumerate(_log(source.folder, source.after, most + 1), 1):
        if number > most:
            source.warn(f"Only the newest {most:,} commits were read. --max-commits reads more.")
        elif _BOT.search(commit.author) or "[bot]@" in commit.email:
            source.note("Left out, as the commits of bots", commit.author)
        elif content := content_of(commit.message, commit.paths):
            yield Record(Line(number, unit="commit"), "rows", _row(commit, content))
        else:
            subject = masked(commit.message.strip()).partition("\n")[0]
            source.note("Left out, as these messages say nothing", repr(subject[:40]))


def content_of(message: str, paths: list[str]) -> str | None:
    """What a model should read of a commit, or None if its message says nothing."""
    subject, *body = (line.rstrip() for line in message.strip().split("\n"))
    kept = [line for line in body if not _TRAILER.match(line)]
    text = re.sub(r"\n{3,}", "\n\n", "\n".join([subject, *kept])).strip()
    if _AUTOMATIC.match(subject) or _says_nothing(text, paths):
        return None
    # Mask before cutting, or half of a secret would go unrecognised.
    text = masked(text)[:MESSAGE_CHARS]
    if not paths:
        return text
    more = f" and {len(paths) - PATHS_IN_CONTENT:,} more" if paths[PATHS_IN_CONTENT:] else ""
    return f"{text}\n\nFiles: {', '.join(paths[:PATHS_IN_CONTENT])}{more}"


def _says_nothing(text: str, paths: list[str]) -> bool:
    """Such as "wip", "Fix typo", "Release 1.2.0" and "Update README.md"."""
    files = {name for path in paths for name in (path, path.rpartition("/")[2])}
    words = _WORD.findall(" ".join(word for word in text.split() if word not in files).lower())
    return len(words) < 2 or FILLER.issuperset(words)


def _row(commit: Commit, content: str) -> Values:
    paths = (path for path in commit.paths if len(json.dumps(path)) <= PATH_BYTES)
    row = {
        # Not the hash, which a rebase changes.
        "import_id": digest_of(["git", commit.unix_time, commit.message.strip()]),
        "content": content,
        "kind": "episodic",
        "tags": [COMMIT_TAG],
        "source": f"commit {commit.hash[:10]}",
        "properties": {"commit": commit.hash, "paths": list(islice(paths, PATHS_IN_PROPERTY))},
    }
    if author := commit.author.strip():
        row["author"] = author[: limits.LABEL_CHARS]
    # Git accepts any date, so a wrong clock can leave none, or one in the future.
    if commit.unix_time.isdecimal() and int(commit.unix_time) <= datetime.now(UTC).timestamp():
        row["created_at"] = datetime.fromtimestamp(int(commit.unix_time), UTC).isoformat()
    return row


def _log(folder: Path, after: str | None, most: int) -> Iterator[Commit]:
    # The oldest commit of a shallow clone seems to add every file, so it gets no paths.
    is_whole = _git(folder, "rev-parse", "--is-shallow-repository").strip() == "false"
    output = _git(
        folder,
        *("-c", f"log.showRoot={is_whole}", "log", "--no-merges", f"--max-count={most}"),
        *("-z", "--format=%x00%H%x00%at%x00%aN%x00%aE%x00%B", "--name-only", "--encoding=UTF-8"),
        # The user's settings must not change the output.
        *("--no-renames", "--no-relative", "--no-show-signature", "--no-color"),
        # HEAD is missing before the first commit, and `after` may have been pruned.
        *("--ignore-missing", "HEAD", *([f"^{after}"] if after else []), "--"),
    )
    # Every value ends with a NUL. A commit is an empty value, its five fields, and its paths.
    values = iter(output.split("\0")[1:])
    for hash in values:
        unix_time, author, email, message = islice(values, 4)
        paths = [path.removeprefix("\n") for path in takewhile(bool, values)]
        yield Commit(hash, unix_time, author, email, message, paths)


def _git(folder: Path, *arguments: str) -> str:
    # Inside a git hook, these variables name the hook's repository and would override the folder.
    elsewhere = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
    variables = {name: value for name, value in os.environ.items() if name not in elsewhere}
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, env=variables)
    except OSError as error:
        raise Malformed(f"Cannot run git: {error.strerror}.") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise Malformed(f"Git cannot read it: {cause.removeprefix('fatal: ').rstrip('.')}.")
    return done.stdout.decode(errors="replace")
