"""The keys and bindings that outlast a revoked key or an erased namespace."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest

from memories.admin.section import allowed
from memories.models import ApiKey, Binding

SHOWN = 20


@dataclass(frozen=True, slots=True)
class Some:
    count: int
    shown: Sequence[Any]

    @property
    def more(self) -> int:
        return self.count - len(self.shown)


@dataclass(frozen=True, slots=True)
class RemainingAccess:
    keys: Some
    bindings: Some


def of(
    request: HttpRequest, keys: Sequence[ApiKey], bindings: Sequence[Binding]
) -> RemainingAccess:
    """Whoever may not view them learns only how many there are."""

    def some(rows: Sequence[Any], permission: str) -> Some:
        return Some(len(rows), rows[:SHOWN] if allowed(request, permission) else ())

    return RemainingAccess(
        some(keys, "memories.view_apikey"), some(bindings, "memories.view_profile")
    )
