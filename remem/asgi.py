"""The ASGI application that each web worker runs."""

from django.conf import settings
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from remem.mcp import app as mcp
from remem.web.front import Front


def build() -> ASGIApp:
    front = Front(mcp=mcp.build())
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
