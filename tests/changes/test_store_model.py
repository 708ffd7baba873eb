"""Everything that changes a store, in random order, against a small model and seven invariants.

A round carries out each operation once. For a long run:
`SEEDS=50 ROUNDS=5 bin/test tests/changes/test_store_model.py`.
"""

import os
import random
from collections import defaultdict, deque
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
from tests.support.integrity import faults, misfiled_postings, outdated_entries, tables_that_mention
from tests.support.model_api import objection
from tests.support.tasks import DAILY, run_directly

SEEDS, ROUNDS = int(os.environ.get("SEEDS", 1)), int(os.environ.get("ROUNDS", 2))
LIVE, SUPERSEDED, ARCHIVED = "live", "superseded", "archived"
KEYS = ("k1", "k2")
NEVER = datetime.fromisoformat("9999-01-01T00:00Z")
THREADS = ("t1", "t2")
ERASURES = ("erase", "erase_a_fact", "erase_by_filter", "pop")
OPERATIONS = (
    *("store", "repeat", "write_to_key", "supersede", "supersede_by_a_stored_one"),
    *("append", "call_a_tool", "archive_and_restore_a_thread"),
    *("edit", "retag", "annotate", "ask", "promote", "keep_both", "merge"),
    *("archive", "prune", "restore", "pass_days", "run_tasks"),
    *ERASURES,
)


class NotPossible(Exception):
    """The store has nothing yet that this operation could work on."""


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
    is_message: bool = False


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
        if not notes:
            raise NotPossible
        return self.random.choice(notes)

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
        note = self.any()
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
        old = self.any(LIVE)
        self.write(fact=old.fact, replaces=old, supersedes=old.id, created_at=self.date())
        old.state = SUPERSEDED

    def supersede_by_a_stored_one(self):
        old, new = self.any(LIVE), self.any(LIVE)
        rows = [Memory.objects.get(pk=note.id) for note in (old, new)]
        # Two keys stay two facts, which this model has no word for.
        if old is new or rows[0].namespace != rows[1].namespace or new.fact in KEYS:
            raise NotPossible
        self.api.update(new.id, supersedes=old.id)
        old.state, new.kept = SUPERSEDED, new.kept or old.kept
        joined = new.fact
        for note in self.notes:
            note.fact = old.fact if note.fact == joined else note.fact
        for facts in (self.merged_facts, self.bereft):
            facts |= {old.fact} if joined in facts else set()

    def append(self):
        self.say(self.pick(*THREADS), "user", self.word())

    def call_a_tool(self):
        thread, word, call_id = self.pick(*THREADS), self.word(), f"call{next(self.numbers)}"
        function = {"name": "look_up", "arguments": f'{{"word": "{word}"}}'}
        calls = [{"id": call_id, "type": "function", "function": function}]
        self.say(thread, "assistant", word, tool_calls=calls)
        self.say(thread, "tool", self.word(), tool_call_id=call_id)

    def say(self, thread, role, word, **fields):
        message = {"role": role, "content": f"Note {word}", "id": word[::-1], **fields}
        [id] = self.api.append(thread, [message])
        assert self.api.append(thread, [message]) == [id]
        note = Note(id, message["content"], {word}, id, self.clock.now, True, thread)
        note.is_message = True
        self.notes.append(note)

    def any_thread(self):
        if not (threads := [thread for thread in THREADS if self.turns(thread)]):
            raise NotPossible
        return self.pick(*threads)

    def pop(self):
        last = self.turns(thread := self.any_thread())[-1]
        assert self.api.ok("POST", f"threads/{thread}/pop")["message"]["content"] == last.text
        self.gone(last)
        self.notice_orphans()

    def archive_and_restore_a_thread(self):
        turns = self.turns(thread := self.any_thread())
        self.api.ok("DELETE", f"threads/{thread}")
        assert self.api.messages(thread) == []
        self.api.ok("POST", f"threads/{thread}/restore")
        rows = {str(row.id): row for row in Memory.objects.readable(self.clock.now)}
        assert all(note.id in rows for note in turns)
        for note in self.notes:
            if note.thread == thread and (row := rows.get(note.id)):
                note.state, note.expires = row.state, row.expires_at

    def turns(self, thread):
        return [note for note in self.notes if note.thread == thread and note.state != ARCHIVED]

    def erase_by_filter(self):
        filter = self.pick(*({"key": key} for key in KEYS), {"thread_id": "t1"})
        ids = {str(id) for id in Memory.objects.filter(**filter).values_list("id", flat=True)}
        if not ids:
            raise NotPossible
        everywhere = {**filter, "namespace": ["default", "local"]}
        assert self.api.ok("POST", "memories/erase", everywhere)["count"] == len(ids)
        for note in [note for note in self.notes if note.id in ids]:
            self.gone(note)
        self.notice_orphans()

    def edit(self):
        note = self.any()
        word = self.word()
        if note.is_message:
            note.words.discard(taken_back := note.text.split()[1])
            self.erased.add(taken_back)
        note.text = f"Note {word}"
        note.words.add(word)
        self.apart = {pair for pair in self.apart if note not in pair}
        self.api.update(note.id, content=note.text)
        self.returned(note)

    def retag(self):
        note = self.any(LIVE, SUPERSEDED)
        note.words.add(word := self.word())
        self.api.update(note.id, tags=[word])

    def ask(self):
        """Feedback whose question repeats what another note says."""
        note = self.any(LIVE)
        note.marks += 1
        self.api.feedback(note.id, "not_useful", query=self.any().text)

    def promote(self):
        note = self.any(LIVE)
        self.api.ok("POST", f"memories/{note.id}/promote")
        note.expires = None

    def restore(self):
        note = self.any(ARCHIVED)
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
        note = self.any()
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
        note = self.any(LIVE)
        word = self.word()
        note.properties.add(word)
        note.words.add(word)
        note.marks += 1
        self.api.update(note.id, properties=dict.fromkeys(note.properties, 1))
        self.api.feedback(note.id, "wrong")

    def keep_both(self):
        first = self.any(LIVE)
        second = self.write(first.text)
        if second and first.state == LIVE:
            pair = Memory.objects.filter(pk__in=[first.id, second.id]).order_by("created_at", "seq")
            NearDuplicate.objects.create(older=pair[0], newer=pair[1], cosine=1, dismissed=True)
            self.apart.add(frozenset((first, second)))

    def merge(self):
        survivor, twin = self.any(LIVE), self.any(LIVE)
        rows = [Memory.objects.get(pk=note.id) for note in (survivor, twin)]
        if survivor is twin or rows[0].namespace != rows[1].namespace:
            raise NotPossible
        try:
            consolidation.merge(*rows, by=Caller.operator("admin"), now=self.clock.now)
        except Conflict:
            raise NotPossible from None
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
        note = self.any()
        self.api.delete(note.id, hard=True)
        self.gone(note)
        self.notice_orphans()

    def erase_a_fact(self):
        """As the Backoffice does: what goes is what was announced, and no earlier value stays."""
        note = self.any()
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
        for name in self.random.sample([*DAILY, "consolidate_similar"], 5):
            before = stored_ids()
            run_directly(name)
            assert name == "cleanup_archived" or before <= stored_ids()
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
                assert note.merged_into in gone or self.is_past_retention(note), note
            for note in gone:
                self.gone(note)
            self.notice_orphans()

    def is_past_retention(self, note):
        return note.state == ARCHIVED and self.clock.now - note.archived_at > timedelta(days=30)

    def check_that_nothing_is_lost(self):
        rows = Memory.objects.filter(entity=None).order_by("seq")
        now = self.clock.now
        found = [(str(m.id), m.content, ARCHIVED if m.has_lapsed(now) else m.state) for m in rows]
        assert found == [(note.id, note.text, note.state) for note in self.notes]
        given = [(set(m.properties), m.marks) for m in rows.annotate(marks=Count("feedback"))]
        assert given == [(note.properties, note.marks) for note in self.notes]

    def check_that_each_thread_is_a_valid_history(self):
        for thread in THREADS:
            said = [message["content"] for message in self.api.messages(thread, as_sent=True)]
            assert said == [note.text for note in self.turns(thread)]
            for part in ({}, {"last": self.pick(1, 2, 3)}):
                assert objection(self.api.messages(thread, **part), more_to_come=True) is None

    def check_that_the_index_agrees_with_the_rows(self):
        database = connection.connection
        assert (faults(database), misfiled_postings(database), outdated_entries()) == ({}, 0, [])
        sample = self.random.sample(self.notes, min(len(self.notes), 5))
        query = " ".join(note.text.split()[1] for note in sample) or "nothing"
        with transaction.atomic():
            # Being found would strengthen them, so this is rolled back.
            hits = self.api.search(query, search_type="keyword", limit=500)
            transaction.set_rollback(True)
        live = Memory.objects.live(self.clock.now).filter(silent=False)
        live_ids = {str(id) for id in live.values_list("id", flat=True)}
        found = {hit["memory"]["id"] for hit in hits}
        assert live_ids & {note.id for note in sample} <= found <= live_ids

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

    def carry_out(self, operation):
        before = stored_ids()
        getattr(self, operation)()
        # `run_tasks` checks for itself that only clean-up deletes.
        assert operation in (*ERASURES, "run_tasks") or before <= stored_ids()
        self.check_that_nothing_is_lost()
        self.check_that_each_fact_has_one_value_at_a_time()
        self.check_that_each_thread_is_a_valid_history()
        self.check_that_the_index_agrees_with_the_rows()
        self.check_that_erased_text_is_nowhere()

    def play_a_round(self):
        # The extra writes make the store grow in spite of the erasures.
        operations = [*OPERATIONS, "store", "write_to_key", "write_to_key"]
        waiting = deque(self.random.sample(operations, len(operations)))
        while waiting:
            try:
                self.carry_out(operation := waiting.popleft())
            except NotPossible:
                waiting += [self.pick("store", "write_to_key", "append"), operation]
            if len(waiting) % 7 == 0:
                self.check_that_an_export_gives_the_same_store()


def stored_ids():
    return set(Memory.objects.values_list("id", flat=True))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_whatever_is_done_to_a_store_its_invariants_hold(api, clock, transfer, seed):
    world = World(api, clock, transfer, seed)
    for _ in range(ROUNDS):
        world.play_a_round()
