"""Turning exceptions into the errors that callers see."""

import logging
import math
import shutil
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from psycopg import errors as postgres
from rest_framework import exceptions
from rest_framework.response import Response

from memories import limits
from memories.errors import RateLimited, Refusal, TooLarge, Unauthenticated, Unavailable

logger = logging.getLogger(__name__)

WAL_FILE_BYTES = 16 * 2**20


def refusal_for(error: BaseException) -> Refusal | None:
    """What to tell the caller about `error`, or None if it is a fault of ours."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RequestDataTooBig):
        return TooLarge(f"The body is larger than {limits.BODY_BYTES >> 20} MiB.")
    if isinstance(error, TooManyFieldsSent):
        return TooLarge("The URL has too many parameters.")
    if isinstance(error, OperationalError | InterfaceError):
        # The message may quote the data, so only its kind is logged.
        logger.warning("The database failed: %s", type(error.__cause__ or error).__name__)
        if isinstance(error.__cause__, postgres.QueryCanceled):
            return Unavailable("The database took too long. Ask for less, or try again later.")
        if isinstance(error.__cause__, postgres.DiskFull) or _embedded_disk_is_full():
            return Unavailable("The database's disk is full. Free some space, then try again.")
        return Unavailable("The database is unavailable. Try again shortly.")
    return None


def _embedded_disk_is_full() -> bool:
    """With no room for the next file of its log, Postgres stops and can't say why."""
    folder = settings.REMEM_DATA_DIR / "postgres"
    return folder.exists() and shutil.disk_usage(folder).free < WAL_FILE_BYTES


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, exceptions.UnsupportedMediaType):
        detail = "Send the body as JSON, with the header 'Content-Type: application/json'."
        return Response({"detail": detail}, error.status_code)
    if isinstance(error, exceptions.APIException):
        return Response({"detail": str(error.detail)}, error.status_code)
    refusal = refusal_for(error)
    if refusal is None:
        return None
    return Response(refusal.body(), refusal.status, headers=headers_for(refusal))


def headers_for(refusal: Refusal) -> dict[str, str]:
    if isinstance(refusal, Unauthenticated):
        return {"WWW-Authenticate": "Bearer"}
    if isinstance(refusal, RateLimited):
        return {"Retry-After": str(max(1, math.ceil(refusal.retry_after)))}
    return {}
