import logging
from datetime import timedelta

import pytest
from django.db.models.functions import Now
from django_q.models import OrmQ

from memories.errors import Unavailable
from tasks import execution, jobs, runs, workers
from tasks.models import Task, TaskRun, Worker
from tests.support.api import Api
from tests.support.tasks import attempt_task, run_directly, run_task

DECAY = "apply_importance_decay"


def status_of(api, name=DECAY):
    return next(task for task in api.ok("GET", "tasks")["tasks"] if task["name"] == name)


def history(api):
    return api.ok("GET", f"tasks/{DECAY}/history")["history"]


def fall_silent(model, seconds=31, **values):
    model.objects.update(heartbeat_at=Now() - timedelta(seconds=seconds), **values)


def test_the_tasks_are_listed_with_their_schedules(api):
    assert {task["name"]: task["schedule"] for task in api.ok("GET", "tasks")["tasks"]} == {
        "expire_short_term": "Every 5 minutes",
        "apply_importance_decay": "Every day",
        "active_forgetting": "Every day",
        "consolidate_similar": "Every 7 days",
        "cleanup_archived": "Every 30 days",
        "discover_connections": "Every hour",
        "distil_conversations": "Every 5 minutes",
    }


def test_a_run_is_queued_once_and_then_shows_in_the_status_and_the_history(api, clock):
    api.store("The office is in Lyon", memory_type="long_term")
    clock.advance(days=1)
    response = api.call("POST", f"tasks/{DECAY}/run")
    run_id = response.json()["run_id"]
    assert response.status_code == 202
    assert response.json() == {"task": DECAY, "count": 0, "error": None, "run_id": run_id}
    assert "already queued or running" in api.refused(409, "POST", f"tasks/{DECAY}/run")
    assert (status_of(api)["is_running"], history(api)[0]["status"]) == (True, "queued")

    for _ in range(2):
        execution.execute(run_id)
    ms = clock.now.timestamp() * 1000
    expected = {"id": run_id, "status": "succeeded", "trigger": "manual", "count": 1, "error": None}
    assert history(api) == [{**expected, "started_ms": ms, "run_ms": ms}]
    fields = ("is_running", "last_started_ms", "last_run_ms", "last_count", "last_error")
    assert [status_of(api)[name] for name in fields] == [False, ms, ms, 1, None]


@pytest.mark.parametrize("route", ["POST run", "GET history", "POST pause", "POST resume"])
def test_the_routes_need_an_admin_and_a_known_task(api, route):
    method, action = route.split()
    assert DECAY in api.refused(422, method, f"tasks/checkpoint/{action}")
    writer = api.as_new_key("agent")
    writer.refused(403, method, f"tasks/{DECAY}/{action}")
    writer.refused(403, "GET", "tasks")


def test_a_paused_task_can_still_be_run_by_hand(api):
    assert api.ok("POST", f"tasks/{DECAY}/pause") == {"task": DECAY, "paused": True}
    run_task(api, DECAY)
    assert status_of(api)["is_paused"]
    assert api.ok("POST", f"tasks/{DECAY}/resume") == {"task": DECAY, "paused": False}


@pytest.mark.parametrize(
    ("error", "recorded"),
    [(ValueError("a secret"), "ValueError"), (Unavailable("It is away."), "It is away.")],
)
def test_a_failure_is_recorded_without_quoting_data_and_blocks_nothing(
    api, monkeypatch, caplog, error, recorded
):
    def fail(**_):
        raise error

    with monkeypatch.context() as patch:
        patch.setitem(jobs.JOBS, DECAY, fail)
        run = attempt_task(api, DECAY)
    assert run["status"] == "failed"
    assert recorded in run["error"] and "secret" not in run["error"]
    assert status_of(api)["last_error"] == run["error"]
    assert [record.levelno for record in caplog.records] == [logging.ERROR]
    run_task(api, DECAY)
    assert status_of(api)["last_error"] is None


def test_old_runs_are_trimmed_and_the_totals_go_on(api, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_RUNS", 3)
    for _ in range(4):
        run_directly(DECAY)
    latest = run_task(api, DECAY)
    assert sorted(TaskRun.objects.values_list("number", flat=True)) == [3, 4, 5]
    assert (history(api)[-1], Task.objects.get(pk=DECAY).succeeded) == (latest, 5)


def test_a_run_whose_worker_fell_silent_fails_and_does_not_block_the_next(api, clock):
    api.ok("POST", f"tasks/{DECAY}/run")
    fall_silent(TaskRun, 20, status="running")
    runs.recover(clock.now)
    api.refused(409, "POST", f"tasks/{DECAY}/run")
    fall_silent(TaskRun)
    runs.recover(clock.now)
    assert TaskRun.objects.get().status == "failed"
    assert [(run["status"], run["error"]) for run in history(api)] == [("failed", runs.WORKER_DIED)]
    run_task(api, DECAY)


def test_a_dead_run_shows_as_failed_even_with_no_worker_left(api):
    api.ok("POST", f"tasks/{DECAY}/run")
    fall_silent(TaskRun, status="running")
    status = status_of(api)
    assert (status["is_running"], status["last_error"]) == (False, runs.WORKER_DIED)


def test_a_queued_run_whose_message_was_lost_is_sent_again(api, clock):
    api.ok("POST", f"tasks/{DECAY}/run")
    fall_silent(TaskRun)
    runs.recover(clock.now)
    assert OrmQ.objects.count() == 1
    OrmQ.objects.update(lock=clock.now + timedelta(days=1))
    for _ in range(2):
        runs.recover(clock.now)
    assert [message.args() for message in OrmQ.objects.all()] == [(history(api)[0]["id"],)] * 2


def test_the_worker_metrics_count_the_living_the_dead_and_their_restarts(api):
    workers.arrive("a")
    fall_silent(Worker)
    workers.arrive("b")
    workers.arrive("b")
    workers.beat("b", ["discovery: It broke."])
    answer = api.ok("GET", "tasks")
    names = ("workers_alive", "workers_total", "worker_restarts", "worker_last_panic")
    assert [answer[f"discovery_{name}"] for name in names] == [1, 2, 2, "discovery: It broke."]


def test_the_deep_health_check_needs_a_key_and_a_worker_that_runs_its_tasks(api, clock):
    Api("wrong").refused(401, "GET", "health/deep")
    assert "No worker is running" in api.refused(503, "GET", "health/deep")
    workers.arrive("a")
    answer = api.as_new_key("monitor", role="read").ok("GET", "health/deep")
    assert answer["status"] == "healthy"
    assert "pgvector 0." in answer["vector_search"]["detail"]
    runs.task_named(DECAY)
    Task.objects.update(ticked_at=clock.now - timedelta(days=2))
    api.ok("GET", "health/deep")
    Worker.objects.update(started_at=Now() - timedelta(hours=1))
    assert "overdue" in api.refused(503, "GET", "health/deep")
