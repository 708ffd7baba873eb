"""The small pieces of markup that both templates and list columns use."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

from memories.admin import charts, forecast_panel, wording
from memories.models import Memory

register = template.Library()
register.filter(wording.brief)
register.filter(wording.counted)
register.filter(wording.excerpt)

MOST_TAGS = 6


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


def link(url: str, text: object, look: str = "") -> str:
    return format_html('<a class="{}" href="{}">{}</a>', look, url, text)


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
    more = len(memory.tags) - MOST_TAGS
    return format_html(
        '<a class="words" dir="auto" href="{}">{}</a>'
        '<span class="meta"><a class="namespace" href="{}?{}">{}</a> {} {} {}</span>',
        memory_url(memory.id),
        wording.excerpt(memory.content),
        listing,
        urlencode({"namespace": memory.namespace}),
        memory.namespace,
        tag_links(memory.tags[:MOST_TAGS], listing),
        f"+{more}" if more > 0 else "",
        badge("Never recalled") if memory.silent else "",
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
