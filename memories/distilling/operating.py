"""What an operator can ask for: that earlier conversations be read, and that a run be undone."""

from dataclasses import dataclass
from datetime import datetime
from math import ceil

from django.conf import settings
from django.db.models import Count, Func, IntegerField, Max, Sum
from django.db.models.functions import Least

from memories.access import Caller
from memories.changes import distilled, transitions
from memories.changes.change import Change, apply, batches
from memories.distilling import endpoint, facts, grounding, prompt, run
from memories.distilling.llm import LLM
from memories.embedding.embeddings import Embeddings
from memories.errors import Conflict
from memories.models import Distillation, DistilRun, Event, Memory, MemoryQuerySet
from memories.vocabulary import ArchiveReason, EventType, Role, State
from memories.writing import lifecycle

UNDONE = "its run was undone"
# What a request takes beyond the instructions and the turns: the known facts, and the answer.
TOKENS_A_FACT, TOKENS_AN_ANSWER = 15, 150


@dataclass(frozen=True, slots=True)
class Estimate:
    threads: int
    turns: int
    tokens: int
    # How many days' tokens that is.
    days: int
    # The `seq` of the last turn that it counted.
    through: int


def earlier_turns(namespace: str | None, now: datetime) -> MemoryQuerySet:
    """Those that nothing has queued: from before the setting, from an import, or after an undo."""
    turns = Memory.objects.live(now).filter(distilled.MAY_BE_READ, distillation=None)
    return turns.filter(namespace=namespace) if namespace else turns


def estimate(namespace: str | None, *, by: Caller, now: datetime) -> Estimate:
    """What reading the earlier turns of one namespace, or of all, would take."""
    llm = _require_model(by)
    size = Func("content", function="octet_length", output_field=IntegerField())
    threads = (
        earlier_turns(namespace, now)
        .values("namespace", "thread_id")
        .annotate(turns=Count("*"), size=Sum(Least(size, grounding.TURN_CHARS)), last=Max("seq"))
        .values_list("turns", "size", "last")
    )
    overhead = endpoint.estimate(prompt.messages([], []))
    overhead += facts.MOST_KNOWN * TOKENS_A_FACT + TOKENS_AN_ANSWER
    count = turns = tokens = through = 0
    for their_turns, their_size, last in threads.iterator():
        requests = ceil(max(their_turns / run.BATCH_TURNS, their_size / run.BATCH_BYTES))
        tokens += requests * overhead + their_size // endpoint.BYTES_A_TOKEN
        count, turns, through = count + 1, turns + their_turns, max(through, last)
    return Estimate(count, turns, tokens, ceil(tokens / llm.daily_tokens), through)


def request(namespace: str | None, through: int, *, by: Caller, now: datetime) -> int:
    """Queue the turns that an estimate has counted, and return how many they are."""
    _require_model(by)

    def step(change: Change, turns: list[Memory]) -> int:
        rows = [Distillation(turn=turn, waiting_since=now, requested=True) for turn in turns]
        return len(Distillation.objects.bulk_create(rows))

    turns = earlier_turns(namespace, now).filter(seq__lte=through)
    return lifecycle.in_batches(turns, step, by=by, now=now)


def withdraw(*, by: Caller) -> int:
    """Take the requested turns that still wait out of the queue."""
    by.require(Role.ADMIN)
    return Distillation.objects.filter(requested=True, waiting_since__isnull=False).delete()[0]


def _require_model(by: Caller) -> LLM:
    by.require(Role.ADMIN)
    if not settings.REMEM_LLM:
        raise Conflict("No model is set. Name one under [llm] in the configuration.")
    return settings.REMEM_LLM


def made_by(record: DistilRun) -> MemoryQuerySet:
    created = Event.objects.filter(cause_id=str(record.id), type=EventType.CREATED)
    return Memory.objects.filter(pk__in=created.values("memory_id"))


def to_undo(record: DistilRun) -> MemoryQuerySet:
    return made_by(record).filter(distilled.UNTOUCHED).exclude(state=State.ARCHIVED)


def undo(record: DistilRun, through: int, *, by: Caller, now: datetime) -> int:
    """Archive a run's facts up to the `seq` given, and bring back those that they replaced.

    Its turns count as earlier ones again, so that another model can be asked to read them.
    """
    by.require(Role.ADMIN)
    made = to_undo(record).filter(seq__lte=through)
    read = Distillation.objects.filter(run_id=record.id)
    replaced = Memory.objects.filter(state=State.SUPERSEDED).exclude(pk__in=made_by(record))

    def step(change: Change, part: list[Memory]) -> int:
        returning = change.take(replaced.filter(superseded_by__in=[fact.id for fact in part]))
        turns = distilled.TIES.filter(source__in=part).values("target")
        distilled.release(read.filter(turn__in=turns), part)
        transitions.archive(change, part, ArchiveReason.DELETED, recorded_as=UNDONE)
        # By way of the archive, as a restore keeps one superseded if a later run has a successor.
        transitions.archive(change, returning, ArchiveReason.SUPERSEDED, recorded_as=UNDONE)
        transitions.restore(change, returning)
        return len(part)

    count = 0
    for namespaces, part in batches(made):
        embeddings = Embeddings(replaced.filter(superseded_by__in=part.values("pk")))
        count += apply(step, part, namespaces, by=by, now=now, embeddings=embeddings)
    read.filter(waiting_since=None, checksums=[]).delete()
    DistilRun.objects.filter(pk=record.pk).update(undone_at=now)
    return count
