"""One run of the task: each quiet thread in turn, within the day's tokens."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db.models import Max, Min, Q, QuerySet, Sum
from django.utils import timezone

from memories.access import Caller
from memories.distilling import endpoint, facts, grounding, prompt
from memories.distilling.endpoint import BadAnswer, Endpoint
from memories.distilling.facts import Batch
from memories.distilling.llm import LLM
from memories.errors import Unavailable
from memories.models import Distillation, DistilRun, Memory
from memories.models.memory import live
from memories.reading.threads import as_message
from memories.text import messages, small_talk, traits

# With the instructions and the known facts, this fits a context of 4,096 tokens.
BATCH_BYTES, BATCH_TURNS = 6_000, 32
# A run holds one of the two workers, so it leaves the rest for the next after this much.
RUN_SECS, RUN_THREADS = 600, 5_000
# A thread that never goes quiet is read all the same once a turn has waited this long.
LONGEST_WAIT = timedelta(days=1)
# After this many bad answers in a row, the fault is hardly with the conversations.
FAILURES_IN_A_ROW = 3
# A turn is tried again by the next few runs. Then it waits, twice as long each time.
PROMPT_RETRIES, FIRST_PAUSE = 3, timedelta(minutes=10)
MOST_DOUBLINGS = 7


def distil(*, by: Caller, now: datetime) -> int:
    """Returns how many facts were stored. Raises `Unavailable` if some turns had to be left."""
    if not (llm := settings.REMEM_LLM):
        return 0
    # While an endpoint is down, every run leaves such a row. The task's history has them too.
    DistilRun.objects.filter(tokens=0).delete()
    run = Run(DistilRun(id=UUID(by.cause_id), at=now, model=llm.model), llm, by)
    try:
        with closing(run.endpoint):
            run.read(_quiet_threads(now, timedelta(seconds=llm.quiet_secs)))
    except Unavailable as refusal:
        run.record.error = refusal.detail
        run.record.save()
        raise
    return run.record.facts


def spent_today(now: datetime) -> int:
    midnight = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    return DistilRun.objects.filter(at__gte=midnight).aggregate(n=Sum("tokens", default=0))["n"]


def waiting(now: datetime) -> QuerySet[Distillation]:
    return Distillation.objects.filter(live(now, "turn__"), waiting_since__isnull=False)


def _due(now: datetime) -> QuerySet[Distillation]:
    return waiting(now).filter(Q(retry_at=None) | Q(retry_at__lte=now), waiting_since__lte=now)


def _quiet_threads(now: datetime, quiet: timedelta) -> list[QuerySet[Distillation]]:
    """The due turns of each. Threads that have failed come last, and requested ones before them."""
    threads = (
        _due(now)
        .values_list("turn__namespace", "turn__thread_id", "requested")
        .annotate(first=Min("waiting_since"), last=Max("waiting_since"))
        .annotate(failed=Min("failures"), date=Min("turn__created_at"), seq=Min("turn__seq"))
        .filter(Q(requested=True) | Q(last__lte=now - quiet) | Q(first__lte=now - LONGEST_WAIT))
        .order_by("failed", "requested", "date", "seq")
    )
    return [
        _due(now).filter(turn__namespace=namespace, turn__thread_id=thread_id, requested=requested)
        for namespace, thread_id, requested, *_ in threads[:RUN_THREADS]
    ]


def _batches(thread: QuerySet[Distillation]) -> Iterator[Batch]:
    """Reading a batch takes its turns out of `thread`, so each is cut from the start of that."""
    while rows := list(thread.select_related("turn").order_by("turn__seq")[:BATCH_TURNS]):
        batch, size = Batch([], []), 0
        # Each failure halves it, which gets round a small context, and singles out a bad turn.
        for row in rows[: max(BATCH_TURNS >> rows[0].failures, 1)]:
            source = _source(row.turn)
            if (size := size + len(source.encode())) > BATCH_BYTES and batch.turns:
                break
            batch.turns.append(row.turn)
            batch.sources.append(source)
        yield batch


def _source(turn: Memory) -> str:
    """Only users are a source, so no fact can feed back through an assistant that repeats it."""
    is_users = messages.role_of(as_message(turn)) == "user" and not turn.silent
    words = grounding.own_words(turn.content) if is_users else ""
    # On Memora this leaves out 45% of what users say, and 2 of the 792 marked turns.
    asks_of_oneself = small_talk.questions(words) and traits.speaks_of_oneself(words)
    return words if small_talk.statements(words) or asks_of_oneself else ""


class Run:
    """Its `record` is saved once there is something to tell, so an idle run leaves no row."""

    def __init__(self, record: DistilRun, llm: LLM, by: Caller) -> None:
        self.record, self.by, self.llm = record, by, llm
        self.endpoint = Endpoint(self.llm, prompt.SCHEMA, self._spend)
        self.deadline = time.monotonic() + RUN_SECS

    def read(self, threads: list[QuerySet[Distillation]]) -> None:
        causes: list[str] = []
        in_a_row = 0
        for thread in threads:
            try:
                # What is left of an outdated thread waits for the next run.
                with suppress(facts.Outdated):
                    self._read_thread(thread)
                in_a_row = 0
            except BadAnswer as failure:
                causes.append(str(failure))
                in_a_row += 1
            if in_a_row == FAILURES_IN_A_ROW or time.monotonic() > self.deadline:
                break
        if causes:
            raise Unavailable(
                f"The model failed on {len(causes)} of the conversations:"
                f" {'; '.join(dict.fromkeys(causes))}. A later run tries them again."
            )

    def _read_thread(self, thread: QuerySet[Distillation]) -> None:
        for batch in _batches(thread):
            try:
                self._read_batch(batch)
            except BadAnswer:
                _put_off(batch.turns, timezone.now())
                raise
            if time.monotonic() > self.deadline:
                return

    def _read_batch(self, batch: Batch) -> None:
        known, proposals = [], []
        if sources := [source for source in batch.sources if source]:
            known = facts.related(batch, by=self.by, now=timezone.now())
            sent = prompt.messages([fact.content for fact in known], sources)
            self._require_tokens(endpoint.estimate(sent) + endpoint.ANSWER_TOKENS)
            proposals = prompt.proposals(self.endpoint.ask(sent))
        outcome = facts.store(
            batch, known, proposals, model=self.llm.model, by=self.by, now=timezone.now()
        )
        self.record.turns += len(sources)
        self.record.facts += outcome.pop(facts.STORED, 0)
        self.record.dropped = dict(outcome + Counter(self.record.dropped))
        if sources:
            self.record.save()

    def _require_tokens(self, most: int) -> None:
        if spent_today(self.record.at) + most > self.llm.daily_tokens:
            raise Unavailable(
                f"The next request could take today's tokens past llm.daily_tokens"
                f" ({self.llm.daily_tokens:,}). The rest waits until midnight UTC."
            )

    def _spend(self, tokens: int) -> None:
        self.record.tokens += tokens
        self.record.save()


def _put_off(turns: list[Memory], now: datetime) -> None:
    rows = Distillation.objects.filter(turn__in=turns)
    failures = rows.aggregate(most=Max("failures", default=0))["most"] + 1
    doublings = failures - PROMPT_RETRIES - 1
    retry_at = now + FIRST_PAUSE * 2 ** min(doublings, MOST_DOUBLINGS) if doublings >= 0 else None
    rows.update(failures=failures, retry_at=retry_at)
