"""From checked values to answers, for the operations on threads that REST and MCP offer."""

from django.utils import timezone

from memories.access import Caller
from memories.api.operations import Values
from memories.reading import threads as reading
from memories.vocabulary import State
from memories.writing import threads as writing

SHARED_FIELDS = ("tags", "source", "properties")


def append(request: Values, by: Caller) -> Values:
    namespace = request.get("namespace", by.home)
    results = writing.append(
        request["thread_id"],
        request["messages"],
        namespace=namespace,
        shared={name: request[name] for name in SHARED_FIELDS if name in request},
        compact=request.get("compact", False),
        by=by,
        now=timezone.now(),
    )
    appended = [{**stored._asdict(), "created": created} for stored, created in results]
    return {"messages": appended, "namespace": namespace}


def messages(options: Values, by: Caller) -> Values:
    page = reading.page(**options, by=by, now=timezone.now())
    return {
        "messages": list(page.messages.values()),
        "memory_ids": list(page.messages),
        "next_cursor": page.next_cursor,
    }


def threads(options: Values, by: Caller) -> Values:
    paging = {"limit": options["limit"], "offset": options["offset"]}
    state = State.ARCHIVED if options["archived"] else State.LIVE
    found, total = reading.latest(
        options.get("namespace", ()), **paging, state=state, by=by, now=timezone.now()
    )
    return {"threads": found, "total": total, **paging}


def pop(options: Values, by: Caller) -> Values:
    last = writing.pop(**options, by=by, now=timezone.now())
    return {"message": reading.as_message(last) if last else None}


def delete(options: Values, by: Caller) -> Values:
    count = writing.delete(**options, by=by, now=timezone.now())
    return {"success": True, "message": "thread deleted", "count": count}


def restore(options: Values, by: Caller) -> Values:
    count = writing.restore(**options, by=by, now=timezone.now())
    return {"success": True, "message": "thread restored", "count": count}
