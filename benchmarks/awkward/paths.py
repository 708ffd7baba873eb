"""The ways in which users' text reaches Remem: files to import, and requests."""

import io
import itertools
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import psutil

from benchmarks.awkward.measuring import CAP_SECS, Subject, Text
from remem import bootstrap, datadir

FIXTURES = Path(__file__).parents[2] / "tests/fixtures"
KEY = "admin-key-of-the-awkward-benchmark"
PROSE = Text("", "Maria moved the billing service to Lisbon last Friday. ", "")
UNITS = [
    *'\n ?a1-<[`\\"*#(_.,:中😀\u0301\u200b',
    *("\r\n", "\n ", "\n\n# a", "\n- ", "\n>", "\n```", "a ", "A. ", "a? ", "aB", "a.", "1.", "1 "),
    *("<a>", "<think>", "<private>", "<memories>", "<!--", "%%a", "[[", "[a](", "data:", "a://"),
    *("password=", "2026-03-02 ", "last week ", "I always ", "not "),
]
TEXTS = [PROSE, *(Text("x", unit, "y") for unit in UNITS)]
QUERY_BYTES, CONTENT_BYTES = 1_000, 10_000  # each a tenth of its limit
FIELD_BYTES = 2_000

_numbers = itertools.count()


@contextmanager
def scratch_store(folder: str) -> Iterator[None]:
    """Django, on a new embedded database. A look-up in a table stands in for the model's graph."""
    for name in ("DATABASE_URL", "REMEM_READ_DATABASE_URLS", "REMEM_RATE_LIMIT_RPS"):
        os.environ.pop(name, None)
    os.environ.update(REMEM_CONFIG=os.devnull, REMEM_DATA_DIR=folder, REMEM_API_KEY=KEY)
    os.environ.update(REMEM_ALLOWED_HOSTS="testserver", REMEM_LOG_LEVEL="error")
    loaded = bootstrap.load_config()
    datadir.create(loaded.data_dir)
    cluster = bootstrap.start_database(loaded)
    bootstrap.setup_django()
    vectors = np.random.default_rng(0).standard_normal((1_000, 384), dtype=np.float32)

    def run(_: object, ids: list[int]) -> dict[str, Any]:
        return {"last_hidden_state": vectors[np.array(ids) % len(vectors)]}

    try:
        with mock.patch("memories.embedding.embedders.onnx.Transformer.run", run):
            yield
    finally:
        cluster.release()


def readers() -> Iterator[Subject]:
    """Each sample file of the tests, with the text put into each kind of place that it has."""
    for file in sorted(each for each in FIXTURES.rglob("*.*") if each.is_file()):
        whole, is_json = file.read_text(), file.suffix in (".json", ".jsonl")
        if is_json:
            places = {found[1]: found.end() for found in re.finditer(r'"(\w+)": ?\[?"', whole)}
        else:
            starts = re.finditer(r'^[^\w\n]*|(?<=[,:])"?|\Z', whole, re.MULTILINE)
            places = {f"character {found.end()}": found.end() for found in starts}
        for label, at in places.items():
            read = partial(_read, file.name, whole[:at], whole[at:], is_json)
            yield Subject(f"{file.relative_to(FIXTURES)}, {label}", read, TEXTS, FIELD_BYTES)


def _read(name: str, before: str, after: str, is_json: bool, text: str) -> None:
    from memories.errors import Refusal
    from memories.transfer import readers

    content = before + (json.dumps(text, ensure_ascii=False)[1:-1] if is_json else text) + after
    file = io.TextIOWrapper(io.BytesIO(content.encode()), "utf-8", newline="")
    source = readers.Source(file, name)
    with suppress(Refusal):
        for _ in readers.read(source, readers.recognise(source)):
            pass


def routes() -> Iterator[Subject]:
    from django.db import connection

    from memories import fair_use
    from memories.text import capture
    from tests.support.api import Api

    bootstrap.prepare_schema(bootstrap.load_config())
    fair_use.statement_secs.set(2 * CAP_SECS)
    postgres = psutil.Process(connection.connection.info.backend_pid)

    def clock() -> float:
        return time.process_time() + sum(postgres.cpu_times()[:2])

    def subject(path: Callable[[Any, str], None], texts: list[Text], size: int) -> Subject:
        def run(text: str) -> None:
            path(Api(KEY).scoped(f"run-{next(_numbers)}"), text)

        run(PROSE.of_size(200))  # loads what the route needs
        return Subject(path.__name__.replace("_", " "), run, texts, size, clock)

    yield subject(queries, TEXTS, QUERY_BYTES)
    for path in (a_memory, a_chat, a_tool_call, an_item):
        yield subject(path, TEXTS, CONTENT_BYTES)
    for path in (many_parts, many_messages, a_long_filter, many_properties):
        yield subject(path, [PROSE], CONTENT_BYTES)
    yield Subject("capture", partial(capture.message, "user", turn=None), TEXTS, CONTENT_BYTES)


def _send(api: Any, method: str, path: str, body: Any = None) -> Any:
    """A refusal is a fine answer to awkward text, and a failure is not."""
    response = api.call(method, path, body)
    if response.status_code >= 500 or response.status_code in (401, 403, 404, 405):
        raise RuntimeError(f"{method} {path} answered {response.content[:200]!r}")
    return response.json() if response.status_code < 300 else None


def _ask(api: Any, query: str) -> None:
    for verb in ("recall", "context"):
        _send(api, "POST", f"memories/{verb}", {"query": query})


def queries(api: Any, text: str) -> None:
    stored = api.remember(PROSE.unit)
    _ask(api, text)
    _send(api, "POST", "memories/search", {"query": text, "search_type": "keyword"})
    feedback = {"target_id": stored["id"], "signal": "useful", "query": text}
    _send(api, "POST", "memories/feedback", feedback)


def a_memory(api: Any, text: str) -> None:
    """Stored, edited, and found beside another."""
    api.remember("The x of Maria is y.")
    if stored := _send(api, "POST", "memories/remember", {"content": text}):
        _send(api, "PATCH", f"memories/{stored['id']}", {"content": text[:-1] + "z"})
    _ask(api, "What is the x of Maria?")


def a_chat(api: Any, text: str) -> None:
    _thread(api, [{"role": role, "content": text} for role in ("user", "assistant")])


def a_tool_call(api: Any, text: str) -> None:
    function = {"name": "run", "arguments": json.dumps({"command": text})}
    call = {"role": "assistant", "tool_calls": [{"id": "1", "function": function}]}
    _thread(api, [call, {"role": "tool", "tool_call_id": "1", "content": text}])


def many_parts(api: Any, text: str) -> None:
    parts = [{"type": "text", "text": word} for word in text.split()[:-1:2]]
    [stored] = api.append("chat", [{"role": "user", "content": parts}])
    api.update(stored, content=api.peek(stored)["content"].replace("Maria", "Tom"))


def many_messages(api: Any, text: str) -> None:
    starts = range(0, len(text), 200)
    _thread(api, [{"role": "user", "content": text[at : at + 200]} for at in starts])


def _thread(api: Any, messages: list[dict[str, Any]]) -> None:
    _send(api, "POST", "threads/chat/messages", {"messages": messages})
    _send(api, "GET", "threads/chat/messages")
    _ask(api, "What is the x of Maria?")


def an_item(api: Any, text: str) -> None:
    item = {"path": ["notes"], "key": "one", "value": {"text": text}}
    _send(api, "POST", "items/write", {"put": [item]})
    search = {"query": "Maria", "filter": {"text": {"$gte": text[: len(text) // 10]}}}
    _send(api, "POST", "items/search", search)


def a_long_filter(api: Any, text: str) -> None:
    """On 100 new items, of which Postgres has no statistics yet."""
    numbers = list(range(len(text) // 200))
    value = {"plain": numbers, "nested": [{"n": number} for number in numbers]}
    items = [{"path": ["a"], "key": str(n), "value": value, "index": False} for n in range(100)]
    api.ok("POST", "items/write", {"put": items})
    api.ok("POST", "items/search", {"filter": value})


def many_properties(api: Any, text: str) -> None:
    properties = {f"p{number}": number for number in range(len(text) // 100)}
    api.store(PROSE.unit, properties=properties)
    _ask(api, "Where is the billing service?")
