import json

import pytest


@pytest.fixture
def coder(api):
    return api.as_new_key("coder", namespaces=["coder", "local", "work:*"])


@pytest.fixture
def shop(coder):
    return coder.scoped("work:shop")


@pytest.fixture
def blog(coder):
    return coder.scoped("work:blog")


def test_every_write_that_names_no_namespace_goes_to_the_scope(coder, shop):
    coder.remember("Uses npm", key="tool", memory_type="semantic")
    shop.store("a", graph_extraction={"entities": [{"name": "b"}]})
    shop.store_all("c")
    shop.remember("d", memory_type="semantic", key="tool")
    shop.append("t", [{"role": "user", "content": "e"}])
    shop.ok("POST", "import", {"rows": [{"content": "f", "import_id": "1"}]})
    assert sorted(coder.listed(namespace="work:shop")) == list("abcdef")
    assert coder.listed() == ["Uses npm"]
    assert shop.remember("Likes tea", namespace="coder")["namespace"] == "coder"


def test_a_read_covers_the_scope_the_own_namespace_and_the_shared_one(coder, shop):
    for namespace in ("work:shop", "work:blog", "coder", "local"):
        coder.store(f"In {namespace}", namespace=namespace)
    expected = ["In coder", "In local", "In work:shop"]
    assert sorted(shop.recalled("In")) == sorted(shop.listed()) == expected
    assert shop.listed(namespace="work:blog") == ["In work:blog"]


def test_an_export_holds_the_scope_alone(coder, shop):
    for namespace in ("work:shop", "work:blog", "coder", "local"):
        coder.store("x", namespace=namespace)
    _, *memories = map(json.loads, shop.call("GET", "export").getvalue().splitlines())
    assert [memory["namespace"] for memory in memories] == ["work:shop"]


def test_projects_never_see_or_supersede_each_others_memories(coder, shop, blog):
    npm = shop.remember("Uses npm", key="tool", memory_type="semantic")["id"]
    pnpm = blog.remember("Uses pnpm", key="tool", memory_type="semantic")["id"]
    coder.connect(pnpm, npm)
    blog.refused(404, "POST", "memories/remember", {"content": "x", "supersedes": npm})
    for path in ("", "/history", "/related"):
        blog.refused(404, "GET", f"memories/{npm}{path}")
    assert blog.ok("GET", f"memories/{pnpm}/related")["related"] == []
    assert (shop.recalled("npm"), blog.recalled("npm")) == (["Uses npm"], ["Uses pnpm"])


def test_prune_and_erase_keep_to_the_scope(coder, shop):
    for namespace in ("work:shop", "coder", "local"):
        coder.store(namespace, namespace=namespace, key="k")
    prune = {"min_salience": 1, "dry_run": True}
    assert shop.ok("POST", "memories/prune", prune)["namespace"] == "work:shop"
    assert (
        shop.ok("POST", "memories/prune", {**prune, "namespace": "local"})["namespace"] == "local"
    )
    assert shop.ok("POST", "memories/erase", {"key": "k"})["count"] == 1
    assert sorted(shop.listed()) == ["coder", "local"]


@pytest.mark.parametrize(("scope", "status"), [("other", 403), ("work:*", 422), ("", 422)])
def test_a_scope_is_one_granted_namespace(coder, scope, status):
    assert coder.scoped(scope).refused(status, "GET", "memories").startswith("namespace:")


def test_a_prefix_covers_what_is_granted_of_it(api):
    for namespace in ("acme:a", "acme:b:1", "acme:c", "acme", "acme_x", "local"):
        api.store(namespace, namespace=namespace)
    key = api.as_new_key("ann", namespaces=["acme:a", "acme:b:*", "local"])
    for read in (key.listed, lambda **where: key.recalled("acme", **where)):
        assert sorted(read(namespace="acme:*")) == ["acme:a", "acme:b:1"]
        assert sorted(read(namespace=["acme:b:1*", "local"])) == ["acme:b:1", "local"]
    assert api.listed(namespace="acme_*") == ["acme_x"]
    key.refused(403, "GET", "memories", namespace="other:*")
    key.refused(422, "POST", "memories", {"content": "x", "namespace": "acme:b:*"})


def test_between_equals_the_scopes_own_comes_first(coder, shop):
    own = shop.store("Releases go out on Tuesdays", importance=0.3)
    coder.store("Releases go out on Tuesdays", importance=0.5, namespace="coder")
    found = shop.ok("POST", "memories/recall", {"query": "When do releases go out?"})
    assert found["results"][0]["id"] == own["id"]
