"""Plays the past weeks of one namespace, through the functions that real requests call.

Each line of memories.jsonl is a body for `POST /memories`, with `days` for its age and, if the
story comes back to it, a `name`. In conversations.json, a turn is a question and what follows it.
"""

import json
from datetime import datetime, timedelta
from importlib.resources import files
from typing import Any
from uuid import UUID, uuid4

from django.db import transaction

from memories.access import Caller
from memories.api.serializers.base import parse
from memories.api.serializers.writing import MemoryCreate
from memories.changes import links
from memories.context.context import Request, context
from memories.errors import Conflict
from memories.filters import Filters
from memories.models import Memory, Profile
from memories.rules.forecast import health_at
from memories.search import profiles, use
from memories.upkeep import maintenance
from memories.vocabulary import ArchiveReason, Relationship, Role, Signal
from memories.writing import connections, editing, feedback, lifecycle, store, threads
from memories.writing.drafts import Draft

ACTOR = PROFILE = "demo"
QUESTION = "Why could riders not unlock their bikes?"

LINKS = (
    ("outage", "certificate", Relationship.CAUSED_BY),
    ("renewal", "outage", Relationship.DERIVED_FROM),
    ("refunds", "outage", Relationship.CAUSED_BY),
    ("outage", "locks", Relationship.REFERENCES),
    ("status", "outage", Relationship.ANNOTATES),
    ("cold", "batteries", Relationship.SUPPORTS),
    ("friday", "deploys", Relationship.CONTRADICTS),
)
# Days ago, which memory, the verdict, and the question that it was a result for.
VERDICTS = (
    (16, "outage", Signal.USEFUL, QUESTION),
    (15, "certificate", Signal.USEFUL, QUESTION),
    (9, "cold", Signal.NOT_USEFUL, QUESTION),
    (8, "deploys", Signal.EXPLICIT_POSITIVE, "When may we release?"),
    (3, "tone", Signal.USEFUL, "How should I word a reply to a rider?"),
)
FETCHES = ((21, "standup"), (20, "standup"), (12, "locks"), *[(1, "audit")] * 3)
# In days.
BETWEEN_TURNS = 0.001


class Story:
    def __init__(self, namespace: str, now: datetime) -> None:
        self.namespace, self.now = namespace, now
        self.ids: dict[str, UUID] = {}

    def ago(self, days: float) -> dict[str, Any]:
        """The arguments that make a call one request of that many days ago."""
        by = Caller.operator(ACTOR, cause_id=str(uuid4()))
        return {"by": by, "now": self.now - timedelta(days=days)}

    def store(self) -> None:
        lines = files("remem.demo").joinpath("memories.jsonl").read_text("utf-8").splitlines()
        for body in sorted(map(json.loads, lines), key=lambda body: -body["days"]):
            name, then = body.pop("name", ""), self.ago(body.pop("days"))
            values = parse(MemoryCreate, {**body, "namespace": self.namespace})
            [stored] = store.store([Draft.to_store(values, then["by"])], **then)
            self.ids[name] = stored.memory.id

    def use(self) -> None:
        # A profile of its own, so that made-up feedback teaches the real ones nothing.
        Profile.objects.get_or_create(name=PROFILE)
        profiles.bind(PROFILE, actor=ACTOR, namespace=self.namespace, by=Caller.operator(ACTOR))
        for source, target, type in LINKS:
            connections.connect(links.Link(self.ids[source], self.ids[target], type), **self.ago(0))
        for days, name in FETCHES:
            use.fetch(self.ids[name], **self.ago(days))
        lifecycle.promote(self.ids["standup"], **self.ago(19))
        lifecycle.promote(self.ids["cold"], **self.ago(10))
        wording = "Riders could not unlock bikes for 47 minutes, and 212 rentals failed."
        editing.update(self.ids["outage"], {"content": wording}, **self.ago(17))
        for days, name, signal, question in VERDICTS:
            feedback.give(self.ids[name], signal, question, **self.ago(days))

    def talk(self) -> None:
        """Conversations in which an agent asks for context before each reply."""
        chats = json.loads(files("remem.demo").joinpath("conversations.json").read_text("utf-8"))
        for chat in chats:
            for number, (question, *rest) in enumerate(chat["turns"]):
                then = self.ago(chat["days"] - number * BETWEEN_TURNS)
                # The actor is named after the namespace, so that each demo has users of its own.
                by = Caller(self.namespace, Role.WRITE, (self.namespace,))
                then["by"] = by.for_user(chat["user"]) if "user" in chat else by
                filters = Filters(namespace=[] if chat.get("own_only") else [self.namespace])
                # Of the memories, only those that had been stored by then.
                asked = Request(
                    question, 300, filters=filters, thread_id=chat["thread"], as_of=then["now"]
                )
                context(asked, **then)
                said = [{"role": "user", "content": question}, *map(_message, rest)]
                threads.append(chat["thread"], [threads.Sent(each) for each in said], **then)
        # The helpdesk was told the wrong hours, and someone has corrected them since.
        wording = "The night tariff runs from 22:00 until 06:00."
        editing.update(self.ids["night"], {"content": wording}, **self.ago(0.3))

    def age(self) -> None:
        """Do for this namespace alone what the tasks would have done meanwhile."""
        own = Memory.objects.filter(namespace=self.namespace)
        lifecycle.delete(self.ids["parking"], hard=False, **self.ago(13))
        maintenance.prune(self.namespace, min_salience=0.15, before=None, **self.ago(6))
        for days in reversed(range(30)):
            then = self.ago(days)
            lapsed = own.archived(then["now"])
            lifecycle.archive_all(lapsed, ArchiveReason.EXPIRED, **then)
            spent = [m.id for m in own.live(then["now"]) if not health_at(m, then["now"])]
            lifecycle.erase_all(own.filter(pk__in=spent), ArchiveReason.FORGOTTEN, **then)
        for memory in own.live(self.now):
            charged = timedelta(days=(self.now - memory.charged_until).days)
            own.filter(pk=memory.pk).update(
                health=health_at(memory, self.now), charged_until=memory.charged_until + charged
            )


def _message(said: str | dict[str, Any]) -> dict[str, Any]:
    return {"role": "assistant", "content": said} if isinstance(said, str) else said


def fill(namespace: str, now: datetime) -> int:
    """Returns how many memories are left at the end, in any state."""
    own = Memory.objects.filter(namespace=namespace)
    if own.exists():
        raise Conflict(
            f"The namespace {namespace} already holds memories. Name another with --namespace."
        )
    story = Story(namespace, now)
    # All at once, or a running worker would charge the days that the story is about to.
    with transaction.atomic():
        story.store()
        story.use()
        story.talk()
        story.age()
    return own.count()
