"""A chat model behind an OpenAI-compatible `/v1/chat/completions` endpoint.

No error quotes an answer or an exception, as either may repeat the key or a conversation.
"""

import json
import time
from collections.abc import Callable
from typing import Any

import httpx2

from memories import hosts
from memories.distilling.llm import LLM
from memories.errors import Unavailable

# Enough for a model that thinks before it answers.
ANSWER_TOKENS = 4_096
ANSWER_BYTES = 1024 * 1024
CONNECT_TIMEOUT_SECS = 10
# For where the endpoint doesn't count. English has about four, and Chinese about three.
BYTES_A_TOKEN = 3
REFUSED = (400, 413, 422)
# These say nothing about the conversation that was sent, so no other would fare better.
ADVICE = {
    401: "Check llm.api_key.",
    402: "Check the account's credit.",
    403: "Check llm.api_key.",
    404: "Check llm.url and llm.model.",
    429: "It limits the rate, so the next run goes on from here.",
    503: "It isn't ready, so the next run goes on from here.",
}

Messages = list[dict[str, str]]


class BadAnswer(Exception):
    """A failure that the conversation may have caused, so another one is worth a try."""


def estimate(messages: Messages) -> int:
    return sum(len(message["content"].encode()) for message in messages) // BYTES_A_TOKEN


class Endpoint:
    def __init__(self, llm: LLM, schema: dict[str, Any], spend: Callable[[int], None]) -> None:
        """Answers should follow `schema`. `spend` is told the tokens of each request."""
        self._llm, self._spend = llm, spend
        url = httpx2.URL(llm.url)
        base = url.path.rstrip("/").removesuffix("/chat/completions") if url.path != "/" else "/v1"
        self._url = url.copy_with(path=f"{base}/chat/completions")
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {llm.api_key}"} if llm.api_key else {},
            timeout=httpx2.Timeout(llm.timeout_secs, connect=CONNECT_TIMEOUT_SECS),
            # With a transport of its own, a client takes no proxy from the environment.
            transport=httpx2.HTTPTransport() if hosts.is_private(url.host) else None,
        )
        shaped = {"type": "json_schema", "json_schema": {"name": "facts", "schema": schema}}
        # Tried in turn until one isn't refused. OpenAI's reasoning models take neither a
        # temperature nor `max_tokens`, and some endpoints take no schema.
        self._options: list[dict[str, Any]] = [
            {"max_tokens": ANSWER_TOKENS, "temperature": 0, "response_format": shaped},
            {"max_completion_tokens": ANSWER_TOKENS, "response_format": shaped},
            {"max_tokens": ANSWER_TOKENS, "temperature": 0},
        ]

    def close(self) -> None:
        self._client.close()

    def ask(self, messages: Messages) -> str:
        """The model's answer. Raises `BadAnswer`, or `Unavailable` if nothing would get one."""
        for options in self._options:
            status, body = self._post(messages, options)
            if status not in REFUSED:
                self._options.sort(key=lambda each: each is not options)
                break
        if status in ADVICE:
            raise Unavailable(f"The model's endpoint answered {status}. {ADVICE[status]}")
        if status != 200:
            raise BadAnswer(f"the endpoint answered {status}")
        return self._text(body, estimate(messages))

    def _post(self, messages: Messages, options: dict[str, Any]) -> tuple[int, bytes]:
        request = {"model": self._llm.model, "messages": messages, **options}
        deadline, body = time.monotonic() + self._llm.timeout_secs, bytearray()
        try:
            with self._client.stream("POST", self._url, json=request) as response:
                for part in response.iter_bytes():
                    body += part
                    if len(body) > ANSWER_BYTES:
                        raise self._given_up(messages, "the answer was too long")
                    # The client's own timeout starts anew with each byte that arrives.
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("")
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
            raise Unavailable("The model's endpoint could not be reached. Check llm.url.") from None
        except httpx2.TimeoutException:
            raise self._given_up(messages, "no answer came within llm.timeout_secs") from None
        except httpx2.RequestError:
            raise self._given_up(messages, "the endpoint broke off its answer") from None
        return response.status_code, bytes(body)

    def _given_up(self, messages: Messages, cause: str) -> BadAnswer:
        """The endpoint may bill for an answer that never arrived, so this counts the longest."""
        self._spend(estimate(messages) + ANSWER_TOKENS)
        return BadAnswer(cause)

    def _text(self, body: bytes, prompt_tokens: int) -> str:
        tokens = prompt_tokens + len(body) // BYTES_A_TOKEN
        try:
            answer = json.loads(body)
            counted = (answer.get("usage") or {}).get("total_tokens")
            if isinstance(counted, int) and 0 < counted < 2**31:
                tokens = counted
            choice = answer["choices"][0]
            if choice.get("finish_reason") == "length":
                raise BadAnswer("the answer was too long")
            return str(choice["message"]["content"])
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            raise BadAnswer("the answer was no chat completion") from None
        finally:
            self._spend(tokens)
