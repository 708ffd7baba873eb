"""A model behind an OpenAI-compatible `/v1/embeddings` endpoint."""

import threading
import time
from bisect import bisect_right
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import httpx2
import numpy as np

from memories import hosts
from memories.embedding.embedders.base import Embedder, ModelConfig, centroid, normalised
from memories.ranking.inputs import Embedding, Vectors
from memories.text import passages

# OpenAI's limits. A token is at least a byte, so counting bytes keeps within them for any text.
MAX_INPUTS = 2048
MAX_REQUEST_TOKENS = 300_000
MAX_INPUT_TOKENS = 8192

# Within the 512 that small hosted models read; they drop the rest without a word.
PASSAGE_TOKENS = 256

RETRY_WAITS_SECS = (0.2, 1.0)
MAX_RETRY_AFTER_SECS = 5
CONNECT_TIMEOUT_SECS = 3
QUERY_TIMEOUT_SECS = 5
DOWN_SECS = 5
# Ollama's own limit for a load that makes no progress.
MODEL_LOAD_SECS = 300

# How endpoints refuse too many inputs: Gemini over 100 with the first, TEI over 32 with the others.
TOO_MUCH = (400, 413, 422)
ADVICE = {
    **dict.fromkeys((401, 403), "check api_key"),
    **dict.fromkeys(TOO_MUCH, "check model and the other keys, and let it cut long inputs"),
}


class _Transient(Exception):
    """A failure that another try may not meet."""

    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.wait = min(int(retry_after), MAX_RETRY_AFTER_SECS) if retry_after.isdecimal() else 0


class _TooMuch(Exception):
    """A refusal that a smaller batch may not meet."""


@dataclass(frozen=True)
class _Call:
    """How the requests for one query, or for one list of memories, are made."""

    fields: dict[str, object]
    timeout: float
    retry_waits: Sequence[float]


class RemoteEmbedder(Embedder):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self._model = config.model or config.name
        self._batch_size = min(config.batch_size, MAX_INPUTS)
        self._dimensions = config.dimensions
        self._patient_request = threading.Lock()
        self._down_until = 0.0
        self._down_cause = ""

    def load(self) -> None:
        """Nothing to prepare: the server starts whether or not the endpoint is up."""

    def embed_query(self, text: str) -> Embedding:
        """Tries twice at most and briefly, as a search can fall back on keywords."""
        timeout = min(self.config.timeout_secs, QUERY_TIMEOUT_SECS)
        inputs = _inputs(self.config.query_prefix, text)
        call = _Call(dict(self.config.query_fields), timeout, RETRY_WAITS_SECS[:1])
        return Embedding(centroid(self._embed(inputs, call)))

    def embed_documents(self, texts: Sequence[str]) -> list[Embedding]:
        if not texts:
            return []
        split = [_inputs(self.config.passage_prefix, text) for text in texts]
        inputs = [passage for text in split for passage in text]
        call = _Call(dict(self.config.passage_fields), self.config.timeout_secs, RETRY_WAITS_SECS)
        vectors = self._embed(inputs, call)
        ends = np.cumsum([len(text) for text in split])
        return [Embedding(rows) for rows in np.split(vectors, ends[:-1])]

    def _facts(self) -> list[str]:
        options = [
            str(each) for each in (self.config.dimensions, self.config.passage_fields) if each
        ]
        return [self.config.passage_prefix or "", self._endpoint, self._model, *options]

    @cached_property
    def _endpoint(self) -> str:
        """The configured URL may be a bare host, an API's base or the route itself."""
        url = httpx2.URL(self.config.url)
        base = url.path.rstrip("/").removesuffix("/embeddings") if url.path != "/" else "/v1"
        return str(url.copy_with(path=f"{base}/embeddings"))

    @cached_property
    def _client(self) -> httpx2.Client:
        key = self.config.api_key
        direct = hosts.is_private(httpx2.URL(self._endpoint).host)
        return httpx2.Client(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            # With a transport of its own, a client takes no proxy from the environment.
            transport=httpx2.HTTPTransport() if direct else None,
        )

    def _embed(self, inputs: list[str], call: _Call) -> Vectors:
        if time.monotonic() < self._down_until:
            raise self._unavailable(self._down_cause)
        if self._down_until:
            # This call finds out whether it is back, while the others still fail at once.
            self._down_until, call = time.monotonic() + call.timeout, replace(call, retry_waits=())
        try:
            return self._in_batches(inputs, call)
        except _Transient as failure:
            self._down_cause, self._down_until = str(failure), time.monotonic() + DOWN_SECS
            raise self._unavailable(str(failure)) from None

    def _in_batches(self, inputs: list[str], call: _Call) -> Vectors:
        """Finds a size that the endpoint takes, and keeps to it once that has worked."""
        parts, done, size = [], 0, self._batch_size
        while done < len(inputs):
            batch = _within_token_limit(inputs[done : done + size])
            try:
                parts.append(self._retried(batch, call))
                done += len(batch)
            except _TooMuch:
                size = 2 ** ((len(batch) - 1).bit_length() - 1)  # the next lower power of two
        self._batch_size = min(self._batch_size, size)
        return np.concatenate(parts)

    def _retried(self, batch: list[str], call: _Call) -> Vectors:
        for wait in call.retry_waits:
            try:
                return self._request(batch, call)
            except _Transient as failure:
                time.sleep(max(wait, failure.wait))
        return self._request(batch, call)

    def _post(self, body: dict[str, Any], timeout: float) -> httpx2.Response:
        """Waits for `timeout`, but leaves one request at a time open for much longer.

        Ollama loads an idle model on demand, and gives that up if the caller hangs up. A model
        that takes longer to load than a search will wait would otherwise never be ready.
        """

        def post(seconds: float) -> httpx2.Response:
            limits = httpx2.Timeout(seconds, connect=min(timeout, CONNECT_TIMEOUT_SECS))
            return self._client.post(self._endpoint, json=body, timeout=limits)

        if not self._patient_request.acquire(blocking=False):
            return post(timeout)
        answer: Future[httpx2.Response] = Future()

        def post_patiently() -> None:
            try:
                try:
                    response = post(max(timeout, MODEL_LOAD_SECS))
                finally:
                    self._patient_request.release()
                answer.set_result(response)
            except Exception as error:  # noqa: BLE001 (the caller gets it)
                answer.set_exception(error)

        # Not an executor's thread, for which the process would wait when it ends.
        threading.Thread(target=post_patiently, daemon=True).start()
        return answer.result(timeout)

    def _request(self, batch: list[str], call: _Call) -> Vectors:
        # No `encoding_format` is sent: floats are the default, and Voyage refuses to be told so.
        body = {"model": self._model, "input": batch, **call.fields}
        if self.config.dimensions:
            body["dimensions"] = self.config.dimensions
        # No cause quotes the answer or the exception: either may repeat the key or the text.
        try:
            response = self._post(body, call.timeout)
        except (httpx2.TimeoutException, TimeoutError):
            raise _Transient("its endpoint timed out") from None
        except httpx2.RequestError:
            raise _Transient("its endpoint could not be reached") from None
        status = response.status_code
        if status in (408, 429) or status >= 500:
            retry_after = response.headers.get("Retry-After", "")
            raise _Transient(f"its endpoint answered {status}", retry_after)
        self._down_until = 0.0
        if status in TOO_MUCH and len(batch) > 1:
            raise _TooMuch
        if status != 200:
            advice = ADVICE.get(status, "check url and model")
            raise self._unavailable(f"its endpoint answered {status}; {advice}")
        return self._vectors(response, len(batch))

    def _vectors(self, response: httpx2.Response, count: int) -> Vectors:
        try:
            data = response.json()["data"]
            by_index = {row.get("index", place): row["embedding"] for place, row in enumerate(data)}
            vectors = np.array([by_index[index] for index in range(count)], dtype=np.float32)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._unavailable("its answer lacks a vector for each input") from None
        usable = vectors.ndim == 2 and np.isfinite(vectors).all() and vectors.any(axis=1).all()
        if len(data) != count or not usable:
            raise self._unavailable("its answer holds vectors that can't be used")
        self._dimensions = self._dimensions or vectors.shape[1]
        if vectors.shape[1] != self._dimensions:
            size, expected = vectors.shape[1], self._dimensions
            raise self._unavailable(
                f"it ignores dimensions = {expected}, and answers with {size}"
                if self.config.dimensions
                else f"its vectors changed from {expected} to {size} dimensions"
            )
        return normalised(vectors)


def _inputs(prefix: str | None, text: str) -> list[str]:
    inputs = [(prefix or "") + passage for passage in passages.to_embed(text, PASSAGE_TOKENS)]
    # Only long runs of white space make a passage this large. The API refuses an empty input.
    return [
        (" ".join(given.split()) if len(given.encode()) > MAX_INPUT_TOKENS else given) or " "
        for given in inputs
    ]


def _within_token_limit(batch: list[str]) -> list[str]:
    totals = list(accumulate(len(text.encode()) for text in batch))
    return batch[: max(bisect_right(totals, MAX_REQUEST_TOKENS), 1)]
