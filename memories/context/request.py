"""What a caller asks of a context block."""

from dataclasses import dataclass, field
from datetime import datetime, tzinfo

from django.conf import settings

from memories.filters import Filters

DEFAULT_TOKENS, TURNS_IN_HAND = 1_000, 10
# A lower bound on an item's tokens, and half of one on its bytes. It is used to cap how many rows
# we fetch.
SMALLEST_ITEM, MOST_ITEMS = 15, 1_000


@dataclass(frozen=True, slots=True)
class Request:
    query: str = ""
    max_tokens: int = DEFAULT_TOKENS
    max_bytes: int | None = None
    filters: Filters = field(default_factory=Filters)
    # The conversation in progress, and how many of its last messages the caller has in hand.
    thread_id: str | None = None
    last: int = TURNS_IN_HAND
    # Names a prompt that keeps what it was given, until the caller starts over.
    session: str | None = None
    start_over: bool = False
    as_of: datetime | None = None
    timezone: tzinfo | None = None

    @property
    def most_items(self) -> int:
        room = min(self.max_tokens, self.max_bytes // 2 if self.max_bytes else self.max_tokens)
        return min(room // SMALLEST_ITEM + 1, MOST_ITEMS)

    @property
    def zone(self) -> tzinfo:
        return self.timezone or settings.REMEM_TIMEZONE
