"""What the parts of the Backoffice share: their routes, permissions and list page."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, resolve, reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode

from memories.access import Caller
from memories.models import Namespace

View = Callable[..., HttpResponse]

READ, FORM, ACT = ("GET", "HEAD"), ("GET", "HEAD", "POST"), ("POST",)

VIEW_MEMORIES = "memories.view_memory"
CHANGE_MEMORIES = "memories.change_memory"
DELETE_MEMORIES = "memories.delete_memory"


def operator(request: HttpRequest) -> Caller:
    return Caller.operator(request.user.get_username(), request.META.get("HTTP_X_REQUEST_ID", ""))


def allowed(request: HttpRequest, *permissions: str) -> bool:
    return all(any(map(request.user.has_perm, _implying(name))) for name in permissions)


def _implying(permission: str) -> list[str]:
    """Any of these grants `permission`. Whoever may act in a section may view it.

    Memories are the exception: adding or deleting them gives no right to read them.
    """
    verbs = ["change"] if permission == VIEW_MEMORIES else ["change", "add", "delete"]
    return [permission, *(permission.replace(".view_", f".{verb}_") for verb in verbs)]


def may_open(request: HttpRequest, url: str) -> bool:
    """Whether a link to one of a section's pages would work for this login."""
    return allowed(request, *getattr(resolve(urlsplit(url).path).func, "permissions", ()))


def require(request: HttpRequest, *permissions: str) -> None:
    if not allowed(request, *permissions):
        raise PermissionDenied


def page(
    request: HttpRequest, template: str, /, *, status: int = 200, **context: Any
) -> HttpResponse:
    context = {**request.admin_site.each_context(request), **context}  # type: ignore[attr-defined]
    return TemplateResponse(request, f"backoffice/{template}.html", context, status=status)


def is_ours(request: HttpRequest, url: str) -> bool:
    return url_has_allowed_host_and_scheme(url, {request.get_host()})


def back_url(request: HttpRequest, otherwise: str) -> str:
    """The page whose button was pressed, with its filters."""
    origin = request.headers.get("Referer", "")
    return origin if is_ours(request, origin) else otherwise


def back(request: HttpRequest, otherwise: str) -> HttpResponse:
    return HttpResponseRedirect(back_url(request, otherwise))


class Pages(Paginator):
    """A page past the end, as after its rows were acted on, is the last one."""

    def page(self, number: Any) -> Any:
        return super().page(min(max(number, 1), self.num_pages))


class Rows(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        super().get_results(request)
        self.page_num = min(max(self.page_num, 1), self.paginator.num_pages)


class Listing(admin.ModelAdmin):
    """What every list has in common, also those of Django's own models."""

    paginator = Pages
    rows: type[Rows] = Rows
    list_per_page = 50
    list_max_show_all = 0
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    actions = None

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return self.rows


class Section(Listing):
    """A list and the pages in `routes`.

    Django's own add, change and delete pages are left out, since they would write rows behind
    the back of the domain functions, and copy text into the admin's log.
    """

    title = ""
    intro = ""
    # What the list says when it has no rows, and no filter is to blame.
    nothing = ""
    # By default, the permission to view its model.
    view_permission = ""
    list_display_links = None

    def __init__(self, model: Any, site: admin.AdminSite) -> None:
        super().__init__(model, site)
        own = f"{self.opts.app_label}.view_{self.opts.model_name}"
        self.view_permission = self.view_permission or own

    def routes(self) -> list[URLPattern]:
        return []

    def get_urls(self) -> list[URLPattern]:
        return [self.route("", "changelist", self.changelist_view, FORM), *self.routes()]

    def route(
        self, pattern: str, name: str, view: View, methods: tuple[str, ...], *permissions: str
    ) -> URLPattern:
        """A page for those who may view this section and have `permissions` too."""
        permissions = (self.view_permission, *permissions)

        @wraps(view)
        def checked(request: HttpRequest, **arguments: Any) -> HttpResponse:
            require(request, *permissions)
            if request.method in methods:
                return view(request, **arguments)
            if request.method in READ:
                # The address of a button, reached by a reload or from the login.
                return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")
            return HttpResponseNotAllowed(methods)

        guarded: Any = self.admin_site.admin_view(checked)
        guarded.permissions = permissions
        return path(pattern, guarded, name=f"{self.opts.app_label}_{self.opts.model_name}_{name}")

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return allowed(request, self.view_permission)

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {}

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if url := _for_typed_user(request):
            return HttpResponseRedirect(url)
        words = {"title": self.title, "intro": self.intro, "nothing": self.nothing}
        return super().changelist_view(request, {**words, **self.list_context(request)})

    def lookup_allowed(self, lookup: str, value: Any, request: Any = None) -> bool:
        """Only the list's own filters, where Django would take any lookup on any column."""
        return any(getattr(each, "parameter_name", None) == lookup for each in self.list_filter)


def _for_typed_user(request: HttpRequest) -> str | None:
    """Where to go if an end user's id was typed into the namespace filter, which shows such ids."""
    typed = request.GET.get("namespace")
    if not typed or Namespace.objects.filter(name=typed).exists():
        return None
    names = Namespace.objects.filter(user_id=typed).values_list("name", flat=True)[:2]
    if len(names) == 1:
        return f"{request.path}?{urlencode({**request.GET.dict(), 'namespace': names[0]})}"
    # Several apps have a user of this id.
    choice = reverse("admin:memories_namespace_end_users", query={"q": typed})
    return choice if names and may_open(request, choice) else None
