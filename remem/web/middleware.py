from collections.abc import Callable
from typing import cast

from django.core.exceptions import DisallowedHost
from django.core.handlers.base import BaseHandler
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from remem.web import request_ids

# Load balancers and orchestrators call these by address, whatever the server's name.
PROBES = frozenset({"/api/v1/health", "/api/v1/ready"})

Answer = Callable[[HttpRequest], HttpResponseBase]


class BareHandler(BaseHandler):
    """Resolves a URL and calls its view, with no middleware."""

    _view_middleware = _template_response_middleware = _exception_middleware = ()
    _get_response: Answer

    def chain(self) -> Answer:
        return cast(Answer, convert_exception_to_response(self._get_response))


class Entrance:
    """Names each request, checks its host, and spares the API the middleware meant for browsers."""

    def __init__(self, get_response: Answer) -> None:
        self.pages = get_response
        self.api = BareHandler().chain()

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        request_id = request_ids.choose(request.META.get("HTTP_X_REQUEST_ID", ""))
        request.META["HTTP_X_REQUEST_ID"] = request_id
        response = self.answer(request)
        response["X-Request-ID"] = request_id
        return response

    def answer(self, request: HttpRequest) -> HttpResponseBase:
        if request.path_info not in PROBES:
            try:
                request.get_host()
            except DisallowedHost:
                detail = "This server does not answer to that Host. Add it to REMEM_ALLOWED_HOSTS."
                return JsonResponse({"detail": detail}, status=400)
        if not request.path_info.startswith("/api/"):
            return self.pages(request)
        response = self.api(request)
        response["X-Content-Type-Options"] = "nosniff"
        return response
