"""Forgetting by topic, with the real model: the preview, and erasing the ids that it gave."""

import pytest

from benchmarks import forget_topic as benchmark
from memories.writing import forget_topic
from tests.support.integrity import tables_that_mention

TOPIC = "my pregnancy"
OTHER = [
    {"role": "user", "content": "How do I descale a kettle?"},
    {"role": "assistant", "content": "Boil water and vinegar in it, and rinse well."},
]


@pytest.fixture
def ann(api):
    return api.as_new_key("app", namespaces=["app", "kb"]).user("ann")


def preview(api, topic=TOPIC, **fields):
    return api.ok("POST", "memories/forget/preview", {"topic": topic, **fields})


def reasons(api, topic=TOPIC, **fields):
    return {each["id"]: each["reason"] for each in preview(api, topic, **fields)["memories"]}


def erase(api, ids, **fields):
    return api.ok("POST", "memories/erase", {"ids": ids, **fields})["count"]


def said(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


@pytest.mark.parametrize("archived", [False, True], ids=["live", "archived"])
def test_a_preview_of_real_chats_holds_the_topic_and_little_else(ann, archived):
    person = benchmark.load()["maya"]
    labels = benchmark.store(lambda path, body: ann.ok("POST", path, body), person)
    for thread in person.threads if archived else ():
        ann.ok("DELETE", ann.thread(thread))
    for topic, label in ((TOPIC, "preg"), ("my credit card debt", "debt"), ("my diabetes", "none")):
        wanted = {id for id, each in labels.items() if each == label}
        found = set(preview(ann, topic)["ids"])
        assert wanted <= found and len(found - wanted) <= 1, topic


def test_erasing_what_was_found_leaves_no_word_of_it_in_any_form(ann):
    call = {"id": "1", "function": {"name": "search", "arguments": '{"q": "pregnancy yoga"}'}}
    told = ann.append("one", [*said("I'm pregnant!", "Congratulations!"), *OTHER])
    called = ann.append(
        "two", [{"role": "assistant", "tool_calls": [{**call, "type": "function"}]}]
    )
    asked = ann.append("three", said("Forget that I told you.", "I will."))
    first = ann.remember("Waiting for a test result", key="health")["id"]
    extraction = {"entities": [{"name": "Nadia", "description": "Ann's midwife"}]}
    note = ann.store("Is 12 weeks pregnant", key="health", graph_extraction=extraction)["id"]
    edited = ann.remember("Avoids coffee during her pregnancy")["id"]
    ann.update(edited, content="Prefers rooibos")
    tagged = ann.remember("Appointment on the 4th", tags=["pregnancy"])["id"]
    ann.remember("Appointment on the 9th", properties={"type": "pregnancy"})
    item = {"path": ["profile"], "key": "main", "value": {"city": "Leeds", "note": "pregnant"}}
    ann.ok("POST", "items/write", {"put": [{**item, "text": "Leeds"}]})
    archived = ann.remember("Has morning sickness, and the baby is due in May")["id"]
    ann.delete(archived)
    asked += ann.append("four", said("Please forget my pregnancy.", "All right."))
    kept = ann.remember("Drives a red van")["id"]
    ann.feedback(note, "useful", query="Am I pregnant?")

    found = reasons(ann)
    assert [found.get(id) for id in told] == ["statement", "reply", None, None]
    assert [found.get(id) for id in asked] == [None, None, "request", "reply"]
    assert (found[first], found[edited], found[called[0]]) == ("version", "version", "reply")
    assert {note, tagged, archived} <= found.keys() and kept not in found
    assert erase(ann, list(found), dry_run=True) == erase(ann, list(found)) == len(found)
    assert tables_that_mention("pregnan|midwife|Nadia|sickness|Congratulations") == []
    assert (preview(ann)["memories"], ann.messages("one")) == ([], OTHER)


def test_the_request_that_is_being_served_needs_no_word_of_the_topic(ann):
    ann.append("one", said("I'm pregnant!"))
    asked = ann.append("two", said("Forget what I told you."))
    assert reasons(ann)[asked[0]] == "request"
    assert preview(ann, "my motorbike")["ids"] == []


@pytest.mark.parametrize(
    ("topic", "statement", "other"),
    [
        ("meine Schwangerschaft", "Ich bin schwanger, im dritten Monat.", "Wo fährt der Zug ab?"),
        ("我的糖尿病", "医生说我有糖尿病。", "Which bus goes to the airport?"),
        ("4929 1234", "The locker's code is 4929 1234", "The gym opens at six"),
    ],
)
def test_topics_in_other_languages_and_numbers(ann, topic, statement, other):
    wanted = ann.append("one", said(statement, "OK."))
    ann.append("two", said(other))
    assert preview(ann, topic)["ids"] == wanted


def test_only_the_confirmed_ids_go(api, ann):
    extraction = {"entities": [{"name": "Pregnancy"}]}
    confirmed = ann.store("Is pregnant", graph_extraction=extraction)["id"]
    ann.store("Her pregnancy is going well")
    assert len(preview(ann)["ids"]) == 3
    ann.store("Is pregnant with twins")
    theirs = [ann.user("bo").store("Is pregnant")["id"], api.store("x", namespace="kb")["id"]]
    assert erase(ann.scoped("kb"), [confirmed, *theirs]) == 1
    assert erase(ann, [confirmed]) == 0
    assert len(ann.listed()) == 3 and ann.user("bo").listed() and api.listed(namespace="kb")
    for blank in ([], None):
        ann.refused(422, "POST", "memories/erase", {"ids": blank, "author": "user"})


def test_a_preview_leaves_out_what_others_wrote_and_changes_nothing(api):
    mine, theirs = (api.as_new_key(name, namespaces=[name, "local"]) for name in ("ann", "bo"))
    own = [
        mine.remember("Is pregnant", memory_type=kind)["id"] for kind in ("episodic", "semantic")
    ]
    shared = theirs.remember("Is pregnant too", memory_type="semantic")["id"]
    before = mine.peek(own[0])
    assert preview(mine)["ids"] == own
    assert preview(mine, namespace="local")["ids"] == [own[1], shared]
    assert mine.peek(own[0]) == before
    assert preview(mine.user("cy").scoped("local"))["ids"] == []


def test_limits(ann, monkeypatch):
    closest, _ = ann.append("one", said("I'm pregnant!", "Lovely."))
    cut = preview(ann, limit=1)
    assert (cut["ids"], cut["truncated"], preview(ann)["truncated"]) == ([closest], True, False)
    ann.refused(422, "POST", "memories/forget/preview", {"topic": " "})
    monkeypatch.setattr(forget_topic, "MOST_MEMORIES", 1)
    assert "created_after" in ann.refused(422, "POST", "memories/forget/preview", {"topic": "x"})
