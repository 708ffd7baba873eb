"""What a hook leaves to a process of its own: starting the server, and capturing a turn."""

import fcntl
import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from remem.errors import Failure


def main(home: str, before: str) -> None:
    event = json.load(sys.stdin.buffer)  # first, as the hook may be waiting to write it
    fcntl.flock(int(before), fcntl.LOCK_EX)

    from remem.coding import capture
    from remem.coding.project import Project

    try:
        project = Project.load(Path(home))
        project.enter()
        remote = project.connect()
        if event:
            capture.store(event, remote)
    except Failure as failure:
        print(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {failure}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
