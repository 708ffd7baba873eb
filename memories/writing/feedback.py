"""A caller's verdict on a memory, and on how well it answered a question."""

from datetime import datetime
from uuid import UUID

from django.db.models import Q, QuerySet

from memories.access import Caller
from memories.changes.change import changing_one, retried
from memories.embedding import embedders, registry
from memories.errors import Invalid, NotFound
from memories.models import Event, Feedback, Memory, Question
from memories.models.memory import no_such_memory
from memories.rules import decay, forecast, posteriors
from memories.search import profiles, use
from memories.vocabulary import Role, Signal
from memories.writing import lifecycle

REINFORCING = {Signal.USEFUL, Signal.EXPLICIT_POSITIVE}


@retried
def give(
    target_id: UUID, signal: str, query: str | None = None, *, by: Caller, now: datetime
) -> Feedback:
    if signal not in posteriors.WEIGHTS:
        raise Invalid.field("signal", f"Use one of {', '.join(Signal.values)}.")
    memory = lifecycle.to_change(target_id, by, "target_id")
    question = _question(memory.namespace, query, now) if query else None
    with changing_one(memory, by=by, now=now) as (change, memory):
        if memory.is_archived(now):
            raise no_such_memory(target_id, "target_id")
        gains = _reinforce(memory, now) if signal in REINFORCING else None
        change.save([memory])
        if question:
            Question.objects.bulk_create(
                [question],
                update_conflicts=True,
                unique_fields=["namespace", "digest"],
                update_fields=["model", "embedding", "judged_at"],
            )
        profile = profiles.for_feedback(memory.namespace, by)
        feedback = Feedback.objects.create(
            memory=memory,
            question=question,
            signal=signal,
            weight=posteriors.WEIGHTS[signal],
            actor=by.actor,
            profile=profile.name,
            at=now,
            gains=gains,
        )
        # Last, as it may lock the profile's row.
        profiles.learn(profile.name, posteriors.from_signal(signal), memory)
    return feedback


def _reinforce(memory: Memory, now: datetime) -> dict[str, float]:
    """Count a fetch, and undo the memory's decay. Returns what that gained it."""
    health, importance = forecast.health_at(memory, now), decay.importance_at(memory, now)
    use.count_fetch(memory, now)
    memory.importance, memory.decayed_until = memory.salience, now
    # Decay multiplies, so this ratio still undoes the reset at any later time.
    decayed_to = importance / memory.salience if memory.salience else 1
    return {"health": memory.health - health, "decayed_to": decayed_to}


def _undo_gains(memory: Memory, mark: Feedback, gains: dict[str, float]) -> None:
    memory.access_count = max(memory.access_count - 1, 0)
    memory.health = max(memory.health - gains["health"], 0)
    later = memory.feedback.filter(pk__gt=mark.pk, gains__isnull=False).order_by("pk").first()
    edits = Event.objects.filter(memory_id=memory.id, at__gte=mark.at, old__has_key="importance")
    if not (edits.filter(at__lte=later.at) if later else edits).exists():
        if later and later.gains:
            # That one would have undone all of the decay by itself.
            later.gains["decayed_to"] *= gains["decayed_to"]
            later.save(update_fields=["gains"])
        else:
            memory.importance *= gains["decayed_to"]


def given_to(memory_id: UUID, *, by: Caller) -> QuerySet[Feedback]:
    """A memory's marks, newest first. Questions can be private, so only an admin sees others'."""
    marks = Memory.objects.visible_to(by).one(memory_id).feedback.order_by("-at", "-id")
    own = marks if by.role == Role.ADMIN else marks.filter(actor=by.actor)
    return own.select_related("question").defer("question__embedding")


@retried
def take_back(memory_id: UUID, feedback_id: int, *, by: Caller, now: datetime) -> Feedback:
    """Undo what a mark taught the ranking, and the fetch and importance that it gave."""
    with changing_one(lifecycle.to_change(memory_id, by), by=by, now=now) as (change, memory):
        mark = given_to(memory_id, by=by).filter(pk=feedback_id).first()
        if mark is None:
            raise NotFound("That mark isn't there, or has been taken back already.")
        if mark.gains:
            _undo_gains(memory, mark, mark.gains)
            change.save([memory])
        original = mark.copy_of or mark.pk
        alike = Feedback.objects.filter(Q(pk=original) | Q(copy_of=original))
        marked = list(alike.exclude(weight=0).values_list("memory", flat=True))
        alike.delete()
        if mark.question_id:
            Question.objects.filter(pk=mark.question_id, feedback=None).delete()
        profiles.unlearn(
            mark.profile, posteriors.from_signal(mark.signal), memory.namespace, marked
        )
    return mark


def _question(namespace: str, query: str, now: datetime) -> Question:
    embedder = embedders.get()
    return Question(
        namespace=namespace,
        digest=Question.digest_of(query),
        text=query,
        model=registry.id_of(embedder),
        embedding=embedder.embed_query(query).vectors[0],
        judged_at=now,
    )
