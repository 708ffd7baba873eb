"""A scripted chat model on a local port."""

import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from memories.models import DistilRun, Memory
from memories.vocabulary import DISTILLED_TAG
from remem.config import LLM
from tests.support.tasks import attempt_task, run_task

TASK = "distil_conversations"
TOKENS = 700


def completion(text, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"total_tokens": TOKENS}}


def user(text):
    return {"role": "user", "content": text}


def facts(state="live"):
    found = Memory.objects.filter(tags__contains=[DISTILLED_TAG], state=state).order_by("seq")
    return [fact.content for fact in found]


def id_of(content):
    return str(Memory.objects.filter(content=content).latest("seq").id)


class Model:
    """Answers with the facts that it was told to `find`, unless `behave` returns an answer."""

    def __init__(self, api, clock, settings, url):
        self.api, self.clock, self.settings = api, clock, settings
        self.requests, self.found = [], []
        self.behave = lambda request: None
        settings.REMEM_LLM = LLM(url=url, model="scripted")

    def configure(self, **options):
        self.settings.REMEM_LLM = replace(self.settings.REMEM_LLM, **options)

    def find(self, quote, fact, replaces=None):
        """In the next run. `replaces` is a known fact's text, or any value to send as it is."""
        self.found.append((quote, fact, replaces))

    def answer(self, request):
        self.requests.append(request)
        known = self.asked[-1].partition("\nMessages:")[0].split("\n")
        numbers = {line.partition(". ")[2]: number for number, line in enumerate(known)}
        found = [{"quote": q, "fact": f, "replaces": numbers.get(r, r)} for q, f, r in self.found]
        return self.behave(request) or completion(json.dumps({"facts": found}))

    @property
    def asked(self):
        """The last message of each request."""
        return [request["messages"][-1]["content"] for request in self.requests]

    def run(self):
        """Once the threads are quiet. Returns the run's record, if it has one."""
        self.clock.advance(minutes=5)
        run_task(self.api, TASK)
        self.found = []
        return DistilRun.objects.filter(at=self.clock.now).first()

    def fail(self):
        """The error of a run that must fail."""
        self.clock.advance(minutes=5)
        run = attempt_task(self.api, TASK)
        assert run["status"] == "failed"
        return run["error"]

    def learn(self, said, fact, replaces=None, *, thread="chat", api=None, **fields):
        """Distil one turn into one fact, and return the turn's id."""
        [turn] = (api or self.api).append(thread, [{**user(said), **fields}])
        self.find(said, fact, replaces)
        self.run()
        return turn


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"path": self.path, "authorization": self.headers["Authorization"]}
        status, body = self.server.model.answer(request)
        if status is None:
            return
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        try:
            self.send_response(status)
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:
            pass  # the client stopped waiting

    def log_message(self, *arguments):
        pass


@pytest.fixture
def model(api, clock, settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.model = Model(api, clock, settings, f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.model
        server.shutdown()
