"""How the pages about recalls name keys. A project's keys differ only in their grants."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import F
from django.http import HttpRequest

from memories.access import DEFAULT_ACTOR, EVERYTHING, Caller
from memories.admin.section import allowed
from memories.admin.wording import excerpt
from memories.models import ApiKey
from memories.vocabulary import Role

MOST_OFFERED = 200
# Stands for a key that isn't stored, such as the one in REMEM_API_KEY.
CONFIGURED, CONFIGURED_NAME = "configured", "The admin key of the configuration"
CONFIGURED_CALLER = Caller(DEFAULT_ACTOR, Role.ADMIN, (EVERYTHING,))


def stored(key_ids: Iterable[str]) -> dict[str, ApiKey]:
    """The stored keys among these ids. A key of the configuration has an id of another form."""
    ids = set()
    for key_id in key_ids:
        with suppress(ValueError):
            ids.add(UUID(key_id))
    return {str(key.id): key for key in ApiKey.objects.filter(pk__in=ids)}


def name_of(key: ApiKey, request: HttpRequest) -> str:
    start = f" {key.prefix}…" if allowed(request, "memories.view_apikey") else ""
    grants = excerpt(", ".join(key.namespaces), 60)
    return f"{excerpt(key.actor, 40)}{start} for {grants}{' (revoked)' if key.revoked_at else ''}"


def choices(request: HttpRequest, chosen: str) -> list[tuple[str, str]]:
    """The working keys that were used last, and the `chosen` one in any case."""
    working = ApiKey.objects.filter(revoked_at=None)
    latest = working.order_by(F("last_used_at").desc(nulls_last=True), "-created_at")
    keys = {str(key.id): key for key in latest[:MOST_OFFERED]} | stored([chosen])
    return sorted(((id, name_of(key, request)) for id, key in keys.items()), key=lambda c: c[1])


def attach(records: Iterable[Any], request: HttpRequest) -> None:
    """Set `key_name` on each record."""
    keys = stored(record.key_id for record in records)
    for record in records:
        key = keys.get(record.key_id)
        record.key_name = name_of(key, request) if key else record.actor
