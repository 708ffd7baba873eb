"""Turning exceptions into the errors that callers see."""

import logging
import math
from typing import Any

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from psycopg import errors as postgres
from rest_framework import exceptions
from rest_framework.response import Response

from memories import limits
from memories.errors import RateLimited, Refusal, TooLarge, Unauthenticated, Unavailable

logger = logging.getLogger(__name__)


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
        if isinstance(error.__cause__, postgres.DiskFull):
            return Unavailable("The database's disk is full. Free some space, then try again.")
        return Unavailable("The database is unavailable. Try again shortly.")
    return None


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, exceptions.UnsupportedMediaType):
        detail = "Send the body as JSON, with the header 'Content-Type: application/json'."
        return Response({"detail": detail}, error.status_code)
    if isinstance(error, exceptions.APIException):
        return Response({"detail": str(error.detail)}, error.status_code)
    refusal = refusal_for(error)
    return refusal and Response(refusal.body(), refusal.status, headers=headers_for(refusal))


def headers_for(refusal: Refusal) -> dict[str, str]:
    if isinstance(refusal, Unauthenticated):
        return {"WWW-Authenticate": "Bearer"}
    if isinstance(refusal, RateLimited):
        return {"Retry-After": str(max(1, math.ceil(refusal.retry_after)))}
    return {}
