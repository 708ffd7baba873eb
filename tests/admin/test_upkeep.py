import pytest
from django.utils import timezone

from memories.admin.duplicates import NearDuplicateAdmin, differences
from memories.models import NearDuplicate
from memories.upkeep import dashboard_stats
from tasks import jobs
from tests.support.backoffice import ARCHIVE, MEMORIES, PAIRS, RUNS, TASKS, page_of
from tests.support.backoffice import staff as staff
from tests.support.mock_embedder import MockEmbedder
from tests.support.tasks import attempt_task, run_task, state_of


def test_an_empty_dashboard_shows_how_to_add_the_first_memory(staff):
    page = staff.get("/")
    assert "remem demo" in page.text and "curl http://testserver/api/v1/memories" in page.text
    assert "No worker is running" in page.text


def test_the_dashboard_counts_what_is_live_and_what_happened(clock, api, staff):
    api.store("Faint", health=8)
    clock.advance(days=1)
    run_task(api, "active_forgetting")
    api.store_all(["Old city", "New city"], key="city", memory_type="long_term", namespace="acme")
    api.store("Lapsed", ttl=1)
    api.store("At risk", health=16)
    api.ok("POST", f"memories/{api.store('Promoted')['id']}/promote")
    api.delete(api.store("Archived")["id"])
    clock.advance(seconds=2)
    page = staff.get("/admin/")
    store = page.response.context["store"]
    assert (store["live"], store["archived"], store["at_risk"]) == (3, 3, 1)
    assert page.listed == ["At risk"]
    assert "Short-term 1 Long-term 2 Episodic 2 Semantic 1 default 2 acme 1" in page.text
    assert [bar.count for bar in store["health"]] == [0, 1, 0, 0, 0, 0, 0, 0, 0, 2]
    today = {series.name: series.bars[-1].count for series in store["activity"]}
    assert today == {"Stored": 6, "Promoted": 1, "Archived": 1, "Forgotten": 1}


def test_a_large_store_shows_its_last_count_while_that_is_fresh(clock, api, staff, monkeypatch):
    def shown():
        page = staff.get("/admin/")
        return page.response.context["store"]["live"], page.listed, "Counted" in page.text

    monkeypatch.setattr(dashboard_stats, "LARGE", 2)
    first = api.store("First at risk", health=8)
    dashboard_stats.take_if_due(timezone.now())
    api.store("Second at risk", health=16)
    assert shown() == (2, ["First at risk", "Second at risk"], False)

    dashboard_stats.take_if_due(timezone.now())
    api.store("Stored since")
    api.ok("PATCH", f"memories/{first['id']}", {"pinned": True})
    dashboard_stats.take_if_due(timezone.now())
    assert shown() == (2, ["Second at risk"], True)
    clock.advance(minutes=21)
    assert shown() == (3, ["Second at risk"], False)


def test_a_task_is_paused_resumed_and_queued_once(api, staff):
    def expiry():
        return api.ok("GET", "tasks")["tasks"][0]

    staff.post(f"{TASKS}expire_short_term/pause/")
    assert expiry()["is_paused"]
    staff.post(f"{TASKS}expire_short_term/resume/")
    assert not expiry()["is_paused"]
    assert "Queued" in staff.post(f"{TASKS}expire_short_term/run/").text
    assert "already queued or running" in staff.post(f"{TASKS}expire_short_term/run/").text


def test_a_run_links_to_the_memories_that_it_changed(clock, api, staff):
    api.store_all([{"content": "Brief", "ttl": 1}, "Lasting"])
    clock.advance(seconds=2)
    run = run_task(api, "expire_short_term")
    page = staff.get(f"{RUNS}{run['id']}/")
    [link] = [url for url in page.values("a", "href") if url.startswith(f"{MEMORIES}?")]
    assert staff.get(link).listed == ["Brief"]


def test_the_history_is_filtered_and_shows_the_error(api, staff, monkeypatch):
    monkeypatch.setitem(jobs.JOBS, "cleanup_archived", lambda **_: 1 / 0)
    run_task(api, "expire_short_term")
    error = attempt_task(api, "cleanup_archived")["error"]
    failed = staff.get(RUNS, status="failed").text
    assert "Clean-up, run 1" in failed and error in failed and "Expiry, run 1" not in failed
    assert "Clean-up, run 1" not in staff.get(RUNS, task="expire_short_term").text


@pytest.mark.parametrize(
    ("keep", "states"),
    [("older", ["live", "merged"]), ("newer", ["merged", "live"]), ("both", ["live", "live"])],
)
def test_a_close_pair_is_decided_once(api, staff, keep, states):
    pair = api.store_all(["The daily dose is 5 mg", "The daily dose is 50 mg"])
    run_task(api, "discover_connections")
    assert "<mark>50</mark>" in staff.get(PAIRS).html
    decide = f"{PAIRS}{NearDuplicate.objects.get().id}/decide/"
    assert "Nothing awaits review" in staff.post(decide, keep=keep).text
    assert "decided meanwhile" in staff.post(decide, keep="older").text
    assert [state_of(memory) for memory in pair] == states


def test_the_marked_pieces_add_up_to_each_text():
    older, newer = differences("is  allergic.\nYes", "is not allergic")
    assert "".join(piece for piece, _ in older) == "is  allergic.\nYes"
    assert [piece.strip() for piece, differs in newer if differs] == ["not"]


def test_a_runs_page_adds_up_to_its_count(api, staff):
    api.store_all(["Twice", {"content": "Twice.", "memory_type": "long_term"}], kind="semantic")
    page = staff.get(f"{RUNS}{run_task(api, 'consolidate_similar')['id']}/")
    assert page.response.context["changes"] == {"Merged into a twin": 1}
    assert "not counted Took in a twin 1 Promoted by a merge 1" in page.text
    assert "Changed 1" in page.text


def test_a_paused_expiry_says_why_memories_still_lapse(api, staff):
    memory = api.store("Brief", ttl=60)
    pages = ("/admin/", TASKS, ARCHIVE, page_of(memory))
    assert not [path for path in pages if "still lapses" in staff.get(path).text]
    staff.post(f"{TASKS}expire_short_term/pause/")
    assert all("still lapses" in staff.get(path).text for path in pages)


def test_an_embedder_that_is_down_is_not_called_warm(api, staff, settings):
    with MockEmbedder() as mock:
        settings.REMEM_EMBEDDING_MODELS = [mock.config()]
        api.store("A note")
        with mock.down():
            dashboard = staff.get("/admin/").text
            assert "keywords alone" in staff.get(MEMORIES, q="note").text
        assert "Unavailable" in dashboard and "could not be reached" in dashboard
        assert "Warm" not in dashboard and "Unavailable" not in staff.get("/admin/").text


def test_a_pair_shows_all_that_differs_and_offers_only_merges_that_work(api, staff):
    api.store("Likes tea", key="drink", pinned=True, properties={"user": 1})
    api.store("Likes tea", thread_id="t", key="other", properties={"user": 2})
    run_task(api, "discover_connections")
    page = staff.get(PAIRS)
    assert "The same words, with different details" in page.text
    assert "Key: drink Pinned: yes Property “user”: 1 Thread: none" in page.text
    assert page.values("button", "value") == ["both"] and "holds the key 'other'" in page.text


def test_a_merge_says_what_it_gives_up_and_takes_only_what_was_shown(api, staff):
    pair = [api.store("Likes tea", properties={"user": n}) for n in (1, 2)]
    run_task(api, "discover_connections")
    page = staff.get(PAIRS)
    assert "wouldn't take the other's property “user” 2." in page.text
    api.update(pair[1]["id"], pinned=True)
    decide = f"{PAIRS}{NearDuplicate.objects.get().id}/decide/"
    assert "changed since you saw it" in staff.post(decide, keep="older", **page.fields).text
    assert "Merged into" in staff.post(decide, keep="older", **staff.get(PAIRS).fields).text


def test_emptying_the_last_page_of_pairs_leads_to_the_one_before(api, staff, monkeypatch):
    monkeypatch.setattr(NearDuplicateAdmin, "list_per_page", 1)
    api.store_all(["Likes tea"] * 3)
    run_task(api, "discover_connections")
    page = staff.get(PAIRS, p=4, namespace="default")
    assert "Page 3 of 3" in page.text and "Namespace: default" in page.text
