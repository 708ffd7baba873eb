"""One client of a `Load`: the kinds of work that it does, and its accounts of the answers.

A request with no answer, or with a 503, may or may not have happened, so the accounts allow both.
"""

import random
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import count

import httpx2

from tasks.catalogue import NAMES

BATCH = 4
REST_SECS = 1
GONE = None
SUBJECTS = ["The boiler", "The deploy", "Our invoice", "The standup", "The garden", "A backup"]
STATES = ["was moved to", "failed on", "is due by", "needs a look before", "was fine on"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]


@dataclass
class Accounts:
    """One client's. It alone writes here, so they need no lock."""

    # By id, each (content, state) or GONE that one of its own memories may be in.
    own: dict = field(default_factory=dict)
    # By namespace, column and value (a thread or a key), each run of contents that it may have.
    series: dict = field(default_factory=dict)
    # By kind of work: requests that succeeded, and those whose fate is unknown.
    done: Counter = field(default_factory=Counter)
    unknown: Counter = field(default_factory=Counter)
    unexpected: list = field(default_factory=list)


class Client(threading.Thread):
    def __init__(self, load, server, number):
        super().__init__(name=f"{load.name}-{number}", daemon=True)
        self.load, self.http = load, server.client()
        self.random = random.Random(number)
        self.accounts = Accounts()
        self.changeable = deque(maxlen=50)
        self.serial = count()
        self.kind = None
        self.current = {}

    def run(self):
        with self.http:
            while not self.load.stopping.is_set():
                [self.kind] = self.random.choices([*self.load.mix], [*self.load.mix.values()])
                getattr(self, self.kind)()
                self.load.hurrying.wait(REST_SECS)

    def call(self, method, path, body=None, also=(), **params):
        """The JSON of a success, False after a refusal, or None if the outcome is unknown."""
        try:
            answer = self.http.request(method, path, json=body, params=params)
        except httpx2.TransportError:
            answer = None
        if answer is None or answer.status_code == 503:
            self.accounts.unknown[self.kind] += 1
            time.sleep(0.1)
            return None
        if answer.is_success:
            self.accounts.done[self.kind] += 1
            return answer.json()
        if answer.status_code not in also:
            self.accounts.unexpected.append((self.kind, answer.status_code, answer.text[:200]))
        return False

    def insist(self, *request, **options):
        """As an agent does where a retry is safe: until it is answered, or the load stops."""
        while (answer := self.call(*request, **options)) is None:
            if self.load.stopping.is_set():
                break
        return answer

    def sentence(self):
        return " ".join(map(self.random.choice, (SUBJECTS, STATES, DAYS)))

    def unique(self):
        return f"{self.name}-{next(self.serial)}"

    def lasting(self, **fields):
        """The body of a memory that no task and no prune has a reason to take."""
        return {
            "content": f"{self.sentence()}, says ticket {self.unique()}",
            "namespace": self.random.choice(self.load.namespaces),
            "memory_type": "long_term",
            **fields,
        }

    # Memories that only this client changes.

    def store(self):
        if memory := self.call("POST", "/memories", self.lasting()):
            self.accounts.own[memory["id"]] = {(memory["content"], "live")}
            self.changeable.append(memory["id"])

    def store_batch(self):
        source = f"batch {self.unique()}"
        body = {"memories": [self.lasting(source=source) for _ in range(BATCH)]}
        for memory in (self.call("POST", "/memories/batch", body) or {}).get("memories", ()):
            self.accounts.own[memory["id"]] = {(memory["content"], "live")}

    def change_own(self, effect, method, suffix="", body=None, **params):
        if not self.changeable:
            return
        memory = self.random.choice(self.changeable)
        before = self.accounts.own[memory]
        answer = self.call(method, f"/memories/{memory}{suffix}", body, **params)
        after = {effect(content) for content, _ in before}
        if answer is not False:
            self.accounts.own[memory] = after if answer else before | after
        if GONE in after:
            self.changeable.remove(memory)

    def edit(self):
        new = self.lasting()["content"]
        self.change_own(lambda _: (new, "live"), "PATCH", body={"content": new})

    def archive(self):
        self.change_own(lambda content: (content, "archived"), "DELETE")

    def restore(self):
        self.change_own(lambda content: (content, "live"), "POST", "/restore")

    def erase(self):
        self.change_own(lambda _: GONE, "DELETE", hard=True)

    # Threads and keys that only this client changes, where a retry must add nothing.

    def series(self, column):
        """The thread or the key in hand. Now and then a new one takes its place."""
        if self.current.get(column) not in self.accounts.series or self.random.random() < 0.1:
            self.current[column] = self.random.choice(self.load.namespaces), column, self.unique()
            self.accounts.series[self.current[column]] = {()}
        return self.current[column]

    def account(self, series, answer, effect):
        before = self.accounts.series[series]
        after = set(map(effect, before))
        if answer is not False:
            self.accounts.series[series] = after if answer else before | after

    def converse(self):
        namespace, _, thread = series = self.series("thread_id")
        said = {role: self.lasting()["content"] for role in ("user", "assistant", "tool")}
        messages = [{"role": r, "content": text, "id": self.unique()} for r, text in said.items()]
        body = {"messages": messages, "namespace": namespace}
        answer = self.insist("POST", f"/threads/{thread}/messages", body)
        self.account(series, answer, lambda turns: (*turns, *said.values()))

    def take_back(self):
        namespace, _, thread = series = self.series("thread_id")
        answer = self.call("POST", f"/threads/{thread}/pop", namespace=namespace)
        self.account(series, answer, lambda turns: turns[:-1])

    def reread(self):
        namespace, _, thread = series = self.series("thread_id")
        path = f"/threads/{thread}/messages"
        if answer := self.call("GET", path, namespace=namespace, as_sent="true"):
            turns = tuple(message["content"] for message in answer["messages"])
            if turns not in self.accounts.series[series]:
                self.accounts.unexpected.append((self.kind, series, turns))

    def shelve(self):
        """Into the archive and back, which must leave the thread as it was."""
        namespace, _, thread = series = self.series("thread_id")
        for method, path in (("DELETE", thread), ("POST", f"{thread}/restore")):
            if self.insist(method, f"/threads/{path}", also=[404], namespace=namespace) is None:
                del self.accounts.series[series]
                break

    def correct(self):
        namespace, _, key = series = self.series("key")
        body = {"content": self.lasting()["content"], "namespace": namespace, "key": key}
        answer = self.insist("POST", "/memories/remember", body)
        self.account(series, answer, lambda values: (*values, body["content"]))

    def erase_by_filter(self):
        namespace, column, value = series = self.series(self.random.choice(["key", "thread_id"]))
        answer = self.insist("POST", "/memories/erase", {"namespace": namespace, column: value})
        self.account(series, answer, lambda _: ())

    # The one memory that all clients use, on which no count may be lost.

    def fetch_shared(self):
        self.call("GET", f"/memories/{self.load.shared}")

    def edit_shared(self):
        self.call("PATCH", f"/memories/{self.load.shared}", {"source": self.unique()})

    def praise_shared(self):
        body = {"target_id": self.load.shared, "signal": "useful", "query": self.sentence()}
        self.call("POST", "/memories/feedback", body)

    # Reads, most of which also write.

    def recall(self):
        body = {"query": self.sentence(), "namespace": self.some_namespaces()}
        self.call("POST", "/memories/recall", body)

    def search(self):
        body = {"query": self.sentence(), "namespace": self.some_namespaces(), "limit": 30}
        body["search_type"] = self.random.choice(["semantic", "keyword", "hybrid"])
        self.call("POST", "/memories/search", body)

    def context(self):
        namespace, _, thread = self.series("thread_id")
        query = self.random.choice([{}, {"query": self.sentence()}])
        self.call(
            "POST", "/memories/context", {"namespace": namespace, "thread_id": thread, **query}
        )

    def browse(self):
        self.call("GET", "/memories", namespace=self.some_namespaces(), include_connections=True)

    def some_namespaces(self):
        return self.random.sample([*self.load.namespaces, f"{self.load.name}:scratch"], 2)

    # Work on the litter, which makes clients and tasks meet on the same rows.

    def litter(self):
        extras = [
            {"ttl": 1},
            {"importance": 0.01},
            {"key": self.random.choice(DAYS)},
            {"memory_type": "long_term", "health": 0},
            {"graph_extraction": {"entities": [{"name": n} for n in self.random.sample(DAYS, 2)]}},
        ]
        content = self.sentence()
        memories = [
            {"content": content, "namespace": namespace, **self.random.choice(extras)}
            for namespace in self.some_namespaces()
        ]
        answer = self.call("POST", "/memories/batch", {"memories": memories})
        self.load.litter.extend(memory["id"] for memory in (answer or {}).get("memories", ()))

    def meddle(self):
        if not self.load.litter:
            return
        memory = self.random.choice(self.load.litter.copy())
        path = f"/memories/{memory}"
        annotation = {"content": self.sentence(), "namespace": self.some_namespaces()[0]}
        method, path, body, params = self.random.choice(
            [
                ("GET", path, None, {}),
                ("GET", f"{path}/related", None, {"depth": 2}),
                ("PATCH", path, {"content": self.sentence()}, {}),
                ("POST", f"{path}/promote", None, {}),
                ("POST", f"{path}/restore", None, {}),
                ("DELETE", path, None, {}),
                ("DELETE", path, None, {"hard": True}),
                ("POST", "/memories/remember", {**annotation, "source_id": memory}, {}),
            ]
        )
        self.call(method, path, body, also=[404], **params)

    def scold(self):
        if self.load.litter:
            memory = self.random.choice(self.load.litter.copy())
            body = {"target_id": memory, "signal": "wrong", "query": self.sentence()}
            self.call("POST", "/memories/feedback", body, also=[404])

    def connect(self):
        if len(litter := set(self.load.litter.copy())) > 1:
            source, target = self.random.sample(sorted(litter), 2)
            self.call("POST", "/connections", {"source_id": source, "target_id": target}, [404])

    def prune(self):
        body = {"namespace": self.some_namespaces()[0], "min_salience": 0.1}
        self.call("POST", "/memories/prune", body)

    def run_task(self):
        self.call("POST", f"/tasks/{self.random.choice(NAMES)}/run", also=[409])

    def erase_namespace(self):
        self.call("DELETE", f"/namespaces/{self.load.name}:scratch")

    def vacuum(self):
        self.call("POST", "/memories/vacuum")
