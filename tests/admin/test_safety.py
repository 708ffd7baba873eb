import re
from urllib.parse import urlencode, urljoin

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.contrib.staticfiles import finders
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from memories.models import ApiKey, Binding, Feedback, Namespace, NearDuplicate, Recall
from remem.backoffice.site import site
from remem.backoffice.staff_forms import MEANINGS
from tests.support.backoffice import (
    ARCHIVE,
    END_USERS,
    KEYS,
    MEMORIES,
    NAMESPACES,
    PAIRS,
    PROFILES,
    RECALL,
    RECALLS,
    RUNS,
    TASKS,
    THREADS,
    Page,
    Staff,
    page_of,
)
from tests.support.backoffice import staff as staff
from tests.support.tasks import run_task

MARKUP = "\"'><blink onclick=x>{{ 7 }}</blink></textarea></svg>"
THREAD = f"?{urlencode({'namespace': 'first', 'id': MARKUP})}"
VIEWING = [name for name in MEANINGS if name.startswith("view_")]


def fill(api, name="first"):
    """Some of everything, with markup wherever a caller may put text. Returns one memory."""
    labels = dict.fromkeys(("source", "author", "thread_id"), MARKUP)
    fields = {**labels, "tags": [MARKUP], "properties": {MARKUP: MARKUP}, "health": 8}
    texts = [f"{MARKUP} is the dose {ending}" for ending in ("now", "today", "too", "still")]
    memory, other, *gone = api.store_all(texts, namespace=name, **fields)
    api.store("Names one", graph_extraction={"entities": [{"name": f"{MARKUP} {name}"}]})
    api.store("Keyed", key=MARKUP)
    api.store_all([f"{MARKUP} is twice here", f"{MARKUP} is here twice"], namespace=name)
    api.update(memory["id"], content=f"{MARKUP} is the dose", tags=[MARKUP, "more"])
    api.connect(memory["id"], other["id"])
    api.feedback(memory["id"], "wrong", query=MARKUP)
    for each in gone:
        api.delete(each["id"])
    api.as_new_key(name)
    api.ok("POST", "profiles", {"name": name})
    api.ok("POST", "profiles/global/bindings", {"actor": name, "namespace": name})
    asked = {"query": "dose", "namespace": name, "thread_id": MARKUP, "session": MARKUP}
    api.ok("POST", "memories/context", asked)
    run_task(api, "discover_connections")
    return memory


@pytest.fixture
def memory(api):
    return fill(api)


@pytest.fixture
def pages(api, memory):
    """Those that only show things."""
    run = api.ok("GET", "tasks/discover_connections/history")["history"][0]
    return [
        *(MEMORIES, f"{MEMORIES}?q=dose", f"{MEMORIES}?outlook=at_risk", page_of(memory), ARCHIVE),
        *(f"{RECALL}?query=dose", PAIRS, TASKS, RUNS, f"{RUNS}{run['id']}/", NAMESPACES, KEYS),
        *(PROFILES, f"{PROFILES}named/global/", THREADS, f"{THREADS}one/{THREAD}", END_USERS),
        *(RECALLS, f"{RECALLS}{Recall.objects.get().id}/", f"{page_of(memory)}replies/"),
    ]


@pytest.fixture
def actions(api, memory):
    """Every way to change something: its path, a form that would, and the permission it needs."""
    one, ticked = page_of(memory), {"_selected_action": memory["id"]}
    profile, pair = f"{PROFILES}named/global/", NearDuplicate.objects.first()
    api.user("ann").store("Likes tea")
    namespace, user = Namespace.objects.get(name="first"), Namespace.objects.get(user_id="ann")
    return [
        (
            f"{MEMORIES}add/",
            {"content": "x", "namespace": "a", "memory_type": "long_term"},
            "add_memory",
        ),
        (f"{one}change/", {"content": "x"}, "change_memory"),
        (f"{one}act/?do=pin", {}, "change_memory"),
        (f"{one}feedback/", {"signal": "useful"}, "change_memory"),
        (f"{one}feedback/{Feedback.objects.get().id}/", {}, "change_memory"),
        (f"{one}delete/", {}, "delete_memory"),
        (MEMORIES, {"action": "archive", **ticked}, "change_memory"),
        (MEMORIES, {"action": "erase", **ticked}, "delete_memory"),
        (ARCHIVE, {"action": "restore", "select_across": 1, **ticked}, "change_memory"),
        (f"{ARCHIVE}restore/", {"cause": "x"}, "change_memory"),
        (f"{PAIRS}{pair.id}/decide/", {"keep": "both"}, "change_nearduplicate"),
        (f"{PAIRS}{pair.id}/decide/", {"keep": "older"}, "change_memory"),
        *(
            (f"{TASKS}active_forgetting/{v}/", {}, "change_task")
            for v in ("run", "pause", "resume")
        ),
        (f"{KEYS}add/", {"actor": "x", "role": "admin"}, "add_apikey"),
        (f"{KEYS}{ApiKey.objects.get().id}/revoke/", {}, "change_apikey"),
        (f"{NAMESPACES}{namespace.id}/erase/", {"name": "first"}, "delete_namespace"),
        (f"{NAMESPACES}{namespace.id}/erase/", {"name": "first"}, "delete_memory"),
        (f"{END_USERS}{user.id}/erase/", {}, "delete_namespace"),
        (f"{END_USERS}{user.id}/erase/", {}, "delete_memory"),
        *(
            (f"{THREADS}one/{verb}/{THREAD}", {}, "change_memory")
            for verb in ("archive", "restore")
        ),
        (f"{THREADS}one/delete/{THREAD}", {}, "delete_memory"),
        (f"{PROFILES}add/", {"name": "x"}, "add_profile"),
        (f"{PROFILES}named/first/rename/", {"name": "x"}, "change_profile"),
        (f"{PROFILES}named/first/delete/", {}, "delete_profile"),
        (profile, {"actor": "x", "namespace": "x"}, "add_binding"),
        (f"{profile}unbind/{Binding.objects.get().id}/", {}, "delete_binding"),
    ]


def everything():
    models = [m for app in ("memories", "tasks") for m in apps.get_app_config(app).get_models()]
    return {model: sorted(map(repr, model.objects.values())) for model in models}


def test_view_only_staff_see_every_page_and_no_button_that_changes_anything(pages):
    viewer = Staff(VIEWING)
    for path in ["/admin/", *pages]:
        page = viewer.get(path)
        assert page.status == 200, path
        buttons = [attrs for tag, attrs in page.elements if tag == "button"]
        assert not [b for b in buttons if {"name", "formaction"} & b.keys()], path


def crawl(staff):
    """Every page that links lead to from the dashboard, once for each form of address."""
    waiting, seen = ["/admin/"], set()
    for url in waiting:
        form = re.sub(r"=[^&]*|[0-9a-f-]{36}|\d+|#.*", "", url)
        if url.startswith("/admin/") and form not in seen:
            seen.add(form)
            yield url, (page := staff.get(url))
            links = page.values("a", "href")
            waiting += [urljoin(url, link) for link in links if not link.startswith("?")]


def test_no_link_leads_a_login_to_a_page_that_it_may_not_open(api, memory):
    api.user("ann").store("Likes tea")
    run_task(api, "expire_short_term")
    for permission in VIEWING:
        for url, page in crawl(Staff([permission], name=permission)):
            assert page.status == 200, (permission, url)


def test_an_end_user_is_shown_by_their_id_as_text_and_never_by_its_hash(api, staff):
    user = api.user(MARKUP)
    user.store_all(["Likes green tea", "Likes green tea."], health=8)
    user.store_all(["Dull", "Duller"], importance=0.01)
    user.ok("POST", "memories/prune", {"min_salience": 0.1})
    user.ok("POST", "memories/context", {"query": "tea", "thread_id": "t"})
    user.append("t", [{"role": "assistant", "content": "You like green tea."}])
    run_task(api, "discover_connections")
    named = 0
    for url, page in crawl(staff):
        assert "~default/" not in page.text and "blink" not in dict(page.elements), url
        named += MARKUP in page.text
    assert named >= 12


def test_each_action_needs_its_own_permission(actions):
    before = everything()
    lacking = {
        needed: Staff(set(MEANINGS) - {needed}, name=needed) for needed in {a[2] for a in actions}
    }
    for path, form, needed in actions:
        assert lacking[needed].post(path, **form).status == 403, path
    assert everything() == before


def test_no_action_works_by_get_or_without_its_csrf_token(api, actions):
    api.ok("GET", "tasks")
    before, staff = everything(), Staff(enforce_csrf_checks=True)
    for path, form, _ in actions:
        assert staff.post(path, **form).status == 403, path
        staff.client.get(path.partition("?")[0], {"do": "pin", **form})
    assert everything() == before


def test_without_a_login_or_a_permission_no_page_shows(pages):
    nobody = Staff([])
    for path in pages:
        assert Client().get(path)["Location"].startswith("/admin/login/"), path
        assert nobody.get(path).status == 403, path
    assert "may not view" in nobody.get("/admin/").text
    assert Staff(["view_nearduplicate"], name="other").get(PAIRS).status == 403


def test_markup_stays_text_and_every_file_comes_from_this_server(staff, memory, pages):
    one = page_of(memory)
    shown = [staff.get(path) for path in ["/admin/", *pages, f"{one}change/", f"{one}delete/"]]
    shown += [staff.get(path, q=MARKUP, tag=MARKUP, cause=MARKUP) for path in (MEMORIES, ARCHIVE)]
    shown.append(staff.get(RECALL, query=MARKUP))
    assert sum(MARKUP in page.text for page in shown) >= 10
    for page in shown:
        assert not [tag for tag, attrs in page.elements if tag == "blink" or "onclick" in attrs]
        assert "default-src 'self'" in page.response["Content-Security-Policy"]
        files = (
            page.values("link", "href") + page.values("script", "src") + page.values("img", "src")
        )
        assert all(finders.find(url.removeprefix("/static/")) for url in files)


def test_more_rows_cost_no_more_queries(api, staff, memory, pages):
    def counts():
        found = {}
        for path in ["/admin/", *pages, f"{page_of(memory)}change/"]:
            with CaptureQueriesContext(connection) as queries:
                assert len(staff.get(path).values("option", "value")) < 10
            found[path] = len(queries)
        return found

    counts()  # the first look registers the tasks and the model
    few = counts()
    for name in ("second", "third"):
        api.connect(memory["id"], fill(api, name)["id"])
        api.feedback(memory["id"], "wrong", query=name)
    staff.get(MEMORIES, q="dose")  # the first search of a namespace loads it
    assert counts() == few


def test_repeated_failed_logins_lock_the_login_for_a_while(db, clock, settings):
    User.objects.create_superuser("admin", password="right")

    def log_in(password):
        return Client().post("/admin/login/", {"username": "admin", "password": password})

    for _ in range(settings.AXES_FAILURE_LIMIT):
        log_in("wrong")
    locked = Page(log_in("right"))
    assert locked.status == 429 and "locked for 15 minutes" in locked.text
    clock.advance(minutes=16)
    assert log_in("right").status_code == 302


def test_the_queues_own_tables_have_no_pages(staff):
    assert staff.get("/admin/django_q/schedule/").status == 404
    assert not [model for model in site._registry if model._meta.app_label == "django_q"]


def test_the_group_form_offers_the_permissions_that_pages_ask_for(staff):
    form = staff.get("/admin/auth/group/add/")
    assert form.values("input", "name").count("permissions") == len(MEANINGS)
