"""Reading a page of memories together with their total."""

from django.db.models import Count, Window

from memories.models import Memory, MemoryQuerySet

# A list that can fill its page from this many of the newest memories counts no further back.
RECENT = 20_000


def counted_slice(memories: MemoryQuerySet, start: int, stop: int) -> tuple[int, list[Memory]]:
    """How many there are, or 0 if the slice is empty, and the slice: in one scan of narrow rows."""
    totals = dict(
        memories.annotate(total=Window(Count("*"))).values_list("id", "total")[start:stop]
    )
    found = Memory.objects.in_bulk(totals)
    return max(totals.values(), default=0), [found[id] for id in totals if id in found]


def recent_part(memories: MemoryQuerySet) -> MemoryQuerySet | None:
    """Those among the store's newest, or None if the store has no others."""
    for seq in Memory.objects.order_by("-seq").values_list("seq", flat=True)[RECENT : RECENT + 1]:
        return memories.filter(seq__gt=seq)
    return None
