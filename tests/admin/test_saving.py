"""A form changes what was typed and nothing else, and nothing typed is lost."""

from datetime import timedelta

import pytest
from django.core import signing
from django.test import Client

from memories.models import Memory
from tests.support.backoffice import MEMORIES, Page, Staff, page_of
from tests.support.backoffice import staff as staff
from tests.support.tasks import state_of

ADD = f"{MEMORIES}add/"


def form_of(staff, memory):
    return staff.get(f"{page_of(memory)}change/")


def stored():
    return Memory.objects.latest("seq")


def test_the_tier_follows_a_time_to_live_unless_it_is_chosen(staff):
    staff.fill(ADD, content="Lasting")
    assert stored().tier == "long_term"
    staff.fill(ADD, content="Brief", ttl=60)
    assert (stored().tier, stored().ttl) == ("short_term", 60)
    assert "doesn't expire" in staff.fill(ADD, content="x", ttl=60, memory_type="long_term").text
    assert "no time to live" in staff.fill(ADD, content="x", ttl=60, arousal=0.9).text
    assert Memory.objects.count() == 2


@pytest.mark.parametrize("content", ["Porto", "Faro"])
def test_adding_under_a_key_gives_the_apis_result(clock, api, staff, content):
    fields = {"key": "city", "pinned": True, "auto_forget": False, "tags": ["a"]}
    for namespace in ("api", "page"):
        api.store("Porto", namespace=namespace, properties={"n": 1}, **fields)
    api.store(content, key="city", namespace="api")
    staff.fill(ADD, content=content, key="city", namespace="page")
    names = ("content", "tier", "kind", "properties", *fields)
    by_api, by_page = Memory.objects.filter(state="live").order_by("namespace").values(*names)
    assert by_page == by_api and by_page["pinned"]


def test_what_the_holder_of_a_key_does_not_take_is_named(api, staff):
    api.store("Porto", key="city", namespace="local", memory_type="long_term")
    page = staff.fill(ADD, content="Porto", key="city", created_at="2031-01-01")
    assert "Unlike what you typed, it has this date" in page.text


def test_a_time_to_live_is_kept_retyped_and_cleared(clock, api, staff):
    memory = api.store("Brief", ttl=600)
    end = stored().expires_at
    clock.advance(seconds=100)
    form = form_of(staff, memory)
    clock.advance(seconds=5)
    staff.submit(form, content="Edited")
    assert (form.fields["ttl"], stored().expires_at) == ("500", end)
    staff.submit(form_of(staff, memory), ttl=600)
    assert stored().expires_at == clock.now + timedelta(seconds=600)
    assert "at least 1" in staff.submit(form_of(staff, memory), ttl=0).text
    staff.submit(form_of(staff, memory), ttl="")
    assert (stored().ttl, stored().expires_at) == (None, None)


@pytest.mark.parametrize(("typed", "ttl"), [({}, 60), ({"ttl": 90}, 90), ({"ttl": ""}, None)])
def test_save_and_restore_keeps_the_time_to_live_that_the_form_shows(clock, api, staff, typed, ttl):
    memory = api.store("Brief", ttl=60)
    clock.advance(seconds=61)
    assert "Saved and restored." in staff.submit(form_of(staff, memory), **typed).text
    assert stored().ttl == ttl and stored().is_live(clock.now)


def test_the_tier_is_changed_both_ways(clock, api, staff):
    memory = api.store("A note", ttl=60)
    assert (
        "doesn't expire"
        in staff.submit(form_of(staff, memory), memory_type="long_term", ttl=9).text
    )
    staff.submit(form_of(staff, memory), memory_type="long_term")
    assert (stored().tier, stored().ttl) == ("long_term", None)
    staff.submit(form_of(staff, memory), memory_type="short_term", ttl=30)
    assert (stored().tier, stored().ttl) == ("short_term", 30)
    assert api.update(memory["id"], ttl=0)["metadata"]["ttl"] is None
    assert api.update(memory["id"], memory_type="long_term")["memory_type"] == "long_term"
    types = [event["type"] for event in api.history(memory["id"])]
    assert types == ["created", "promoted", "edited", "edited", "edited", "promoted"]


def test_a_faded_importance_can_be_typed_back_and_an_emptied_number_is_refused(clock, api, staff):
    memory = api.store("A note", memory_type="long_term", decay_factor=1)
    clock.advance(days=1)
    assert "required" in staff.submit(form_of(staff, memory), health="").text
    assert "nothing was saved" in staff.submit(form_of(staff, memory)).text
    staff.submit(form_of(staff, memory), importance=0.5)
    assert (stored().importance, stored().decayed_until) == (0.5, clock.now)


def test_line_breaks_and_spaces_that_were_not_typed_stay(api, staff):
    memory = api.store("One\r\ntwo", tags=["two\nlines", " padded "], source="First\nsecond")
    form = form_of(staff, memory)
    staff.submit(form, content="One\nthree", tags=f"{form.fields['tags']}, new")
    assert (stored().content, stored().source) == ("One\r\nthree", "First\nsecond")
    assert stored().tags == ["two\nlines", " padded ", "new"]


def test_an_agents_change_is_kept_or_shown_as_a_conflict(api, staff):
    memory = api.store("A note", tags=["a"])
    form = form_of(staff, memory)
    api.update(memory["id"], tags=["a", "agent"])
    assert "changed its tags meanwhile, which was kept" in staff.submit(form, health=50).text
    conflict = staff.submit(form, tags="a, mine", content="Typed")
    assert "Meanwhile this became “a, agent”" in conflict.text
    assert (stored().content, stored().tags) == ("A note", ["a", "agent"])
    staff.submit(conflict)
    assert (stored().content, stored().tags, stored().health) == ("Typed", ["a", "mine"], 50)


def test_a_memory_archived_meanwhile_is_restored_only_on_a_second_save(api, staff):
    memory = api.store("A note")
    form = form_of(staff, memory)
    api.delete(memory["id"])
    conflict = staff.submit(form, content="Typed")
    assert "archived while you were editing" in conflict.text and state_of(memory) == "deleted"
    assert "Save and restore" in conflict.text
    staff.submit(conflict)
    assert api.listed() == ["Typed"]


def test_a_memory_erased_meanwhile_gives_the_typed_text_back(api, staff):
    memory = api.store("A note")
    form = form_of(staff, memory)
    api.delete(memory["id"], hard=True)
    assert "This is what you typed: Typed" in staff.submit(form, content="Typed").text


def log_in(staff, page, password="right"):
    return staff.post(
        "/admin/login/", **{**page.fields, "username": "operator", "password": password}
    )


@pytest.fixture
def expired(staff):
    staff.user.set_password("right")
    staff.user.save()
    return staff


def test_after_a_login_has_ended_the_typed_text_is_found_again(api, expired):
    asked = expired.post(ADD, content="Typed\r\nwith care", namespace="acme")
    assert "Your login had ended" in asked.text
    form = log_in(expired, log_in(expired, asked, "wrong"))
    assert (form.fields["content"], form.fields["namespace"]) == ("Typed\r\nwith care", "acme")
    assert "nothing was done yet" in form.text and not Memory.objects.exists()
    assert expired.get(ADD).fields["content"] == ""


def test_a_button_pressed_after_the_login_has_ended_does_nothing(api, expired):
    memory = api.store("A note")
    page = log_in(expired, expired.post(f"{page_of(memory)}act/?do=archive"))
    assert page.status == 200 and page.listed == ["A note"]


def test_a_form_from_before_the_latest_login_keeps_its_text_unless_it_is_a_strangers(api):
    staff = Staff(enforce_csrf_checks=True)

    def post(origin):
        headers = {"Origin": origin, "Referer": f"http://testserver{ADD}"}
        data = {"content": "Typed", "csrfmiddlewaretoken": "x" * 64}
        return Page(staff.client.post(ADD, data, headers=headers, follow=True))

    foreign = post("http://other.example")
    assert foreign.status == 403 and "didn't come from" in foreign.text
    assert post("http://testserver").fields["content"] == "Typed"
    assert not Memory.objects.exists()


def test_a_held_form_carries_no_password(db):
    page = Page(Client().post("/admin/password_change/", {"new_password1": "secret", "a": "b"}))
    assert signing.loads(page.fields["held"], salt="held")[1] == "a=b"
