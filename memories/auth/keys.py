"""Making, checking and revoking API keys."""

import hashlib
import hmac
import re
import secrets
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings

from memories import db
from memories.access import DEFAULT_ACTOR, EVERYTHING, GRANT, NAME, NAME_RULE, SHARED, Caller
from memories.errors import Conflict, Invalid, NotFound, Unauthenticated
from memories.models import ApiKey
from memories.vocabulary import Role

SHARED_NOTE = f"`{SHARED}` is shared: every key with that grant sees its memories."
PREFIX_CHARS = 10
# The stored start of a key, where more of it follows.
START = re.compile(rf"rmm_[\w-]{{{PREFIX_CHARS - 4}}}(?=[\w-])")
# `last_used_at` is this exact, so that most requests write nothing.
LAST_USE_PRECISION = timedelta(minutes=1)


def _digest(secret: str) -> str:
    # A secret has 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(
    *,
    actor: str,
    role: str = Role.WRITE,
    namespaces: Sequence[str] | None = None,
    seed: bytes | None = None,
    now: datetime,
) -> tuple[ApiKey, str]:
    """Store a new key, and return it with its secret, which can't be shown again.

    By default the key is granted its actor's namespace alone. With `seed`, 32 secret bytes, the
    secret is derived from those, so that a repeated request gets the same key.
    """
    if not NAME.fullmatch(actor):
        raise Invalid.field("actor", f"Use {NAME_RULE}.")
    if actor == SHARED:
        raise Invalid.field(
            "actor", f"'{SHARED}' is the shared namespace, so it can't be an actor."
        )
    if role not in Role.values:
        raise Invalid.field("role", f"Use one of {', '.join(Role.values)}.")
    grants = [actor] if namespaces is None else list(dict.fromkeys(namespaces))
    if not all(map(GRANT.fullmatch, grants)):
        raise Invalid.field("namespaces", "Each grant is a name, a prefix such as acme:*, or *.")
    if role == Role.ADMIN:
        grants = [EVERYTHING]
    if not grants:
        raise Invalid.field("namespaces", "A key needs at least one grant.")
    secret = f"rmm_{urlsafe_b64encode(seed or secrets.token_bytes(32)).decode().rstrip('=')}"
    values = {"actor": actor, "role": role, "namespaces": grants, "created_at": now}
    values["prefix"] = secret[:PREFIX_CHARS]
    return ApiKey.objects.get_or_create(values, digest=_digest(secret))[0], secret


def prefix_in(text: str) -> str | None:
    """The stored start of a key, if `text` holds more of one than that."""
    found = START.search(text)
    return found[0] if found else None


def granted(namespace: str) -> list[ApiKey]:
    """The working keys that reach a namespace, those of admins last."""
    keys = ApiKey.objects.filter(revoked_at=None).order_by("actor", "created_at")
    reaching = [key for key in keys if caller_of(key).reaches(namespace)]
    return sorted(reaching, key=lambda key: key.role == Role.ADMIN)


def caller_of(key: ApiKey) -> Caller:
    return Caller(key.actor, key.role, tuple(key.namespaces))


def shares(key: ApiKey) -> bool:
    """Whether whoever makes this key should be shown `SHARED_NOTE`."""
    return key.role != Role.ADMIN and caller_of(key).reaches(SHARED)


def revoke_key(key_id: UUID, *, now: datetime) -> ApiKey:
    ApiKey.objects.filter(pk=key_id, revoked_at=None).update(revoked_at=now)
    key = ApiKey.objects.filter(pk=key_id).first()
    if key is None:
        raise NotFound(f"id: there is no key {key_id}.")
    return key


def check_admin_keys() -> None:
    """Refuse a configuration that would turn a limited or revoked key into an admin's."""
    stored = ApiKey.objects.filter(digest__in=map(_digest, settings.REMEM_ADMIN_KEYS))
    weaker = stored.exclude(role=Role.ADMIN, revoked_at=None).first()
    if weaker:
        raise Conflict(
            f"REMEM_API_KEY is an admin key, but it equals a stored key of '{weaker.actor}'"
            " with fewer rights. Unset it, or set another value."
        )


def secret_in(authorization: str | None, x_api_key: str | None) -> str | None:
    """The secret in a request's two headers. Any other scheme counts as a wrong key."""
    scheme, _, value = (authorization or "").strip().partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    return (x_api_key or "").strip() or authorization or None


def authenticate(secret: str | None, *, cause_id: str, now: datetime) -> Caller:
    if not secret:
        if settings.REMEM_ALLOW_AUTH_DISABLED:
            return Caller(DEFAULT_ACTOR, Role.ADMIN, (EVERYTHING,), "no-key", cause_id)
        raise Unauthenticated("Send a key as 'Authorization: Bearer KEY' or 'X-API-Key: KEY'.")
    digest = _digest(secret)
    for admin_key in settings.REMEM_ADMIN_KEYS:
        if hmac.compare_digest(digest, _digest(admin_key)):
            return Caller(DEFAULT_ACTOR, Role.ADMIN, (EVERYTHING,), digest[:16], cause_id)
    found = db.rows(
        "SELECT id, actor, role, namespaces, last_used_at FROM remem_key"
        " WHERE digest = %(digest)s AND revoked_at IS NULL",
        {"digest": digest},
    )
    if not found:
        raise Unauthenticated("This key is unknown or has been revoked.")
    key_id, actor, role, grants, last_used_at = found[0]
    if last_used_at is None or now - last_used_at >= LAST_USE_PRECISION:
        ApiKey.objects.filter(pk=key_id).update(last_used_at=now)
    return Caller(actor, role, tuple(grants), str(key_id), cause_id)
