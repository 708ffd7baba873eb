"""`remem setup` and `remem hook`."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from remem import bootstrap, config, datadir
from remem.cli import detached, local, output
from remem.cli.remote import add_server_options, connect
from remem.coding import handoff, history, hook, repository
from remem.coding.clients import CLIENTS, Wiring
from remem.coding.edits import Edit
from remem.coding.project import Project
from remem.errors import Failure

MOST_TOKENS = 100_000


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "setup",
        help="give a coding agent a memory of the project in this folder",
        description="Add Remem's tools and hooks to a client's own files, with a namespace for the"
        " project in this folder.",
    )
    parser.add_argument("client", metavar="CLIENT", choices=CLIENTS, help=", ".join(CLIENTS))
    parser.add_argument(
        "--capture",
        action="store_true",
        help="also store what you and the assistant say, and past sessions, with secrets masked",
    )
    parser.add_argument(
        "--history",
        action=argparse.BooleanOptionalAction,
        help="import the repository's commit messages, in the background (default: yes)",
    )
    parser.add_argument(
        "--namespace", dest="scope", metavar="NAME", help="default: one for the whole repository"
    )
    for flag, when, default in (
        ("--start-tokens", "when a session starts", hook.START_TOKENS),
        ("--prompt-tokens", "with each prompt", hook.PROMPT_TOKENS),
    ):
        help = f"the most to give {when}, within the client's own limit (default: {default:,})"
        parser.add_argument(flag, metavar="N", type=_tokens, help=help)
    parser.add_argument("--dry-run", action="store_true", help="show the changes, and make none")
    parser.add_argument("--undo", action="store_true", help="take Remem out of the client's files")
    add_server_options(parser)
    parser.set_defaults(run=run)

    parser = subparsers.add_parser(
        "hook",
        help="answer a coding agent's hook",
        description="Read a hook's JSON on stdin, and print the context for it. `remem setup`"
        " installs it. Whatever fails, it exits with 0 within two seconds.",
    )
    parser.add_argument(
        "--project",
        metavar="FOLDER",
        help="the project's record in the data folder (default: that of this folder)",
    )
    parser.add_argument("--client", help="the client whose files name this hook")
    parser.add_argument("--capture", action="store_true", help="also store the prompt or reply")
    parser.set_defaults(run=run_hook)


def _tokens(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= MOST_TOKENS):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {MOST_TOKENS:,}")
    return int(text)


def run_hook(args: argparse.Namespace) -> int:
    flags = ["--project", args.project or "", "--client", args.client or ""]
    return hook.main([*flags, *(["--capture"] if args.capture else [])])


def run(args: argparse.Namespace) -> None:
    config.apply_flags(config=args.config, data_dir=args.data_dir)
    os.environ.pop("DATABASE_URL", None)  # in a project's shell it is the project's
    loaded, client = bootstrap.load_config(), CLIENTS[args.client]
    project = Project.at(Path.cwd(), loaded, args.scope)
    folder = Path.cwd() if client.per_project else Path(project.folder)
    if not args.undo:
        _choose(project, args, loaded)
    wiring = Wiring(project, args.client, folder, args.capture)
    edits = [
        Edit.plan(file, entries.take if args.undo else entries.put, loaded.data_dir.absolute())
        for file, entries in client.files(wiring).items()
    ]
    edits = [edit for edit in edits if edit.changes]
    if args.dry_run:
        print(output.inert("\n".join(edit.diff() for edit in edits)) or "Nothing would change.")
    elif args.undo:
        _undo(wiring, edits)
    else:
        _install(wiring, edits, loaded)


def _choose(project: Project, args: argparse.Namespace, loaded: config.Config) -> None:
    """The project's namespace, server and settings, which all its clients share."""
    from memories.access import NAME, NAME_RULE

    per_project = CLIENTS[args.client].per_project
    if args.capture and not per_project:
        raise Failure(f"{args.client} has no hooks, so it can't capture. Leave --capture out.")
    if per_project and Path(project.folder) == Path.home().resolve():
        raise Failure("These files would apply to every project. Run this in a project's folder.")
    if args.scope is not None and not NAME.fullmatch(args.scope):
        raise Failure(f"--namespace must be {NAME_RULE}.")
    project.namespace = args.scope or project.namespace
    project.start_tokens = args.start_tokens or project.start_tokens
    project.prompt_tokens = args.prompt_tokens or project.prompt_tokens
    project.history = project.history is not False if args.history is None else args.history
    if args.capture:
        project.transcripts = [str(folder) for folder in history.transcript_folders()]
    project.adopt(loaded)
    if args.url or os.environ.get("REMEM_SERVER_URL", "").strip():
        project.key = os.environ.get("REMEM_API_KEY", "").strip()
        if not project.key:
            raise Failure("With a server's URL, set REMEM_API_KEY to a key for it.")
        project.url = connect(args).url
    elif dropped := sorted(detached.variables(loaded).keys() - project.variables.keys()):
        output.note(
            f"warning: setup records no secrets, so a server that it or a client starts won't have"
            f" {', '.join(dropped)}."
        )


def _install(wiring: Wiring, edits: list[Edit], loaded: config.Config) -> None:
    project = wiring.project
    has_commits = bool(project.history and repository.checkout_of(wiring.folder))
    has_sessions = wiring.capture and history.awaits_transcripts(project)
    _prepare(project, loaded, start_server=has_commits or has_sessions)
    clients = project.clients_in(wiring.folder)
    clients[:] = sorted({*clients, wiring.client})
    with _writing():
        project.save()
        _apply(edits, wiring.folder)
        if has_commits or has_sessions:
            handoff.to_history(
                str(project.home), str(wiring.folder), start_server=False, queue=True
            )

    if not edits:
        print("The client's files are up to date.")
    print(f"This project's memories go to the namespace {project.namespace}.")
    if has_commits:
        print("Its commit messages are imported in the background, the newest first.")
    if wiring.capture:
        past = ", with this project's past sessions" if has_sessions else ""
        print(f"What you and the assistant say is stored there too{past}.")
    if not project.url:
        print("`remem open` shows the memories in your browser.")
    print(CLIENTS[wiring.client].next_step)


def _prepare(project: Project, loaded: config.Config, *, start_server: bool) -> None:
    """Have a key that works, while there is someone to tell if that fails."""
    datadir.create(loaded.data_dir)
    project.enter()
    if not project.url:
        if sys.stderr.isatty() and not local.announced(loaded):
            print("Starting Remem ...", file=sys.stderr)
        if start_server:
            try:
                project.connect()
            except Failure as failure:
                output.note(f"warning: {failure} The import waits for the next session.")
        project.key_file = str(project.local_key())
    if project.url or local.announced(loaded):
        project.connect().post("memories/context", {})


def _undo(wiring: Wiring, edits: list[Edit]) -> None:
    project = wiring.project
    with _writing():
        _apply(edits, wiring.folder)
        if wiring.client in (clients := project.clients_in(wiring.folder)):
            clients.remove(wiring.client)
            project.save()
            if not (project.clients or project.elsewhere):
                shutil.rmtree(project.home, ignore_errors=True)  # a capture may be writing there
    kept = f"The memories stay, in the namespace {project.namespace}."
    print(kept if edits else f"Remem is not set up for {wiring.client} here.")


def _apply(edits: list[Edit], folder: Path) -> None:
    for edit in edits:
        edit.apply()
        verb = "Removed" if edit.new is None else "Created" if edit.old is None else "Changed"
        print(verb, output.plain(edit.file).removeprefix(f"{folder}/"))
    for edit in reversed(edits):
        edit.remove_folders()


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(f"Cannot write {error.filename}: {error.strerror}.") from None
