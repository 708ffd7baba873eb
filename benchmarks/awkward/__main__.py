"""Feeds awkward text to every pattern, reader and route, at one and ten times the usual size.

    python -m benchmarks.awkward

It exits with 1 if anything grows faster than its input, or passes the cap on time or memory.
"""

import argparse
import sys
import tempfile

from benchmarks import report
from benchmarks.awkward import measuring, paths, patterns

PARTS = {"patterns": patterns.subjects, "readers": paths.readers, "routes": paths.routes}
SLOWEST_SHOWN = 5


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.awkward", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--match", default="", help="only the subjects with this in their name")
    given = parser.parse_args()
    failures = 0
    with tempfile.TemporaryDirectory() as folder, paths.scratch_store(folder):
        measuring.cap_memory()
        for part in given.only:
            subjects = (each for each in PARTS[part]() if given.match in each.name)
            results = sorted(map(measuring.worst_of, subjects), key=lambda each: -each.large_secs)
            failed = [result for result in results if result.fault]
            shown = failed + [each for each in results if not each.fault][:SLOWEST_SHOWN]
            print(f"{part.capitalize()}: {len(results)} tried, {len(failed)} failed\n")
            header = ["Slowest", "Worst text", "Usual size, ms", "Ten times, ms", "Fault"]
            print(report.table(header, [each.row() for each in shown]), end="\n\n", flush=True)
            failures += len(failed)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
