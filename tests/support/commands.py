"""The client commands, run in process against the API of the `api` fixture."""

import json
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest

from remem import cli
from remem.cli import export, importing
from remem.cli.remote import Remote
from tests.support.api import Api


@dataclass
class Finished:
    status: int
    out: str
    err: str


class Transfer:
    """`key` is the one that the commands send, and `before_request` sees each request first."""

    def __init__(self, api, folder, capsys):
        self.key, self.folder, self.capsys = api.key, folder, capsys
        self.before_request = lambda request: None

    def connect(self, args):
        remote = Remote("http://testserver", self.key, "")
        remote.client = httpx2.Client(
            base_url=remote.url, transport=httpx2.MockTransport(self.answer)
        )
        return remote

    def answer(self, request):
        self.before_request(request)
        params = {name: request.url.params.get_list(name) for name in request.url.params}
        route = request.url.path.removeprefix("/api/v1/")
        response = Api(self.key).call(request.method, route, raw=request.content, **params)
        return httpx2.Response(response.status_code, content=response.getvalue())

    def run(self, *arguments):
        self.capsys.readouterr()
        status = cli.main([str(argument) for argument in arguments])
        return Finished(status, *self.capsys.readouterr())

    def file(self, content, name="file"):
        """A path as it is, or else a new file with these bytes, this text or these records."""
        if isinstance(content, Path):
            return content
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, content, *flags):
        """The summary of an import that must succeed."""
        done = self.run("import", self.file(content), "--json", *flags)
        assert done.status == 0, done.err
        return json.loads(done.out)

    def refusal(self, content, *flags):
        """The one line of an import that must fail, and must have changed nothing."""
        before = self.records()
        done = self.run("import", self.file(content), *flags)
        assert (done.status, done.out, done.err.count("\n")) == (1, "", 1), done
        assert self.records() == before
        return done.err

    def records(self, *flags):
        done = self.run("export", *flags)
        assert done.status == 0, done.err
        return [json.loads(line) for line in done.out.split("\n")[:-1]]

    def memories(self, *flags):
        return [record for record in self.records(*flags) if record["type"] == "memory"]


@pytest.fixture
def transfer(api, tmp_path, capsys, monkeypatch):
    commands = Transfer(api, tmp_path, capsys)
    for module in (export, importing):
        monkeypatch.setattr(module, "connect", commands.connect)
    return commands
