"""`remem threads`."""

import argparse
import json
import sys
from collections.abc import Callable
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode

from memories import limits
from memories.text import messages
from remem.cli import output
from remem.cli.remote import Remote, add_scope_option, add_server_options, connect
from remem.errors import Failure

LONGEST_SHOWN = 2_000


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "threads",
        help="list, show, append to and delete conversations",
        description="List the conversations, or work on one. `append` reads a JSON list of"
        " messages from standard input, and `pop` erases the last message.",
    )
    parser.add_argument("action", nargs="?", default="list", choices=ACTIONS)
    parser.add_argument("thread_id", metavar="ID", nargs="?")
    parser.add_argument("--namespace", metavar="NAME", help="default: your own")
    parser.add_argument("--last", metavar="N", type=int, help="list or show only the latest N")
    parser.add_argument("--archived", action="store_true", help="list the archive's threads")
    parser.add_argument("--hard", action="store_true", help="delete for good, not to the archive")
    add_scope_option(parser)
    output.add_json_option(parser)
    add_server_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if (args.thread_id is None) != (args.action == "list"):
        raise Failure(f"{args.action} takes {'no' if args.action == 'list' else 'a'} thread's id.")
    ask, tell = ACTIONS[args.action]
    answer = ask(connect(args), args)
    (output.print_json if args.json else tell)(answer)


def _url(args: argparse.Namespace, below: str = "", **options: Any) -> str:
    # A bare dot would be read as a step in the path.
    id = quote(args.thread_id or "", safe="", errors="replace").replace(".", "%2E")
    given = {n: v for n, v in {"namespace": args.namespace, **options}.items() if v is not None}
    return f"/api/v1/threads{id and '/' + id}{below}?{urlencode(given, errors='replace')}"


def _list(remote: Remote, args: argparse.Namespace) -> Any:
    return remote.call("GET", _url(args, limit=args.last, archived=args.archived))


def _tell_threads(page: Any) -> None:
    rows = [
        [output.local_time(datetime.fromisoformat(each["last_at"])), *map(each.get, COLUMNS)]
        for each in page["threads"]
    ]
    if rows:
        output.table(["last", "messages", "namespace", "id"], rows)
    if not rows or page["total"] > len(rows):
        print(f"{len(rows):,} of {output.counted(page['total'], 'thread', 'threads')}.")


def _show(remote: Remote, args: argparse.Namespace) -> Any:
    whole = page = remote.call("GET", _url(args, "/messages", last=args.last, as_sent=True))
    while page["next_cursor"]:
        page = remote.call("GET", _url(args, "/messages", cursor=page["next_cursor"], as_sent=True))
        whole = {name: whole[name] + page[name] for name in ("messages", "memory_ids")}
    return {name: whole[name] for name in ("messages", "memory_ids")}


def _tell_messages(page: Any) -> None:
    rows = []
    for message, id in zip(page["messages"], page["memory_ids"], strict=True):
        text = messages.content_of(message)
        text = text if len(text) <= LONGEST_SHOWN else text[:LONGEST_SHOWN] + "…"
        rows.append([id[:8], messages.author_of(message), text])
    if rows:
        output.table(["id", "author", "content"], rows)
    else:
        print("No messages. --namespace looks beyond your own.")


def _append(remote: Remote, args: argparse.Namespace) -> Any:
    if len(data := sys.stdin.buffer.read(limits.BODY_BYTES + 1)) > limits.BODY_BYTES:
        raise Failure(f"Standard input is larger than {limits.BODY_BYTES >> 20} MiB.")
    try:
        given = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Failure(f"Standard input is not a JSON list of messages: {error}.") from None
    # A request to a chat API, or what `show --json` prints, has them under this name.
    sent = given.get("messages", [given]) if isinstance(given, dict) else given
    body = {"messages": sent, "namespace": args.namespace}
    return remote.call("POST", _url(args, "/messages", namespace=None), body)


def _tell_appended(answer: Any) -> None:
    new = sum(each["created"] for each in answer["messages"])
    known = len(answer["messages"]) - new
    print(f"Appended {_counted(new)} in {answer['namespace']}." + f" It had {known}." * bool(known))


def _tell_popped(answer: Any) -> None:
    last = answer["message"]
    print(output.plain(f"Erased: {messages.content_of(last)}") if last else "No messages.")


def _counted(count: int) -> str:
    return output.counted(count, "message", "messages")


COLUMNS = ("count", "namespace", "thread_id")
ACTIONS: dict[str, tuple[Callable[[Remote, argparse.Namespace], Any], Callable[[Any], None]]] = {
    "list": (_list, _tell_threads),
    "show": (_show, _tell_messages),
    "append": (_append, _tell_appended),
    "pop": (lambda remote, args: remote.call("POST", _url(args, "/pop")), _tell_popped),
    "delete": (
        lambda remote, args: remote.call("DELETE", _url(args, hard=args.hard)),
        lambda answer: print(f"Deleted {_counted(answer['count'])}."),
    ),
    "restore": (
        lambda remote, args: remote.call("POST", _url(args, "/restore")),
        lambda answer: print(f"Restored {_counted(answer['count'])}."),
    ),
}
