"""One record of what an agent was given, with the question and the reply if they were stored."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from memories.admin import given, key_names, replies
from memories.admin.section import page
from memories.search import records


def show(request: HttpRequest, record_id: int) -> HttpResponse:
    now = timezone.now()
    record: Any = get_object_or_404(records.kept(now), pk=record_id)
    given.attach([record], now=now)
    key_names.attach([record], request)
    exchange = replies.exchange_of(record)
    said = replies.terms_of(exchange.reply) if exchange.reply else set()
    repeated = {
        each.id
        for each in record.given
        if said
        and each.text_then
        and replies.repeats(said, replies.statements_in([each.text_then]))
    }
    record.given.sort(key=lambda each: each.id not in repeated)
    what = "The context block" if record.kind == record.Kind.CONTEXT else "The recall"
    return page(
        request,
        "recall_record",
        title=f"{what} of {record.at.day} {record.at:%B, %H:%M}",
        record=record,
        exchange=exchange,
        repeated=repeated,
    )
