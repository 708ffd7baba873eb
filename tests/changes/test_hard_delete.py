import pytest
from django.db import connection

from memories.models import Connection, Entry, Namespace, Passage, PostingList, TokenVectors
from tests.support.integrity import tables_that_mention
from tests.support.mock_embedder import MockEmbedder
from tests.support.tasks import run_directly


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
    assert len(tables_that_mention("zanzibar")) == 4

    api.delete(memory["id"], hard=True)
    assert tables_that_mention("zanzibar") == []
    assert tables_that_mention(memory["id"]) == ["remem_event", "remem_recall"]
    [event] = api.history(memory["id"])
    assert (event["type"], event["old"]) == ("deleted", None)
    api.refused(404, "GET", f"memories/{memory['id']}", include_archived=True)
    api.refused(404, "POST", f"memories/{memory['id']}/restore")

    api.delete(other["id"])
    api.delete(other["id"], hard=True)
    assert not any(model.objects.exists() for model in (Entry, Passage, PostingList, TokenVectors))
    assert list(Namespace.objects.values_list("entries", "terms")) == [(0, 0)]


def test_an_entity_stays_while_another_memory_references_it(api):
    first, second = api.store_all("ab", graph_extraction={"entities": [{"name": "Lisbon"}]})
    api.delete(second["id"])
    api.delete(first["id"], hard=True)
    assert api.listed() == ["Lisbon"]
    api.delete(second["id"], hard=True)
    assert api.listed() == []


def test_erasing_a_namespace_takes_what_its_dry_run_counted(api, monkeypatch):
    monkeypatch.setattr("memories.changes.change.BATCH", 100)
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


@pytest.mark.parametrize("whole_namespace", [False, True])
def test_the_planners_statistics_hold_no_text(api, whole_namespace):
    word = "Zanzibar"
    labels = dict.fromkeys(("source", "author", "thread_id"), word)
    memories = [
        api.store(
            f"{word} {number}",
            key=f"{word} {number}",
            tags=[word],
            properties={word: word},
            graph_extraction={"entities": [{"name": f"{word} {number}", "description": word}]},
            **labels,
        )
        for number in range(3)
    ]
    for memory in memories:
        api.update(memory["id"], content=f"{word} again")
        api.feedback(memory["id"], "useful", query=memory["content"])
    api_tables = ", ".join(connection.introspection.table_names())
    connection.connection.execute(f"ANALYZE {api_tables}")
    assert "pg_stats" in tables_that_mention("short_term")

    if whole_namespace:
        api.ok("DELETE", "namespaces/default")
    else:
        for memory in memories:
            api.delete(memory["id"], hard=True)
    assert tables_that_mention(word) == []


def mentioning(api, text, description):
    entity = {"name": "Vault", "description": description}
    return api.store(text, graph_extraction={"entities": [entity]})["id"]


def vault(api):
    return api.listed(tags="__entity__")


@pytest.mark.parametrize("recorded", [True, False], ids=["now", "by release 0.1.0"])
def test_an_entity_that_stays_loses_what_only_the_erased_memory_said_of_it(api, recorded):
    first = mentioning(api, "a", "opens with quokka")
    mentioning(api, "b", "")
    if not recorded:
        Connection.objects.update(description=None)
    [entity] = api.ok("GET", "memories", tags="__entity__")["memories"]
    api.update(entity["id"], content="The vault: opens with quokka")
    api.delete(first, hard=True)
    assert (vault(api), tables_that_mention("quokka")) == (["The vault"], [])
    assert api.found("quokka", search_type="keyword") == []


def test_an_entity_keeps_or_takes_the_description_that_another_memory_gave(api):
    first, second, _ = (mentioning(api, "a", text) for text in ("in Oslo", "in Oslo", "steel"))
    api.delete(first, hard=True)
    assert vault(api) == ["Vault: in Oslo"]
    api.delete(second, hard=True)
    assert vault(api) == ["Vault: steel"]


def test_erasing_does_not_need_the_embedder(api, settings):
    with MockEmbedder() as mock:
        settings.REMEM_EMBEDDING_MODELS = [mock.config()]
        first, _ = mentioning(api, "a", "opens with quokka"), mentioning(api, "b", "")
        with mock.down():
            api.delete(first, hard=True)
        assert api.found("vault") and vault(api) == ["Vault"]


def test_a_question_that_quotes_the_erased_memory_goes_and_its_lesson_stays(api):
    secret, other = api.store_all(["The code is quokka", "The code changes monthly"])
    question = "Is the code quokka?"
    api.feedback(secret["id"], "not_useful", query=question)
    api.feedback(other["id"], "useful", query=question)
    api.delete(secret["id"], hard=True)
    assert tables_that_mention("quokka") == []
    assert api.recall(question, explain=True)["results"][0]["explain"]["factors"]["feedback"] > 1


@pytest.mark.parametrize("judged_in", ["default", "local", "handbook"])
def test_an_erased_message_leaves_the_feedback_that_asked_the_same(api, judged_in):
    asked = "Is quokka fever catching?"
    other = api.store("Most fevers pass in a week", namespace=judged_in)
    api.feedback(other["id"], "useful", query=asked)
    api.feedback(other["id"], "useful", query="How long do fevers last?")
    [id] = api.append("t", [{"role": "user", "content": asked}])
    api.delete(id, hard=True)
    assert tables_that_mention("quokka") == []
    assert tables_that_mention("How long") == ["remem_question"]


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("Hello! Is quokka fever catching? Thanks.", "is quokka fever catching"),
        ("Quokka fever", "What helps against quokka fever?"),
        ("I think I caught quokka fever in Perth today", "Why have I caught quokka fever in May?"),
        ("我得了短尾袋鼠热，怎么办", "短尾袋鼠热怎么治"),
    ],
)
def test_a_question_that_quotes_a_part_of_an_erased_memory_is_blanked(api, said, asked):
    api.feedback(api.store("Most fevers pass in a week")["id"], "useful", query=asked)
    api.delete(api.store(said)["id"], hard=True)
    assert tables_that_mention("quokka|短尾") == []


def test_erasing_leaves_alone_the_same_question_of_another_tenant(api):
    ann, bo = api.as_new_key("ann"), api.as_new_key("bo")
    bo.feedback(bo.store("Nine to five")["id"], "useful", query="When are you open?")
    ann.delete(ann.store("When are you open?")["id"], hard=True)
    assert tables_that_mention("are you open") == ["remem_question"]


def test_an_imported_entity_keeps_its_description_when_a_mention_is_erased(api):
    api.ok("POST", "import", {"entities": [{"name": "Vault", "description": "in Oslo"}]})
    api.delete(mentioning(api, "a", "in Oslo"), hard=True)
    assert vault(api) == ["Vault: in Oslo"]


def test_clean_up_spares_an_entity_that_is_in_use(api, clock):
    entities = [{"name": "Vault"}, {"name": "Cellar"}]
    api.delete(api.store("a", graph_extraction={"entities": entities})["id"])
    clock.advance(days=31)
    assert api.found("Vault", search_type="keyword") == ["Vault"]
    run_directly("cleanup_archived")
    assert vault(api) == ["Vault"]
