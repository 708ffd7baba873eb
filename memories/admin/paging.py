"""Reading a page of memories together with their total."""

from django.db.models import Count, Window

from memories.models import Memory, MemoryQuerySet


def counted_slice(memories: MemoryQuerySet, start: int, stop: int) -> tuple[int, list[Memory]]:
    """How many there are, or 0 if the slice is empty, and the slice: in one scan of narrow rows."""
    totals = dict(
        memories.annotate(total=Window(Count("*"))).values_list("id", "total")[start:stop]
    )
    found = Memory.objects.in_bulk(totals)
    return max(totals.values(), default=0), [found[id] for id in totals if id in found]
