"""What a run did, read from the history that it wrote."""

from django.db.models import Count, Q, QuerySet

from memories.models import Event
from memories.vocabulary import ArchiveReason, EventType
from memories.writing.merging import RAISED
from tasks.catalogue import TaskName
from tasks.models import TaskRun

OWN: dict[str, str] = {
    EventType.CREATED: "Facts stored",
    EventType.ARCHIVED: "Archived",
    EventType.PROMOTED: "Promoted",
    EventType.MERGED: "Merged into a twin",
    EventType.DELETED: "Deleted for good",
}
# These follow from the others, and a run doesn't count them.
CONSEQUENCES: dict[str, tuple[str, Q]] = {
    EventType.MERGED: ("Took in a twin", ~Q(reason=ArchiveReason.MERGED)),
    EventType.PROMOTED: ("Promoted by a merge", Q(reason=RAISED)),
    EventType.ARCHIVED: ("Archived, as its successor went", Q(reason=ArchiveReason.SUPERSEDED)),
    EventType.SUPERSEDED: ("Facts replaced", Q(pk__isnull=False)),
    EventType.EDITED: ("Entities that lost a description", Q(pk__isnull=False)),
}
# The part of a run's count that no event stands for.
UNRECORDED: dict[str, str] = {
    TaskName.DECAY: "Lost importance",
    TaskName.FORGETTING: "Lost health, or deleted since",
    TaskName.DISCOVERY: "Connections made",
}
_CONSEQUENCE = Q(*(Q(test, type=type) for type, (_, test) in CONSEQUENCES.items()), _connector=Q.OR)


def own_events(run: TaskRun) -> QuerySet[Event]:
    """One for each memory whose state the run counts as changed."""
    return Event.objects.filter(~_CONSEQUENCE, cause_id=str(run.id))


def counted(run: TaskRun) -> dict[str, int]:
    """The parts of a run's count, by what happened."""
    parts = {OWN[type]: count for type, count in _by_type(own_events(run))}
    # A hard delete takes a memory's earlier events along.
    if (rest := run.count - sum(parts.values())) > 0:
        parts[UNRECORDED.get(run.task_id, "Changed, and deleted for good since")] = rest
    return parts


def consequences(run: TaskRun) -> dict[str, int]:
    events = Event.objects.filter(_CONSEQUENCE, cause_id=str(run.id))
    return {CONSEQUENCES[type][0]: count for type, count in _by_type(events)}


def _by_type(events: QuerySet[Event]) -> list[tuple[str, int]]:
    return list(
        events.values_list("type").annotate(Count("memory_id", distinct=True)).order_by("type")
    )
