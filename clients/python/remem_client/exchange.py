"""One request, from its bytes to its answer or its next attempt. Nothing here does any I/O."""

import json
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NoReturn, Self
from urllib.parse import quote
from uuid import UUID

import httpx2

from remem_client import errors

FIRST_PAUSE_SECS = 0.5
LONGEST_PAUSE_SECS = 30.0
# With these, nothing has reached the server.
UNSENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    # They go into the URL for GET and DELETE, and otherwise into the body.
    fields: Mapping[str, Any] = field(default_factory=dict)
    # Whether sending it twice leaves what sending it once does, and gets as good an answer.
    repeatable: bool = False
    in_url: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)


def segment(name: str, text: str | UUID) -> str:
    """A part of a path. Its dots are escaped too, or `..` would lead elsewhere."""
    if text == "":
        raise ValueError(f"{name} must not be empty.")
    return quote(str(text), safe="").replace(".", "%2E")


def user_header(id: object) -> dict[str, str]:
    # Without the header a call would reach the store that all users share.
    if isinstance(id, bool) or not isinstance(id, str | int | UUID) or not str(id).strip():
        raise ValueError(f"A user's id must be text that isn't blank, or a number, not {id!r}.")
    return {"X-Remem-User": quote(str(id), safe="")}


class Exchange:
    def __init__(
        self, request: Request, url: str, retries: int, headers: Mapping[str, str]
    ) -> None:
        self.request, self.url, self.retries, self.attempts = request, url, retries, 0
        if any(headers.get(name, value) != value for name, value in request.headers.items()):
            raise ValueError("This client is bound to another user.")
        headers = {**headers, **request.headers}
        self.arguments: dict[str, Any] = {
            "method": request.method,
            "url": request.path,
            "headers": headers,
        }
        fields = {name: _plain(v) for name, v in request.fields.items() if v is not None}
        if request.in_url or request.method in ("GET", "DELETE"):
            self.arguments["params"] = {name: _in_url(name, v) for name, v in fields.items()}
        else:
            # NaN and lone surrogates go through, so that the server names their field.
            text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"), default=_mapping)
            self.arguments["content"] = text.encode(errors="backslashreplace")
            headers["Content-Type"] = "application/json"

    def pause_after(self, outcome: httpx2.Response | httpx2.RequestError) -> float | None:
        """The seconds to wait before another attempt, or None if there is to be none."""
        self.attempts += 1
        if self.attempts > self.retries:
            return None
        pause = FIRST_PAUSE_SECS * 2.0 ** min(self.attempts - 1, 10) * random.uniform(0.5, 1)
        if isinstance(outcome, httpx2.RequestError):
            again = self.request.repeatable or isinstance(outcome, UNSENT)
        else:
            # A 503 may come from a commit whose outcome the server itself doesn't know.
            away = errors.BY_STATUS.get(outcome.status_code) is errors.Unavailable
            again = outcome.status_code == 429 or (away and self.request.repeatable)
            if (asked := outcome.headers.get("Retry-After", "")).isdecimal():
                pause += float(asked)
        return min(pause, LONGEST_PAUSE_SECS) if again else None

    def response(self, outcome: httpx2.Response | httpx2.RequestError) -> httpx2.Response:
        if isinstance(outcome, httpx2.RequestError):
            raise self._unreachable(outcome) from outcome
        return outcome

    def answer(self, response: httpx2.Response) -> Any:
        if response.is_success and isinstance(body := _json(response), dict):
            return body
        self.refuse(response)

    def refuse(self, response: httpx2.Response) -> NoReturn:
        body, status, reason = _json(response), response.status_code, response.reason_phrase
        kind = errors.BY_STATUS.get(status, errors.Refused)
        if isinstance(body, dict) and isinstance(body.get("detail"), str):
            raise kind(body["detail"], status, body.get("errors"))
        if response.has_redirect_location:
            advice = f"It redirects to {response.headers['Location']}, so check the URL."
        else:
            advice = "Check the URL, and any proxy on the way."
        # Another program's 404 says nothing of a memory.
        raise (errors.Refused if kind is errors.NotFound else kind)(
            f"{self.url} answers {status} {reason}, and not as Remem does. {advice}",
            status,
        )

    def _unreachable(self, error: httpx2.RequestError) -> errors.Unreachable:
        cause = str(error).rstrip(".") or type(error).__name__
        if isinstance(error, UNSENT):
            message = f"No server answers at {self.url} ({cause}). Is `remem serve` running there?"
        else:
            message = f"The call to {self.url} got no answer ({cause}). It may have taken effect."
        return errors.Unreachable(message)


class JsonLines:
    """Parses a response as its chunks arrive. Around the reading, it reports a broken one."""

    def __init__(self, exchange: Exchange, response: httpx2.Response) -> None:
        if not self.are_in(response):
            exchange.refuse(response)
        self.url, self.rest = exchange.url, bytearray()

    @staticmethod
    def are_in(response: httpx2.Response) -> bool:
        return response.headers.get("Content-Type", "").startswith("application/x-ndjson")

    def completed_by(self, chunk: bytes) -> list[dict[str, Any]]:
        self.rest += chunk
        if b"\n" not in chunk:
            return []
        *lines, self.rest = self.rest.split(b"\n")
        return [json.loads(line) for line in lines]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, httpx2.RequestError) or (self.rest and not error):
            raise errors.Unreachable(f"The export from {self.url} broke off.") from error


def _json(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        return None


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list | tuple) and any(isinstance(each, UUID) for each in value):
        return list(map(_plain, value))
    return str(value) if isinstance(value, UUID) else value


def _mapping(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"Remem stores JSON, which can't hold a {type(value).__name__}.")


def _in_url(name: str, value: Any) -> Any:
    # As JSON, a tag may hold the comma that would otherwise separate two.
    is_json = isinstance(value, Mapping) or (name == "tags" and not isinstance(value, str))
    return json.dumps(value, default=_mapping) if is_json else value
