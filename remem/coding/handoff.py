"""Passes slow work from a hook to a project's two background processes, `capture` and `history`.

A project has one of each at most, and only while there is work. The hook imports this module, so
it loads nothing slow until it has to start one.
"""

import fcntl
import json
import os
import sys
import time

# In the project's folder in the data folder.
LOG = "hook.log"
PIPE, PIPE_LOCK = "capture.pipe", "pipe.lock"
OUTBOX = "outbox"
HISTORY_LOCK = "history.lock"


def to_capture(home: str, event: dict) -> None:
    """Send the event through a named pipe, so that no secret in it reaches the disk.

    An empty event only makes sure that the process runs, to deliver what is in the outbox.
    """
    try:  # a reply may be read from the transcript, which has grown by then
        size = os.stat(event.get("transcript_path") or "").st_size
    except OSError:
        size = 0
    with open(os.path.join(home, PIPE_LOCK), "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        line = json.dumps({"event": event, "time_ns": time.time_ns(), "transcript_bytes": size})
        with open(_open_pipe(home), "w") as pipe:
            pipe.write(f"\n{line}\n")  # the first break ends a line that a killed hook left open


def _open_pipe(home: str) -> int:
    """Its end for writing. If nothing reads the other end, start the process that does."""
    path = os.path.join(home, PIPE)
    if not os.path.exists(path):
        os.mkfifo(path, 0o600)
    try:
        writer = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        from contextlib import suppress

        reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        writer = os.open(path, os.O_WRONLY)
        os.set_blocking(reader, True)
        # Room for a long paste, so that the hook needn't wait for the process to start.
        with suppress(AttributeError, OSError):  # only Linux can
            fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1 << 20)
        _start("capture", home, (reader, writer))
        os.close(reader)
    os.set_blocking(writer, True)
    return writer


def to_history(home: str, folder: str, *, start_server: bool, queue: bool = False) -> None:
    """Import what is new in this folder's history. If an import runs, only `queue` adds one."""
    with open(os.path.join(home, HISTORY_LOCK), "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not queue:
                return
        _start("history", home, (lock.fileno(),), folder, "start" if start_server else "")


def log(message: object) -> None:
    """For the background processes, whose output goes to `LOG`."""
    print(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), message, file=sys.stderr, flush=True)


def _start(module: str, home: str, descriptors: tuple[int, ...], *more: str) -> None:
    import subprocess

    arguments = [os.path.abspath(home), *map(str, descriptors), *more]
    with open(os.path.join(home, LOG), "ab") as output:
        subprocess.Popen(
            [sys.executable, "-P", "-m", f"remem.coding.{module}", *arguments],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=descriptors,
            start_new_session=True,
        )
