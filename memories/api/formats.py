"""JSON in and out."""

import json
from collections.abc import Iterable, Mapping
from typing import IO, Any

from rest_framework import negotiation, parsers, renderers
from rest_framework.request import Request

from memories import jsontext
from memories.errors import Malformed


class JSONParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        # NaN and lone surrogates get through, so that validation can name their field.
        try:
            return json.loads(stream.read())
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
