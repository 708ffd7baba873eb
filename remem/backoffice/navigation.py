"""The sidebar. Each user sees the pages that they may open."""

from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse

from memories.admin.section import VIEW_MEMORIES, allowed


class Entry(NamedTuple):
    label: str
    icon: str
    route: str
    permissions: tuple[str, ...]


def _list(label: str, icon: str, app: str, model: str, *more: str) -> Entry:
    return Entry(label, icon, f"{app}_{model}_changelist", (f"{app}.view_{model}", *more))


GROUPS = {
    "": (
        Entry("Dashboard", "dashboard", "index", ()),
        _list("Memories", "memory", "memories", "memory"),
        Entry("Conversations", "chat", "memories_memory_threads", (VIEW_MEMORIES,)),
        Entry("Distilled facts", "drop", "memories_memory_distilled", (VIEW_MEMORIES,)),
        Entry("Archive", "archive", "memories_memory_archive", (VIEW_MEMORIES,)),
        Entry("Recalls", "given", "memories_recall_changelist", (VIEW_MEMORIES,)),
        Entry("Try a recall", "search", "memories_memory_recall", (VIEW_MEMORIES,)),
    ),
    "Upkeep": (
        _list("Near duplicates", "twins", "memories", "nearduplicate", VIEW_MEMORIES),
        _list("Tasks", "clock", "tasks", "task"),
        _list("Run history", "history", "tasks", "taskrun"),
        _list("Profiles", "curve", "memories", "profile"),
    ),
    "Access": (
        _list("Namespaces", "folder", "memories", "namespace"),
        Entry("End users", "users", "memories_namespace_end_users", ("memories.view_namespace",)),
        _list("Keys", "key", "memories", "apikey"),
        _list("Users", "user", "auth", "user"),
        _list("Groups", "group", "auth", "group"),
        _list("Failed logins", "lock", "axes", "accessattempt"),
    ),
}


def for_request(request: HttpRequest) -> dict[str, list[dict[str, Any]]]:
    groups: dict[str, list[dict[str, Any]]] = {
        heading: [
            {"label": entry.label, "icon": entry.icon, "url": reverse(f"admin:{entry.route}")}
            for entry in entries
            if allowed(request, *entry.permissions)
        ]
        for heading, entries in GROUPS.items()
    }
    above = [
        link for links in groups.values() for link in links if request.path.startswith(link["url"])
    ]
    closest = max(above, key=lambda link: len(link["url"]), default=None)
    # Every path begins with the dashboard's.
    if closest and (len(above) > 1 or closest["url"] == request.path):
        closest["current"] = True
    return {heading: links for heading, links in groups.items() if links}
