"""Profiles: which one a caller uses, and how it learns."""

from collections.abc import Collection, Iterable
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Case, F, QuerySet, Subquery, Value, When

from memories import db
from memories.access import Caller
from memories.changes.change import retried
from memories.errors import Conflict, NotFound
from memories.models import (
    Binding,
    Feedback,
    LastRecall,
    Memory,
    MemoryPosterior,
    Namespace,
    NamespacePosterior,
    Profile,
)
from memories.rules.posteriors import Lesson
from memories.vocabulary import Role

GLOBAL = "global"
TALLIES = 16


def for_feedback(namespace: str, by: Caller) -> Profile:
    """The profile that the caller's latest recall of this namespace used, or else would use."""
    last = LastRecall.objects.filter(actor=by.actor, namespace=namespace)
    bound = Binding.objects.filter(actor=by.actor)
    nearest = [namespace, by.profile_namespace] if namespace in by.usual else [namespace]
    names = [
        Value(by.profile or settings.REMEM_RECALL_PROFILE or ""),
        Subquery(last.values("profile")),
        *(Subquery(bound.filter(namespace=name).values("profile")) for name in nearest),
        Value(GLOBAL),
    ]
    rank = Case(*(When(name=name, then=place) for place, name in enumerate(names)))
    found = Profile.objects.filter(name__in=names).order_by(rank).first()
    return found or Profile.objects.get_or_create(name=GLOBAL)[0]


def learn(name: str, lesson: Lesson, memory: Memory) -> None:
    """Add what a mark teaches. Call it within a change of the memory's namespace."""
    namespace = Namespace.objects.get(name=memory.namespace)
    NamespacePosterior.objects.get_or_create(profile_id=name, namespace=namespace)
    _add_to_sums(name, lesson, memory.namespace, sign=1)
    # After the profile's row, as a recall locks the two in that order.
    new = MemoryPosterior(profile_id=name, memory=memory)
    MemoryPosterior.objects.bulk_create([new], ignore_conflicts=True)
    _add_to_memories(name, lesson, [memory.id], sign=1)


def unlearn(name: str, lesson: Lesson, namespace: str, memory_ids: Iterable[UUID]) -> None:
    """Take back what a mark in this namespace taught a profile, also about these memories."""
    _add_to_sums(name, lesson, namespace, sign=-1)
    _add_to_memories(name, lesson, memory_ids, sign=-1)


def _add_to_sums(name: str, lesson: Lesson, namespace: str, *, sign: int) -> None:
    sums = {
        f"{posterior}_{part}": F(f"{posterior}_{part}") + sign * amount
        for posterior in ("relevance", "salience")
        for part, amount in getattr(lesson, posterior)._asdict().items()
    }
    events = F("total_events") + sign * lesson.events
    Profile.objects.filter(name=name).update(total_events=events, **sums)
    NamespacePosterior.objects.filter(profile=name, namespace__name=namespace).update(**sums)


def _add_to_memories(name: str, lesson: Lesson, memory_ids: Iterable[UUID], *, sign: int) -> None:
    for memory_id in memory_ids:
        MemoryPosterior.objects.filter(profile=name, memory=memory_id).update(
            alpha=F("alpha") + sign * lesson.memory.alpha,
            beta=F("beta") + sign * lesson.memory.beta,
        )


def up_to_date() -> QuerySet[Profile]:
    """All profiles, once the global one has taken in its tallies."""
    db.execute(db.sql("fold_tallies"), {"global": GLOBAL})
    return Profile.objects.all()


def named(name: str, *, by: Caller) -> Profile:
    by.require(Role.ADMIN)
    profile = up_to_date().filter(name=name).first()
    if profile is None:
        raise NotFound(f"name: there is no profile '{name}'.")
    return profile


def create(name: str, *, by: Caller) -> Profile:
    by.require(Role.ADMIN)
    profile, created = Profile.objects.get_or_create(name=name)
    if not created:
        raise Conflict(f"name: the profile '{name}' already exists.")
    return profile


def why_it_stays(name: str) -> str | None:
    """Why a profile can be neither renamed nor deleted."""
    if name == GLOBAL:
        return f"'{GLOBAL}' serves every actor that has no binding."
    if name == settings.REMEM_RECALL_PROFILE:
        return f"The configuration names '{name}', under [recall] profile."
    return None


@retried
def rename(name: str, new_name: str, *, by: Caller) -> Profile:
    """It keeps its bindings and all that it has learned."""
    try:
        with transaction.atomic():
            _lock_to_remove(name, by)
            Profile.objects.filter(name=name).update(name=new_name)
            for model in (Binding, LastRecall, MemoryPosterior, NamespacePosterior, Feedback):
                model.objects.filter(profile=name).update(profile=new_name)
    except IntegrityError:
        raise Conflict(f"name: the profile '{new_name}' already exists.") from None
    return named(new_name, by=by)


@retried
def delete(name: str, *, bindings: Collection[int] | None = None, by: Caller) -> int:
    """Returns how many bindings went with it. Given their ids, it refuses to take any other."""
    with transaction.atomic():
        profile = _lock_to_remove(name, by)
        bound = dict(profile.bindings.values_list("id", "actor"))
        if bindings is not None and not bound.keys() <= set(bindings):
            raise Conflict(f"An actor was bound to '{name}' meanwhile, so nothing was deleted.")
        # Feedback on a question counts in every profile, so it stays.
        Feedback.objects.filter(profile=name).update(profile="")
        LastRecall.objects.filter(actor__in=bound.values()).delete()
        profile.delete()
    return len(bound)


def _lock_to_remove(name: str, by: Caller) -> Profile:
    by.require(Role.ADMIN)
    if reason := why_it_stays(name):
        raise Conflict(f"name: this profile can't be renamed or deleted. {reason}")
    list(Profile.objects.filter(name=name).select_for_update())
    return named(name, by=by)


def posterior_of(name: str, memory_id: UUID, *, by: Caller) -> MemoryPosterior:
    posterior = named(name, by=by).memories.filter(memory=memory_id).first()
    if posterior is None:
        raise NotFound(f"id: the profile '{name}' hasn't seen a memory {memory_id}.")
    return posterior


def bind(name: str, *, actor: str, namespace: str, by: Caller) -> Binding:
    """Have `actor` use this profile in `namespace`, in place of any other."""
    return rebind(name, actor=actor, namespace=namespace, by=by)[0]


@transaction.atomic
def rebind(name: str, *, actor: str, namespace: str, by: Caller) -> tuple[Binding, str | None]:
    """The same, with the name of the profile that the two were bound to until now."""
    profile = named(name, by=by)
    pair: dict[str, Any] = {"actor": actor, "namespace": namespace}
    before = Binding.objects.filter(**pair).select_for_update().values_list("profile", flat=True)
    replaced = before.first()
    LastRecall.objects.filter(actor=actor).delete()
    return Binding.objects.update_or_create({"profile": profile}, **pair)[0], replaced


@transaction.atomic
def unbind(name: str, which: dict[str, object], *, by: Caller) -> None:
    """Remove the binding with this `id`, or this `actor` and `namespace`."""
    binding = named(name, by=by).bindings.filter(**which)
    LastRecall.objects.filter(actor__in=binding.values("actor")).delete()
    if not binding.delete()[0]:
        raise NotFound(f"The profile '{name}' has no such binding.")
