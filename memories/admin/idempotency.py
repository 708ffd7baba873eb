"""A form that arrives twice, by a double click or a reload and on any node, takes effect once.

Django masks the CSRF token anew for each page that it draws. So two posts with the same fields are
the same press of a button, and no form needs anything more to be covered.
"""

from collections.abc import Callable
from datetime import timedelta

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.html import strip_tags
from django.utils.safestring import SafeString

from memories import db
from memories.models import Submission

KEPT = timedelta(days=1)


def fingerprint(request: HttpRequest, purpose: str = "once") -> str | None:
    """The same for each arrival of one post, and beyond guessing for anyone but its sender."""
    if not request.POST.get("csrfmiddlewaretoken"):
        return None
    sent = f"{request.user.pk} {request.get_full_path()} {request.POST.urlencode()}"
    return salted_hmac(purpose, sent, algorithm="sha256").hexdigest()


def answer(request: HttpRequest, view: Callable[[], HttpResponse]) -> HttpResponse:
    """The view's answer. A repeat waits for the first, whose answer the browser has dropped."""
    if (digest := fingerprint(request)) is None:
        return view()
    # These two can hold a search for the very text that is being erased, so they go by name.
    places = {"here": request.get_full_path(), "back": request.headers.get("Referer", "")}
    with db.alone(f"the form {digest}"):
        if first := Submission.objects.filter(pk=digest).first():
            _say(request, [*_unsaid(request), *map(tuple, first.messages)])
            return HttpResponseRedirect(places.get(first.location, first.location) or request.path)
        earlier = _unsaid(request)
        response = view()
        said = _unsaid(request)
        _say(request, earlier + said)
        # Any other answer is a question or a refusal, which changed nothing.
        if isinstance(response, HttpResponseRedirect) and messages.ERROR not in dict(said):
            name = next((name for name, url in places.items() if url == response.url), None)
            _note(digest, name or response.url, said)
        return response


def _unsaid(request: HttpRequest) -> list[tuple[int, str]]:
    """Take the messages that wait for the next page."""
    return [(message.level, message.message) for message in messages.get_messages(request)]


def _say(request: HttpRequest, sentences: list[tuple[int, str]]) -> None:
    for level, sentence in dict.fromkeys(sentences):
        messages.add_message(request, level, sentence)


def _note(digest: str, location: str, said: list[tuple[int, str]]) -> None:
    now = timezone.now()
    Submission.objects.filter(at__lt=now - KEPT).delete()
    # Django's own messages hold links, which wouldn't come back from the table as markup.
    plain = [(level, strip_tags(t) if isinstance(t, SafeString) else str(t)) for level, t in said]
    Submission.objects.create(digest=digest, at=now, location=location, messages=plain)
