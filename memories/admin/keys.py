"""API keys: listing, creating and revoking them."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.http import urlencode

from memories.access import EVERYTHING, actor_of, is_user_namespace
from memories.admin import idempotency, markup, remaining_access
from memories.admin.confirming import Question, confirm
from memories.admin.filters import Choice, NamespaceFilter
from memories.admin.forms import KeyForm
from memories.admin.saving import entered, save
from memories.admin.section import FORM, Section, allowed, page
from memories.auth import keys
from memories.errors import Forbidden
from memories.models import ApiKey, Binding, Namespace
from memories.vocabulary import Role

REVOKE = "memories.change_apikey"
SHOWN_FOR = timedelta(minutes=1)


class RoleFilter(Choice):
    title, parameter_name, options = "Role", "role", Role.choices


class ReachFilter(NamespaceFilter):
    title = "Reaches"

    def narrow(self, rows: Any, value: str) -> QuerySet[Any]:
        return rows.filter(pk__in=_reaching(value))


def _reaching(namespace: str) -> list[UUID]:
    """The ids of the working keys that reach it. An end user is reached by their actor's keys."""
    if is_user_namespace(namespace):
        own = ApiKey.objects.filter(actor=actor_of(namespace), revoked_at=None)
        return [key.id for key in own]
    return [key.id for key in keys.granted(namespace)]


def create(request: HttpRequest) -> HttpResponse:
    form, listing = KeyForm(entered(request)), reverse("admin:memories_apikey_changelist")

    def created(values: dict[str, Any]) -> HttpResponse:
        reaches_all = values["role"] == Role.ADMIN or EVERYTHING in values["namespaces"]
        if reaches_all and not request.user.is_superuser:
            raise Forbidden("Only a superuser can make a key that reaches every namespace.")
        # The answer holds the secret, so it can't be stored for a second click. That one has the
        # same fingerprint, and so arrives at the same key.
        seed, now = bytes.fromhex(idempotency.fingerprint(request, "key") or ""), timezone.now()
        key, secret = keys.create_key(**values, seed=seed, now=now)
        if now - key.created_at > SHOWN_FOR:
            messages.warning(request, f"This form has already made the key {key}.")
            return redirect(listing)
        context: dict[str, Any] = {"key": key, "secret": secret, "shares": keys.shares(key)}
        return page(request, "key_created", title=f"The key for {key.actor}", **context)

    return save(request, form, created) or page(
        request, "form", title="Add a key", form=form, verb="Create", back=listing
    )


def revoke(request: HttpRequest, key_id: UUID) -> HttpResponse:
    key, listing = get_object_or_404(ApiKey, pk=key_id), reverse("admin:memories_apikey_changelist")
    if key.revoked_at:
        messages.info(request, f"The key {key} had been revoked already.")
        return redirect(listing)

    def ask() -> Question:
        others = ApiKey.objects.filter(actor=key.actor, revoked_at=None).exclude(pk=key_id)
        bindings = Binding.objects.filter(actor=key.actor).order_by("namespace")
        context = {
            "key": key,
            "remaining": remaining_access.of(request, list(others), list(bindings)),
        }
        return Question(f"Revoke the key of {key.actor}?", "Revoke", None, "key", context)

    def act(_: None) -> HttpResponse:
        keys.revoke_key(key_id, now=timezone.now())
        messages.success(request, f"Revoked the key {key}.")
        return redirect(listing)

    return confirm(request, ask, act, cancel=listing)


class KeyAdmin(Section):
    title = "Keys"
    intro = "Each agent signs its requests with a key, which says where it may read and write."
    nothing = "No key is stored. One that is set by REMEM_API_KEY works, but isn't listed."
    search_fields = ("actor", "prefix", "namespaces")
    search_help_text = "Search by actor, namespace, or a key or its start"
    list_display = ("owner", "role", "grants", "created", "last_used", "status")
    list_filter = (RoleFilter, ReachFilter)
    ordering = (F("revoked_at").desc(nulls_first=True), "-created_at")

    def routes(self) -> list[URLPattern]:
        return [
            self.route("add/", "add", create, FORM, "memories.add_apikey"),
            self.route("<uuid:key_id>/revoke/", "revoke", revoke, FORM, REVOKE),
        ]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        # Only a key's start is stored, and the rest must not stay in the address.
        if prefix := keys.prefix_in(request.GET.get("q", "")):
            return redirect(f"{request.path}?{urlencode({**request.GET.dict(), 'q': prefix})}")
        return super().changelist_view(request)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        """A namespace's name also finds the keys that reach it by a pattern, such as acme:*."""
        found, _ = super().get_search_results(request, queryset, search_term)
        if Namespace.objects.filter(name=(name := search_term.strip())).exists():
            found |= queryset.filter(pk__in=_reaching(name))
        return found, False

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"cut_to": keys.START.pattern}

    def get_list_display(self, request: HttpRequest) -> Any:
        return (*self.list_display, *(["revoke_button"] if allowed(request, REVOKE) else []))

    @admin.display(description="Actor", ordering="actor")
    def owner(self, key: ApiKey) -> str:
        return markup.two_lines(key.actor, format_html("<code>{}…</code>", key.prefix))

    @admin.display(description="Namespaces")
    def grants(self, key: ApiKey) -> str:
        return markup.grants(key.namespaces)

    @admin.display(description="Created", ordering="created_at")
    def created(self, key: ApiKey) -> str:
        return markup.when(key.created_at)

    @admin.display(description="Last used", ordering=F("last_used_at").asc(nulls_first=True))
    def last_used(self, key: ApiKey) -> str:
        return markup.when(key.last_used_at)

    @admin.display(description="Status")
    def status(self, key: ApiKey) -> str:
        return markup.badge("Revoked") if key.revoked_at else markup.badge("Active", "good")

    @admin.display(description="")
    def revoke_button(self, key: ApiKey) -> str:
        url = reverse("admin:memories_apikey_revoke", args=[key.id])
        return "" if key.revoked_at else markup.link(url, "Revoke", "btn small")
