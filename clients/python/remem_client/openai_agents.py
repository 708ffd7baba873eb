"""The OpenAI Agents SDK's session, as a thread in Remem."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar
from uuid import uuid4

from agents import TResponseInputItem
from agents.memory import SessionSettings, await_session_mutation

from remem_client.clients import Remem, for_adapter
from remem_client.errors import NotFound

# One request takes this many messages, and twice as many bytes.
MESSAGES = 1_000
BYTES = 8 * 2**20
# Only a history that has a limit is rid by the SDK of tool results whose call was deleted.
EVERYTHING = SessionSettings(limit=2**31 - 1)

T = TypeVar("T")


class RememSession:
    """A conversation's history. What is said in it can be recalled from any other.

    The thread lies in `namespace`, or else in the key's own. A `client` takes the place of `url`
    and `key`. Pass `remem.user(id)` for the session of an end user.
    """

    def __init__(
        self,
        session_id: str,
        url: str | None = None,
        key: str | None = None,
        *,
        namespace: str | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        client: Remem | None = None,
    ) -> None:
        self.session_id, self.namespace = session_id, namespace
        self.session_settings: SessionSettings | None = EVERYTHING.resolve(session_settings)
        self.client = for_adapter(url, key, client)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """All items, or the latest `limit`, oldest first."""
        if limit is None and self.session_settings:
            limit = self.session_settings.limit
        if limit == 0:
            return []
        last = limit if limit and limit > 0 else None
        # The SDK pairs up calls and results by itself, and compares the end with what it added.
        items = self.client.messages(
            self.session_id, last=last, as_sent=True, namespace=self.namespace
        )
        return await asyncio.to_thread(lambda: list(items))

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await _to_the_end(lambda: self._append(items, compact=False))

    async def _atomic_replace_items(self, items: list[TResponseInputItem]) -> bool:
        """The SDK's compaction calls this, in place of `clear_session` and `add_items`."""
        # A subclass may change items in its `add_items`, which this would pass by.
        if type(self).add_items is not RememSession.add_items:
            return False
        await _to_the_end(lambda: self._append(items, compact=True))
        return True

    def _append(self, items: list[TResponseInputItem], *, compact: bool) -> None:
        for number, part in enumerate(list(_parts(items))):
            self.client.append(
                self.session_id,
                part,
                # A session may hold two items with one id, which the server would refuse.
                message_ids=[uuid4().hex for _ in part],
                compact=compact and number == 0,
                namespace=self.namespace,
            )

    async def pop_item(self) -> TResponseInputItem | None:
        """Erase the latest item, and return it."""
        return await _to_the_end(
            lambda: self.client.pop_message(self.session_id, namespace=self.namespace)
        )

    async def clear_session(self) -> None:
        """Archive the thread, and so what could be recalled of it."""
        with suppress(NotFound):
            await _to_the_end(
                lambda: self.client.delete_thread(self.session_id, namespace=self.namespace)
            )


async def _to_the_end(change: Callable[[], T]) -> T:
    """A cancelled run waits for its change, which could otherwise land amid the next run's."""
    return await await_session_mutation(asyncio.to_thread(change))


def _parts(items: list[TResponseInputItem]) -> Iterator[list[Any]]:
    """As few requests as the limits allow."""
    part: list[Any] = []
    total = 0
    for item in items:
        size = len(json.dumps(item))
        if part and (len(part) == MESSAGES or total + size > BYTES):
            yield part
            part, total = [], 0
        part.append(item)
        total += size
    yield part
