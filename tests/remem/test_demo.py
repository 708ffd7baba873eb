import pytest

from memories.errors import Conflict
from memories.models import Memory
from remem.demo.story import QUESTION, fill
from tests.support.backoffice import ARCHIVE, END_USERS, PAIRS, RECALLS
from tests.support.backoffice import staff as staff
from tests.support.tasks import run_task


def test_the_demo_fills_the_pages_and_touches_nothing_else(clock, api, staff):
    mine = api.store("Mine", importance=0.01, ttl=1)
    clock.advance(days=1)
    before = api.peek(mine["id"]), api.ok("GET", "profiles/global")
    fill("demo", clock.now)
    assert (api.peek(mine["id"]), api.ok("GET", "profiles/global")) == before

    store = staff.get("/admin/").response.context["store"]
    assert store["at_risk"] and all(
        series.total for series in (*store["activity"], *store["recalls"])
    )
    assert "Restore all" in staff.get(ARCHIVE).text
    assert "Reworded" in staff.get(RECALLS).text and "rider-4711" in staff.get(END_USERS).text
    run_task(api, "discover_connections")
    assert "alike" in staff.get(PAIRS).text
    assert "expired TLS certificate" in " ".join(api.recalled(QUESTION, namespace="demo", limit=2))
    assert run_task(api, "active_forgetting")["count"] == 0


def test_the_demo_refuses_a_namespace_that_is_in_use(clock, api):
    api.store("Mine", namespace="demo")
    with pytest.raises(Conflict, match="already holds memories"):
        fill("demo", clock.now)
    assert Memory.objects.count() == 1


def test_the_command_fills_the_store_of_a_running_server(server):
    done = server.remem("demo", "--namespace", "demo-command")
    assert done.returncode == 0, done.stderr
    with server.client() as rest:
        assert rest.get("/memories", params={"namespace": "demo-command"}).json()["total"] > 30
