"""Takes keys and tokens out of a text. Kingfisher finds them, and uses no network for it."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = "[masked]"


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    # Compiling the rules takes seven seconds, so Kingfisher keeps them in the user's cache folder.
    return Scanner(Rules([Path(__file__).with_name("secrets.yml")], confidence="low"))


def masked(text: str) -> str:
    data = text.encode()
    findings = _scanner().scan(data)
    spans = [
        (each.location["start_offset"], each.location["end_offset"])
        for each in findings
        if each.is_base64_encoded
    ]
    secrets = {each.secret.encode() for each in findings}
    # Wherever it stands: a password may be known for one only by what precedes one mention.
    for secret in filter(None, secrets):
        at = data.find(secret)
        while at >= 0:
            spans.append((at, at + len(secret)))
            at = data.find(secret, at + len(secret))
    parts, end = [], 0
    for start, stop in sorted(spans):
        if start >= end:
            parts += [data[end:start], MASK.encode()]
        end = max(end, stop)
    return b"".join([*parts, data[end:]]).decode(errors="replace")
