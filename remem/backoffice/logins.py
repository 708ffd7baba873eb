"""Logging in by a link, and handling posts from a session that has ended.

Such a post is never carried out. What was typed is shown again after the next login.
"""

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.admin.forms import AdminAuthenticationForm
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.cache import add_never_cache_headers

from memories.admin import saving
from memories.admin.markup import memories_url
from memories.admin.section import back_url, is_ours, page
from remem import config
from remem.backoffice import accounts, login_links

ENDED = "Your login had ended, so nothing was done. Log in to go on where you were."
NOT_DONE = "That page came from an earlier login, so nothing was done yet. Check it and try again."
LINK_USED = "That link has been used, or is too old. Run “remem open” again for a new one."


def by_link(request: HttpRequest) -> HttpResponse:
    """Log in with a link from `remem open`, and go to the project that it names."""
    namespace = request.GET.get("namespace")
    wanted = memories_url(namespace=namespace) if namespace else reverse("admin:index")
    if login_links.redeem(settings.REMEM_DATA_DIR, request.GET.get("token", "")):
        auth.login(request, accounts.for_login_link(), "django.contrib.auth.backends.ModelBackend")
    elif not request.user.is_staff:
        return _login_page(request, wanted, "", LINK_USED)
    return HttpResponseRedirect(wanted)


def recovery_commands() -> dict[str, str]:
    """What the login page tells someone who is locked out to run.

    The commands name the server's folders only if no other machine can open that page.
    """
    words = {"open": "open", "password": accounts.RECOVERY}
    loaded = config.load()
    if loaded.on_loopback and not loaded.allowed_hosts:
        return {name: accounts.command(loaded, words[name]) for name in words}
    return {name: f"remem {words[name]}" for name in words}


def ask_again(request: HttpRequest) -> HttpResponse:
    """The login form, which carries the post along."""
    return _login_page(request, back_url(request, request.path), saving.held(request), ENDED)


def resume(request: HttpRequest, held: str) -> None:
    """Once someone is logged in, have the next page show the post."""
    if held:
        request.session[saving.HELD] = held
        messages.warning(request, NOT_DONE)


def bad_token(request: HttpRequest, reason: str, logged_in: bool) -> HttpResponse:
    """Each login changes the token, so the forms in every other tab end up here."""
    if request.headers.get("Origin") != f"{request.scheme}://{request.get_host()}":
        advice = (
            f"This form didn't come from the Backoffice's own pages. {reason} Behind a proxy, see"
            " to it that it passes on Host and X-Forwarded-Proto, and set REMEM_BEHIND_TLS."
        )
        return page(request, "problem", status=403, title="Nothing was done", advice=advice)
    if request.path == reverse("admin:login"):
        return _second_login(request, logged_in)
    if not logged_in:
        return ask_again(request)
    resume(request, saving.held(request))
    return HttpResponseRedirect(back_url(request, reverse("admin:index")))


def _second_login(request: HttpRequest, logged_in: bool) -> HttpResponse:
    held, wanted = request.POST.get(saving.HELD, ""), request.POST.get("next", "")
    wanted = wanted if is_ours(request, wanted) else reverse("admin:index")
    if not logged_in:
        advice = "That form was out of date, or cookies are turned off. Log in again."
        return _login_page(request, wanted, held, advice)
    name = request.user.get_username()
    messages.info(request, f"You are already logged in as {name}, from another tab.")
    resume(request, held)
    return HttpResponseRedirect(wanted)


def _login_page(request: HttpRequest, wanted: str, held: str, advice: str) -> HttpResponse:
    form = AdminAuthenticationForm(request)
    response = page(request, "login", title="Log in", form=form, next=wanted, held=held, why=advice)
    add_never_cache_headers(response)
    return response
