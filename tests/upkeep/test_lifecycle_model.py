"""Random use of a store, against a plain model of the rules that counts in hours."""

import math
import random
from dataclasses import dataclass
from datetime import timedelta

import pytest

from memories.access import Caller
from memories.models import Memory
from memories.rules import forecast
from tasks.jobs import JOBS
from tasks.models import Task
from tests.support.tasks import run_directly

DAY = 24
EXPIRY, DECAY = "expire_short_term", "apply_importance_decay"
FORGETTING, CLEANUP = "active_forgetting", "cleanup_archived"


@dataclass
class Note:
    long: bool
    health: float
    clock: int
    auto_forget: bool
    importance: float = 0.5
    rate: float = 0.005
    pinned: bool = False
    fetches: int = 0
    expires: int | None = None
    protected_until: int = 0
    archived_at: int | None = None

    def is_due(self, now):
        unpinned = self.archived_at is None and not self.pinned
        return unpinned and self.expires is not None and self.expires <= now

    def is_hidden(self, now):
        return self.archived_at is not None or (self.is_due(now) and self.fetches < 3)

    def charge(self, now, most_days=math.inf):
        """Returns whether forgetting applies to it."""
        skipped = self.pinned or not self.auto_forget or self.protected_until > now
        if skipped or self.expires is not None or self.archived_at is not None:
            return False
        self.clock = max(self.clock, self.protected_until)
        charged = 0
        while self.clock + DAY <= now:
            self.clock += DAY
            if charged < most_days:
                self.health = max(0, self.health - (2 if self.long else 8))
            charged += 1
        return True


class World:
    """Does each thing to the store and to the model."""

    def __init__(self, api, clock, seed):
        self.api, self.clock, self.random = api, clock, random.Random(seed)
        self.now, self.forgot_at, self.notes = 0, None, {}

    def store(self):
        pick = self.random.choice
        ttl, long, vivid = pick([None, 1, 30, 72, 400]), pick([0, 0, 1]), pick([0, 0, 0, 1])
        note = Note(bool(long or vivid), pick([3, 16, 41, 100]), self.now, pick([1, 1, 1, 0]) == 1)
        if vivid:
            note.importance, note.protected_until = 0.9, self.now + 30 * DAY
        if ttl and not note.long:
            note.expires = self.now + ttl
        fields = {"ttl": ttl and ttl * 3600, "arousal": 0.8 if vivid else 0.79}
        fields |= {"health": note.health, "auto_forget": note.auto_forget}
        stored = self.api.store("A note", memory_type="long_term" if long else None, **fields)
        self.notes[stored["id"]] = note
        for _ in range(pick([0, 2, 3])):
            self.fetch(stored["id"], note)

    def fetch(self, id, note):
        hidden = note.is_hidden(self.now)
        assert self.api.call("GET", f"memories/{id}").status_code == (404 if hidden else 200)
        if not hidden:
            note.health, note.clock = min(100, note.health + 10), self.now
            note.fetches += 1

    def edit(self, id, note):
        edits = [("pinned", not note.pinned), ("auto_forget", not note.auto_forget), ("health", 9)]
        edits += [("health", 0), ("importance", 0.7), ("decay_factor", 0.08), ("ttl", 50 * 3600)]
        name, value = self.random.choice(edits)
        self.api.update(id, **{name: value})
        self._return(note)
        note.clock = self.now
        if name != "ttl":
            setattr(note, name.replace("decay_factor", "rate"), value)
        elif not note.long:
            note.expires = self.now + 50

    def restore(self, id, note):
        self.api.restore(id)
        self._return(note)

    def _return(self, note):
        if note.is_hidden(self.now):
            left = (note.expires or 0) - (
                self.now if note.archived_at is None else note.archived_at
            )
            note.expires = self.now + left if left > 0 else None
            note.archived_at, note.health, note.clock = None, 100, self.now

    def archive(self, id, note):
        self.api.delete(id)
        if note.archived_at is None:
            note.archived_at = self.now

    def promote(self, id, note):
        self.api.call("POST", f"memories/{id}/promote")
        if note.archived_at is None and not note.long:
            note.long, note.expires, note.clock = True, None, self.now

    def jump(self):
        hours = self.random.choice([1, 5, 23, 24, 25, 60, 72, 73, 500])
        for note in self.notes.values():
            if note.long and not note.pinned and note.archived_at is None:
                exposed = self.now + hours - max(self.now, note.protected_until)
                note.importance *= math.exp(-note.rate * max(exposed, 0) / DAY)
        self.now += hours
        self.clock.advance(hours=hours)

    def run_task(self):
        name = self.random.choice([EXPIRY, EXPIRY, FORGETTING, FORGETTING, DECAY, CLEANUP])
        run_directly(name)
        outage = self.forgot_at is not None and self.now - self.forgot_at > 3 * DAY
        for id, note in list(self.notes.items()):
            if name == EXPIRY and note.is_due(self.now):
                self._expire(note)
            charged = name == FORGETTING and note.charge(self.now, 3 if outage else math.inf)
            stale = note.archived_at is not None and self.now - note.archived_at > 30 * DAY
            if charged and note.health == 0:
                note.archived_at = self.now
            if name == CLEANUP and stale:
                del self.notes[id]
            if name == DECAY:
                assert Memory.objects.get(pk=id).importance == pytest.approx(note.importance)
        if name == FORGETTING:
            self.forgot_at = self.now

    def _expire(self, note):
        if note.fetches < 3:
            note.archived_at = self.now
        else:
            note.long, note.expires, note.clock = True, None, self.now

    def step(self):
        if self.notes and self.random.random() < 0.4:
            act = [self.fetch, self.edit, self.edit, self.restore, self.archive, self.promote]
            self.random.choice(act)(*self.random.choice(list(self.notes.items())))
        else:
            self.random.choice([self.store, self.jump, self.run_task, self.run_task])()
        assert {
            str(m.id): (m.tier == "long_term", m.health, m.access_count, m.state == "archived")
            for m in Memory.objects.all()
        } == {
            id: (note.long, note.health, note.fetches, note.archived_at is not None)
            for id, note in self.notes.items()
        }


def assert_that_the_forecast_comes_true(clock):
    """With nobody touching anything, and the tasks running whenever something is due."""

    def run_tasks():
        for name in (EXPIRY, FORGETTING):
            JOBS[name](by=Caller.operator(name), now=clock.now)
        # As if there had been runs all along, so that no gap counts as an outage.
        Task.objects.filter(pk=FORGETTING).update(caught_up_at=clock.now, interval_secs=10**9)
        return set(Memory.objects.filter(state="live").values_list("id", flat=True))

    run_tasks()
    live = Memory.objects.filter(state="live").annotate(in_sql=forecast.expression(clock.now))
    foreseen = {memory.id: forecast.forgotten_at(memory) for memory in live}
    assert foreseen == {memory.id: memory.in_sql for memory in live}
    dates = {date for date in [*foreseen.values(), *(m.expires_at for m in live)] if date}
    moments = {*dates, *(date - timedelta(seconds=1) for date in dates)}
    for moment in sorted(moments | {clock.now + timedelta(days=999)}):
        if moment >= clock.now:
            clock.advance(seconds=(moment - clock.now).total_seconds())
            staying = {id for id, date in foreseen.items() if not date or date > moment}
            assert run_tasks() == staying


@pytest.mark.parametrize("seed", range(3))
def test_the_store_follows_the_rules_and_the_forecast_comes_true(api, clock, seed):
    world = World(api, clock, seed)
    for _ in range(120):
        world.step()
    for _ in range(4):
        world.store()
    assert_that_the_forecast_comes_true(clock)
