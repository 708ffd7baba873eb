from datetime import timedelta

import pytest
from django_q.models import OrmQ, Schedule
from django_q.scheduler import scheduler

from tasks import schedules
from tasks.models import TaskRun
from tasks.upkeep import Inflow

EXPIRY = "expire_short_term"


@pytest.fixture(autouse=True)
def installed(api, clock, monkeypatch):
    # It would close the connection that holds the test's transaction.
    monkeypatch.setattr("django_q.scheduler.close_old_django_connections", lambda: None)
    schedules.install()


def work():
    """Do what the cluster would with the messages that wait."""
    for message in OrmQ.objects.order_by("id"):
        schedules.tick(*message.args(), **message.kwargs())
        message.delete()


def pass_time(clock, **duration):
    clock.advance(**duration)
    scheduler()
    work()


def runs_of(name=EXPIRY):
    return TaskRun.objects.filter(task=name, trigger="schedule", status="succeeded").count()


def due_in(clock, name=EXPIRY):
    return (Schedule.objects.get(name=name).next_run - clock.now).total_seconds()


def test_each_task_has_one_schedule_which_a_restart_leaves_alone(api, clock, settings):
    clock.advance(seconds=100)
    schedules.install()
    intervals = settings.REMEM_TASK_INTERVALS
    assert {name: due_in(clock, name) + 100 for name in intervals} == intervals
    next_run_ms = api.ok("GET", "tasks")["tasks"][0]["next_run_ms"]
    assert next_run_ms == (clock.now + timedelta(seconds=200)).timestamp() * 1000


def test_a_changed_interval_takes_effect_at_the_next_start(api, clock, settings):
    settings.REMEM_TASK_INTERVALS = {**settings.REMEM_TASK_INTERVALS, "cleanup_archived": 45}
    schedules.install()
    assert api.ok("GET", "tasks")["tasks"][4]["schedule"] == "Every 45 seconds"
    pass_time(clock, seconds=46)
    assert (runs_of("cleanup_archived"), due_in(clock, "cleanup_archived"), runs_of()) == (1, 44, 0)


def test_after_an_outage_each_task_runs_once(clock, settings):
    clock.advance(days=31)
    schedules.install()
    pass_time(clock, seconds=1)
    pass_time(clock, seconds=90)
    assert [runs_of(name) for name in settings.REMEM_TASK_INTERVALS] == [1] * 7


def test_ticks_that_pile_up_behind_busy_workers_make_one_run(clock):
    for seconds in (301, 61, 61):
        clock.advance(seconds=seconds)
        scheduler()
    assert OrmQ.objects.count() == 6  # three each of expiry and distilling
    work()
    assert (runs_of(), due_in(clock)) == (1, 600 - 423)


def test_a_tick_that_is_lost_comes_again_within_a_minute(clock):
    clock.advance(seconds=301)
    scheduler()
    OrmQ.objects.all().delete()
    pass_time(clock, seconds=60)
    assert runs_of() == 1


def test_a_pause_stops_scheduled_runs_and_survives_a_restart(api, clock):
    api.ok("POST", f"tasks/{EXPIRY}/pause")
    schedules.install()
    pass_time(clock, seconds=301)
    assert (runs_of(), api.ok("GET", "tasks")["tasks"][0]["next_run_ms"]) == (0, None)
    api.ok("POST", f"tasks/{EXPIRY}/resume")
    pass_time(clock, seconds=300)
    assert runs_of() == 1


def held_back(arrivals):
    """The seconds in which upkeep waits, given the memories that arrive in each."""
    inflow = Inflow()
    written = [sum(arrivals[: second + 1]) for second in range(len(arrivals))]
    return [second for second, count in enumerate(written) if inflow.holds_back(count, second)]


def test_upkeep_gives_way_to_a_burst_of_writes_but_not_to_a_trickle_or_for_ever():
    assert held_back([20] * 60) == []
    assert held_back([0, 0, 1000, 0, 0, 1000] + [0] * 20) == list(range(2, 11))
    assert held_back([500] * 400) == list(range(1, 301))
