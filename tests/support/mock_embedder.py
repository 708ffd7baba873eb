"""An OpenAI-compatible embeddings endpoint on a local port.

    with MockEmbedder(dimensions=16) as mock:
        settings.REMEM_EMBEDDING_MODELS = [mock.config("small")]

Texts that share words get close vectors. It refuses what OpenAI's API or Voyage's refuses.
"""

import json
import re
import select
import threading
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from memories.embedding import embedders


class MockEmbedder:
    def __init__(self, dimensions=32):
        self.dimensions = dimensions
        self.most_inputs, self.status_for_more = 2048, 400
        self.requests = []  # each one's body, with its "path" and "authorization"
        self.script = []  # (status, body, headers) to answer with before behaving again
        self.waiting = threading.Event()  # set once a request is being held
        self.answered = self.hung_up = 0  # requests whose client waited, and whose client left
        self._is_down = False
        self._hold_when = None
        self._released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._released.set()
        self._server.shutdown()
        self._server.server_close()
        # A later mock may get the same port, and must not inherit what clients learned of this one.
        for key in [key for key in embedders._built if ("url", self.url) in key]:
            del embedders._built[key]

    def config(self, name="mock", **options):
        return {"name": name, "url": self.url, **options}

    @contextmanager
    def down(self):
        """Drop every connection. Afterwards, clients in this process try again at once."""
        self._is_down = True
        try:
            yield
        finally:
            self._is_down = False
            for embedder in embedders._built.values():
                if embedder.config.url == self.url:
                    embedder._down_until = 0.0

    @contextmanager
    def held(self, when=lambda inputs: True):
        """Keep the requests whose list of inputs satisfies `when` waiting until the block ends."""
        self.waiting.clear()
        self._released.clear()
        self._hold_when = when
        try:
            yield
        finally:
            self._hold_when = None
            self._released.set()

    def vector(self, text):
        words = re.findall(r"\w+", text.lower()) or [""]
        seeds = [zlib.crc32(word.encode()) for word in words]
        return sum(np.random.default_rng(seed).normal(size=self.dimensions) for seed in seeds)

    def answer(self, request):
        self.requests.append(request)
        inputs = request["input"]
        hold_when = self._hold_when
        if hold_when and hold_when(inputs):
            self.waiting.set()
            self._released.wait(60)
        if self.script:
            return self.script.pop(0)
        sizes = [len(text.encode()) for text in inputs]
        if request.get("encoding_format") not in (None, "base64"):
            return 400, {"detail": "The only encoding_format is base64."}, {}
        if len(inputs) > self.most_inputs:
            return self.status_for_more, {"message": "Too many inputs."}, {}
        if not sizes or sum(sizes) > 300_000 or max(sizes) > 8192 or 0 in sizes:
            return 400, {"error": {"message": "The input is over a limit, or empty."}}, {}
        vectors = [self.vector(text)[: request.get("dimensions")] for text in inputs]
        data = [
            {"object": "embedding", "index": index, "embedding": vector.tolist()}
            for index, vector in enumerate(vectors)
        ]
        return 200, {"object": "list", "model": request["model"], "data": data[::-1]}, {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server.mock
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"path": self.path, "authorization": self.headers["Authorization"]}
        if mock._is_down:
            mock.requests.append(request)
            return
        status, body, headers = mock.answer(request)
        if select.select([self.connection], [], [], 0)[0]:
            mock.hung_up += 1
        else:
            mock.answered += 1
        payload = body if isinstance(body, bytes) else json.dumps(body).encode()
        try:
            self.send_response(status)
            for name, value in {"Content-Length": len(payload), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload)
        except ConnectionError:
            pass  # the client stopped waiting

    def log_message(self, *arguments):
        pass
