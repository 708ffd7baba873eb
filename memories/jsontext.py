"""JSON as Remem writes it: compact UTF-8, with times in RFC 3339."""

import json
from typing import Any

import orjson


def dumps(value: Any) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_UTC_Z)
    except orjson.JSONEncodeError:
        # orjson stops at 64-bit integers, and a caller's properties may hold larger ones.
        return json.dumps(value, separators=(",", ":"), default=_plain).encode()


def _plain(value: object) -> Any:
    return orjson.loads(orjson.dumps(value, option=orjson.OPT_UTC_Z))
