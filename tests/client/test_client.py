"""The Python client, against a real server."""

import asyncio
import inspect
import pickle
from datetime import UTC, datetime
from typing import get_type_hints
from uuid import UUID

import httpx2
import pytest
from langchain_core.load import dumpd
from langchain_core.messages import HumanMessage

import remem_client
from remem_client import AsyncRemem, Remem, answers, exchange, operations, options

HELLO = {"role": "user", "content": "Hello"}


def test_the_guide_runs(follow):
    follow("python.md")


def test_a_memory_from_its_storing_to_its_erasing(remem):
    when = datetime(2025, 5, 1, 9, tzinfo=UTC)
    ferry = remem.remember("The ferry leaves at 07:40", tags=["a,b"], created_at=when, ttl=None)
    other = remem.remember("Tickets are sold on board", properties={"n": 3}, tags=["a", "b"])
    id = UUID(ferry["id"])
    assert ferry["created_at"] == "2025-05-01T09:00:00Z"
    assert "07:40" in remem.context("When does the boat go?")["text"]
    assert remem.search("ferry", search_type="keyword")["results"][0]["memory"]["id"] == str(id)
    for filters, wanted in [
        ({"tags": ["a,b"]}, ferry),
        ({"created_before": when.date()}, ferry),
        ({"properties": {"n": {"gt": 2}}, "pinned": False}, other),
    ]:
        assert [memory["id"] for memory in remem.memories(**filters)] == [wanted["id"]]

    remem.connect(id, other["id"], "supports")
    assert [each["memory"]["id"] for each in remem.related(id, depth=1)] == [other["id"]]
    remem.disconnect(id, other["id"])
    assert remem.related(id) == []
    assert remem.update(id, pinned=True)["metadata"]["pinned"]
    assert remem.prune(min_salience=1, dry_run=True)["would_prune"] == 1
    remem.delete(id)
    assert remem.get(id, include_archived=True)["metadata"]["archive_reason"] == "deleted"
    remem.restore(id)
    events = [event["type"] for event in remem.history(id)]
    assert events == ["created", "edited", "archived", "restored"]
    with pytest.raises(ValueError, match="as author is"):
        remem.erase(pinned=True, author=None)
    assert remem.erase(pinned=True) == 1
    assert remem.stats()["total_memories"] == remem.namespaces()[0]["count"] == 1


@pytest.mark.parametrize("thread", ["a/b?c#d %2F é", "..", "x/messages"])
def test_a_thread_may_have_any_name(remem, thread):
    remem.append(thread, [{**HELLO, "id": 7}, HELLO, HELLO])
    assert not remem.append(thread, [{**HELLO, "id": 7}])[0]["created"]
    assert remem.pop_message(thread) == HELLO
    assert [(each["thread_id"], each["count"]) for each in remem.threads()] == [(thread, 2)]
    assert remem.delete_thread(thread) == remem.restore_thread(thread) == 2
    assert list(remem.messages(thread, last=1)) == [HELLO]


def test_a_scope_takes_the_writes(server, key, remem):
    own = remem.remember("Mine")["namespace"]
    scoped = Remem(f"{server.url}/api/v1/", f"{key}\n", namespace=f"{own}:kiln")
    assert scoped.remember("The project's")["namespace"] == f"{own}:kiln"
    assert [memory["content"] for memory in remem.memories()] == ["Mine"]


def test_a_user_sees_and_takes_and_erases_only_their_own(server, key, remem):
    ids = ["ann@example.com", "李, 明%2F/..", "..", " 7", 7]
    for id in ids:
        with remem.user(id) as user:
            user.append("t", [{"role": "user", "content": f"I am {id}\u2028"}])
    assert list(remem.memories()) == []
    assert {user["id"] for user in remem.users()} == set(map(str, ids))
    for id in ids:
        header, record = remem.user(id).export()
        assert (header["type"], record["content"]) == ("header", f"I am {id}\u2028")
        assert remem.erase_user(id) == 1
    assert list(remem.users()) == []

    async def export():
        async with AsyncRemem(server.url, key) as client:
            await client.user("bo").remember("Mine")
            return [record.get("content") async for record in client.user("bo").export()]

    assert asyncio.run(export()) == [None, "Mine"]
    for call in (remem.user("ann").user, remem.user("ann").erase_user):
        with pytest.raises(ValueError, match="bound to another user"):
            call("bo")
    with pytest.raises(remem_client.Forbidden):
        list(remem.export(namespace="not-granted"))


@pytest.mark.parametrize("id", [None, "", " \n", False, {}, b"ann"])
def test_a_missing_user_is_an_error(id):
    remem = Remem(key="unused")
    for call in (remem.user, remem.erase_user):
        with pytest.raises(ValueError, match="A user's id must be"):
            call(id)


def test_a_topic_is_forgotten_and_what_was_given_is_on_record(remem):
    ann = remem.user("ann")
    pregnant = ann.remember("I am pregnant, due in May")["id"]
    ann.remember("The boiler was serviced on Monday")
    asked = {"query": "When is my baby due?", "session": "s", "max_bytes": 2_000}
    assert pregnant in ann.context(**asked)["memory_ids"]
    assert pregnant not in ann.context(**asked)["memory_ids"]
    assert pregnant in ann.context(**asked, start_over=True)["memory_ids"]
    assert [record["session"] for record in ann.recalls(memory_id=UUID(pregnant))] == ["s", "s"]

    assert ann.preview_forget("my pregnancy")["ids"] == [pregnant]
    assert ann.erase(ids=[UUID(pregnant)]) == 1
    assert ann.stats()["total_memories"] == 1


def test_an_export_that_breaks_off_is_an_error():
    def cut(request):
        headers = {"Content-Type": "application/x-ndjson"}
        return httpx2.Response(200, headers=headers, content=iter([b'{"a":', b'1}\n{"b"']))

    records = Remem(key="unused", transport=httpx2.MockTransport(cut)).export()
    assert next(records) == {"a": 1}
    with pytest.raises(remem_client.Unreachable, match="broke off"):
        next(records)


def test_langchains_serialised_messages_keep_their_own_ids(remem):
    sent = dumpd([HumanMessage("One", id="1"), HumanMessage("Two", id="2")])
    remem.append("t", sent)
    assert [each["created"] for each in remem.append("t", sent)] == [False, False]


def test_both_clients_go_through_every_page(server, key, remem, monkeypatch):
    monkeypatch.setattr(operations, "ALL", 2)
    for name in "abcde":
        remem.append(name, [{**HELLO, "content": name}])

    async def read():
        async with AsyncRemem(server.url, key) as client:
            assert inspect.iscoroutinefunction(client.recall)
            return [thread["thread_id"] async for thread in client.threads()]

    assert [memory["content"] for memory in remem.memories()] == list("edcba")
    assert asyncio.run(read()) == [each["thread_id"] for each in remem.threads()] == list("edcba")


def test_a_refusal_names_its_cause(server, key, remem):
    with pytest.raises(remem_client.Invalid, match=r"^salience: ") as refused:
        remem.remember("x", salience=float("nan"))
    copy = pickle.loads(pickle.dumps(refused.value))
    assert (copy.status, list(copy.errors)) == (422, ["salience"])
    with pytest.raises(remem_client.Invalid, match=r"content: .* lone surrogate"):
        remem.remember("\ud800")
    with pytest.raises(remem_client.NotFound):
        remem.get(UUID(int=0))
    with pytest.raises(remem_client.Forbidden):
        remem.request("POST", "keys", actor="other")
    with pytest.raises(remem_client.Unauthenticated):
        Remem(server.url, "wrong").stats()
    with pytest.raises(remem_client.Refused, match="not as Remem does"):
        Remem(f"{server.url}/admin", key).stats()
    with pytest.raises(ValueError, match="must be like") as swapped:
        Remem(key, server.url)
    assert key not in f"{swapped.value} {remem!r}"
    with pytest.raises(TypeError, match="can't hold a set"):
        remem.remember("x", properties={"a": {1}})
    with pytest.raises(ValueError, match="Pass fields by keyword"):
        remem.request("DELETE", "threads/t?hard=true")
    with pytest.raises(TypeError, match="must be a list"):
        remem.append("t", HELLO)


class Faulty(httpx2.HTTPTransport):
    """The way to the real server, on which the first requests meet these faults."""

    def __init__(self, *faults):
        super().__init__()
        self.faults = list(faults)

    def handle_request(self, request):
        fault = self.faults.pop(0) if self.faults else None
        if fault == "unsent":
            raise httpx2.ConnectError("Connection refused")
        if fault == 429:
            return httpx2.Response(429, headers={"Retry-After": "2"}, json={"detail": "Slow down."})
        (answer := super().handle_request(request)).read()
        if fault == "lost":
            raise httpx2.ReadError("Connection reset")
        return httpx2.Response(fault, text="Gateway") if fault else answer


@pytest.fixture
def pauses(monkeypatch):
    """Those that the client would have made."""
    made, pause_after = [], exchange.Exchange.pause_after

    def noted(self, outcome):
        if (pause := pause_after(self, outcome)) is None:
            return None
        made.append(pause)
        return 0

    monkeypatch.setattr(exchange.Exchange, "pause_after", noted)
    return made


def test_what_never_arrived_is_sent_again(server, key, remem, pauses):
    Remem(server.url, key, transport=Faulty("unsent", 429)).remember("Once")
    assert pauses[0] <= 0.5 and 2 < pauses[1] <= 3
    with pytest.raises(remem_client.Unreachable, match="No server answers"):
        Remem(server.url, key, transport=Faulty(*["unsent"] * 4)).remember("Never")
    assert [memory["content"] for memory in remem.memories()] == ["Once"]


@pytest.mark.parametrize(
    ("fault", "error"), [("lost", remem_client.Unreachable), (504, remem_client.Unavailable)]
)
def test_after_a_lost_answer_nothing_is_done_twice(server, key, remem, pauses, fault, error):
    def shaky():
        return Remem(server.url, key, transport=Faulty(fault))

    shaky().append("t", [HELLO] * 3)
    shaky().remember("Keyed", key="k")
    with pytest.raises(error):
        shaky().pop_message("t")
    with pytest.raises(error):
        shaky().remember("Plain")
    contents = [memory["content"] for memory in shaky().memories()]
    assert contents == ["Plain", "Keyed", "Hello", "Hello"]


def test_the_async_client_retries_too(server, key, pauses):
    faults = Faulty("lost")

    async def append():
        transport = httpx2.MockTransport(lambda request: copied(faults.handle_request(request)))
        async with AsyncRemem(server.url, key, transport=transport) as client:
            return await client.append("t", [HELLO])

    def copied(answer):
        return httpx2.Response(answer.status_code, content=answer.content)

    with faults:
        assert [each["created"] for each in asyncio.run(append())] == [False]


def test_the_types_have_the_fields_of_the_schema(remem):
    schemas = remem.request("GET", "openapi.json")["components"]["schemas"]
    for name, kind in vars(answers).items():
        if hasattr(kind, "__required_keys__") and name != "Flat":
            assert get_type_hints(kind).keys() == schemas[name]["properties"].keys(), name
            assert kind.__required_keys__ == set(schemas[name]["required"]), name
    for kind, name, others in [
        (options.Remember, "RememberRequest", {"content"}),
        (options.Recall, "RecallRequest", {"query"}),
        (options.Context, "ContextRequest", {"query"}),
        (options.Search, "SearchRequest", {"query", "filters"}),
        (options.Update, "MemoryUpdate", set()),
        (options.Erase, "EraseRequest", {"dry_run"}),
        (options.Topic, "TopicRequest", {"topic"}),
        (options.Prune, "PruneRequest", set()),
        (options.Append, "AppendRequest", {"messages"}),
        (options.Put, "ItemPut", set()),
        (options.ItemSearch, "ItemSearchRequest", {"query", "limit", "offset"}),
        (options.ItemPaths, "ItemPathsRequest", {"limit", "offset"}),
    ]:
        assert get_type_hints(kind).keys() | others == schemas[name]["properties"].keys(), name
