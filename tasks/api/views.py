from typing import Any

from django.utils import timezone
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.response import Response
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api.endpoint import action, endpoint
from memories.api.operations import Values
from memories.api.serializers.base import Nothing, show
from memories.search import health_checks
from memories.vocabulary import Role
from tasks import jobs, runs, status, workers
from tasks.api import serializers as shapes
from tasks.catalogue import NAMES

NAME = OpenApiParameter("name", str, OpenApiParameter.PATH, enum=NAMES)
BY_NAME: dict[str, Any] = {"role": Role.ADMIN, "parameters": [NAME]}
COMMAND: dict[str, Any] = {"body": Nothing, **BY_NAME}


class TaskViewSet(ViewSet):
    lookup_field = "name"
    lookup_value_regex = "[^/]+"

    @endpoint("list_tasks", "List tasks", role=Role.ADMIN, answer=shapes.Tasks)
    def list(self, by: Caller) -> Values:
        """The tasks with their latest runs, and the state of the discovery queue."""
        upkeep = workers.status()
        return {
            "tasks": [show(shapes.Task, task) for task in status.of_tasks()],
            "uptime_ms": status.uptime_ms(),
            "discovery_queue_depth": upkeep.queue_depth,
            "discovery_dropped": 0,
            "discovery_workers_alive": upkeep.alive,
            "discovery_workers_total": upkeep.total,
            "discovery_worker_restarts": upkeep.restarts,
            "discovery_worker_last_panic": upkeep.last_error,
        }

    @endpoint("run_task", "Run a task", answer={202: shapes.TaskStarted}, errors=[409], **COMMAND)
    @action(["post"], detail=True)
    def run(self, name: str, body: Values, by: Caller) -> Values:
        """It runs in the background. Answers 409 while it is queued or running on any node."""
        run = runs.start(name, by=by, now=timezone.now())
        return {"task": name, "count": 0, "error": None, "run_id": run.id}

    @endpoint(
        "get_task_history",
        "List a task's runs",
        query=shapes.HistoryOptions,
        answer=shapes.TaskHistory,
        **BY_NAME,
    )
    @action(["get"], detail=True)
    def history(self, name: str, query: Values, by: Caller) -> Values:
        """The latest 100, oldest first."""
        found = runs.history(name, **query, by=by)
        return {"task": name, "history": [show(shapes.TaskRun, run) for run in found]}

    @endpoint("preview_task", "Count what a run would take", answer=shapes.TaskPreview, **BY_NAME)
    @action(["get"], detail=True)
    def preview(self, name: str, by: Caller) -> Values:
        """For `active_forgetting` and `cleanup_archived`, which can delete for good."""
        plan, for_good = jobs.preview(name, by=by, now=timezone.now())
        return {"task": name, "count": len(plan.selection), "for_good": for_good}

    @endpoint("pause_task", "Pause a task", answer=shapes.TaskPaused, **COMMAND)
    @action(["post"], detail=True)
    def pause(self, name: str, body: Values, by: Caller) -> Values:
        """Stops its scheduled runs, also after a restart. It can still be run by hand."""
        runs.pause(name, by=by)
        return {"task": name, "paused": True}

    @endpoint("resume_task", "Resume a task", answer=shapes.TaskPaused, **COMMAND)
    @action(["post"], detail=True)
    def resume(self, name: str, body: Values, by: Caller) -> Values:
        """It runs when its schedule next comes due."""
        runs.resume(name, by=by)
        return {"task": name, "paused": False}


@extend_schema(tags=["status"])
class HealthViewSet(ViewSet):
    @endpoint(
        "get_deep_health",
        "Check storage, search and the worker",
        answer={200: shapes.DeepHealth, 503: shapes.DeepHealth},
    )
    @action(["get"], detail=False)
    def deep(self, by: Caller) -> Response:
        """Reads from the database, embeds a query and searches with it. Any key will do."""
        checks = {
            "storage_read": health_checks.storage_read(),
            "vector_search": health_checks.vector_search(),
            "worker": workers.check(),
        }
        answer: Values = {name: check._asdict() for name, check in checks.items()}
        if failed := [f"{name}: {check.detail}" for name, check in checks.items() if not check.ok]:
            return Response({"status": "unhealthy", **answer, "detail": " ".join(failed)}, 503)
        return Response({"status": "healthy", **answer})
