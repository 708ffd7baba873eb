"""The tasks: when each ran and runs next, and running, pausing and resuming them."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.utils import timezone

from memories.admin import bulk
from memories.admin.confirming import Question, confirm
from memories.admin.section import ACT, READ, Section, allowed, back, operator, page
from memories.admin.wording import counted
from memories.changes.selection import Selection
from tasks import jobs, runs, status, workers
from tasks.catalogue import WHILE_PAUSED, TaskName
from tasks.models import Task

CHANGE_TASKS = "tasks.change_task"
TITLES = {task.value: task.label for task in TaskName}
# Why a task would take a memory, and how to save one from it.
DUE: dict[str, tuple[str, str]] = {
    TaskName.FORGETTING: ("Out of health", "pin"),
    TaskName.CLEANUP: ("Archived for longer than the retention period", "restore"),
}


def paused() -> list[tuple[str, str]]:
    """The paused tasks that bear on what a page says about memories, each with how."""
    names = set(Task.objects.filter(paused=True).values_list("name", flat=True))
    return [(TITLES[name], meaning) for name, meaning in WHILE_PAUSED.items() if name in names]


def state() -> dict[str, Any]:
    """What this page and the dashboard both show."""
    return {
        "tasks": [(TITLES[each.task.name], each) for each in status.of_tasks()],
        "workers": workers.status(),
        "workers_check": workers.check(),
    }


def overview(request: HttpRequest) -> HttpResponse:
    context = state()
    busy = any(each.active for _, each in context["tasks"])
    return page(request, "tasks", title="Tasks", busy=busy, **context)


def run_now(request: HttpRequest, name: str) -> HttpResponse:
    if name not in jobs.ERASING:
        return _start(request, name, None)

    def ask() -> Question:
        plan, final = jobs.preview(name, by=operator(request), now=timezone.now())
        many, title = counted(len(plan.selection)), f"Run {TITLES[name]} now"
        if plan.selection:
            title += f", and delete {many} for good" if final else f", and archive {many}"
        heading, rescue = DUE[name]
        context = {"samples": bulk.samples(plan, heading), "rescue": rescue}
        context["description"] = TaskName(name).description
        return Question(f"{title}?", "Run now", plan.selection.packed(), "run", context, final)

    return confirm(
        request,
        ask,
        lambda scope: _start(request, name, Selection.unpacked(scope)),
        cancel=reverse("admin:tasks_task_changelist"),
    )


def _start(request: HttpRequest, name: str, only: Selection | None) -> HttpResponse:
    run = runs.start(name, only=only, by=operator(request), now=timezone.now())
    if allowed(request, "tasks.view_taskrun"):
        return redirect("admin:tasks_taskrun_detail", run.id)
    messages.success(request, f"{TITLES[name]} is queued.")
    return redirect("admin:tasks_task_changelist")


def pause(request: HttpRequest, name: str) -> HttpResponse:
    runs.pause(name, by=operator(request))
    return _done(request, f"{TITLES[name]} is paused. You can still run it by hand.")


def resume(request: HttpRequest, name: str) -> HttpResponse:
    runs.resume(name, by=operator(request))
    return _done(request, f"{TITLES[name]} is back on its schedule.")


def _done(request: HttpRequest, message: str) -> HttpResponse:
    messages.success(request, message)
    return back(request, reverse("admin:tasks_task_changelist"))


class TaskAdmin(Section):
    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", "changelist", overview, READ),
            self.route("<slug:name>/run/", "run", run_now, ACT, CHANGE_TASKS),
            self.route("<slug:name>/pause/", "pause", pause, ACT, CHANGE_TASKS),
            self.route("<slug:name>/resume/", "resume", resume, ACT, CHANGE_TASKS),
        ]
