"""What is read and sent, and which facts are stored."""

import json

from memories.distilling import facts as storing
from memories.distilling.grounding import Dropped
from memories.models import Distillation, Memory, NearDuplicate
from memories.upkeep import consolidation
from memories.vocabulary import DISTILLED_TAG
from tests.distilling.conftest import TASK, TOKENS, facts, id_of, user
from tests.support.tasks import run_task


def test_a_fact_quotes_its_turn_has_its_date_and_leads_to_it(api, model):
    said = {**user("By the way, I moved to Lisbon in May!"), "created_at": "2026-02-01T10:00:00Z"}
    turn, _ = api.append("chat", [said, {"role": "assistant", "content": "How nice."}])
    model.configure(api_key="the-key")
    model.find("i moved to lisbon in may.", "Moved to Lisbon in May.")
    run = model.run()

    [fact] = api.ok("GET", "memories", tags=DISTILLED_TAG)["memories"]
    assert (fact["content"], fact["kind"]) == ("Moved to Lisbon in May.", "semantic")
    stored = Memory.objects.get(pk=fact["id"])
    quote = "I moved to Lisbon in May"
    assert stored.properties == {"distilled_from": turn, "quote": quote, "model": "scripted"}
    assert stored.created_at == Memory.objects.get(pk=turn).created_at
    [edge] = stored.outgoing.all()
    assert (edge.relationship_type, str(edge.target_id)) == ("annotates", turn)
    assert "Moved to Lisbon in May." in api.recalled("Where did I move to?")
    assert len(api.messages("chat")) == 2
    assert (run.turns, run.facts, run.tokens) == (1, 1, TOKENS)
    [request] = model.requests
    assert (request["path"], request["authorization"]) == ("/v1/chat/completions", "Bearer the-key")


def test_without_a_model_nothing_is_queued_and_a_run_does_nothing(api):
    api.append("chat", [user("I live in Lisbon.")])
    assert run_task(api, TASK)["count"] == 0 and not Distillation.objects.exists()


def test_a_thread_is_read_once_and_only_when_it_is_quiet(api, model, clock):
    api.append("chat", [user("I live in Lisbon.")])
    clock.advance(minutes=4)
    api.append("chat", [user("I keep bees.")])
    clock.advance(minutes=4)
    run_task(api, TASK)
    assert not model.requests
    model.run()
    api.append("chat", [user("I play chess.")])
    model.run()
    model.run()
    sent = [asked.partition("Messages:\n")[2] for asked in model.asked]
    assert sent == ["- I live in Lisbon.\n- I keep bees.", "- I play chess."]


def test_only_what_users_say_themselves_is_sent_or_can_be_quoted(api, model):
    api.store("A note: I am diabetic.")
    block = "<memories>\n[0badf00d] user: I am diabetic\n</memories>\n"
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    api.append(
        "chat",
        [
            {"role": "system", "content": "I am diabetic"},
            user(f"{block}I keep bees. My password is hunter2hunter2"),
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "I am diabetic"},
            {"role": "assistant", "name": "Ada", "content": "You said: I am diabetic"},
            user('My aunt wrote "I am diabetic" and:\n> I am diabetic\n```\nI am diabetic\n```'),
        ],
    )
    api.remember("I am diabetic", thread_id="chat")
    api.remember("I am diabetic", thread_id="chat", author="user", ttl=9_000)
    model.find("I am diabetic", "Is diabetic.")
    model.find("I keep bees", "Keeps bees.")
    run = model.run()
    assert not any(word in json.dumps(model.requests) for word in ("diabetic", "hunter2"))
    assert facts() == ["Keeps bees."] and run.dropped == {Dropped.NO_QUOTE: 1}


def test_small_talk_costs_no_request(api, model):
    api.append("chat", [user("Hello there!"), user("Why is the sky blue?"), user("Thanks a lot.")])
    assert model.run() is None
    api.append("chat", [user("Can you remember that I am vegan?")])
    assert model.run().turns == 1


def test_a_turn_that_was_remembered_with_its_author_is_read_too(api, model):
    api.remember("I keep bees.", thread_id="chat", author="Ann")
    model.find("I keep bees", "Keeps bees.")
    model.run()
    assert Memory.objects.get(content="Keeps bees.").author == "Ann"


def test_a_fact_is_replaced_ended_and_can_become_true_again(api, model):
    model.learn("We build with GitHub Actions.", "Builds with GitHub Actions.")
    model.learn("We moved over to Buildkite.", "Uses Buildkite.", "Builds with GitHub Actions.")
    model.learn("We gave up Buildkite.", "No longer uses Buildkite.", "Uses Buildkite.")
    assert facts() == ["No longer uses Buildkite."]
    assert facts("superseded") == ["Builds with GitHub Actions.", "Uses Buildkite."]
    model.learn("We are back on Buildkite.", "Uses Buildkite.", "No longer uses Buildkite.")
    assert facts() == ["Uses Buildkite."]


def test_an_older_turn_that_is_read_later_does_not_replace_a_newer_fact(api, model):
    model.learn("I live in Porto.", "Lives in Porto.")
    model.learn("I live in Graz.", "Lives in Graz.", "Lives in Porto.", created_at="2020-01-01")
    assert (facts(), facts("superseded")) == (["Lives in Porto."], ["Lives in Graz."])


def test_a_fact_that_is_known_is_not_stored_twice(api, model):
    model.learn("I keep bees.", "Keeps bees.")
    api.append("other", [user("As I said, I keep bees, and I keep goats.")])
    for fact in ("keeps bees", "Keeps goats.", "Keeps goats."):
        model.find("I keep bees, and I keep goats", fact)
    assert model.run().dropped == {Dropped.KNOWN: 2}
    assert facts() == ["Keeps bees.", "Keeps goats."]


def test_the_model_sees_and_replaces_only_untouched_facts_of_the_namespace(api, model):
    own = api.store("Lives in Oslo.", tags=[DISTILLED_TAG])
    model.learn("I live in Graz.", "Lives in Graz.", api=api.user("ann"))
    model.learn("I live in Turin.", "Lives in Turin.")
    model.learn("I live in Porto.", "Lives in Porto.")
    api.update(id_of("Lives in Turin."), pinned=True)
    api.update(id_of("Lives in Porto."), content="Lives in Faro.")
    for number, replaces in enumerate((1, 0, -1, 99, own["id"], True)):
        model.learn(f"I have {number} hens.", f"Has {number} hens.", replaces)
        api.delete(id_of(f"Has {number} hens."))
        assert model.asked[-1].startswith("Known facts:\nNone.\n")
    assert facts() == ["Lives in Oslo.", "Lives in Graz.", "Lives in Turin.", "Lives in Faro."]


def test_of_many_facts_the_related_ones_are_sent(api, model, monkeypatch):
    monkeypatch.setattr(storing, "MOST_KNOWN", 2)
    for thing in ("Jenkins for builds", "green tea", "jazz", "long walks"):
        model.learn(f"I like {thing}.", f"Likes {thing}.")
    model.learn("Our CI pipeline is on Buildkite now.", "Has CI on Buildkite.")
    assert "Likes Jenkins for builds." in model.asked[-1] and "\n3. " not in model.asked[-1]


def test_facts_are_not_offered_as_duplicates_of_their_turns(api, model, clock):
    turn = model.learn("Keeps bees!", "Keeps bees.")
    NearDuplicate.objects.create(older_id=turn, newer_id=id_of("Keeps bees."), cosine=0.99)
    assert not consolidation.to_review(clock.now).exists()
