"""The first page: what is stored, what is fading, and whether the upkeep runs."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from memories.admin import dashboard_charts
from memories.admin.section import VIEW_MEMORIES, allowed, page
from memories.embedding import embedders, registry
from memories.errors import EmbedderUnavailable
from memories.models import Memory
from tasks.admin import schedules


def show(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = {}
    if allowed(request, VIEW_MEMORIES):
        if Memory.objects.exists():
            context["store"] = dashboard_charts.of_store(timezone.now())
        else:
            context["api_url"] = request.build_absolute_uri("/api/v1")
    if allowed(request, "tasks.view_task"):
        context.update(schedules.state(), models=_models())
    return page(request, "dashboard", title="Dashboard", **context)


def _models() -> list[dict[str, Any]]:
    """Unlike `registry.status`, this looks for missing vectors only while a model fills in."""
    rows = [(embedder, registry.row_of(embedder)) for embedder in embedders.configured()]
    return [
        {
            "name": embedder.name,
            "dimensions": registry.dimensions(row),
            "fault": _fault(embedder),
            "warm": row.warmed_generation >= row.generation,
            "missing": registry.lacking(embedder).count() if row.filling else 0,
        }
        for embedder, row in rows
    ]


def _fault(embedder: embedders.Embedder) -> str:
    """Only a call tells whether an endpoint is up. A local model was tried at the start."""
    try:
        if embedder.config.url:
            embedder.embed_query("health check")
    except EmbedderUnavailable as error:
        return error.detail
    return ""
