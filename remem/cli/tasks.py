"""`remem tasks`."""

import argparse
import time
from datetime import UTC, datetime
from typing import Any

from remem.cli import output
from remem.cli.remote import Remote, add_server_options, connect
from remem.config import TASK_INTERVALS
from remem.errors import Failure

POLL_SECS = 0.25
# A live worker takes a run within seconds, unless it is busy with another.
SLOW_START_SECS = 30


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "tasks",
        help="list, run and pause the background tasks",
        description="List the background tasks, or act on one. It needs an admin key.",
    )
    actions = ["list", "run", "history", "pause", "resume"]
    parser.add_argument("action", nargs="?", choices=actions, default="list", help="default: list")
    parser.add_argument("task", metavar="TASK", nargs="?", help=", ".join(TASK_INTERVALS))
    parser.add_argument("--no-wait", action="store_true", help="with run: only queue it")
    output.add_json_option(parser)
    add_server_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if args.action != "list" and args.task not in TASK_INTERVALS:
        raise Failure(f"Name a task after {args.action}: {', '.join(TASK_INTERVALS)}.")
    remote = connect(args)
    if args.action == "list":
        answer = remote.get("tasks")
    elif args.action == "history":
        answer = remote.get(f"tasks/{args.task}/history")
    else:
        answer = remote.post(f"tasks/{args.task}/{args.action}")
        if args.action == "run" and not args.no_wait:
            answer = {"task": args.task, **_finished(remote, args.task, answer["run_id"])}
    if args.json:
        output.print_json(answer)
    else:
        _show(args, answer)
    if answer.get("status") == "failed":
        raise Failure(output.plain(f"{args.task} failed: {answer['error']}"))


def _finished(remote: Remote, task: str, run_id: object) -> dict[str, Any]:
    warn_at = time.monotonic() + SLOW_START_SECS
    with output.progress(task, bar_format="{desc}: {elapsed}", miniters=0) as bar:
        while True:
            history = remote.get(f"tasks/{task}/history")["history"]
            found = next((each for each in history if each["id"] == run_id), None)
            if found is None:
                raise Failure(f"The run of {task} has left its history.")
            if found["status"] not in ("queued", "running"):
                return found
            if found["status"] == "queued" and time.monotonic() > warn_at:
                output.note("Still queued. Is a worker running? Ctrl-C leaves it in the queue.")
                warn_at = float("inf")
            bar.update(0)
            time.sleep(POLL_SECS)


def _show(args: argparse.Namespace, answer: dict[str, Any]) -> None:
    if args.action == "list":
        headings = ["task", "schedule", "state", "next run", "last run", "changed", "error"]
        output.table(headings, map(_task_row, answer["tasks"]))
    elif args.action == "history":
        headings = ["started", "finished", "trigger", "status", "changed", "error"]
        output.table(headings, map(_run_row, answer["history"]))
    elif args.action != "run":
        print(f"{args.task} is {'paused' if answer['paused'] else 'on its schedule'}.")
    elif args.no_wait:
        print(f"{args.task} is queued.")
    elif answer["status"] != "failed":
        print(
            f"{args.task} succeeded, with {output.counted(answer['count'], 'change', 'changes')}."
        )


def _task_row(task: dict[str, Any]) -> list[object]:
    state = "running" if task["is_running"] else "paused" if task["is_paused"] else "idle"
    times = _time(task["next_run_ms"]), _time(task["last_run_ms"])
    return [task["name"], task["schedule"], state, *times, task["last_count"], task["last_error"]]


def _run_row(run: dict[str, Any]) -> list[object]:
    times = _time(run["started_ms"]), _time(run["run_ms"])
    return [*times, run["trigger"], run["status"], run["count"], run["error"]]


def _time(milliseconds: int | None) -> str:
    return output.local_time(
        datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds else None
    )
