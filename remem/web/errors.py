"""Answers for failures outside any view: JSON under /api/, and Django's pages elsewhere."""

import sys

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults


def is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_api(request):
        return JsonResponse({"detail": "The request is malformed."}, status=400)
    return defaults.bad_request(request, exception)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if not is_api(request):
        return defaults.page_not_found(request, exception)
    hint = "Routes have no trailing slash." if request.path.endswith("/") else "See /docs."
    return JsonResponse({"detail": f"There is no such route. {hint}"}, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        status, detail = 503, "The database is unavailable. Try again shortly."
    else:
        request_id = request.META.get("HTTP_X_REQUEST_ID")
        status, detail = 500, f"The server failed. Its log has the cause, under {request_id}."
    if is_api(request):
        return JsonResponse({"detail": detail}, status=status)
    return HttpResponse(detail, status=status, content_type="text/plain; charset=utf-8")
