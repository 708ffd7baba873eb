"""The ASGI application that each web worker runs."""

from importlib import import_module
from importlib.util import find_spec

from django.conf import settings
from starlette.applications import Starlette
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from remem.web.front import Front


def build() -> ASGIApp:
    mcp = Starlette()
    if find_spec("remem.mcp") and find_spec("remem.mcp.app"):
        mcp = import_module("remem.mcp.app").build()
    front = Front(mcp=mcp)
    if not settings.REMEM_CORS_ORIGINS:
        return front
    # Keys travel in headers, so browsers are never told to send cookies across origins.
    return CORSMiddleware(
        front,
        allow_origins=settings.REMEM_CORS_ORIGINS,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["Content-Disposition", "Retry-After", "X-Request-ID"],
    )
