"""LangGraph's long-term store, on Remem's items."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import product
from typing import Any, TypeVar

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    get_text_at_path,
)

from remem_client import answers, options
from remem_client.clients import Remem, for_adapter

# The most places that the server reads in one request.
PLACES = 1_000

K = TypeVar("K")
Placed = TypeVar("Placed", GetOp, PutOp)


class RememStore(BaseStore):
    """A store whose items Remem keeps, embeds and ranks.

    LangGraph's namespace tuples all lie within one of Remem's: `namespace`, or the key's own.
    `fields` are the paths in a value to search by, by default all of it. `ttl` counts in minutes,
    as with LangGraph's own stores. A `client` takes the place of `url` and `key`.

    With `users_under=("users",)`, the items under `("users", id)` belong to the end user `id`.
    """

    supports_ttl = True

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        namespace: str | None = None,
        users_under: Sequence[str] | None = None,
        fields: Sequence[str] | None = None,
        ttl: TTLConfig | None = None,
        search_type: options.SearchType = "hybrid",
        client: Remem | None = None,
    ) -> None:
        if isinstance(fields, str):
            raise TypeError(f"fields must be a list, such as [{fields!r}].")
        if isinstance(users_under, str):
            raise TypeError(f"users_under must be a tuple, such as ({users_under!r},).")
        self.users_under = None if users_under is None else tuple(users_under)
        self.client = for_adapter(url, key, client)
        self.namespace, self.fields, self.ttl_config = namespace, fields, ttl
        self.search_type: options.SearchType = search_type

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads don't see the batch's puts, and the last wins."""
        ops = list(ops)
        results: list[Result] = [None] * len(ops)
        gets, puts = {}, {}
        for place, op in enumerate(ops):
            if isinstance(op, GetOp):
                gets[place] = op
            elif isinstance(op, PutOp):
                puts[tuple(op.namespace), op.key] = op
            elif isinstance(op, SearchOp):
                results[place] = self._search(op)
            elif isinstance(op, ListNamespacesOp):
                results[place] = self._list(op)
            else:
                raise ValueError(f"Unknown operation type: {type(op)}")
        for place, item in self._get(gets):
            results[place] = item and Item(**_parts(item))
        for user, own in self._by_user(puts).items():
            client, namespace = self._home(user)
            client.write_items(
                put=[self._put(op, op.value) for op in own.values() if op.value is not None],
                delete=[_place(op) for op in own.values() if op.value is None],
                namespace=namespace,
            )
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _user_of(self, path: Sequence[str]) -> str | None:
        if (prefix := self.users_under) is None or tuple(path[: len(prefix)]) != prefix:
            return None
        return path[len(prefix)] if len(path) > len(prefix) else None

    def _home(self, user: str | None) -> tuple[Remem, str | None]:
        """The client and the namespace that hold a user's items, or those of no user."""
        return (self.client, self.namespace) if user is None else (self.client.user(user), None)

    def _by_user(self, ops: dict[K, Placed]) -> dict[str | None, dict[K, Placed]]:
        groups: dict[str | None, dict[K, Placed]] = defaultdict(dict)
        for key, op in ops.items():
            groups[self._user_of(op.namespace)][key] = op
        return groups

    def _get(self, gets: dict[int, GetOp]) -> Iterable[tuple[int, answers.Item | None]]:
        for (user, own), refresh in product(self._by_user(gets).items(), (False, True)):
            client, namespace = self._home(user)
            alike = [place for place, op in own.items() if bool(op.refresh_ttl) == refresh]
            for start in range(0, len(alike), PLACES):
                part = alike[start : start + PLACES]
                places = [_place(own[place]) for place in part]
                found = client.get_items(places, namespace=namespace, refresh_ttl=refresh)
                yield from zip(part, found, strict=True)

    def _search(self, op: SearchOp) -> list[SearchItem]:
        client, namespace = self._home(self._user_of(op.namespace_prefix))
        found = client.search_items(
            op.query,
            namespace=namespace,
            prefix=op.namespace_prefix,
            filter=op.filter,
            search_type=self.search_type,
            limit=op.limit,
            offset=op.offset,
            refresh_ttl=bool(op.refresh_ttl),
        )
        return [SearchItem(**_parts(item), score=item["score"]) for item in found]

    def _list(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        conditions = op.match_conditions or ()
        prefix = next((each.path for each in conditions if each.match_type == "prefix"), ())
        user = self._user_of(prefix)
        client, namespace = self._home(None if user == "*" else user)
        found = client.item_paths(
            namespace=namespace,
            conditions=[{each.match_type: each.path} for each in conditions],
            max_depth=op.max_depth,
            limit=op.limit,
            offset=op.offset,
        )
        return [tuple(path) for path in found]

    def _put(self, op: PutOp, value: Mapping[str, Any]) -> options.Put:
        put: options.Put = {"path": op.namespace, "key": op.key, "value": value}
        fields = self.fields if op.index is None else op.index
        if fields is not None and fields != ["$"]:
            texts = (text for field in fields or () for text in get_text_at_path(value, field))
            put["text"] = "\n".join(texts).strip() or None
            put["index"] = bool(put["text"])
        if op.ttl is not None:
            if not 0 < op.ttl < math.inf:
                raise ValueError(f"ttl must be a positive number of minutes or None, not {op.ttl}.")
            put["ttl"] = max(round(op.ttl * 60), 1)
        return put


def _place(op: GetOp | PutOp) -> options.Place:
    return {"path": op.namespace, "key": op.key}


def _parts(item: answers.Item) -> dict[str, Any]:
    return {
        "namespace": tuple(item["path"]),
        "key": item["key"],
        "value": item["value"],
        "created_at": datetime.fromisoformat(item["created_at"]),
        "updated_at": datetime.fromisoformat(item["updated_at"]),
    }
