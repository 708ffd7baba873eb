import re

from memories.admin import charts
from memories.models import ApiKey, Binding, Namespace
from memories.vocabulary import Beta
from tests.support.api import Api
from tests.support.backoffice import KEYS, NAMESPACES, PROFILES, Staff
from tests.support.backoffice import staff as staff

SECRET = r"rmm_[\w-]{43}"


def test_a_key_is_shown_once_works_and_is_revoked(staff):
    made = staff.fill(f"{KEYS}add/", actor="acme", shared="on")
    assert "which is shared" in made.text
    assert "no-store" in made.response["Cache-Control"]
    secret = re.search(SECRET, made.text)[0]
    assert "Never" in staff.get(KEYS).text
    Api(secret).store("Hello")
    listing = staff.get(KEYS)
    assert secret not in listing.html and "Never" not in listing.text
    assert "Revoked" in staff.fill(f"{KEYS}{ApiKey.objects.get().id}/revoke/").text
    Api(secret).refused(401, "GET", "memories")


def test_a_key_shares_only_if_a_box_is_ticked(staff):
    assert "local is shared" in staff.get(f"{KEYS}add/").text
    staff.fill(f"{KEYS}add/", actor="acme", namespaces="acme, acme:*")
    assert ApiKey.objects.get().namespaces == ["acme", "acme:*"]
    assert (
        "reaches every" in staff.fill(f"{KEYS}add/", actor="a", role="admin", namespaces="a").text
    )
    assert "can't be an actor" in staff.fill(f"{KEYS}add/", actor="local").text


def test_namespaces_are_counted_and_one_is_erased_by_typing_its_name(api, staff):
    api.store("Stays")
    api.store_all(["Old", "New"], key="k", namespace="acme")
    api.delete(api.store("Gone", namespace="acme")["id"])
    assert re.search(r"acme 1 1 1 \D+ default 1 0 0", staff.get(NAMESPACES).text)
    erase = f"{NAMESPACES}{Namespace.objects.get(name='acme').id}/erase/"
    assert "nothing was erased" in staff.fill(erase, name="default").text
    assert "with 3 memories" in staff.fill(erase, name="acme").text
    assert api.listed(namespace="*") == ["Stays"]


def test_a_profile_is_created_bound_and_unbound(api, staff):
    page = staff.fill(f"{PROFILES}add/", name="add")
    assert "already exists" in staff.fill(f"{PROFILES}add/", name="add").text
    staff.submit(page, actor="default", namespace="default")
    assert api.recall("anything")["profile"] == "add"
    assert "α 7 · β 4" in staff.get(f"{PROFILES}named/add/").text
    staff.post(f"{PROFILES}named/add/unbind/{Binding.objects.get().id}/")
    assert api.recall("anything")["profile"] == "global"


def test_a_posterior_of_a_billion_events_peaks_at_its_mean():
    points = [tuple(map(float, p.split(","))) for p in charts.density(Beta(7e8, 3e8)).split()]
    assert min(points, key=lambda point: point[1]) == (70, 5)


def test_two_clicks_on_create_make_and_show_one_key(clock, staff):
    form = staff.get(f"{KEYS}add/")
    first, second = (re.search(SECRET, staff.submit(form, actor="acme").text)[0] for _ in "12")
    assert first == second and ApiKey.objects.count() == 1
    clock.advance(minutes=2)
    late = staff.submit(form, actor="acme")
    assert "already made the key" in late.text and first not in late.html
    assert first not in staff.fill(f"{KEYS}add/", actor="acme").html


def test_a_whole_key_is_found_and_leaves_the_address(api, staff):
    secret = api.as_new_key("acme").key
    api.as_new_key("other")
    page = staff.get(f"{KEYS}?q=Bearer+{secret}+")
    assert "acme" in page.text and "other" not in page.text
    assert secret[:11] not in page.html + page.response.request["QUERY_STRING"]


def test_keys_are_found_by_the_namespace_that_they_reach(api, staff):
    api.store("A note", namespace="acme:eu")
    for actor, grant in (("exact", "acme:eu"), ("prefix", "acme:*"), ("stranger", "bolt")):
        api.as_new_key(actor, namespaces=[grant])
    for page in (staff.get(KEYS, q="acme:eu"), staff.get(KEYS, namespace="acme:eu")):
        assert "exact" in page.text and "prefix" in page.text and "stranger" not in page.text


def test_only_a_superuser_makes_a_key_that_reaches_everything(db):
    clerk = Staff(["add_apikey"])
    for more in ({"role": "admin"}, {"namespaces": "*"}):
        assert "Only a superuser" in clerk.fill(f"{KEYS}add/", actor="acme", **more).text
    clerk.fill(f"{KEYS}add/", actor="acme")
    assert ApiKey.objects.get().namespaces == ["acme"]


def test_revoking_and_erasing_name_the_grants_and_what_stays(api, staff):
    api.store("A note", namespace="acme:eu")
    doomed, staying = (api.as_new_key("bot", namespaces=[g]).key for g in ("acme:*", "bolt"))
    api.ok("POST", "profiles/global/bindings", {"actor": "bot", "namespace": "acme:eu"})
    binding = "The binding of bot in acme:eu to the profile global"
    revoke = staff.get(f"{KEYS}{ApiKey.objects.get(prefix=doomed[:10]).id}/revoke/").text
    assert "Namespaces acme:*" in revoke and staying[:10] in revoke and binding in revoke
    path = f"{NAMESPACES}{Namespace.objects.get().id}/erase/"
    erase = staff.get(path).text
    assert doomed[:10] in erase and staying[:10] not in erase and binding in erase
    limited = Staff(["view_namespace", "delete_namespace", "delete_memory"], name="limited")
    assert "1 key. 1 binding." in limited.get(path).text


def test_a_profile_is_rebound_renamed_and_deleted(api, staff):
    for name in ("one", "two"):
        page = staff.submit(staff.fill(f"{PROFILES}add/", name=name), actor="bot", namespace="bot")
    assert "in place of the profile one" in page.text
    assert "already exists" in staff.fill(f"{PROFILES}named/two/rename/", name="one").text
    assert "The profile three" in staff.fill(f"{PROFILES}named/two/rename/", name="three").text
    question = staff.get(f"{PROFILES}named/three/delete/")
    assert "The binding of bot in bot" in question.text
    api.ok("POST", "profiles/three/bindings", {"actor": "late", "namespace": "late"})
    assert "nothing was deleted" in staff.submit(question).text
    assert "with 2 bindings" in staff.fill(f"{PROFILES}named/three/delete/").text
    assert "can't be deleted" in staff.get(f"{PROFILES}named/global/delete/").text
