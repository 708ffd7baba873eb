"""A client for the REST API, in process, and a clock that tests move."""

import json
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from urllib.parse import quote

import pytest
import time_machine
from django.db import connection
from django.test import Client, TestCase
from django.test.client import ClientHandler
from django.utils import timezone

from memories.embedding import tokens
from memories.embedding.embedders.sentences import SentenceModel
from memories.models import Profile
from memories.search import cache as search_cache

ADMIN_KEY = "admin-key-for-the-tests"
START = datetime(2026, 3, 2, 12, tzinfo=UTC)


class Api:
    """The shortcuts return the answer's JSON, and fail the test on an error."""

    def __init__(self, key=ADMIN_KEY, binding=None):
        self.key = key
        self.binding = binding or {}
        self.handler = ClientHandler(enforce_csrf_checks=False)  # loads the middleware once

    def scoped(self, namespace):
        return Api(self.key, {**self.binding, "X-Remem-Namespace": namespace})

    def user(self, user_id):
        return Api(self.key, {**self.binding, "X-Remem-User": quote(user_id, safe="")})

    def call(self, method, path, body=None, *, raw=None, headers=None, **params):
        """The response itself. `params` go into the URL."""
        headers = headers if headers is not None else {"Authorization": f"Bearer {self.key}"}
        data = raw if raw is not None else "" if body is None else json.dumps(body)
        # Within a test's transaction nothing commits, so run what would follow a commit.
        hooks = TestCase.captureOnCommitCallbacks(execute=True)
        client = Client()
        client.handler = self.handler
        with hooks if connection.in_atomic_block else nullcontext():
            return client.generic(
                method,
                f"/api/v1/{path}",
                data,
                "application/json",
                headers={**headers, **self.binding},
                query_params=params,
            )

    def ok(self, method, path, body=None, **params):
        response = self.call(method, path, body, **params)
        assert response.status_code < 300, (response.status_code, response.content)
        return response.json()

    def refused(self, status, method, path, body=None, **params):
        """The `detail` of the expected error."""
        response = self.call(method, path, body, **params)
        assert response.status_code == status, (response.status_code, response.content)
        return response.json()["detail"]

    def store(self, content, **fields):
        return self.ok("POST", "memories", {"content": content, **fields})

    def store_all(self, contents, **fields):
        """Each of `contents` is a text or a whole body."""
        bodies = [{**fields, **(c if isinstance(c, dict) else {"content": c})} for c in contents]
        batches = [bodies[start : start + 1000] for start in range(0, len(bodies), 1000)]
        answers = [self.ok("POST", "memories/batch", {"memories": batch}) for batch in batches]
        return [memory for answer in answers for memory in answer["memories"]]

    def get(self, memory_id, **params):
        return self.ok("GET", f"memories/{memory_id}", **params)

    def peek(self, memory_id, **params):
        """The memory in any state, without a fetch."""
        return self.get(memory_id, include_archived=True, **params)

    def update(self, memory_id, **fields):
        return self.ok("PATCH", f"memories/{memory_id}", fields)

    def delete(self, memory_id, **params):
        return self.ok("DELETE", f"memories/{memory_id}", **params)

    def restore(self, memory_id):
        return self.ok("POST", f"memories/{memory_id}/restore")

    def history(self, memory_id):
        return self.ok("GET", f"memories/{memory_id}/history")["events"]

    def connect(self, source_id, target_id, **fields):
        body = {"source_id": source_id, "target_id": target_id, **fields}
        return self.ok("POST", "connections", body)

    def listed(self, **params):
        """The contents on one page of the list."""
        return [memory["content"] for memory in self.ok("GET", "memories", **params)["memories"]]

    def search(self, query, **fields):
        return self.ok("POST", "memories/search", {"query": query, **fields})["results"]

    def found(self, query, **fields):
        """The contents that a search returns."""
        return [result["memory"]["content"] for result in self.search(query, **fields)]

    def remember(self, content, **fields):
        return self.ok("POST", "memories/remember", {"content": content, **fields})

    def recall(self, query, **fields):
        return self.ok("POST", "memories/recall", {"query": query, **fields})

    def recalled(self, query, **fields):
        """The contents that a recall returns."""
        return [result["content"] for result in self.recall(query, **fields)["results"]]

    def feedback(self, target_id, signal, **fields):
        body = {"target_id": target_id, "signal": signal, **fields}
        return self.ok("POST", "memories/feedback", body)

    def thread(self, thread_id):
        return f"threads/{quote(thread_id, safe='')}"

    def append(self, thread_id, messages, **fields):
        """The id of each message's memory."""
        body = {"messages": messages, **fields}
        answer = self.ok("POST", f"{self.thread(thread_id)}/messages", body)
        return [each["id"] for each in answer["messages"]]

    def messages(self, thread_id, **params):
        return self.ok("GET", f"{self.thread(thread_id)}/messages", **params)["messages"]

    def as_new_key(self, actor, **fields):
        return Api(self.ok("POST", "keys", {"actor": actor, **fields})["key"])


class Clock:
    def __init__(self, traveller):
        self._traveller = traveller

    @property
    def now(self):
        return timezone.now()

    def advance(self, **duration):
        self._traveller.shift(timedelta(**duration))

    def iso(self, **from_now):
        """A time as the API writes it."""
        return (self.now + timedelta(**from_now)).isoformat().replace("+00:00", "Z")


# The real model's answers, which many tests would have it work out again.
_remembered = lru_cache(maxsize=2_000)(SentenceModel.encode)


@pytest.fixture
def api(db, settings, monkeypatch):
    """An admin, acting as `default`. Add `transactional_db` for real commits."""
    monkeypatch.setattr(SentenceModel, "encode", lambda *given: _remembered(*given))
    # An earlier test's namespace may have had the same id, which costs a query to find out.
    monkeypatch.setattr(search_cache, "_cache", search_cache.Cache())
    settings.REMEM_ADMIN_KEYS = [ADMIN_KEY]
    # A migration makes it, and the clean-up after a test with real commits removes it.
    Profile.objects.get_or_create(name="global")
    tokens.fetch()
    return Api()


@pytest.fixture
def clock():
    """Stands still at `START` until it is advanced."""
    with time_machine.travel(START, tick=False) as traveller:
        yield Clock(traveller)
