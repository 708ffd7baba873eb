"""The small pieces of markup that both templates and list columns use."""

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import cycle
from typing import Any

from django import template
from django.http import HttpRequest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

from memories.access import actor_of, is_user_namespace
from memories.admin import charts, forecast_panel, message_text, section, wording
from memories.context.block import Block
from memories.models import Memory
from memories.writing import users

register = template.Library()
register.filter(wording.brief)
register.filter(wording.counted)
register.filter(wording.excerpt)
register.filter(message_text.as_sent)
register.filter(message_text.beside_words)

MOST_TAGS = 6
_ID_IN_BRACKETS = re.compile(r"(?<=\[)([0-9a-f]{8,32})(?=\])")


@register.simple_tag
def memories_url(**filters: Any) -> str:
    return reverse("admin:memories_memory_changelist", query=filters)


@register.filter
def memory_url(memory_id: object) -> str:
    return reverse("admin:memories_memory_detail", args=[memory_id])


@register.simple_tag
def thread_url(namespace: str, thread_id: str, **more: Any) -> str:
    query = {"namespace": namespace, "id": thread_id, **more}
    return reverse("admin:memories_memory_thread", query=query)


@register.simple_tag
def turn_url(namespace: str, thread_id: str, seq: int) -> str:
    return f"{thread_url(namespace, thread_id, at=seq)}#turn-{seq}"


@register.simple_tag
def recalls_url(**filters: Any) -> str:
    return reverse("admin:memories_recall_changelist", query=filters)


@register.filter
def recall_url(record_id: int) -> str:
    return reverse("admin:memories_recall_detail", args=[record_id])


@register.filter
def with_links(block: Block) -> str:
    """The text of a context block, in which each memory's short id leads to its page."""
    ids = {id.hex[:8]: id for id in block.memory_ids}
    pieces = (
        link(memory_url(ids[piece[:8]]), piece) if is_id and piece[:8] in ids else piece
        for is_id, piece in zip(cycle((False, True)), _ID_IN_BRACKETS.split(block.text))
    )
    return format_html_join("", "{}", zip(pieces))


def link(url: str, text: object, look: str = "") -> str:
    return format_html('<a class="{}" href="{}">{}</a>', look, url, text)


def link_if_allowed(request: HttpRequest, url: str, text: object, look: str = "") -> str:
    """Plain text for a login that may not open the page."""
    return link(url, text, look) if section.may_open(request, url) else format_html("{}", text)


@register.filter
def may_open(request: HttpRequest, route: str) -> bool:
    return section.may_open(request, reverse(f"admin:{route}"))


@register.filter
def namespace_name(name: str) -> str:
    """An end user's namespace is named by a hash, so pages show the user's id in its place."""
    if not is_user_namespace(name):
        return name
    # A user's id is stored with their first memory.
    user_id = users.ids_of([name]).get(name, "One with no memories")
    return f"{wording.excerpt(user_id, 80)} (user of {actor_of(name)})"


@register.filter
def first_words(memory: Memory, length: int = 200) -> str:
    """The start of its content. A tool call has only a name for that, so its arguments follow."""
    beside = message_text.beside_words(memory) if memory.silent else ""
    return wording.excerpt(f"{memory.content} {beside}" if beside else memory.content, length)


@register.filter
def when(moment: datetime | None, otherwise: str = "Never") -> str:
    if moment is None:
        return format_html('<span class="muted">{}</span>', otherwise)
    return format_html(
        '<time datetime="{}" title="{} UTC">{}</time>',
        moment.isoformat(),
        f"{moment:%Y-%m-%d %H:%M:%S}",
        wording.relative(moment),
    )


@register.filter
def badge(text: str, tone: str = "") -> str:
    return format_html('<span class="badge {}">{}</span>', tone, text)


@register.filter
def state_badge(memory: Memory) -> str:
    now = timezone.now()
    return (
        ""
        if memory.is_live(now)
        else badge("Archived" if memory.is_archived(now) else "Superseded")
    )


@register.filter
def grants(namespaces: list[str]) -> str:
    return format_html_join(" ", '<span class="tag">{}</span>', zip(namespaces))


@register.filter
def health_bar(health: float) -> str:
    return format_html(
        '<span class="gauge {0}"><span class="track" role="meter" aria-label="Health"'
        ' aria-valuenow="{1}"><span style="width: {1}%"></span></span>{1}</span>',
        charts.health_tone(health),
        round(health),
    )


@register.filter
def forecast(memory: Memory) -> str:
    ahead = forecast_panel.of(memory, timezone.now())
    return format_html(
        '<span class="fate {}" title="{}">{}</span>', ahead.tone, ahead.why, ahead.headline
    )


@register.filter
def tag_links(tags: list[str], listing: str = "") -> str:
    listing = listing or memories_url()
    links = ((listing, urlencode({"tag": tag}), wording.excerpt(tag, 40)) for tag in tags)
    return format_html_join(" ", '<a class="tag" href="{}?{}">{}</a>', links)


@register.filter
def summary(memory: Memory, listing: str = "") -> str:
    """Its first words as a link, over its namespace and tags, which filter `listing`."""
    listing = listing or memories_url()
    more, found_in = len(memory.tags) - MOST_TAGS, getattr(memory, "found_in", ())
    return format_html(
        '<a class="words" dir="auto" href="{}">{}</a>'
        '<span class="meta"><a class="namespace" href="{}?{}">{}</a> {} {} {} {}</span>',
        memory_url(memory.id),
        first_words(memory),
        listing,
        urlencode({"namespace": memory.namespace}),
        namespace_name(memory.namespace),
        tag_links(memory.tags[:MOST_TAGS], listing),
        f"+{more}" if more > 0 else "",
        badge("Never recalled") if memory.silent else "",
        format_html("<mark>Found in {}</mark>", "; ".join(found_in)) if found_in else "",
    )


@register.filter
def chosen(choices: list[dict[str, Any]]) -> str:
    """What a list filter is set to, unless that is its first choice."""
    return next((str(choice["display"]) for choice in choices[1:] if choice["selected"]), "")


def two_lines(first: object, second: object) -> str:
    return format_html('{}<span class="meta">{}</span>', first, second)


@register.simple_tag
def row_button(url: str, label: str) -> str:
    """A button in a list, which posts the list's form, with its CSRF token, to `url`."""
    return format_html('<button class="btn small" formaction="{}">{}</button>', url, label)


@register.simple_tag
def filter_choices(spec: Any, changelist: Any) -> list[dict[str, Any]]:
    return list(spec.choices(changelist))


@register.filter
def due(moment: datetime | None) -> str:
    return "Due now" if moment and moment <= timezone.now() else when(moment, "Not planned")


@register.filter
def labelled(cells: Iterable[str], headers: list[dict[str, Any]]) -> str:
    """A row's cells, each with its column's name, for where the row can't stay one line."""
    names = ("" if isinstance(h["text"], SafeString) else capfirst(h["text"]) for h in headers)
    # Django has escaped each cell, which begins with "<td" or "<th".
    parts = (
        (mark_safe(c[:3]), name, mark_safe(c[3:])) for c, name in zip(cells, names, strict=True)
    )
    return format_html_join("", '{} data-label="{}"{}', parts)
