import pytest

from memories.auth import keys
from memories.errors import Conflict
from memories.models import ApiKey
from tests.support.api import Api


def test_either_header_carries_the_key_and_none_is_refused(api):
    assert api.call("GET", "stats", headers={"X-API-Key": api.key}).status_code == 200
    assert (
        api.call("GET", "stats", headers={"Authorization": f"bearer {api.key}"}).status_code == 200
    )
    for headers in ({}, {"X-API-Key": "wrong"}, {"Authorization": "Basic é"}):
        response = api.call("GET", "stats", headers=headers)
        assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize("path", ["health", "ready", "openapi.json"])
def test_the_probes_and_the_schema_need_no_key(api, path):
    assert api.call("GET", path, headers={}).status_code == 200


def test_with_auth_disabled_no_key_is_the_default_actor_and_a_wrong_one_still_fails(api, settings):
    settings.REMEM_ALLOW_AUTH_DISABLED = True
    assert (
        api.call("POST", "memories", {"content": "x"}, headers={}).json()["namespace"] == "default"
    )
    Api("wrong").refused(401, "GET", "stats")


def test_a_key_is_shown_once_stored_hashed_and_can_be_revoked(api, clock):
    made = api.ok("POST", "keys", {"actor": "ann"})
    assert (made["role"], made["namespaces"]) == ("write", ["ann"])
    assert Api(made["key"]).store("x")["namespace"] == "ann"
    listed = api.ok("GET", "keys")
    assert listed["keys"][0]["last_used_at"] == clock.iso()
    assert made["key"] not in f"{listed}{list(ApiKey.objects.values())}"
    api.ok("DELETE", f"keys/{made['id']}")
    Api(made["key"]).refused(401, "GET", "stats")


@pytest.mark.parametrize(
    "body",
    [{"actor": "local"}, {"actor": "a", "namespaces": ["a*b"]}, {"actor": "a", "namespaces": []}],
    ids=str,
)
def test_a_key_that_makes_no_sense_is_refused(api, body):
    assert list(body)[-1] in api.refused(422, "POST", "keys", body)


def test_a_limited_key_can_not_serve_as_the_admin_key(api, settings):
    settings.REMEM_ADMIN_KEYS = [api.key, api.as_new_key("root", role="admin").key]
    keys.check_admin_keys()
    settings.REMEM_ADMIN_KEYS = [api.key, api.as_new_key("ann").key]
    with pytest.raises(Conflict, match="fewer rights"):
        keys.check_admin_keys()


def test_two_new_keys_share_nothing_unless_both_ask_for_local(api):
    ann, bo = api.as_new_key("ann"), api.as_new_key("bo")
    for key, city in ((ann, "Oslo"), (bo, "Bern")):
        key.remember(f"Lives in {city}", memory_type="semantic", key="home-city")
    assert (ann.recalled("city"), bo.recalled("city")) == (["Lives in Oslo"], ["Lives in Bern"])
    ann.refused(403, "GET", "memories", namespace="local")
    assert "shared" in api.ok("POST", "keys", {"actor": "cy", "namespaces": ["local"]})["note"]


def test_roles_limit_what_a_key_does(api):
    memory = api.store("shared note", namespace="local")
    reader = api.as_new_key("r", role="read", namespaces=["local"])
    writer = api.as_new_key("w", namespaces=["w", "local"])
    assert reader.get(memory["id"])["content"] == "shared note"
    assert reader.found("note") == reader.recalled("note") == ["shared note"]
    reader.refused(403, "POST", "memories", {"content": "x"})
    reader.refused(403, "DELETE", f"memories/{memory['id']}")
    reader.refused(
        403, "POST", "memories/feedback", {"target_id": memory["id"], "signal": "useful"}
    )
    for method, path in [
        ("GET", "keys"),
        ("GET", "profiles"),
        ("DELETE", "namespaces/w"),
        ("POST", "memories/vacuum"),
    ]:
        assert "admin" in writer.refused(403, method, path)


def test_a_read_covers_ones_own_and_the_shared_namespace_unless_it_names_others(api):
    for namespace in ("ann", "local", "team:a", "team:b", "bo"):
        api.store(namespace, namespace=namespace)
    ann = api.as_new_key("ann", namespaces=["ann", "local", "team:*"])
    assert set(ann.listed()) == set(ann.found("x")) == {"ann", "local"}
    assert set(ann.listed(namespace=["team:a", "ann"])) == {"team:a", "ann"}
    assert set(ann.found("x", namespace="*")) == {"ann", "local", "team:a", "team:b"}
    assert len(ann.ok("GET", "namespaces")["namespaces"]) == 4
    ann.refused(403, "GET", "memories", namespace=["*", "bo"])
    assert api.as_new_key("ann", namespaces=["ann"]).listed() == ["ann"]


def test_no_namespace_name_matches_another(api):
    names = ["john-doe", "john_doe", "john", "John", "john:work", "johnxdoe:a"]
    for name in names:
        api.store(name, namespace=name)
    for name in names:
        assert api.listed(namespace=name) == api.found("john", namespace=name) == [name]
    assert api.as_new_key("k", namespaces=["john:*"]).listed(namespace="*") == ["john:work"]
    assert api.as_new_key("k", namespaces=["john_*"]).found("john", namespace="*") == ["john_doe"]


def test_the_graph_never_shows_a_namespace_that_is_not_granted(api):
    first, last = api.store_all(["first", "last"], namespace="B")
    hidden = api.store("hidden", namespace="A")
    api.connect(first["id"], hidden["id"])
    api.connect(hidden["id"], last["id"], relationship_type="similar_to")
    b = api.as_new_key("B")
    assert b.ok("GET", f"memories/{first['id']}/related", depth=5)["related"] == []
    assert b.get(last["id"], include_connections=True)["connections"] == []
    assert (
        b.ok("GET", "connections")["total"]
        == b.ok("GET", "stats")["stats"]["total_connections"]
        == 0
    )
