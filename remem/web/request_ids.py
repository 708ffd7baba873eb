import os
import re

UNSAFE = re.compile(r"[^A-Za-z0-9._:=/+@-]")
LONGEST = 64


def choose(offered: str) -> str:
    """The caller's own id, made safe for logs and headers, or else a new one."""
    return UNSAFE.sub("", offered[:LONGEST]) or os.urandom(16).hex()
