from django.db import connection

from memories.models import Entry, Namespace, Passage, Posting, TokenVectors


def tables_that_mention(text):
    with connection.cursor() as cursor:
        found = []
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT FROM "{table}" AS r WHERE r::text ILIKE %s', [f"%{text}%"])
            found += [table] if cursor.rowcount else []
        return found


def test_a_hard_delete_leaves_the_text_nowhere(api):
    other = api.store("bystander")
    extraction = {"entities": [{"name": "Zanzibar", "description": "zanzibar plans"}]}
    memory = api.store(
        "Trip to Zanzibar", tags=["zanzibar"], key="zanzibar", graph_extraction=extraction
    )
    api.connect(other["id"], memory["id"])
    api.update(memory["id"], content="Zanzibar is off", properties={"place": "Zanzibar"})
    api.feedback(memory["id"], "useful", query="What about Zanzibar?")
    api.recall("zanzibar")
    assert len(tables_that_mention("zanzibar")) == 3

    api.delete(memory["id"], hard=True)
    assert tables_that_mention("zanzibar") == []
    assert tables_that_mention(memory["id"]) == ["remem_event"]
    [event] = api.history(memory["id"])
    assert (event["type"], event["old"]) == ("deleted", None)
    api.refused(404, "GET", f"memories/{memory['id']}", include_archived=True)
    api.refused(404, "POST", f"memories/{memory['id']}/restore")

    api.delete(other["id"])
    api.delete(other["id"], hard=True)
    assert not any(model.objects.exists() for model in (Entry, Passage, Posting, TokenVectors))
    assert list(Namespace.objects.values_list("entries", "terms")) == [(0, 0)]


def test_an_entity_stays_while_another_memory_references_it(api):
    first, second = api.store_all("ab", graph_extraction={"entities": [{"name": "Lisbon"}]})
    api.delete(second["id"])
    api.delete(first["id"], hard=True)
    assert api.listed() == ["Lisbon"]
    api.delete(second["id"], hard=True)
    assert api.listed() == []


def test_erasing_a_namespace_takes_what_its_dry_run_counted(api, monkeypatch):
    monkeypatch.setattr("memories.change.BATCH", 100)
    archived, *_ = api.store_all([f"secret {n}" for n in range(246)], namespace="A")
    api.store_all(["secret v1", "secret v2"], key="k", namespace="A")
    api.store("secret", namespace="A", graph_extraction={"entities": [{"name": "secret"}]})
    api.delete(archived["id"])
    api.store_all("vwxyz", namespace="B")

    assert api.ok("DELETE", "namespaces/A", dry_run=True)["count"] == 250
    assert api.ok("DELETE", "namespaces/A") == {"namespace": "A", "count": 250, "dry_run": False}
    assert tables_that_mention("secret") == []
    assert api.ok("GET", "namespaces")["namespaces"] == [
        {"name": "B", "count": 5, "superseded": 0, "archived": 0}
    ]
