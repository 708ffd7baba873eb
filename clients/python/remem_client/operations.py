"""The methods of both clients. Each describes its request, and `calls` has it sent."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack
from uuid import uuid4

from remem_client import answers as a
from remem_client import options as o
from remem_client.calls import Call, Pages, Turn, paged, single
from remem_client.exchange import segment, user_header

# The server lowers a limit to the largest page that it gives.
ALL = 2**31
# The Agents SDK gives this id to every item that didn't come from the Responses API.
PLACEHOLDER_ID = "__fake_id__"


class Operations:
    @single
    def remember(self, content: str, **options: Unpack[o.Remember]) -> Call[a.Remembered]:
        """Store a memory. With a `key` it replaces that key's value, and can be retried."""
        fields = {"content": content, **options}
        repeatable = bool(options.get("key")) and not options.get("source_id")
        return Call("POST", "memories/remember", fields, repeatable)

    @single
    def recall(self, query: str, **options: Unpack[o.Recall]) -> Call[a.Recalled]:
        """Find the memories that bear on a question, best first."""
        return Call("POST", "memories/recall", {"query": query, **options}, repeatable=True)

    @single
    def context(
        self, query: str | None = None, **options: Unpack[o.Context]
    ) -> Call[a.ContextBlock]:
        """Get the `text` to put into a prompt."""
        return Call("POST", "memories/context", {"query": query, **options}, repeatable=True)

    @single
    def feedback(
        self, id: o.Id, signal: o.Signal, *, query: str | None = None
    ) -> Call[a.FeedbackReceipt]:
        """Say whether a memory helped, best with the `query` that found it."""
        fields = {"target_id": id, "signal": signal, "query": query}
        return Call("POST", "memories/feedback", fields)

    @single
    def search(self, query: str, **options: Unpack[o.Search]) -> Call[a.SearchResults]:
        """Search for whole memories, without teaching the ranking."""
        return Call("POST", "memories/search", {"query": query, **options}, repeatable=True)

    @paged
    def memories(self, **options: Unpack[o.Listing]) -> Pages[a.Memory]:
        """Go through the memories that pass the filters, newest first."""
        return _listing("memories", "memories", {**options, "limit": ALL}, _by_cursor)

    @single
    def get(
        self, id: o.Id, *, include_archived: bool = False, include_connections: bool = False
    ) -> Call[a.Memory]:
        """Fetch a memory, which strengthens it unless `include_archived` is set."""
        fields = {"include_archived": include_archived, "include_connections": include_connections}
        return Call("GET", _memory(id), fields, repeatable=True)

    @single
    def update(self, id: o.Id, **options: Unpack[o.Update]) -> Call[a.Memory]:
        """Change the given fields of a memory."""
        return Call("PATCH", _memory(id), options, repeatable=True)

    @single
    def delete(self, id: o.Id, *, hard: bool = False, earlier_values: bool = False) -> Call[a.Done]:
        """Archive a memory, or with `hard` erase it for good."""
        return Call("DELETE", _memory(id), {"hard": hard, "earlier_values": earlier_values})

    @single
    def restore(self, id: o.Id) -> Call[a.Memory]:
        """Bring a memory back from the archive."""
        return Call("POST", f"{_memory(id)}/restore")

    @single
    def history(self, id: o.Id) -> Call[list[a.Event]]:
        """Get a memory's events, oldest first."""
        return Call("GET", f"{_memory(id)}/history", repeatable=True, take="events")

    @single
    def preview_forget(self, topic: str, **options: Unpack[o.Topic]) -> Call[a.TopicPreview]:
        """Find all that bears on a topic. Nothing changes until its `ids` are passed to `erase`."""
        fields = {"topic": topic, **_all_set(options)}
        return Call("POST", "memories/forget/preview", fields, repeatable=True)

    @single
    def erase(self, *, dry_run: bool = False, **filters: Unpack[o.Erase]) -> Call[int]:
        """Erase for good the `ids`, or all that passes the filters. Returns the count."""
        fields = {**_all_set(filters), "dry_run": dry_run}
        return Call("POST", "memories/erase", fields, repeatable=dry_run, take="count")

    @single
    def prune(self, **options: Unpack[o.Prune]) -> Call[a.Pruned]:
        """Archive the expired or unimportant memories of a namespace."""
        fields = _all_set(options)
        return Call("POST", "memories/prune", fields, repeatable=bool(options.get("dry_run")))

    @paged
    def users(self) -> Pages[a.User]:
        """Go through the end users who have stored something."""
        return _listing("users", "users", {"limit": ALL}, _by_cursor)

    @single
    def erase_user(self, id: o.UserId, *, dry_run: bool = False) -> Call[int]:
        """Erase for good all that is stored for an end user. Returns the count of memories."""
        fields = {"dry_run": dry_run}
        return Call("DELETE", "users", fields, dry_run, headers=user_header(id), take="count")

    @paged
    def recalls(self, **options: Unpack[o.Recalls]) -> Pages[a.RecallRecord]:
        """Go through the record of what `recall` and `context` gave, newest first."""
        return _listing("recalls", "recalls", {**options, "limit": ALL}, _by_total)

    @single
    def connect(
        self,
        source_id: o.Id,
        target_id: o.Id,
        relationship_type: str | None = None,
        *,
        strength: float | None = None,
    ) -> Call[a.SourcedConnection]:
        """Connect two memories."""
        ends = {"source_id": source_id, "target_id": target_id}
        fields = {**ends, "relationship_type": relationship_type, "strength": strength}
        return Call("POST", "connections", fields, repeatable=True)

    @single
    def disconnect(self, source_id: o.Id, target_id: o.Id) -> Call[a.Done]:
        """Remove the connections from one memory to another."""
        ends = f"{segment('source_id', source_id)}/{segment('target_id', target_id)}"
        return Call("DELETE", f"connections/{ends}")

    @single
    def related(
        self, id: o.Id, *, depth: int | None = None, limit: int | None = None
    ) -> Call[list[a.RelatedMemory]]:
        """Walk a memory's connections."""
        fields = {"depth": depth, "limit": limit}
        return Call("GET", f"{_memory(id)}/related", fields, repeatable=True, take="related")

    @single
    def stats(self, *, namespace: str | Sequence[str] | None = None) -> Call[a.Totals]:
        """Count the live memories and connections."""
        return Call("GET", "stats", {"namespace": namespace}, repeatable=True, take="stats")

    @single
    def namespaces(self) -> Call[list[a.Namespace]]:
        """Get the granted namespaces, with their counts."""
        return Call("GET", "namespaces", repeatable=True, take="namespaces")

    @single
    def append(
        self, thread_id: str, messages: Iterable[Mapping[str, Any]], **options: Unpack[o.Append]
    ) -> Call[list[a.AppendedMessage]]:
        """Add messages to a thread, all or none. The same message and `id` again is a retry."""
        if isinstance(messages, Mapping | str):
            raise TypeError('messages must be a list such as [{"role": "user", "content": "Hi"}].')
        sent = list(messages)
        if options.get("message_ids") is None:
            options["message_ids"] = [_id_of(message) for message in sent]
        fields, path = {"messages": sent, **options}, f"{_thread(thread_id)}/messages"
        return Call("POST", path, fields, repeatable=True, take="messages")

    @paged
    def messages(
        self,
        thread_id: str,
        *,
        last: int | None = None,
        as_sent: bool = False,
        namespace: str | None = None,
    ) -> Pages[Any]:
        """Go through a thread, or its `last` few messages, as a history that model APIs accept."""
        fields = {"last": last, "as_sent": as_sent, "namespace": namespace}
        return _listing(f"{_thread(thread_id)}/messages", "messages", fields, _by_cursor)

    @single
    def pop_message(self, thread_id: str, *, namespace: str | None = None) -> Call[Any]:
        """Erase a thread's last message and return it, or None if there is none."""
        path = f"{_thread(thread_id)}/pop"
        return Call("POST", path, {"namespace": namespace}, in_url=True, take="message")

    @paged
    def threads(
        self, *, namespace: str | Sequence[str] | None = None, archived: bool = False
    ) -> Pages[a.Thread]:
        """Go through the threads, latest first."""
        fields = {"namespace": namespace, "archived": archived, "limit": ALL}
        return _listing("threads", "threads", fields, _by_total)

    @single
    def delete_thread(
        self, thread_id: str, *, hard: bool = False, namespace: str | None = None
    ) -> Call[int]:
        """Archive a thread, or with `hard` erase it for good. Returns the count of messages."""
        fields = {"hard": hard, "namespace": namespace}
        return Call("DELETE", _thread(thread_id), fields, take="count")

    @single
    def restore_thread(self, thread_id: str, *, namespace: str | None = None) -> Call[int]:
        """Undo a thread's archiving. Returns the count of messages."""
        path = f"{_thread(thread_id)}/restore"
        return Call("POST", path, {"namespace": namespace}, in_url=True, take="count")

    @single
    def write_items(
        self,
        put: Iterable[o.Put] = (),
        delete: Iterable[o.Place] = (),
        *,
        namespace: str | None = None,
    ) -> Call[int]:
        """Erase some items and then put others, all or nothing. Returns how many were erased."""
        fields = {"put": list(put), "delete": list(delete), "namespace": namespace}
        return Call("POST", "items/write", fields, repeatable=True, take="deleted")

    @paged
    def get_items(
        self, places: Iterable[o.Place], **options: Unpack[o.ItemReading]
    ) -> Pages[a.Item | None]:
        """Go through the item in each place, with None for an empty one."""
        return _reading("items/read", "items", {"places": list(places), **options}, _by_place)

    @paged
    def search_items(
        self,
        query: str | None = None,
        *,
        limit: int = ALL,
        offset: int = 0,
        **options: Unpack[o.ItemSearch],
    ) -> Pages[a.ScoredItem]:
        """Go through items: those that a `query` finds by rank, then the others, oldest first."""
        fields = {"query": query, "limit": limit, "offset": offset, **options}
        return _reading("items/search", "items", fields, _while_more("items"))

    @paged
    def item_paths(
        self, *, limit: int = ALL, offset: int = 0, **options: Unpack[o.ItemPaths]
    ) -> Pages[list[str]]:
        """Go through the paths that hold items, in order."""
        fields = {"limit": limit, "offset": offset, **options}
        return _reading("items/paths", "paths", fields, _while_more("paths"))

    @single
    def request(self, method: str, path: str, /, **fields: Any) -> Call[dict[str, Any]]:
        """Call any other JSON route under /api/v1, as in `request("POST", "keys", actor="a")`."""
        # The fields would replace a query, and so turn a dry run into a real one.
        if "://" in path or "?" in path:
            raise ValueError("path must be a bare route such as 'keys'. Pass fields by keyword.")
        return Call(method.upper(), path.lstrip("/"), fields, repeatable=method.upper() == "GET")


def _all_set(filters: Mapping[str, Any]) -> Mapping[str, Any]:
    """Left out, as elsewhere, a filter that is None would widen what a call removes."""
    if unset := [name for name, value in filters.items() if value is None]:
        raise ValueError(f"This call takes no filter that is None, as {unset[0]} is.")
    return filters


def _memory(id: o.Id) -> str:
    return f"memories/{segment('id', id)}"


def _thread(thread_id: str) -> str:
    return f"threads/{segment('thread_id', thread_id)}"


def _id_of(message: Mapping[str, Any]) -> str:
    """The message's own id, or else a new one, by which the server will know a retry."""
    if not isinstance(message, Mapping):
        raise TypeError(f"A message must be a dict, not a {type(message).__name__}.")
    # LangChain's `dumpd` and `messages_to_dict` keep a message's fields one level down.
    inner = message.get("kwargs" if "lc" in message else "data")
    id = (inner if isinstance(inner, Mapping) and "content" in inner else message).get("id")
    is_own = id not in (None, "", PLACEHOLDER_ID) and message.get("type") != "item_reference"
    return str(id) if is_own else uuid4().hex


def _listing(path: str, take: str, fields: Mapping[str, Any], turn: Turn) -> Pages[Any]:
    return Pages(Call("GET", path, fields, repeatable=True, take=take), turn)


def _reading(path: str, take: str, fields: Mapping[str, Any], turn: Turn) -> Pages[Any]:
    return Pages(Call("POST", path, fields, repeatable=True, take=take), turn)


def _by_cursor(fields: Mapping[str, Any], answer: Any) -> Mapping[str, Any] | None:
    cursor = answer["next_cursor"]
    return {**fields, "cursor": cursor, "last": None} if cursor else None


def _by_total(fields: Mapping[str, Any], answer: Any) -> Mapping[str, Any] | None:
    offset = answer["offset"] + answer["limit"]
    return {**fields, "offset": offset} if offset < answer["total"] else None


def _by_place(fields: Mapping[str, Any], answer: Any) -> Mapping[str, Any] | None:
    rest = fields["places"][len(answer["items"]) :]
    return {**fields, "places": rest} if rest else None


def _while_more(take: str) -> Turn:
    def turn(fields: Mapping[str, Any], answer: Any) -> Mapping[str, Any] | None:
        count = len(answer[take])
        rest = {"offset": fields["offset"] + count, "limit": fields["limit"] - count}
        return {**fields, **rest} if answer["more"] else None

    return turn
