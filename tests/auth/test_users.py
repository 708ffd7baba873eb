"""End users. `system/test_grants.py` also tries every route and tool across two of them."""

import json
from urllib.parse import quote

import pytest
from django.db import connection

from memories.access import user_namespace
from tests.support.integrity import tables_that_mention

ANN = "ann@example.com"
# Many of these would be one id after trimming, folding, normalising or decoding twice.
IDS = [
    *("ann", "Ann", "ann ", " ann", "ann\n", "ann*", "*", "%61nn", "a+n", "a n", "ann,bo"),
    *("é", "e\u0301", "李雷", "local", "app", "..", "a/b", "ann/", "x" * 1_000),
    user_namespace("app", "ann"),
]


@pytest.fixture
def app(api):
    return api.as_new_key("app", namespaces=["app", "local", "kb"])


@pytest.fixture
def ann(app):
    return app.user(ANN)


def exported(api):
    return [json.loads(line) for line in api.call("GET", "export").getvalue().splitlines()]


def import_body(lines):
    _, *records = lines
    parts = {"memory": [], "connection": []}
    for record in records:
        parts[record.pop("type")].append(record)
    return {"memories": parts["memory"], "connections": parts["connection"]}


def write_one_of_each(user):
    user.store("a", graph_extraction={"entities": [{"name": "b"}]})
    user.store_all("c")
    user.remember("d", memory_type="semantic", key="city")
    user.append("trip", [{"role": "user", "content": "e"}])
    user.ok("POST", "import", {"rows": [{"content": "f", "import_id": "1"}]})
    user.ok("POST", "items/write", {"put": [{"path": ["p"], "key": "k", "value": {"g": "g"}}]})


def test_writes_of_every_type_go_to_the_user_and_no_other_read_sees_them(api, app, ann):
    write_one_of_each(ann)
    assert {each["namespace"] for each in exported(ann)[1:8]} == {user_namespace("app", ANN)}
    admin_of_app = api.as_new_key("app", role="admin")
    for other in (app, app.user("bo"), api, api.user(ANN), admin_of_app):
        assert other.listed(namespace="*") == other.recalled("a", namespace="*") == []
        assert other.ok("GET", "namespaces") == {"namespaces": []}
        assert other.ok("GET", "threads", namespace="*")["total"] == 0
        assert len(exported(other)) == 1
    assert admin_of_app.user(ANN).listed() == ann.listed() != []


def test_no_spelling_of_an_id_reaches_another_user(app):
    for number, user_id in enumerate(IDS):
        app.user(user_id).remember(f"Number {number}", key="same")
    assert sorted(each["id"] for each in app.ok("GET", "users")["users"]) == sorted(IDS)
    for number, user_id in enumerate(IDS):
        assert app.user(user_id).listed(namespace="*") == [f"Number {number}"]
        erased = app.ok("DELETE", f"users/{quote(user_id, safe='')}")
        assert erased == {"id": user_id, "count": 1, "dry_run": False}


@pytest.mark.parametrize("header", ["", "%20", "%00", "%ff", "100%", "ann,bo", "x" * 1_001])
def test_a_header_that_names_no_one_clearly_is_refused(app, header):
    app.binding = {"X-Remem-User": header}
    assert app.refused(422, "POST", "memories", {"content": "x"}).startswith("user:")


def test_a_user_in_the_body_or_the_url_is_refused_with_the_right_way(app):
    assert "X-Remem-User" in app.refused(422, "POST", "memories", {"content": "x", "user_id": "a"})
    assert "X-Remem-User" in app.refused(422, "GET", "export", user="ann")


def test_keys_message_ids_and_imports_that_repeat_do_so_for_each_user_apart(app, ann):
    for user in (ann, app.user("bo"), app, ann):
        user.remember("d", key="city")
        user.append("trip", [{"role": "user", "content": "e", "id": "1"}])
        user.ok("POST", "import", {"rows": [{"content": "f", "import_id": "1"}]})
        user.ok("POST", "items/write", {"put": [{"path": ["p"], "key": "k", "value": {"g": "g"}}]})
        assert sorted(user.listed()) == ["d", "e", "f", "g: g"]


def test_users_rank_by_their_apps_profile_and_their_feedback_moves_no_other(api, app, ann):
    api.ok("POST", "profiles", {"name": "shop"})
    api.ok("POST", "profiles/shop/bindings", {"actor": "app", "namespace": "app"})
    bo = app.user("bo")
    bo.store_all([{"content": "Likes tea", "importance": 0.9}, "Likes green tea"])
    before = bo.recall("tea")
    hers = ann.store("Likes tea")["id"]
    for _ in range(15):
        assert ann.feedback(hers, "not_useful", query="tea")["profile"] == "shop"
    after = bo.recall("tea")
    assert before["profile"] == "shop"
    scores = [[each["score"] for each in answer["results"]] for answer in (before, after)]
    assert scores[1] == pytest.approx(scores[0], abs=1e-3)


def test_a_user_reads_a_granted_namespace_when_it_is_named_and_never_changes_it(app, ann):
    for namespace in ("app", "local"):
        app.store(f"In {namespace}", namespace=namespace)
    known = app.store("In kb", namespace="kb")
    own = ann.store("In Ann's")
    assert ann.recalled("In") == ann.listed(namespace=own["namespace"]) == ["In Ann's"]
    both = ["In Ann's", "In kb"]
    assert sorted(ann.recalled("In", namespace="kb")) == sorted(ann.scoped("kb").listed()) == both
    assert sorted(ann.recalled("In", namespace="k*")) == both
    assert ann.scoped("kb").store("x")["namespace"] == own["namespace"]

    ann.refused(403, "GET", "memories", namespace="other")
    ann.refused(403, "POST", "memories", {"content": "x", "namespace": "kb"})
    ann.refused(403, "POST", "memories/erase", {"namespace": "kb"})
    ann.refused(404, "DELETE", f"memories/{known['id']}")
    ann.scoped("kb").refused(403, "DELETE", f"memories/{known['id']}")
    judged = {"target_id": known["id"], "signal": "useful", "query": "Am I ill?"}
    ann.scoped("kb").refused(403, "POST", "memories/feedback", judged)
    assert ann.ok("POST", "memories/prune", {"min_salience": 0})["namespace"] == own["namespace"]
    assert ann.ok("POST", "memories/erase", {"namespace": "*", "pinned": False})["count"] == 2
    assert len(app.listed(namespace="*")) == 3


def test_a_user_reads_a_granted_namespaces_threads_and_items_and_never_changes_them(app, ann):
    said, place = [{"role": "user", "content": "Hello"}], {"path": ["p"], "key": "k"}
    app.append("faq", said, namespace="kb")
    app.ok("POST", "items/write", {"put": [{**place, "value": {}, "ttl": 60}], "namespace": "kb"})
    assert ann.messages("faq", namespace="kb") == said
    assert ann.ok("POST", "items/read", {"places": [place], "namespace": "kb"})["items"] != [None]
    for method, path in (("DELETE", ""), ("POST", "/pop"), ("POST", "/restore")):
        ann.refused(403, method, f"threads/faq{path}", namespace="kb")
    ann.refused(403, "POST", "items/write", {"delete": [place], "namespace": "kb"})


def test_users_are_listed_in_pages_for_their_own_actor(api, app, ann):
    for user_id in ("bo", "cy"):
        app.user(user_id).store("x")
    ann.delete(ann.store_all("xyz")[0]["id"])
    api.as_new_key("app2").user("di").store("x")
    first = app.ok("GET", "users", limit=2)
    second = app.ok("GET", "users", limit=2, cursor=first["next_cursor"])
    assert sorted(each["id"] for each in first["users"] + second["users"]) == [ANN, "bo", "cy"]
    assert (first["total"], second["next_cursor"]) == (3, None)
    alone = [{"id": ANN, "count": 2, "superseded": 0, "archived": 1}]
    assert ann.ok("GET", "users")["users"] == alone


def test_an_erased_user_leaves_neither_words_nor_id(app, ann):
    write_one_of_each(ann)
    app.user("bo").store("Stays")
    secret = ann.remember("Has a quokka")["id"]
    ann.update(secret, content="Has two")
    ann.feedback(secret, "useful", query="Any quokka?")
    ann.recall("quokka")
    ann.ok("POST", "memories/context", {"query": "quokka", "session": "quokka"})
    ann.delete(ann.store("A quokka")["id"], hard=True)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE remem_namespace")

    app.refused(422, "DELETE", "users")
    app.refused(422, "DELETE", "users/%EF%BF%BD")
    app.user("bo").refused(403, "DELETE", f"users/{ANN}")
    assert app.ok("DELETE", f"users/{ANN}", dry_run=True)["count"] == 8
    assert ann.ok("DELETE", "users") == {"id": ANN, "count": 8, "dry_run": False}
    assert tables_that_mention(f"quokka|{ANN}") == []
    assert set(tables_that_mention(user_namespace("app", ANN))) <= {"pg_stats"}
    assert app.ok("DELETE", f"users/{ANN}")["count"] == 0
    assert [each["id"] for each in app.ok("GET", "users")["users"]] == ["bo"]


def test_an_export_holds_one_user_and_imports_only_as_a_user(app, ann):
    write_one_of_each(ann)
    app.store("The app's")
    app.user("bo").store("Bo's")
    before, lines = ann.listed(), exported(ann)
    assert (lines[0]["user"], lines[0]["memories"], lines[0]["connections"]) == (ANN, 7, 1)
    body = import_body(lines)
    assert "X-Remem-User" in app.refused(403, "POST", "import", body)

    renamed = app.user("ann@example.org")
    renamed.ok("POST", "import", body)
    ann.ok("DELETE", "users")
    assert renamed.listed() == before
    ann.ok("POST", "import", body)
    assert (ann.listed(), exported(ann)[0]["connections"]) == (before, 1)


def test_an_admin_key_has_no_admin_routes_while_it_is_bound_to_a_user(api):
    assert "no user" in api.user(ANN).refused(403, "GET", "keys")
