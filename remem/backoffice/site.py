from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from axes.models import AccessAttempt
from django.contrib import admin, messages
from django.contrib.admin.exceptions import DisallowedModelAdminLookup
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import Group, User
from django.core.exceptions import BadRequest, PermissionDenied, ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import include, path, reverse
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from memories.admin import idempotency, saving
from memories.admin.archive import ArchiveAdmin
from memories.admin.conversations import ConversationAdmin
from memories.admin.distilling import DistilRunAdmin, FactAdmin
from memories.admin.duplicates import NearDuplicateAdmin
from memories.admin.end_users import EndUserAdmin
from memories.admin.keys import KeyAdmin
from memories.admin.memory_list import MemoryAdmin
from memories.admin.namespaces import NamespaceAdmin
from memories.admin.profiles import ProfileAdmin
from memories.admin.recall_list import RecallAdmin
from memories.admin.section import back, page
from memories.errors import Refusal
from memories.models import ApiKey, DistilRun, Memory, Namespace, NearDuplicate, Profile, Recall
from remem import __version__
from remem.backoffice import dashboard, login_links, logins, navigation
from remem.backoffice.staff import FailedLoginAdmin, GroupAdmin, UserAdmin
from remem.backoffice.staff_forms import FirstPasswordForm, OwnPasswordForm
from tasks.admin import schedules
from tasks.admin.history import TaskRunAdmin
from tasks.admin.schedules import TaskAdmin
from tasks.models import Task, TaskRun

# Should a memory's text ever reach a page unescaped, it still couldn't run or call out.
CONTENT_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'self'"
)


class Backoffice(admin.AdminSite):
    site_title = site_header = "Remem"
    enable_nav_sidebar = False
    login_template = "backoffice/login.html"
    logout_template = "backoffice/logged_out.html"

    def get_urls(self) -> list[Any]:
        return [
            path(login_links.ROUTE, self.login_by_link),
            path("archive/", include(ArchiveAdmin(Memory, self).urls)),
            path("conversations/", include(ConversationAdmin(Memory, self).urls)),
            path("distilled/", include(FactAdmin(Memory, self).urls)),
            path("end-users/", include(EndUserAdmin(Namespace, self).urls)),
            *super().get_urls(),
        ]

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        sidebar = navigation.for_request(request) if self.has_permission(request) else {}
        ours: dict[str, Any] = {"navigation": sidebar, "version": __version__}
        # Templates call these two functions, so only the pages that show them pay for them.
        ours |= {"paused": schedules.paused, "recovery": logins.recovery_commands}
        return {**super().each_context(request), **ours}

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """The sidebar takes the place of Django's list of apps."""
        return []

    def index(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return dashboard.show(request)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def login(self, request: Any, extra_context: Any = None) -> Any:
        held = request.POST.get(saving.HELD, "")
        response = super().login(request, {"held": held})
        if self.has_permission(request):
            logins.resume(request, held)
        return response

    @method_decorator([never_cache, require_GET])
    def login_by_link(self, request: Any) -> HttpResponse:
        request.admin_site = self
        return logins.by_link(request)

    def password_change(self, request: Any, extra_context: Any = None) -> Any:
        form_class = OwnPasswordForm if request.user.has_usable_password() else FirstPasswordForm
        form = form_class(request.user, request.POST if request.method == "POST" else None)
        if not form.is_valid():
            return page(request, "password", title="Change your password", form=form)
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password was changed.")
        return redirect("admin:index")

    def password_change_done(self, request: Any, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    def admin_view(self, view: Any, cacheable: bool = False) -> Any:
        @wraps(view)
        def guarded(request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
            saving.hand_back(request)
            return idempotency.answer(
                request, partial(_answer, request, partial(view, request, *args, **kwargs))
            )

        for_staff = super().admin_view(guarded, cacheable)

        @wraps(for_staff)
        def entrance(request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
            request.admin_site = self
            posting = request.method == "POST" and request.path != reverse("admin:logout")
            if posting and not self.has_permission(request):
                response = logins.ask_again(request)
            else:
                response = for_staff(request, *args, **kwargs)
            response["Content-Security-Policy"] = CONTENT_POLICY
            return response

        return entrance


def _answer(request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
    if "%00" in request.get_full_path():
        return _problem(request, 400, "That didn't work", "Text can't hold a NUL character.")
    try:
        return view()
    except (BadRequest, DisallowedModelAdminLookup, ValidationError):
        return _problem(request, 400, "That didn't work", "Reload the page and try again.")
    except PermissionDenied:
        advice = "Your login lacks a permission for this. A superuser can grant it under Users."
        return _problem(request, 403, "Not allowed", advice)
    except Http404:
        return _problem(request, 404, "Not found", "There is no such page, or it is gone.")
    except Refusal as refusal:
        if request.method != "POST":
            return _problem(request, refusal.status, "That didn't work", refusal.detail)
        messages.error(request, refusal.detail.removeprefix("name: "))
        return back(request, reverse("admin:index"))


def _problem(request: HttpRequest, status: int, title: str, advice: str) -> HttpResponse:
    return page(request, "problem", status=status, title=title, advice=advice)


def csrf_failure(request: Any, reason: str = "") -> HttpResponse:
    request.admin_site = site
    return logins.bad_token(request, reason, site.has_permission(request))


site = Backoffice()
site.register(Memory, MemoryAdmin)
site.register(Recall, RecallAdmin)
site.register(NearDuplicate, NearDuplicateAdmin)
site.register(DistilRun, DistilRunAdmin)
site.register(Profile, ProfileAdmin)
site.register(Namespace, NamespaceAdmin)
site.register(ApiKey, KeyAdmin)
site.register(Task, TaskAdmin)
site.register(TaskRun, TaskRunAdmin)
site.register(User, UserAdmin)
site.register(Group, GroupAdmin)
site.register(AccessAttempt, FailedLoginAdmin)
