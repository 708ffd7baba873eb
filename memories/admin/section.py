"""What the parts of the Backoffice share: their routes, permissions and list page."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_http_methods

from memories.access import Caller

View = Callable[..., HttpResponse]

READ, FORM, ACT = ("GET", "HEAD"), ("GET", "HEAD", "POST"), ("POST",)

VIEW_MEMORIES = "memories.view_memory"
CHANGE_MEMORIES = "memories.change_memory"
DELETE_MEMORIES = "memories.delete_memory"


def operator(request: HttpRequest) -> Caller:
    return Caller.operator(request.user.get_username(), request.META.get("HTTP_X_REQUEST_ID", ""))


def allowed(request: HttpRequest, *permissions: str) -> bool:
    """As everywhere in Django's admin, whoever may change a thing may view it."""
    has = request.user.has_perm
    return all(has(name) or has(name.replace(".view_", ".change_")) for name in permissions)


def require(request: HttpRequest, *permissions: str) -> None:
    if not allowed(request, *permissions):
        raise PermissionDenied


def page(
    request: HttpRequest, template: str, /, *, status: int = 200, **context: Any
) -> HttpResponse:
    context = {**request.admin_site.each_context(request), **context}  # type: ignore[attr-defined]
    return TemplateResponse(request, f"backoffice/{template}.html", context, status=status)


def back(request: HttpRequest, otherwise: str) -> HttpResponse:
    """Return to the page whose button was pressed, with its filters."""
    origin = request.headers.get("Referer", "")
    ours = url_has_allowed_host_and_scheme(origin, {request.get_host()})
    return HttpResponseRedirect(origin if ours else otherwise)


class Section(admin.ModelAdmin):
    """A list and the pages in `routes`.

    Django's own add, change and delete pages are left out, since they would write rows behind
    the back of the domain functions, and copy text into the admin's log.
    """

    title = ""
    intro = ""
    # What the list says when it has no rows, and no filter is to blame.
    nothing = ""
    list_display_links = None
    list_per_page = 50
    list_max_show_all = 0
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def routes(self) -> list[URLPattern]:
        return []

    def get_urls(self) -> list[URLPattern]:
        return [self.route("", "changelist", self.changelist_view, FORM), *self.routes()]

    def route(
        self, pattern: str, name: str, view: View, methods: tuple[str, ...], *permissions: str
    ) -> URLPattern:
        """A page for those who may view this section and have `permissions` too."""

        @wraps(view)
        def checked(request: HttpRequest, **arguments: Any) -> HttpResponse:
            require(request, f"{self.opts.app_label}.view_{self.opts.model_name}", *permissions)
            return view(request, **arguments)

        guarded = self.admin_site.admin_view(require_http_methods(list(methods))(checked))
        return path(pattern, guarded, name=f"{self.opts.app_label}_{self.opts.model_name}_{name}")

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.method == "POST" and request.POST.get("action") not in self.get_actions(request):
            raise PermissionDenied
        words = {"title": self.title, "intro": self.intro, "nothing": self.nothing}
        return super().changelist_view(request, {**words, **self.list_context(request)})

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request)
        actions.pop("delete_selected", None)
        return actions

    def lookup_allowed(self, lookup: str, value: Any, request: Any = None) -> bool:
        """Only the list's own filters, where Django would take any lookup on any column."""
        return any(getattr(each, "parameter_name", None) == lookup for each in self.list_filter)
