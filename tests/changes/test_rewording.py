"""What follows from a change of text: for feedback, and for the rest of a message."""

import json

import pytest

from memories.access import Caller
from memories.models import Memory
from memories.upkeep import consolidation
from tests.support.integrity import tables_that_mention

QUESTION = "What is the limit?"


def feedback_factor(api):
    [result] = api.recall(QUESTION, explain=True, limit=1)["results"]
    return result["explain"]["factors"]["feedback"]


def beta(api, id):
    return api.ok("GET", f"profiles/global/memories/{id}")["beta"]


def merge(clock, survivor_id, twin_id):
    pair = [Memory.objects.get(pk=id) for id in (survivor_id, twin_id)]
    consolidation.merge(*pair, by=Caller.operator("admin"), now=clock.now)


@pytest.mark.parametrize("signal", ["wrong", "correction", "not_useful"])
def test_blame_stays_with_the_wording_that_earned_it(api, clock, signal):
    id = api.store("The limit is 100")["id"]
    api.feedback(id, signal, query=QUESTION)
    blamed = feedback_factor(api), beta(api, id)
    assert blamed[0] < 1

    clock.advance(seconds=1)
    api.update(id, tags=["limits"])
    assert (feedback_factor(api), beta(api, id)) == blamed

    clock.advance(seconds=1)
    api.update(id, content="The limit is 500")
    assert (feedback_factor(api), beta(api, id)) == (1, 1)

    clock.advance(seconds=1)
    api.update(id, content="The limit is 100.")
    assert feedback_factor(api) < 1 and beta(api, id) == blamed[1]


def test_taking_back_a_mark_on_an_earlier_wording_takes_nothing_twice(api):
    id = api.store("The limit is 100")["id"]
    api.feedback(id, "wrong")
    api.update(id, content="The limit is 500")
    api.ok("DELETE", f"memories/{id}/feedback/{Memory.objects.get().feedback.get().pk}")
    assert beta(api, id) == 1


def test_a_merge_passes_on_blame_only_to_the_same_wording(api, clock):
    wrong, right = (api.store(f"The limit is {n}")["id"] for n in (100, 500))
    api.feedback(wrong, "wrong", query=QUESTION)
    merge(clock, right, wrong)
    assert (feedback_factor(api), beta(api, right)) == (1, 1)

    twin = api.store("the limit is 500.")["id"]
    api.feedback(twin, "wrong", query=QUESTION)
    merge(clock, right, twin)
    assert feedback_factor(api) < 1 and beta(api, right) == 2


def calls(arguments):
    function = {"name": "login", "arguments": json.dumps(arguments)}
    return [{"id": "call_login", "type": "function", "function": function}]


@pytest.mark.parametrize(
    ("secret", "held", "left"),
    [
        ("Tulip42x", "Tulip42x", "[removed]"),
        ("swordfishing", "mysql -pswordfishing shop", "mysql -[removed] shop"),
        ("Tu;lip(42x", "postgres://app:Tu;lip(42x@db", "postgres://app:[removed]@db"),
        ("482193", 482193, "[removed]"),
        ("Tulip42x", ["密码是Tulip42x。"], ["密码是[removed]。"]),
    ],
)
def test_what_an_edit_takes_out_of_a_message_leaves_its_tool_calls(api, secret, held, left):
    said = f"I will login as admin with the password {secret}."
    arguments = {"user": "admin", "password": held, "port": 5432}
    [id] = api.append("t", [{"role": "assistant", "content": said, "tool_calls": calls(arguments)}])
    api.append("t", [{"role": "tool", "tool_call_id": "call_login", "content": "Done"}])

    api.update(id, content="I will sign in as admin.")
    [call] = api.messages("t")[0]["tool_calls"]
    assert (call["id"], call["function"]["name"]) == ("call_login", "login")
    assert json.loads(call["function"]["arguments"]) == {**arguments, "password": left}


def test_it_also_leaves_thinking_and_the_questions_that_quote_the_message(api):
    said = "The password is Tulip42x, so I will use that."
    parts = [
        {"type": "thinking", "thinking": "Tulip42x should do.", "signature": "c2ln"},
        {"type": "text", "text": said},
        {"type": "tool_use", "id": "u1", "name": "run", "input": {"env": {"name": "Tulip42x"}}},
    ]
    [id] = api.append("t", [{"role": "assistant", "content": parts, "reasoning": "Tulip42x?"}])
    api.feedback(api.store("A note")["id"], "useful", query=said)
    api.update(id, content="I will use the password.")
    assert tables_that_mention("Tulip42x") == []
    stored = json.loads(Memory.objects.get(pk=id).message)
    assert [part["type"] for part in stored["content"]] == ["text", "tool_use"]


def test_an_edit_leaves_an_attached_file_whole(api):
    file = {"type": "file", "file": {"file_data": "data:application/pdf;base64,JVBERi0="}}
    parts = [{"type": "text", "text": "The data of my application, as a file"}, file]
    [id] = api.append("t", [{"role": "user", "content": parts}])
    api.update(id, content="Here it is")
    assert api.messages("t")[0]["content"] == [{"type": "text", "text": "Here it is"}, file]


def test_a_message_of_many_parts_is_edited_into_one(api):
    parts = [{"type": "text", "text": "a"}, *[{"type": "text", "text": "."}] * 11_999]
    [id] = api.append("t", [{"role": "user", "content": parts}])
    api.update(id, content="Short")
    assert api.messages("t")[0]["content"] == [{"type": "text", "text": "Short"}]
