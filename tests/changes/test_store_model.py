"""Random sequences of everything that changes a store, against a small model and four invariants.

For a long run: `SEEDS=200 STEPS=150 bin/test tests/changes/test_store_model.py`.
"""

import os
import random
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import combinations, count

import pytest
from django.db import connection, transaction
from django.db.models import Count

from memories.access import Caller
from memories.errors import Conflict
from memories.models import Memory, NearDuplicate
from memories.upkeep import consolidation
from memories.writing import deletion
from tests.support.integrity import faults, tables_that_mention
from tests.support.tasks import DAILY, run_directly

SEEDS, STEPS = int(os.environ.get("SEEDS", 1)), int(os.environ.get("STEPS", 30))
LIVE, SUPERSEDED, ARCHIVED = "live", "superseded", "archived"
KEYS = ("k1", "k2")
NEVER = datetime.fromisoformat("9999-01-01T00:00Z")


@dataclass(eq=False)
class Note:
    id: str
    text: str
    words: set  # the made-up words that came with it, in any wording or field
    fact: str  # all values of one key, or of one chain, share this
    date: datetime
    kept: bool
    thread: str | None = None
    state: str = LIVE
    expires: datetime | None = None
    archived_at: datetime | None = None
    merged_into: "Note | None" = None
    # The names of the properties that it was given or took in, and its count of marks.
    properties: set = field(default_factory=set)
    marks: int = 0


class World:
    def __init__(self, api, clock, transfer, seed):
        self.api, self.clock, self.transfer = api, clock, transfer
        self.random, self.numbers = random.Random(seed), count()
        self.notes, self.erased = [], set()
        # The facts that took part in a merge, and those of which a value was erased.
        self.merged_facts, self.bereft = set(), set()
        # The pairs of live notes that an operator has said to keep both of.
        self.apart = set()

    def word(self):
        return f"zq{next(self.numbers):05}x"

    def pick(self, *choices):
        return self.random.choice(choices)

    def any(self, *states):
        notes = [note for note in self.notes if not states or note.state in states]
        return self.random.choice(notes) if notes else None

    def holder(self, fact):
        return next((n for n in self.notes if n.fact == fact and n.state == LIVE), None)

    def write(self, text=None, *, fact=None, replaces=None, **fields):
        """By either route, with or without a ttl. Returns the note, unless nothing was stored."""
        text, words = text or f"Note {self.word()}", set()
        remembering, ttl = self.pick(True, False), self.pick(None, None, None, 86_400)
        if remembering:
            kind = self.pick(None, "semantic") if fact else "episodic"
            answer = self.api.remember(text, ttl=ttl, memory_type=kind, **fields)
        else:
            if self.pick(True, False, False):
                words = {self.word()}
                entity = {"name": self.pick("Oslo", "Bern"), "description": min(words)}
                fields["graph_extraction"] = {"entities": [entity]}
            answer = self.api.store(text, ttl=ttl, **fields)
        row = Memory.objects.get(pk=answer["id"])
        kept = remembering or bool(row.key or row.thread_id or (replaces and replaces.kept))
        for note in self.notes:
            if note.id == answer["id"]:
                note.kept |= remembering
                note.words |= words
                note.expires = row.expires_at
                assert not (remembering and not ttl and note.expires)
                return None
        note = Note(
            answer["id"],
            text,
            {text.split()[1], *words},
            fact or answer["id"],
            row.created_at,
            kept,
        )
        note.thread, note.expires = fields.get("thread_id"), row.expires_at
        assert ttl or not note.expires
        self.notes.append(note)
        return note

    def store(self):
        self.write(thread_id=self.pick(None, None, "t1", "t2"))

    def repeat(self):
        if note := self.any():
            self.write(note.text, thread_id=note.thread)

    def date(self):
        days = self.pick(None, None, None, -400, -30, -3, 0, 5)
        return None if days is None else self.clock.iso(days=days)

    def write_to_key(self):
        key, date = self.pick(*KEYS), self.date()
        holder = self.holder(key)
        late = holder and date and datetime.fromisoformat(date) < holder.date
        text = holder.text if holder and self.pick(True, False, False, False) else None
        replaces = None if late else holder
        note = self.write(text, fact=key, replaces=replaces, key=key, created_at=date)
        assert (note is None) == (text is not None)
        if note and holder:
            (note if late else holder).state = SUPERSEDED

    def supersede(self):
        if old := self.any(LIVE):
            self.write(fact=old.fact, replaces=old, supersedes=old.id, created_at=self.date())
            old.state = SUPERSEDED

    def supersede_by_a_stored_one(self):
        old, new = self.any(LIVE), self.any(LIVE)
        rows = [Memory.objects.get(pk=note.id) for note in (old, new) if note]
        # Two keys stay two facts, which this model has no word for.
        if old is new or rows[0].namespace != rows[1].namespace or new.fact in KEYS:
            return
        self.api.update(new.id, supersedes=old.id)
        old.state, new.kept = SUPERSEDED, new.kept or old.kept
        joined = new.fact
        for note in self.notes:
            note.fact = old.fact if note.fact == joined else note.fact
        for facts in (self.merged_facts, self.bereft):
            facts |= {old.fact} if joined in facts else set()

    def append(self):
        thread, text = self.pick("t1", "t2"), f"Note {self.word()}"
        message = {"role": self.pick("user", "user", "tool"), "content": text, "id": text[::-1]}
        [id] = self.api.append(thread, [message])
        assert self.api.append(thread, [message]) == [id]
        self.notes.append(Note(id, text, {text.split()[1]}, id, self.clock.now, True, thread))

    def pop(self):
        thread = self.pick("t1", "t2")
        turns = self.turns(thread)
        popped = self.api.ok("POST", f"threads/{thread}/pop")["message"]
        assert (popped and popped["content"]) == (turns[-1].text if turns else None)
        for note in turns[-1:]:
            self.gone(note)
        self.notice_orphans()

    def turns(self, thread):
        return [note for note in self.notes if note.thread == thread and note.state != ARCHIVED]

    def erase_by_filter(self):
        filter = self.pick(*({"key": key} for key in KEYS), {"thread_id": "t1"})
        ids = {str(id) for id in Memory.objects.filter(**filter).values_list("id", flat=True)}
        assert self.api.ok("POST", "memories/erase", filter)["count"] == len(ids)
        for note in [note for note in self.notes if note.id in ids]:
            self.gone(note)
        self.notice_orphans()

    def edit(self):
        if note := self.any():
            word = self.word()
            note.text = f"Note {word}"
            note.words.add(word)
            self.apart = {pair for pair in self.apart if note not in pair}
            self.api.update(note.id, content=note.text)
            self.returned(note)

    def restore(self):
        if note := self.any(ARCHIVED):
            self.api.restore(note.id)
            self.returned(note)

    def returned(self, note):
        if note.state != ARCHIVED:
            return
        state = Memory.objects.get(pk=note.id).state
        others = [n for n in self.notes if n.fact == note.fact and n.state != ARCHIVED]
        if self.holder(note.fact) or not (others or note.merged_into):
            assert state == (SUPERSEDED if others else LIVE) or self.was_merged(note.fact)
        note.state, note.merged_into = state, None
        note.expires = Memory.objects.get(pk=note.id).expires_at

    def was_merged(self, fact):
        return fact in self.merged_facts

    def archive(self):
        if note := self.any():
            self.api.delete(note.id)
            self.archived(note)

    def archived(self, note):
        if note.state != ARCHIVED:
            note.state, note.archived_at = ARCHIVED, self.clock.now

    def prune(self):
        self.api.ok("POST", "memories/prune", {"namespace": "default", "min_salience": 0.4})
        faint = Memory.objects.filter(namespace="default", salience__lt=0.4)
        for note in self.notes:
            if note.state == LIVE and faint.filter(pk=note.id).exists():
                self.archived(note)

    def annotate(self):
        if note := self.any(LIVE):
            word = self.word()
            note.properties.add(word)
            note.words.add(word)
            note.marks += 1
            self.api.update(note.id, properties=dict.fromkeys(note.properties, 1))
            self.api.feedback(note.id, "wrong")

    def keep_both(self):
        first = self.any(LIVE)
        second = first and self.write(first.text)
        if second and first.state == LIVE:
            pair = Memory.objects.filter(pk__in=[first.id, second.id]).order_by("created_at", "seq")
            NearDuplicate.objects.create(older=pair[0], newer=pair[1], cosine=1, dismissed=True)
            self.apart.add(frozenset((first, second)))

    def merge(self):
        survivor, twin = self.any(LIVE), self.any(LIVE)
        rows = [Memory.objects.get(pk=note.id) for note in (survivor, twin) if note]
        if survivor is not twin and rows[0].namespace == rows[1].namespace:
            with suppress(Conflict):
                consolidation.merge(*rows, by=Caller.operator("admin"), now=self.clock.now)
                self.merged(survivor, twin)

    def merged(self, survivor, twin):
        assert not twin.thread
        survivor.kept |= twin.kept
        survivor.words |= twin.words
        survivor.properties |= twin.properties
        survivor.marks += twin.marks
        self.apart = {frozenset(survivor if n is twin else n for n in pair) for pair in self.apart}
        survivor.expires = Memory.objects.get(pk=survivor.id).expires_at
        assert twin.expires or not survivor.expires
        self.merged_facts |= {survivor.fact, twin.fact}
        for note in self.notes:
            if note is twin or note.merged_into is twin:
                note.merged_into = survivor
        self.archived(twin)

    def erase(self):
        if note := self.any():
            self.api.delete(note.id, hard=True)
            self.gone(note)
            self.notice_orphans()

    def erase_a_fact(self):
        """As the Backoffice does: what goes is what was announced, and no earlier value stays."""
        if not (note := self.any()):
            return
        plan = deletion.plan(Memory.objects.filter(pk=note.id), earlier_values=True)
        before = dict(Memory.objects.values_list("seq", "id"))
        context = {"by": Caller.operator("admin"), "now": self.clock.now}
        count = deletion.carry_out(plan.selection, "deleted", earlier_values=True, **context)
        went = before.keys() - set(Memory.objects.values_list("seq", flat=True))
        assert went == plan.selection.seqs and count == len(went)
        assert not Memory.objects.filter(superseded_by__in=[before[seq] for seq in went])
        ids = {str(before[seq]) for seq in went}
        for each in [each for each in self.notes if each.id in ids]:
            assert each is note or each.state != LIVE
            self.gone(each)

    def gone(self, note):
        for each in [note, *(n for n in self.notes if n.merged_into is note)]:
            if each in self.notes:
                self.notes.remove(each)
                self.erased |= each.words
                self.bereft |= {each.fact}

    def notice_orphans(self):
        """A superseded memory goes to the archive once its successor is erased."""
        orphans = Memory.objects.filter(archive_reason=SUPERSEDED)
        for note in self.notes:
            if note.state == SUPERSEDED and orphans.filter(pk=note.id).exists():
                assert note.fact in self.bereft or self.was_merged(note.fact)
                self.archived(note)

    def pass_days(self):
        self.clock.advance(days=self.pick(0, 1, 2, 3, 3, 12, 31), seconds=1)
        for note in self.notes:
            if note.state == LIVE and note.expires and note.expires <= self.clock.now:
                self.archived(note)

    def run_tasks(self):
        for name in self.random.sample([*DAILY, "consolidate_similar"], 4):
            run_directly(name)
            rows = {str(row.id): row for row in Memory.objects.all()}
            by_id = {note.id: note for note in self.notes}
            for note in by_id.values():
                row = rows.get(note.id)
                if row and row.merged_into and note.state == LIVE:
                    assert by_id[str(row.merged_into)].text == note.text
                    assert {by_id[str(row.merged_into)], note} not in self.apart
                    self.merged(by_id[str(row.merged_into)], note)
                if row and row.archive_reason == "forgotten" and note.state == LIVE:
                    assert not note.kept and not note.expires
                    self.archived(note)
            gone = [note for note in self.notes if note.id not in rows]
            for note in gone:
                assert note.merged_into in gone or self.may_be_taken(note), note
            for note in gone:
                self.gone(note)
            self.notice_orphans()

    def may_be_taken(self, note):
        if note.state == ARCHIVED and self.clock.now - note.archived_at > timedelta(days=30):
            return True
        lapsed = note.expires and note.expires <= self.clock.now
        return not note.kept and (note.state == LIVE or lapsed)

    def check_that_nothing_is_lost(self):
        rows = Memory.objects.filter(entity=None).order_by("seq")
        now = self.clock.now
        found = [(str(m.id), m.content, ARCHIVED if m.has_lapsed(now) else m.state) for m in rows]
        assert found == [(note.id, note.text, note.state) for note in self.notes]
        given = [(set(m.properties), m.marks) for m in rows.annotate(marks=Count("feedback"))]
        assert given == [(note.properties, note.marks) for note in self.notes]
        for thread in ("t1", "t2"):
            said = [message["content"] for message in self.api.messages(thread)]
            assert said == [note.text for note in self.turns(thread)]

    def check_that_each_fact_has_one_value_at_a_time(self):
        rows = {str(m.id): m for m in Memory.objects.readable(self.clock.now)}
        spans = defaultdict(list)
        for note in self.notes:
            if row := rows.get(note.id):
                assert row.created_at <= (row.superseded_at or row.created_at)
                # A merge joins two facts, each of which had its own past.
                if row.key or not self.was_merged(note.fact):
                    spans[note.fact].append((row.created_at, row.superseded_at or NEVER))
        for fact, times in spans.items():
            for (start, end), (other_start, other_end) in combinations(times, 2):
                assert max(start, other_start) >= min(end, other_end), fact

    def check_that_erased_text_is_nowhere(self):
        words = self.erased.difference(*(note.words for note in self.notes))
        assert not words or tables_that_mention("|".join(words)) == []

    def check_that_an_export_gives_the_same_store(self):
        exported = self.transfer.records()
        with transaction.atomic():
            for namespace in ("default", "local"):
                self.api.ok("DELETE", f"namespaces/{namespace}")
            self.transfer.load(exported)
            assert self.transfer.records() == exported
            transaction.set_rollback(True)

    def step(self):
        writes = [self.store, self.repeat, self.write_to_key, self.write_to_key, self.supersede]
        changes = [self.edit, self.archive, self.restore, self.restore, self.merge, self.erase]
        writes += [self.append, self.supersede_by_a_stored_one]
        rare = [self.prune, self.pop, self.erase_by_filter, self.keep_both]
        rare += [self.annotate, self.annotate, self.erase_a_fact]
        self.pick(*2 * writes, *2 * changes, *rare, *2 * [self.pass_days, self.run_tasks])()
        self.check_that_nothing_is_lost()
        self.check_that_each_fact_has_one_value_at_a_time()
        self.check_that_erased_text_is_nowhere()
        self.check_that_an_export_gives_the_same_store()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_whatever_is_done_to_a_store_its_invariants_hold(api, clock, transfer, seed):
    world = World(api, clock, transfer, seed)
    for _ in range(STEPS):
        world.step()
    assert faults(connection.connection) == {}
