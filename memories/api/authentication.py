import re
import uuid
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_to_bytes

from django.utils import timezone
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from memories.access import Caller
from memories.auth import keys, ratelimit
from memories.errors import Invalid

# Two headers of one name arrive joined by a comma, which an encoded id never holds.
_NOT_ENCODED = re.compile(r",|%(?![0-9A-Fa-f]{2})")


def admit(
    authorization: str | None,
    x_api_key: str | None,
    request_id: str | None,
    scope: str | None = None,
    encoded_user: str | None = None,
) -> Caller:
    """The caller behind a request's headers, if their key is valid and within its rate limit."""
    secret = keys.secret_in(authorization, x_api_key)
    caller = keys.authenticate(secret, cause_id=request_id or uuid.uuid4().hex, now=timezone.now())
    ratelimit.check(caller)
    if encoded_user is not None:
        caller = caller.for_user(decoded_user(encoded_user))
    return caller if scope is None else caller.bound_to(scope)


def decoded_user(encoded: str) -> str:
    """The id in the header X-Remem-User. Decoding is strict, or two ids could come out as one."""
    if not _NOT_ENCODED.search(encoded):
        with suppress(UnicodeError):
            # A header's bytes reach us as Latin-1 text.
            return unquote_to_bytes(encoded.encode("latin-1")).decode()
    raise Invalid.field("user", "Send one id, as percent-encoded UTF-8.")


class KeyAuthentication(BaseAuthentication):
    """Puts the `Caller` in `request.auth`. There is no Django user behind a key."""

    def authenticate(self, request: Request) -> tuple[None, Caller]:
        names = ("AUTHORIZATION", "X_API_KEY", "X_REQUEST_ID", "X_REMEM_NAMESPACE", "X_REMEM_USER")
        return None, admit(*(request.META.get(f"HTTP_{name}") for name in names))


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = ["bearerAuth", "apiKeyAuth"]

    def get_security_requirement(self, auto_schema: Any) -> list[dict[str, list[Any]]]:
        return [{name: []} for name in self.name]

    def get_security_definition(self, auto_schema: Any) -> list[dict[str, str]]:
        return [
            {"type": "http", "scheme": "bearer"},
            {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        ]
