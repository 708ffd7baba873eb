"""Logs as JSON lines, or as text on a terminal. They hold no keys, queries or memories.

An exception's message can quote any of those: Postgres shows the failing row, and Python the
value that it could not convert. So an exception is logged by its type and its frames alone.
"""

import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

import orjson

from remem.config import Config

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


def settings(config: Config) -> dict[str, Any]:
    as_text = config.log_format == "text" or (config.log_format == "auto" and sys.stderr.isatty())
    ours = {"level": config.log_level.upper()}
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": TextFormatter if as_text else JsonFormatter}},
        "handlers": {
            "stderr": {"class": "logging.StreamHandler", "formatter": "line", "filters": [hide_url]}
        },
        # Libraries log URLs and payloads below this level, so `log_level` never reaches them.
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {
            "remem": ours,
            "memories": ours,
            "tasks": ours,
            "django": {"handlers": [], "level": "WARNING"},
        },
    }


def hide_url(record: logging.LogRecord) -> bool:
    """Django ends its messages about a request with the path, which can name a namespace."""
    if record.name == "django.request" and not record.exc_info:
        return False  # only a status, which the access log has already
    if hasattr(record, "request") and isinstance(record.args, tuple) and record.args:
        record.args = (*record.args[:-1], "see the request id")
    return True


def describe(error: BaseException) -> str:
    """The chain of exceptions that led to `error`, without their messages."""
    lines: list[str] = []
    seen: set[int] = set()
    link: BaseException | None = error
    while link and id(link) not in seen:
        seen.add(id(link))
        code = getattr(link, "sqlstate", None) or getattr(link, "errno", None)
        name = f"{type(link).__module__}.{type(link).__qualname__}"
        lines[:0] = [
            *traceback.format_tb(link.__traceback__),
            f"{name} {code or ''}".strip() + "\n",
        ]
        link = link.__cause__ or link.__context__
    return "".join(lines).rstrip()


def entry(record: logging.LogRecord) -> dict[str, Any]:
    """A record's fields, among them those passed as `extra={"fields": {...}}`."""
    found = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": record.getMessage(),
        **getattr(record, "fields", {}),
    }
    if current := request_id.get():
        found["request_id"] = current
    if record.exc_info and record.exc_info[1]:
        found["exception"] = describe(record.exc_info[1])
    return found


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return orjson.dumps(entry(record), default=str).decode()


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        found = entry(record)
        del found["logger"]
        head = f"{found.pop('time')[11:19]} {found.pop('level'):7} {found.pop('message')}"
        exception = found.pop("exception", None)
        line = " ".join([head, *(f"{name}={value}" for name, value in found.items())])
        return f"{line}\n{exception}" if exception else line
