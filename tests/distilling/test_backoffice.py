"""The page of facts, undoing a run, and reading earlier conversations."""

from django.db import connection

from memories.models import DistilRun
from tests.distilling.conftest import TOKENS, facts, id_of, user
from tests.support import integrity
from tests.support.backoffice import RUNS, Staff
from tests.support.backoffice import staff as staff

FACTS, DISTIL_RUNS = "/admin/distilled/", "/admin/memories/distilrun/"
EARLIER = f"{FACTS}earlier/"


def undo_page(run):
    return f"{DISTIL_RUNS}{run.id}/undo/"


def last_run():
    return DistilRun.objects.latest("at")


def test_each_fact_stands_beside_its_quote_and_each_run_has_its_tokens(api, model, staff):
    model.learn("I keep bees <script> here.", "Keeps bees <script>")
    model.learn("I play chess.", "Plays chess.")
    page = staff.get(FACTS)
    assert page.listed == ["Plays chess.", "Keeps bees <script>"]
    assert "I keep bees <script> here" in page.text and "bees <script>" not in page.html
    assert f"{2 * TOKENS:,} of 1,000,000" in page.text
    assert staff.get(FACTS, run=last_run().id).listed == ["Plays chess."]
    assert staff.get(FACTS, q="here").listed == ["Keeps bees <script>"]
    assert staff.get(FACTS, run="nonsense").status < 500
    assert f"scripted 1 {TOKENS} 1" in staff.get(DISTIL_RUNS).text
    assert "Facts stored 1" in staff.get(f"{RUNS}{last_run().id}/").text


def test_without_a_model_the_page_says_how_to_set_one(api, staff):
    api.append("chat", [user("I keep bees.")])
    assert "No model is set" in staff.get(FACTS).text
    assert "No model is set" in staff.get(EARLIER).text


def test_an_undo_takes_a_runs_facts_and_brings_back_what_they_replaced(api, model, staff):
    model.learn("I live in Graz.", "Lives in Graz.")
    api.append("chat", [user("I moved to Porto."), user("I keep bees.")])
    model.find("I moved to Porto", "Lives in Porto.", "Lives in Graz.")
    model.find("I keep bees", "Keeps bees.")
    run = model.run()
    api.update(id_of("Keeps bees."), pinned=True)

    assert "archived 1 fact" in staff.fill(undo_page(run)).text
    assert facts() == ["Lives in Graz.", "Keeps bees."]
    assert "Lives in Graz." in api.recalled("Graz") and not integrity.faults(connection.connection)
    assert model.run() is None

    staff.fill(EARLIER)
    model.find("I moved to Porto", "Lives in Porto.", "Lives in Graz.")
    model.run()
    assert facts() == ["Keeps bees.", "Lives in Porto."] and "- I keep" not in model.asked[-1]


def test_undoing_an_older_run_leaves_the_latest_value(api, model, staff):
    model.learn("I live in Graz.", "Lives in Graz.")
    model.learn("I moved to Porto.", "Lives in Porto.", "Lives in Graz.")
    middle = last_run()
    model.learn("I moved to Turin.", "Lives in Turin.", "Lives in Porto.")
    staff.fill(undo_page(middle))
    assert (facts(), facts("superseded")) == (["Lives in Turin."], ["Lives in Graz."])
    staff.fill(undo_page(last_run()))
    assert facts() == ["Lives in Graz."]


def test_earlier_threads_are_read_only_on_request_after_an_estimate(api, model, staff, settings):
    llm, settings.REMEM_LLM = settings.REMEM_LLM, None
    api.append("chat", [user("I keep bees."), {"role": "assistant", "content": "Nice."}])
    api.append("chat", [user("I keep goats.")], namespace="farm")
    settings.REMEM_LLM = llm
    api.append("chat", [user("I play chess.")])
    model.run()
    assert len(model.asked) == 1 and "keep" not in model.asked[0]

    assert "read 2 earlier conversations" in staff.get(EARLIER).text
    question = staff.get(EARLIER, namespace="farm")
    assert "Turns 1 Tokens About" in question.text and model.run() is None
    staff.submit(question)
    api.append("new", [user("I play go.")])
    model.run()
    assert [asked.rpartition("- ")[2] for asked in model.asked[1:]] == [
        "I play go.",
        "I keep goats.",
    ]

    staff.fill(EARLIER)
    assert "no earlier conversation" in staff.get(EARLIER).text
    assert "Took 1 earlier turn out" in staff.post(f"{FACTS}withdraw/").text
    assert model.run() is None


def test_looking_gives_no_right_to_undo_or_to_spend(api, model):
    model.learn("I keep bees.", "Keeps bees.")
    reader, stranger = Staff(["view_memory"]), Staff(["view_task"], name="stranger")
    assert reader.get(FACTS).listed == ["Keeps bees."]
    assert "Undo" not in reader.get(DISTIL_RUNS).text
    for path in (undo_page(last_run()), EARLIER, f"{FACTS}withdraw/"):
        assert reader.post(path).status == 403
    assert stranger.get(FACTS).status == stranger.get(DISTIL_RUNS).status == 403
