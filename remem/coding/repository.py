"""Finding a folder's git repository and its worktrees. This reads git's files, and runs no git."""

import os
from contextlib import suppress
from pathlib import Path


def parents_below_home(folder: Path) -> list[Path]:
    """The folder and its parents. The home folder holds every project, so it counts as none."""
    home = Path.home().resolve()
    return [each for each in (folder, *folder.parents) if not home.is_relative_to(each)]


def checkout_of(folder: Path) -> Path | None:
    """The top of the working tree that holds this folder."""
    # `Path.exists` would raise in a folder that this user may not enter, as under `sudo -u`.
    return next((f for f in parents_below_home(folder) if os.access(f / ".git", os.F_OK)), None)


def root_of(folder: Path) -> Path | None:
    """The repository's main checkout, which is the same from every worktree and subfolder."""
    if not (checkout := checkout_of(folder)):
        return None
    shared = _shared_git_folder(checkout)
    if not shared:
        return checkout
    # A bare repository has no main checkout, so `shop.git` itself stands for one.
    return shared.parent if shared.name.startswith(".") else shared


def worktrees_of(root: Path) -> list[Path]:
    """The worktrees that were added to a repository, without its main checkout."""
    found = []
    for pattern in ("worktrees/*/gitdir", ".*/worktrees/*/gitdir"):
        for file in sorted(root.glob(pattern)):
            with suppress(OSError, ValueError):
                found.append((file.parent / file.read_text().strip()).resolve().parent)
    return found


def _shared_git_folder(checkout: Path) -> Path | None:
    """In a worktree, `.git` is a file that leads to the repository's own git folder."""
    try:
        private = checkout / (checkout / ".git").read_text().removeprefix("gitdir:").strip()
        return (private / (private / "commondir").read_text().strip()).resolve()
    except (OSError, ValueError):  # the main checkout, or a submodule
        return None
