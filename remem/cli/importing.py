"""`remem import`: one pass in which the server checks every row, and one in which it writes."""

import argparse
import io
import json
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from memories.errors import Malformed
from memories.transfer import readers
from memories.transfer.readers.commits import MOST_COMMITS
from memories.transfer.readers.dates import ORDERS
from remem.cli import output
from remem.cli.remote import Remote, add_scope_option, add_server_options, connect
from remem.cli.sending import Totals, in_batches, send
from remem.errors import Failure

DEFAULT_ENCODING = "utf-8-sig"
NAMESPACES_SHOWN = 30


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "import",
        help="load memories from a file, a folder or a repository",
        description="Load a Remem export, CSV, JSON, JSON Lines, Markdown notes, a git"
        " repository's commits, the sessions of Claude Code and Codex, or the export of"
        " ChatGPT, Claude, mem0, mcp-memory-service, the MCP reference server or the Rust server."
        " Every row is checked before anything is written, and importing a file twice adds"
        " nothing.",
    )
    parser.add_argument("file", metavar="FILE", help="or a folder, or - for standard input")
    parser.add_argument(
        "--format", choices=readers.READERS, help="default: what the file looks like"
    )
    parser.add_argument("--namespace", metavar="NAME", help="put everything into this namespace")
    parser.add_argument("--dry-run", action="store_true", help="check and count, and write nothing")
    parser.add_argument("--date-order", choices=ORDERS, help="how to read 01/02/2026")
    parser.add_argument("--encoding", default=DEFAULT_ENCODING, help="default: UTF-8")
    parser.add_argument(
        "--origin", metavar="PATH", help="what later imports know notes by; default: where they lie"
    )
    parser.add_argument("--after", metavar="COMMIT", help="read only the commits since this one")
    parser.add_argument(
        "--max-commits",
        metavar="N",
        type=_positive,
        help=f"read only the newest N commits (default: {MOST_COMMITS:,})",
    )
    parser.add_argument(
        "--project",
        metavar="FOLDER",
        action="append",
        default=[],
        help="repeatable: read only the sessions that started in or under this folder",
    )
    output.add_json_option(parser)
    add_scope_option(parser)
    add_server_options(parser)
    parser.set_defaults(run=run)


def _positive(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 10**9):
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 999,999,999")
    return int(text)


def import_path(
    remote: Remote,
    path: Path,
    *,
    format: str,
    namespace: str,
    after: str | None = None,
    projects: Sequence[Path] = (),
) -> Totals:
    """For background work: one pass without a check first, and no output."""
    with _opened(str(path), DEFAULT_ENCODING) as file:
        source = readers.Source(file, str(path), path=path, after=after)
        source.projects = [folder.resolve() for folder in projects]
        try:
            return send(remote, in_batches(readers.read(source, format), namespace), dry_run=False)
        except Malformed as error:
            raise Failure(output.plain(f"{path}: {error.detail}")) from None


def run(args: argparse.Namespace) -> None:
    with _opened(args.file, args.encoding) as file:
        remote = connect(args)
        source = readers.Source(file, args.file, args.date_order, origin=args.origin)
        source.path = _lasting(args.file)
        source.after, source.max_commits = args.after, args.max_commits
        source.projects = [Path(folder).resolve() for folder in args.project]
        source.own_namespace = cache(lambda: args.namespace or _own_namespace(remote))
        aftermath = "Nothing was imported."
        try:
            format = args.format or readers.recognise(source)
            totals = _check(remote, source, format, args.namespace)
            if not args.dry_run:
                aftermath = "Run the import again to go on from where it stopped."
                batches = in_batches(readers.read(source, format), args.namespace)
                with output.progress("Importing", totals.records) as bar:
                    totals = send(remote, batches, dry_run=False, sent=bar.update)
        except Malformed as error:
            where = "," if error.detail.startswith(("line ", "conversation ", "commit ")) else ":"
            raise Failure(output.plain(f"{args.file}{where} {error.detail} {aftermath}")) from None
        except Failure as failure:
            raise Failure(f"{failure} {aftermath}") from None
        except KeyboardInterrupt:
            output.note(f"Interrupted. {aftermath}")
            raise
    for warning in source.warnings:
        output.note(f"warning: {warning}")
    if args.json:
        warnings = [*source.warnings, *source.notes()]
        output.print_json(_summary(totals, format, args.dry_run, warnings))
    else:
        _report(totals, format, args.dry_run, source.notes())


def _lasting(name: str) -> Path | None:
    """The path, unless it is only that of a pipe."""
    path = Path(name)
    is_stream = name == "-" or name.startswith(("/dev/stdin", "/dev/fd/"))
    return path if not is_stream and (path.is_file() or path.is_dir()) else None


def _check(remote: Remote, source: readers.Source, format: str, namespace: str | None) -> Totals:
    """The bar counts rows, unless the reader reports how far it is in bytes."""
    with output.progress("Checking") as bar:

        def report(done: int, total: int) -> None:
            bar.total, bar.unit, bar.unit_scale = total, "B", True
            bar.update(done - bar.n)

        def sent(count: int) -> None:
            bar.update(0 if bar.total else count)

        source.report, unwatched = report, source.report
        totals = send(
            remote, in_batches(readers.read(source, format), namespace), dry_run=True, sent=sent
        )
        source.report = unwatched
    return totals


def _own_namespace(remote: Remote) -> str:
    """Where the server would put a row that names no namespace."""
    trial = {"dry_run": True, "rows": [{"import_id": "trial", "content": "trial"}]}
    return str(remote.post("import", json.dumps(trial).encode())["namespaces"][0]["name"])


@contextmanager
def _opened(name: str, encoding: str) -> Iterator[io.TextIOWrapper]:
    with ExitStack() as stack:
        try:
            raw: IO[bytes] = sys.stdin.buffer if name == "-" else io.BytesIO()
            if name != "-" and not (name and Path(name).is_dir()):
                raw = stack.enter_context(Path(name).open("rb"))
            if not raw.seekable():
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(raw, copy)
                raw = copy
            text = io.TextIOWrapper(raw, encoding, "surrogateescape")
        except OSError as error:
            raise Failure(output.plain(f"Cannot read {name}: {error.strerror}.")) from None
        except LookupError:
            raise Failure(output.plain(f"--encoding: {encoding} is not known.")) from None
        yield text


def _summary(totals: Totals, format: str, dry_run: bool, warnings: list[str]) -> dict[str, Any]:
    return {
        "format": format,
        "dry_run": dry_run,
        "added": totals.added.total(),
        "skipped": totals.skipped.total(),
        "namespaces": [
            {"name": name, "added": count, "skipped": totals.skipped[name]}
            for name, count in sorted(totals.added.items())
        ],
        "connections": dict(totals.connections),
        **({"changes": dict(totals.changes)} if totals.changes else {}),
        "warnings": warnings,
    }


def _report(totals: Totals, format: str, dry_run: bool, notes: list[str]) -> None:
    what = output.counted(totals.added.total())
    if connections := totals.connections["added"]:
        what += f" and {output.counted(connections, 'connection', 'connections')}"
    print(f"{'Would import' if dry_run else 'Imported'} {what} (format: {format}).")
    if changes := [f"{count:,} {change}" for change, count in totals.changes.items() if count]:
        print(f"Of those imported before{', would be' if dry_run else ''}: {', '.join(changes)}.")
    for note in notes:
        print(output.plain(note))
    if not totals.added:
        return
    names = [name for name, _ in totals.added.most_common()]
    print()
    output.table(
        ["namespace", "new", "there already"],
        ([n, f"{totals.added[n]:,}", f"{totals.skipped[n]:,}"] for n in names[:NAMESPACES_SHOWN]),
    )
    if len(names) > NAMESPACES_SHOWN:
        print(f"and {len(names) - NAMESPACES_SHOWN:,} more, which --json lists")
    if not dry_run:
        print(f'\nTry: remem recall "your question" --namespace {shlex.quote(names[0])}')
