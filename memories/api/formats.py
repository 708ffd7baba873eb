"""JSON in and out."""

import json
from collections.abc import Iterable, Mapping
from typing import IO, Any

from rest_framework import negotiation, parsers, renderers
from rest_framework.request import Request

from memories import jsontext, limits
from memories.errors import Malformed, TooLarge

SLICE_BYTES = 256 * 1024


def check_containers(body: bytes) -> None:
    """Refuse JSON with too many lists and objects, without building them."""
    if body.count(b"[") + body.count(b"{") <= limits.BODY_CONTAINERS:
        return
    # With the escapes gone, every second stretch between quotes is text, where they don't count.
    body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    count = quotes = 0
    for start in range(0, len(body), SLICE_BYTES):
        stretches = body[start : start + SLICE_BYTES].split(b'"')
        syntax = b"".join(stretches[quotes % 2 :: 2])
        quotes += len(stretches) - 1
        count += syntax.count(b"[") + syntax.count(b"{")
        if count > limits.BODY_CONTAINERS:
            raise TooLarge(f"The body has more than {limits.BODY_CONTAINERS:,} lists and objects.")


class JSONParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        check_containers(body := stream.read())
        # NaN and lone surrogates get through, so that validation can name their field.
        try:
            return json.loads(body)
        except ValueError as error:
            raise Malformed(f"The body is not valid JSON: {error}.") from None
        except RecursionError:
            raise Malformed("The body is nested too deeply.") from None


class JSONRenderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, *_: Any, **__: Any) -> bytes:
        return jsontext.dumps(data)


class AlwaysJSON(negotiation.DefaultContentNegotiation):
    """Answer in the view's one format, whatever `Accept` says."""

    def select_renderer(
        self,
        request: Request,
        renderers: Iterable[renderers.BaseRenderer],
        format_suffix: str | None = None,
    ) -> Any:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
