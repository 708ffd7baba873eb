"""Profiles, with plots of what they have learned, and their bindings."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import URLPattern, reverse

from memories import vocabulary
from memories.access import Caller, actor_of, is_user_namespace
from memories.admin import charts, key_names, markup, remaining_access
from memories.admin.confirming import Question, confirm
from memories.admin.forms import BindingForm, ProfileForm
from memories.admin.saving import entered, save
from memories.admin.section import ACT, FORM, Section, back, operator, page, require
from memories.admin.wording import counted
from memories.auth import keys
from memories.errors import Conflict
from memories.models import ApiKey, Binding, Profile
from memories.rules import posteriors
from memories.search import profiles

BINDINGS_A_PAGE = 50
FAST_MS = posteriors.FAST_MICROSECONDS // 1_000
POSTERIORS = {
    "relevance": (vocabulary.RELEVANCE_PRIOR, "How often a recall finds something."),
    "salience": (vocabulary.SALIENCE_PRIOR, "How often feedback is good."),
    "temporal": (vocabulary.TEMPORAL_PRIOR, f"How often a recall answers within {FAST_MS} ms."),
}


def _url(name: str) -> str:
    return reverse("admin:memories_profile_detail", args=[name])


def _plot(profile: Profile, name: str) -> dict[str, Any]:
    (prior, meaning), posterior = POSTERIORS[name], getattr(profile, name)
    return {
        "name": name,
        "meaning": meaning,
        "posterior": posterior,
        "curve": charts.density(posterior),
        "prior": charts.density(prior),
        "mean_at": f"{100 * posterior.mean:.2f}",
    }


def create(request: HttpRequest) -> HttpResponse:
    form = ProfileForm(entered(request))

    def created(values: dict[str, Any]) -> HttpResponse:
        profile = profiles.create(values["name"], by=operator(request))
        messages.success(request, "Created. Bind an actor to it, and it starts to learn.")
        return redirect(_url(profile.name))

    cancel = reverse("admin:memories_profile_changelist")
    return save(request, form, created) or page(
        request, "form", title="Add a profile", form=form, verb="Create", back=cancel
    )


def rename(request: HttpRequest, name: str) -> HttpResponse:
    get_object_or_404(Profile, pk=name)
    form = ProfileForm(entered(request), initial={"name": name})

    def renamed(values: dict[str, Any]) -> HttpResponse:
        profile = profiles.rename(name, values["name"], by=operator(request))
        messages.success(request, "Renamed. It keeps its bindings and what it has learned.")
        return redirect(_url(profile.name))

    return save(request, form, renamed) or page(
        request, "form", title=f"Rename {name}", form=form, verb="Rename", back=_url(name)
    )


def delete(request: HttpRequest, name: str) -> HttpResponse:
    profile = get_object_or_404(Profile, pk=name)

    def ask() -> Question:
        if reason := profiles.why_it_stays(name):
            raise Conflict(f"This profile can't be deleted. {reason}")
        bindings = list(profile.bindings.order_by("actor", "namespace"))
        context = {"profile": profile, "remaining": remaining_access.of(request, [], bindings)}
        ids = [binding.pk for binding in bindings]
        return Question(f"Delete the profile {name}?", "Delete", ids, "profile", context)

    def act(ids: list[int]) -> HttpResponse:
        count = profiles.delete(name, bindings=ids, by=operator(request))
        messages.success(request, f"Deleted the profile {name}, with {counted(count, 'binding')}.")
        return redirect("admin:memories_profile_changelist")

    return confirm(request, ask, act, cancel=_url(name))


def show(request: HttpRequest, name: str) -> HttpResponse:
    """Its page, whose form adds a binding."""
    profile, form = get_object_or_404(profiles.up_to_date(), pk=name), BindingForm(entered(request))

    def bound(values: dict[str, Any]) -> HttpResponse:
        binding, replaced = profiles.rebind(name, **values, by=operator(request))
        if caveat := _caveat(binding, _callers([binding])):
            messages.warning(request, caveat)
        if replaced == name:
            messages.info(request, f"{binding} was bound to this profile already.")
        else:
            instead = f", in place of the profile {replaced}" if replaced else ""
            messages.success(request, f"Bound {binding} to this profile{instead}.")
        return redirect(_url(name))

    if request.method == "POST":
        require(request, "memories.add_binding")
    if response := save(request, form, bound):
        return response
    pages = Paginator(profile.bindings.order_by("actor", "namespace"), BINDINGS_A_PAGE)
    bindings: Any = pages.get_page(request.GET.get("page"))
    callers = _callers(bindings)
    for binding in bindings:
        binding.caveat = _caveat(binding, callers)
    return page(
        request,
        "profile",
        title=f"The profile {name}",
        profile=profile,
        plots=[_plot(profile, each) for each in POSTERIORS],
        bindings=bindings,
        form=form,
        is_global=name == profiles.GLOBAL,
        stays=profiles.why_it_stays(name),
        configured=settings.REMEM_RECALL_PROFILE,
    )


def _callers(bindings: Iterable[Binding]) -> list[Caller]:
    """One for each working key of these bindings' actors, and for the configuration's."""
    actors = {binding.actor for binding in bindings}
    working = ApiKey.objects.filter(actor__in=actors, revoked_at=None)
    return [*map(keys.caller_of, working), key_names.CONFIGURED_CALLER]


def _caveat(binding: Binding, callers: list[Caller]) -> str:
    """Why a binding doesn't apply to its actor's plain recalls, if it doesn't."""
    actor, name = binding.actor, binding.namespace
    own = [caller for caller in callers if caller.actor == actor]
    if not own:
        return f"This binding has no effect until {actor} has a key."
    if is_user_namespace(name) and actor_of(name) == actor:
        return ""
    if not (reaching := [caller for caller in own if caller.reaches(name)]):
        return f"This binding has no effect, as no key of {actor} is granted {name}."
    if any(caller.home == name for caller in reaching):
        return ""
    return (
        f"This binding applies only to a recall that names {name} first, or has it as its project."
        f" For a plain recall, bind {actor} in {reaching[0].home}."
    )


def unbind(request: HttpRequest, name: str, binding_id: int) -> HttpResponse:
    profiles.unbind(name, {"id": binding_id}, by=operator(request))
    messages.success(request, "Removed the binding.")
    return back(request, _url(name))


class ProfileAdmin(Section):
    title = "Profiles"
    intro = (
        "A profile holds what recalls and feedback have taught the ranking."
        " Agents share “global” unless they are bound to another."
    )
    list_display = ("named", "events", "relevance_plot", "salience_plot", "temporal_plot", "bound")
    ordering = ("name",)

    def routes(self) -> list[URLPattern]:
        # Under named/, as a profile may well be called "add".
        one, remove = "named/<str:name>/", "memories.delete_binding"
        return [
            self.route("add/", "add", create, FORM, "memories.add_profile"),
            self.route(one, "detail", show, FORM),
            self.route(f"{one}rename/", "rename", rename, FORM, "memories.change_profile"),
            self.route(f"{one}delete/", "delete", delete, FORM, "memories.delete_profile"),
            self.route(f"{one}unbind/<int:binding_id>/", "unbind", unbind, ACT, remove),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return profiles.up_to_date().annotate(binding_count=Count("bindings"))

    @admin.display(description="Profile", ordering="name")
    def named(self, profile: Profile) -> str:
        return markup.link(_url(profile.name), profile.name)

    @admin.display(description="Events", ordering="total_events")
    def events(self, profile: Profile) -> str:
        return f"{profile.total_events:,}"

    @admin.display(description="Relevance")
    def relevance_plot(self, profile: Profile) -> str:
        return _small_plot(profile, "relevance")

    @admin.display(description="Salience")
    def salience_plot(self, profile: Profile) -> str:
        return _small_plot(profile, "salience")

    @admin.display(description="Temporal")
    def temporal_plot(self, profile: Profile) -> str:
        return _small_plot(profile, "temporal")

    @admin.display(description="Bindings", ordering="binding_count")
    def bound(self, profile: Any) -> str:
        return f"{profile.binding_count:,}"


def _small_plot(profile: Profile, name: str) -> str:
    context = {"plot": _plot(profile, name), "small": True}
    return render_to_string("backoffice/parts/posterior.html", context)
