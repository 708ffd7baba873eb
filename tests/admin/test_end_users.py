from django.apps import apps

from memories.models import Namespace
from tests.support.backoffice import END_USERS, MEMORIES, NAMESPACES
from tests.support.backoffice import staff as staff

ANN = "安 ann@example.com"


def test_users_are_listed_and_found_by_their_ids(api, staff):
    shop = api.as_new_key("shop")
    shop.user(ANN).store("Likes tea")
    shop.user("bob").store("Likes coffee")
    assert "shop 1 0 0" in (text := staff.get(END_USERS, q="ann@").text)
    assert ANN in text and "bob" not in text
    assert "shop" not in staff.get(NAMESPACES).text
    assert staff.get(MEMORIES, namespace=ANN, q="likes").listed == ["Likes tea"]
    api.user(ANN).store("Another app's")
    assert "2 in all" in staff.get(MEMORIES, namespace=ANN).text.partition("Of the actor")[2]


def test_erasing_a_user_leaves_their_id_nowhere_and_spares_what_is_new(api, staff):
    ann, bob = api.user(ANN), api.user("bob")
    for user in (ann, bob):
        user.store("Likes tea")
        user.ok("POST", "memories/context", {"query": "tea"})
    row = Namespace.objects.get(user_id=ANN)
    question = staff.get(f"{END_USERS}{row.id}/erase/")
    assert f"Erase {ANN} (user of default)?" in question.text
    ann.store("Just in")
    assert "The user stays, with 1 memory" in staff.submit(question).text
    assert "Erased the user, with 1 memory" in staff.fill(f"{END_USERS}{row.id}/erase/").text
    rows = str(
        [list(model.objects.values()) for model in apps.get_app_config("memories").get_models()]
    )
    assert "ann@" not in rows and row.name not in rows
    assert bob.listed() == ["Likes tea"]
