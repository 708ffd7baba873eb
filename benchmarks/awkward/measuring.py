"""Runs a subject on its texts under the caps. It counts CPU time, so other load matters little."""

import resource
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

CAP_SECS = 5
CAP_MB = 200
# An allocation past this raises MemoryError, so that a fault cannot exhaust the machine.
HARD_CAP_BYTES = 4 * 2**30
# Ten times the text takes ten times as long if the work is linear, and 100 times if quadratic.
MOST_GROWTH = 25
NOISE_SECS = 0.01
GROWS = "grows faster than the text"


class Text(NamedTuple):
    """`unit`, repeated between `start` and `end`."""

    start: str
    unit: str
    end: str

    def of_size(self, size: int) -> str:
        room = size - len((self.start + self.end).encode())
        return self.start + self.unit * (room // len(self.unit.encode())) + self.end

    def __str__(self) -> str:
        return f"{self.start[-30:]!r} + {self.unit[:30]!r} * n + {self.end!r}"


@dataclass(frozen=True)
class Subject:
    name: str
    run: Callable[[str], object]
    texts: Sequence[Text]
    usual_bytes: int
    clock: Callable[[], float] = time.process_time
    # Work that is linear can still jump once, at a bound such as that of `x{1,5000}`.
    second_try_bytes: int | None = None


@dataclass(frozen=True)
class Result:
    name: str
    text: Text
    usual_secs: float
    large_secs: float
    fault: str

    def row(self) -> list[str]:
        times = [f"{1000 * each:.1f}" for each in (self.usual_secs, self.large_secs)]
        return [self.name, f"`{self.text}`".replace("|", r"\|"), *times, self.fault]


class OutOfTime(BaseException):
    """No handler in the project catches it."""


def worst_of(subject: Subject) -> Result:
    """The first fault found, or else the slowest text."""
    results = []
    for text in subject.texts:
        result = _measured(subject, text, subject.usual_bytes)
        # Once more, as the first run may have filled a cache or collected garbage.
        if result.fault == GROWS:
            result = _measured(subject, text, subject.second_try_bytes or subject.usual_bytes)
        if result.fault:
            return result
        results.append(result)
    return max(results, key=lambda result: result.large_secs)


def _measured(subject: Subject, text: Text, size: int) -> Result:
    usual, _ = _cost(subject, text.of_size(size))
    large, fault = _cost(subject, text.of_size(10 * size))
    if large > MOST_GROWTH * usual + NOISE_SECS:
        fault = fault or GROWS
    return Result(subject.name, text, usual, large, fault)


def _cost(subject: Subject, text: str) -> tuple[float, str]:
    """The seconds that one run takes, and the cap that it broke, if any."""
    peak, began = _peak_mb(), subject.clock()

    def stop_if_late(*_: object) -> None:
        if subject.clock() - began > CAP_SECS:
            raise OutOfTime

    # Not a timer of CPU time, which on Linux makes that clock too coarse.
    signal.signal(signal.SIGALRM, stop_if_late)
    signal.setitimer(signal.ITIMER_REAL, 1, 1)
    with suppress(OutOfTime, MemoryError):
        try:
            subject.run(text)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        seconds = subject.clock() - began
        if _peak_mb() - peak > CAP_MB:
            return seconds, f"took over {CAP_MB} MB"
        if seconds < CAP_SECS:
            return seconds, ""
    return CAP_SECS, f"ran out of memory, or took over {CAP_SECS} s"


def _peak_mb() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (HARD_CAP_BYTES, HARD_CAP_BYTES))
