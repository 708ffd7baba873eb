import uuid

import pytest

from memories.models import Connection, Memory


def test_an_episode_is_private_and_a_fact_is_shared(api, clock):
    ann = api.as_new_key("ann", namespaces=["ann", "local"])
    episode = ann.remember("Met Bo")
    assert episode == {
        "id": episode["id"],
        "content": "Met Bo",
        "memory_type": "episodic",
        "tier": "long_term",
        "namespace": "ann",
        "salience": 0.3,
        "decay_factor": 0.02,
        "tags": [],
        "properties": {},
        "author": None,
        "thread_id": None,
        "created_at": clock.iso(),
    }
    fact = ann.remember("Bo is a vet", memory_type="semantic")
    assert (fact["namespace"], fact["salience"], fact["decay_factor"]) == ("local", 0.5, 0.005)
    assert ann.peek(fact["id"])["metadata"]["auto_forget"] is False


def test_what_is_given_beats_the_defaults_also_when_it_is_zero(api):
    memory = api.remember(
        "x", memory_type="semantic", salience=0, decay_factor=0, namespace="n", ttl=9
    )
    assert [memory[name] for name in ("salience", "decay_factor", "namespace", "tier")] == [
        0,
        0,
        "n",
        "short_term",
    ]


def test_a_retry_under_a_key_does_not_reset_values_to_the_defaults(api):
    api.remember("x", key="k", salience=0.9)
    assert api.remember("x", key="k")["salience"] == 0.9


@pytest.mark.parametrize("actor", ["acme", "support-bot"])
def test_a_key_with_one_namespace_writes_and_reads_there(api, actor):
    customer = api.as_new_key(actor, namespaces=["acme"])
    written = [customer.remember("A fact", memory_type="semantic"), customer.store("An event")]
    assert [memory["namespace"] for memory in written] == ["acme", "acme"]
    assert sorted(customer.recalled("fact")) == sorted(customer.listed()) == ["A fact", "An event"]


def test_a_key_with_no_namespace_of_its_own_is_told_to_name_one(api):
    bot = api.as_new_key("bot", namespaces=["acme:*"])
    assert "Name a namespace" in bot.refused(403, "POST", "memories/remember", {"content": "x"})
    assert "acme:*" in bot.refused(422, "POST", "memories/recall", {"query": "x"})
    assert "acme:*" in bot.refused(422, "GET", "stats")


@pytest.mark.parametrize("first", [{}, {"ttl": 60}, {"memory_type": "long_term"}])
def test_remembering_what_a_key_already_holds_keeps_it(api, clock, first):
    stored = api.store("Lives in Oslo", key="home", **first)
    assert api.remember("Lives in Oslo", key="home")["id"] == stored["id"]
    metadata = api.peek(stored["id"])["metadata"]
    assert (metadata["forgotten_at"], metadata["expires_at"]) == (None, None)


def test_a_flashbulb_that_a_key_already_holds_gets_its_protection(api, clock):
    api.store("The server room flooded", key="flood")
    again = api.store("The server room flooded", key="flood", arousal=0.9)
    assert (again["memory_type"], again["metadata"]["importance"]) == ("long_term", 0.9)
    assert again["metadata"]["flashbulb_until"] == clock.iso(days=30)


@pytest.mark.parametrize("by_key", [True, False])
@pytest.mark.parametrize(
    ("first", "second"),
    [("semantic", None), ("semantic", "episodic"), (None, "semantic"), ("semantic", "store")],
)
def test_a_new_value_goes_where_the_old_one_is_whatever_its_type(api, first, second, by_key):
    old = api.remember("Lives in Oslo", key="home", memory_type=first)
    fields = {"key": "home"} if by_key else {"supersedes": old["id"]}
    if second == "store":
        new = api.store("Lives in Bern", **fields)
    else:
        new = api.remember("Lives in Bern", memory_type=second, **fields)
        assert new["memory_type"] == (second or first)
    assert new["namespace"] == old["namespace"]
    assert api.recalled("Where do they live?") == ["Lives in Bern"]


def test_a_private_fact_is_not_shared_for_having_the_key_of_a_strangers(api):
    api.as_new_key("ann", namespaces=["ann", "local"]).remember(
        "Lives in Oslo", key="home", memory_type="semantic"
    )
    assert (
        api.as_new_key("bo", namespaces=["bo", "local"]).remember("Lives in Bern", key="home")[
            "namespace"
        ]
        == "bo"
    )
    assert api.listed(namespace="local") == ["Lives in Oslo"]


@pytest.mark.parametrize("digits", [8, 13, 36])
def test_a_source_is_annotated(api, digits):
    source = api.remember("The fact", memory_type="semantic")
    note = api.remember("A doubt", source_id=source["id"][:digits].upper())
    [connection] = api.get(note["id"], include_connections=True)["connections"]
    assert (connection["target_id"], connection["relationship_type"]) == (source["id"], "annotates")
    assert note["edge_id"] == str(Connection.objects.get().pk)


def test_a_write_that_annotates_what_it_supersedes_can_be_retried(api):
    fields = {"key": "job", "source_id": api.remember("Works at Acme", key="job")["id"]}
    assert api.remember("Works at Birch", **fields) == api.remember("Works at Birch", **fields)
    api.refused(404, "POST", "memories/remember", {"content": "Works at Cedar", **fields})


def test_a_prefix_is_looked_up_in_granted_namespaces_only(api):
    for n, namespace in enumerate(["ann", "bo"]):
        api.store("x", namespace=namespace)
        Memory.objects.filter(namespace=namespace).update(id=uuid.UUID(f"abcdef12{n:024}"))
    body = {"content": "note", "source_id": "abcdef12"}
    assert "More than one" in api.refused(422, "POST", "memories/remember", body)
    api.as_new_key("cy").refused(404, "POST", "memories/remember", body)
    assert "edge_id" in api.as_new_key("ann", namespaces=["ann", "local"]).ok(
        "POST", "memories/remember", body
    )


@pytest.mark.parametrize(
    ("status", "field", "value"),
    [
        (422, "memory_type", "long_term"),
        (422, "salience", 1.01),
        (422, "decay_factor", -1),
        (422, "embedding_model", "unknown"),
        (422, "importance", 0.5),
        (422, "source_id", "abcdef1"),
        (422, "source_id", "not-hex-at-all"),
        (404, "source_id", "abcdef12"),
    ],
)
def test_a_refusal_names_its_cause_and_stores_nothing(api, status, field, value):
    assert field in api.refused(status, "POST", "memories/remember", {"content": "x", field: value})
    assert not Memory.objects.exists()


def test_similar_memories_are_offered_for_superseding(api):
    api.store_all(["Dana works at Acme", "The soup needs salt"])
    api.store("Dana works at Acme", namespace="other")
    similar = api.remember("Dana works at Birch", include_similar=True)["similar"]
    assert [(each["content"], each["namespace"]) for each in similar] == [
        ("Dana works at Acme", "default")
    ]
