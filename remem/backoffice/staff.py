"""Users, groups and failed logins: Django's own pages, less what means nothing here."""

from typing import Any

from axes.admin import AccessAttemptAdmin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Permission

# Django makes four permissions for every table. These are the ones that some page asks for.
MEANINGS = {
    "view_memory": "Memories: view",
    "add_memory": "Memories: add",
    "change_memory": "Memories: edit, archive, restore",
    "delete_memory": "Memories: delete for good",
    "view_nearduplicate": "Near duplicates: view",
    "change_nearduplicate": "Near duplicates: decide",
    "view_task": "Tasks: view",
    "change_task": "Tasks: run, pause, resume",
    "view_taskrun": "Run history: view",
    "view_profile": "Profiles: view",
    "add_profile": "Profiles: add",
    "add_binding": "Profiles: bind",
    "delete_binding": "Profiles: unbind",
    "view_namespace": "Namespaces: view",
    "delete_namespace": "Namespaces: erase",
    "view_apikey": "Keys: view",
    "add_apikey": "Keys: add, admin keys too",
    "change_apikey": "Keys: revoke",
    "view_accessattempt": "Failed logins: view",
    "delete_accessattempt": "Failed logins: unlock",
    **{
        f"{verb}_{model}": f"{model.title()}s: {verb}"
        for model in ("user", "group")
        for verb in ("view", "add", "change", "delete")
    },
}


def _plain(field: Any) -> Any:
    if field and field.queryset.model is Permission:
        # django-q2 has a model called Task too.
        known = Permission.objects.exclude(content_type__app_label="django_q")
        field.queryset = known.filter(codename__in=MEANINGS).order_by("content_type", "-id")
        field.label_from_instance = lambda permission: MEANINGS[permission.codename]
    return field


class UserAdmin(auth.UserAdmin):
    def formfield_for_manytomany(self, *args: Any, **kwargs: Any) -> Any:
        return _plain(super().formfield_for_manytomany(*args, **kwargs))


class GroupAdmin(auth.GroupAdmin):
    def formfield_for_manytomany(self, *args: Any, **kwargs: Any) -> Any:
        return _plain(super().formfield_for_manytomany(*args, **kwargs))


class FailedLoginAdmin(AccessAttemptAdmin):
    list_display = ["username", "ip_address", "attempt_time", "failures_since_start"]
    list_filter = []
    date_hierarchy = None  # type: ignore[assignment]
    actions = []

    def changelist_view(self, request: Any, extra_context: Any = None) -> Any:
        words = {
            "title": "Failed logins",
            "intro": "Repeated failures lock a login for a while. Deleting the row unlocks it.",
            "nothing": "No login has failed lately.",
        }
        return super().changelist_view(request, words)
