"""RememStore does what LangGraph's own InMemoryStore does."""

import asyncio
import json
import random
from datetime import UTC, datetime

import pytest
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from remem_client import Invalid
from remem_client.langgraph import RememStore

LABELS = ["a", "a b", "a/b", "A", "a\x01", "%2F", "*", " ", "NULL", '{"\\,}', "é", "😀", "\uffff"]
KEYS = ["", "k", "a/k", "b", "1.5", "\n", "k" * 600, "k" * 600 + "2"]
FIELDS = ["n", "kind", "0", "a.b", "", "$x", "%s'"]
NUMBERS = [-3, 2, 2.0, 2.5, 10, "10", "9", 1e22, 2**70, -0.5]
SCALARS = [*NUMBERS, None, True, False, "", "x", "null", "%(a)s", "\\u0000", "日本語"]


@pytest.fixture
def store(remem):
    return RememStore(client=remem)


def test_the_guide_runs(follow):
    follow("langgraph.md")


class Script(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.labels, self.values = self.sample(LABELS, 4), [{}]
        self.places = [(self.path(1), self.choice(KEYS)) for _ in range(25)]

    def path(self, least=0):
        return tuple(self.choices(self.labels, k=self.randint(least, 2 + least)))

    def json(self, depth):
        kind = self.randrange(4) if depth else None
        if kind == 0:
            return [self.json(depth - 1) for _ in range(self.randrange(3))]
        return self.object(depth - 1) if kind == 1 else self.choice(SCALARS)

    def object(self, depth):
        return {field: self.json(depth) for field in self.sample(FIELDS, self.randrange(4))}

    def filter(self):
        """Mostly from a value that was put, so that it matches some."""
        ordering = self.choice(["$gt", "$gte", "$lt", "$lte"])
        field, value = self.choice([*self.choice(self.values).items(), ("n", self.json(1))])
        if isinstance(value, dict) and self.random() < 0.5:
            value = dict(list(value.items())[1:])
        tests = [{field: {self.choice(["$eq", "$ne"]): value}}]
        tests += [{field: value}] * 2 * ('"$x"' not in json.dumps(value))
        return self.choice([None, {"rank": {ordering: self.choice(NUMBERS)}}, *tests])

    def op(self):
        kind = self.choices(["put", "delete", "get", "search", "list"], [5, 1, 2, 5, 2])[0]
        if kind == "put":
            self.values.append({**self.object(2), "rank": self.choice(NUMBERS)})
            return PutOp(*self.choice(self.places), self.values[-1], self.choice([None, False]))
        if kind == "delete":
            return PutOp(*self.choice(self.places), None)
        if kind == "get":
            return GetOp(*self.choice(self.places), self.random() < 0.5)
        if kind == "search":
            query = self.choice([None, None, "", "kind x"])
            return SearchOp(self.path()[: self.randrange(3)], self.filter(), 100, 0, query)
        conditions = [
            MatchCondition(end, tuple(self.choice([label, "*"]) for label in self.path()))
            for end in self.choices(["prefix", "suffix"], k=self.randrange(3))
        ]
        depth, limit = self.choice([None, 0, 1, 2]), self.choice([0, 2, 100, 100])
        return ListNamespacesOp(tuple(conditions), depth, limit, self.choice([0, 0, 1]))


def comparable(op, result):
    """With values as JSON text, in which 2 is not 2.0 and the order of keys counts."""
    if isinstance(op, GetOp):
        return result and (result.namespace, result.key, json.dumps(result.value))
    if isinstance(op, SearchOp):
        items = [comparable(GetOp((), ""), item) for item in result]
        # Only within a namespace is the order the same.
        return sorted(items, key=None if op.query else lambda item: item[0])
    return result


@pytest.mark.parametrize("seed", range(3))
def test_random_operations_give_what_the_in_memory_store_gives(store, seed):
    script, model, matches = Script(seed), InMemoryStore(), 0
    for step in range(30):
        ops = [script.op() for _ in range(script.randint(1, 6))]
        # It would list a namespace that was only read, or has been emptied.
        for namespace in [name for name, items in model._data.items() if not items]:
            del model._data[namespace]
        lists = {op: model.batch([op])[0] for op in ops if isinstance(op, ListNamespacesOp)}
        expected = model.batch(ops)
        found = store.batch(ops) if step % 2 else asyncio.run(store.abatch(ops))
        for op, ours, theirs in zip(ops, found, expected, strict=True):
            theirs = lists[op] if isinstance(op, ListNamespacesOp) else theirs
            assert comparable(op, ours) == comparable(op, theirs), (step, op)
            matches += isinstance(op, SearchOp) and bool(op.filter and ours)
    assert matches > 3


def test_a_search_ranks_by_the_chosen_fields_and_the_rest_follow(remem):
    store = RememStore(client=remem, fields=["notes[*].text"])
    store.put(("n",), "hidden", {"notes": [{"text": "I love pizza"}]}, index=False)
    store.put(("n",), "car", {"notes": [{"text": "The car needs tyres"}], "about": "Italian food"})
    store.put(("n",), "bare", {"about": "Italian food"})
    store.put(("n",), "pasta", {"about": "We had pasta for dinner"}, index=["about"])
    store.put(("other",), "pizza", {"notes": [{"text": "Italian food"}]})
    found = store.search(("n",), query="Italian food")
    assert [item.key for item in found] == ["pasta", "car", "hidden", "bare"]
    assert found[0].score > found[1].score and found[2].score is None
    pages = [store.search(("n",), query="Italian food", limit=1, offset=n) for n in range(5)]
    assert [item.key for page in pages for item in page] == [item.key for item in found]


def test_a_ttl_counts_in_minutes_and_a_read_starts_it_anew(remem):
    def expiry(key):
        [item] = remem.get_items([{"path": ["t"], "key": key}])
        return item["expires_at"] and datetime.fromisoformat(item["expires_at"])

    store = RememStore(client=remem, ttl={"default_ttl": 90, "refresh_on_read": False})
    store.put(("t",), "usual", {})
    store.put(("t",), "kept", {}, ttl=None)
    first = expiry("usual")
    assert (first - store.get(("t",), "usual").created_at).total_seconds() == 90 * 60
    assert (expiry("usual"), expiry("kept")) == (first, None)
    store.get(("t",), "usual", refresh_ttl=True)
    second = expiry("usual")
    store.search(("t",), refresh_ttl=True)
    assert first < second < expiry("usual")


def test_more_than_a_page_comes_whole(store):
    names = [(f"{n:04}",) for n in range(1_002)]
    for part in (names[:1_000], names[1_000:]):
        store.batch([PutOp(name, "k", {}, index=False) for name in part])
    assert store.list_namespaces(limit=5_000) == names
    assert [item.namespace for item in store.search((), limit=5_000, offset=1)] == names[1:]
    assert [item.namespace for item in store.batch([GetOp(name, "k") for name in names])] == names


@pytest.mark.parametrize(
    ("put", "error", "cause"),
    [
        (PutOp(("a",), "k", {"x": "x" * 2**20}), Invalid, "at most 1,048,576 bytes"),
        (PutOp(("a",), "k", {"x": float("inf")}), Invalid, "finite numbers"),
        (PutOp(("a",), "k\x00", {}), Invalid, "NUL"),
        (PutOp(("é" * 600,) * 2, "k", {}), Invalid, "2,000 bytes in all"),
        (PutOp(("a",), "k", {"x": datetime(2026, 1, 1, tzinfo=UTC)}), TypeError, "a datetime"),
        (PutOp(("a",), "k", {}, ttl=0), ValueError, "positive number of minutes"),
    ],
)
def test_what_is_over_a_limit_is_refused_with_its_batch(store, put, error, cause):
    with pytest.raises(error, match=cause):
        store.batch([PutOp(("fine",), "k", {}), put])
    assert store.list_namespaces() == []


def test_items_under_a_users_id_belong_to_that_user(remem):
    store = RememStore(client=remem, users_under=("users",))
    paths = [("users", "ann", "notes"), ("users", "bo"), ("users",), ("app", "ann")]
    store.batch([PutOp(path, "k", {"note": f"Of {'/'.join(path)}"}) for path in paths])
    assert [item.namespace for item in store.batch([GetOp(path, "k") for path in paths])] == paths
    assert [item.namespace for item in store.search(("users", "ann"))] == paths[:1]
    assert store.list_namespaces(prefix=("users", "bo")) == paths[1:2]
    assert store.list_namespaces() == sorted(paths[2:])

    assert "users/ann" not in remem.context()["text"] + remem.user("bo").context()["text"]
    assert remem.erase_user("ann") == 1
    assert store.get(paths[0], "k") is None
