"""An action touches only what was shown and confirmed, and does so once."""

import pytest

from memories.admin import search
from memories.changes import selection
from memories.changes.selection import Selection
from memories.models import Memory, Namespace, Submission
from tasks import execution
from tasks.models import TaskRun
from tests.support.backoffice import ARCHIVE, MEMORIES, NAMESPACES, TASKS, Staff, page_of
from tests.support.backoffice import staff as staff
from tests.support.integrity import tables_that_mention
from tests.support.tasks import run_task, state_of


def contents():
    return sorted(Memory.objects.values_list("content", flat=True))


def test_a_second_click_on_a_ranked_search_erases_no_further_matches(api, staff, monkeypatch):
    monkeypatch.setattr(search, "BEST", 3)
    api.store_all([f"The cat naps in place {n}" for n in range(7)])
    question = staff.act_on_all("erase", f"{MEMORIES}?q=kitten+naps&match=semantic")
    for _ in "12":
        assert staff.submit(question).text.count("Deleted 3 memories for good.") == 1
    assert "Deleted 0 memories" in staff.submit(question, csrfmiddlewaretoken="another").text
    assert Memory.objects.count() == 4


@pytest.mark.parametrize("action", ["erase", "restore"])
def test_what_is_pruned_or_changed_while_the_question_is_open_is_left_alone(api, staff, action):
    older = api.store("Older, and pruned later", importance=0.1)
    first, changed = api.store_all(["First", "Changed"])
    for memory in (first, changed):
        api.delete(memory["id"])
    question = staff.act_on_all(action, ARCHIVE, listed=1)
    assert "2 memories" in question.text and "The list showed 1" in question.text
    api.ok("POST", "memories/prune", {"namespace": "default", "min_salience": 0.2})
    api.update(changed["id"], content="Edited", archived=True)
    assert "1 memory had changed or gone meanwhile" in staff.submit(question).text
    expected = ["pruned", {"erase": None, "restore": "live"}[action], "deleted"]
    assert [state_of(memory) for memory in (older, first, changed)] == expected


def test_a_ticked_row_that_has_left_the_archive_is_not_erased(api, staff):
    memory = api.store("Back again")
    assert "restored or deleted meanwhile" in staff.act("erase", [memory], ARCHIVE).text


def test_an_answer_counts_only_for_its_own_question_and_for_a_day(clock, api, staff):
    api.store("Stays")
    question = staff.act_on_all("archive")
    assert "out of date" in staff.submit(question, action="erase").text
    clock.advance(hours=25)
    assert "out of date" in staff.submit(question).text
    assert api.listed() == ["Stays"]


def test_erasing_a_namespace_spares_what_arrives_after_the_question(api, staff):
    api.store_all(["One", "Two"], namespace="acme")
    question = staff.get(f"{NAMESPACES}{Namespace.objects.get().id}/erase/")
    api.store("Just in", namespace="acme")
    assert "Erased 2 memories from acme. It stays" in staff.submit(question, name="acme").text
    assert api.listed(namespace="acme") == ["Just in"]


def test_a_double_click_on_save_stores_once_and_a_new_form_stores_again(staff):
    form = staff.get(f"{MEMORIES}add/")
    first, second = (staff.submit(form, content="Once") for _ in "12")
    assert first.response.redirect_chain == second.response.redirect_chain
    assert "Stored." in second.text and contents() == ["Once"]
    staff.submit(form, content="Other")
    staff.fill(f"{MEMORIES}add/", content="Once")
    assert contents() == ["Once", "Once", "Other"]


def test_forms_are_not_remembered_for_ever(clock, staff):
    for content in ("One", "Two"):
        clock.advance(days=2)
        staff.fill(f"{MEMORIES}add/", content=content)
    assert Submission.objects.count() == 1


@pytest.mark.parametrize("task", ["cleanup_archived", "active_forgetting"])
def test_run_now_shows_what_would_go_and_takes_no_more(clock, api, settings, task):
    settings.REMEM_FORGETTING_HARD_DELETE = True

    def store(content, **fields):
        memory = api.store(content, **fields)
        if task == "cleanup_archived":
            api.delete(memory["id"])
        return memory

    store("Due", graph_extraction={"entities": [{"name": "Oslo", "entity_type": "city"}]})
    rescued = store("Rescued")
    clock.advance(days=30, hours=-1)
    store("Due an hour later" if task == "cleanup_archived" else "Weak", health=8)
    clock.advance(hours=2)
    staff = Staff()
    question = staff.post(f"{TASKS}{task}/run/")
    assert "and delete 3 memories for good?" in question.text
    assert sorted(question.listed) == ["Due", "Oslo", "Rescued"] and not TaskRun.objects.exists()
    assert api.ok("GET", f"tasks/{task}/preview") == {"task": task, "count": 3, "for_good": True}
    api.update(rescued["id"], pinned=True)
    staff.submit(question)
    clock.advance(days=31)
    execution.execute(str(TaskRun.objects.get().id))
    run = TaskRun.objects.get()
    assert (run.status, run.count, run.only, len(contents())) == ("succeeded", 2, None, 2)
    assert run_task(api, task)["count"] == 1 and contents() == ["Rescued"]


def test_forgetting_that_only_archives_says_so(api, staff, settings):
    settings.REMEM_FORGETTING_HARD_DELETE = False
    api.store("Spent", health=0)
    assert "and archive 1 memory?" in staff.post(f"{TASKS}active_forgetting/run/").text
    assert "have a preview" in api.refused(422, "GET", "tasks/expire_short_term/preview")


def store_secret(api, word):
    entities = [{"name": "Vault", "description": f"opens with {word}"}, {"name": f"{word} ring"}]
    return api.store(f"The code is {word}", key="code", graph_extraction={"entities": entities})


@pytest.mark.parametrize("door", ["page", "rest"])
def test_a_fact_goes_with_its_earlier_values_and_the_question_counts_them(api, staff, door):
    api.delete(store_secret(api, "zqfirst")["id"])
    replaced = store_secret(api, "zqsecond")
    current = api.store("The code has changed", key="code")
    other = api.store("The vault is grey", graph_extraction={"entities": [{"name": "Vault"}]})
    api.store("The same key elsewhere", key="code", namespace="acme")
    api.feedback(replaced["id"], "useful", query="Is zqsecond the code?")
    for memory in (current, other):
        api.feedback(memory["id"], "wrong", query="Does zqfirst still work?")
    if door == "rest":
        assert "hard=true" in api.refused(
            422, "DELETE", f"memories/{current['id']}", earlier_values=True
        )
        api.delete(current["id"], hard=True, earlier_values=True)
    else:
        question = staff.act("erase", [current], f"{MEMORIES}?q=zqsecond")
        assert "Delete 5 memories for good?" in question.text and len(question.listed) == 5
        assert "Earlier values of the same facts: 2" in question.text
        assert "Deleted 5 memories for good." in staff.submit(question).text
    assert contents() == ["The same key elsewhere", "The vault is grey", "Vault"]
    assert tables_that_mention("zqfirst|zqsecond") == []


def test_erasing_an_earlier_value_leaves_the_later_ones(api, staff):
    _, middle, _ = (api.store(city, key="city") for city in ("Porto", "Faro", "Braga"))
    assert "Deleted 2 memories" in staff.fill(f"{page_of(middle)}delete/").text
    assert contents() == ["Braga"]


def test_a_dependant_that_was_not_shown_stays(api, staff):
    mentions = {"graph_extraction": {"entities": [{"name": "Oslo"}]}}
    doomed, other = api.store_all(["Goes", "Went meanwhile"], **mentions)
    question = staff.get(f"{page_of(doomed)}delete/")
    api.delete(other["id"], hard=True)
    assert "Deleted 1 memory for good." in staff.submit(question).text
    assert contents() == ["Oslo"]


def test_the_count_is_exact_across_batches(api, staff, monkeypatch):
    monkeypatch.setattr(selection, "BATCH", 2)
    entity = {"entities": [{"name": "Oslo", "description": "A city"}]}
    for n in range(3):
        api.store_all([f"Old {n}", f"New {n}"], key=f"k{n}", graph_extraction=entity)
    api.store("Older still", key="k0", created_at="2020-01-01")
    question = staff.act_on_all("erase", f"{MEMORIES}?q=New&match=text")
    assert "Delete 8 memories for good?" in question.text
    assert "Deleted 8 memories for good." in staff.submit(question).text and not contents()


def test_a_large_selection_fits_a_form():
    many = Selection(7, list(range(1, 200_000, 2)), [4, 10])
    assert len(many.packed()) < 1_000 and Selection.unpacked(many.packed()) == many
