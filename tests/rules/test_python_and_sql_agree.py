"""Each rule that exists in Python and in SQL gives one answer, for random memories and times."""

import random
from datetime import timedelta

import pytest

from memories import db
from memories.models import Memory
from memories.models.memory import LAPSED_SQL, lapsed
from memories.rules import decay, forecast
from tests.support.api import START


def random_memory(seq, chance):
    def moment():
        return START + timedelta(days=chance.choice([0, 1, -1, 3, -40, chance.uniform(-60, 60)]))

    tier, state = (
        chance.choice(["short_term", "long_term"]),
        chance.choice(["live"] * 4 + ["superseded"]),
    )
    return Memory(
        seq=seq,
        tier=tier,
        state=state,
        pinned=chance.random() < 0.15,
        auto_forget=chance.random() < 0.8,
        access_count=chance.randrange(5),
        health=chance.choice([0, 8, 100, chance.uniform(0, 100)]),
        importance=chance.choice([0, 1e-200, chance.random()]),
        decay_factor=chance.choice([0, 0.005, 3, 1e300]),
        expires_at=moment() if tier == "short_term" and chance.random() < 0.7 else None,
        flashbulb_until=moment() if chance.random() < 0.2 else None,
        **{name: moment() for name in ("decayed_until", "charged_until")},
        **dict.fromkeys(("created_at", "updated_at", "accessed_at"), START),
    )


@pytest.mark.parametrize("days", [0, 1, 17.3])
def test_lapse_decay_health_and_forecast(db_with_memories, days):
    now = START + timedelta(days=days)
    rows = Memory.objects.annotate(decayed=decay.importance(now), end=forecast.expression(now))
    for memory in rows:
        assert memory.decayed == pytest.approx(decay.importance_at(memory, now))
        assert memory.end == forecast.forgotten_at(memory)

    in_python = {memory.seq for memory in rows if memory.has_lapsed(now)}
    raw = db.rows(f"SELECT seq FROM remem_memory WHERE {LAPSED_SQL}", {"now": now})
    assert in_python == {seq for (seq,) in raw} != set()
    assert in_python == set(Memory.objects.filter(lapsed(now)).values_list("seq", flat=True))


@pytest.fixture
def db_with_memories(api):
    chance = random.Random(0)
    db.insert([random_memory(seq, chance) for seq in range(600)])
