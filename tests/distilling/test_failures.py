"""An endpoint that fails loses nothing and doubles nothing, and the cap bounds what it costs."""

import json
import threading

import pytest

from memories.distilling import endpoint
from memories.models import DistilRun
from tests.distilling.conftest import TOKENS, completion, facts, user
from tests.support.server import free_port

FACT = {"quote": "I keep bees", "fact": "Keeps bees.", "replaces": None}


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ((401, {"error": "I keep bees"}), "Check llm.api_key"),
        ((404, {}), "Check llm.url and llm.model"),
        ((429, {}), "limits the rate"),
        ((500, {}), "answered 500"),
        ((400, {}), "answered 400"),
        ((None, None), "broke off"),
        ((200, b"<html>I keep bees"), "no chat completion"),
        ((200, {"choices": []}), "no chat completion"),
        ((200, b" " * (endpoint.ANSWER_BYTES + 1)), "too long"),
        (completion('{"facts": [', "length"), "too long"),
        (completion("I keep bees"), "not the JSON"),
        (completion(None), "not the JSON"),
        (completion('{"facts": [{"quote": 1, "fact": 2}]}'), "not the JSON"),
        (completion(json.dumps({"facts": [FACT] * 668})), "more than 20 facts"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_run_says_why_and_the_next_goes_on(api, model, caplog, answer, why):
    api.append("chat", [user("I keep bees.")])
    model.find(**FACT)
    model.behave = lambda request: answer
    error = model.fail()
    assert why in error and "bees" not in error + caplog.text and facts() == []
    model.behave = lambda request: None
    model.run()
    assert facts() == ["Keeps bees."]


def test_an_endpoint_that_is_down_or_slow(api, model, settings):
    api.append("chat", [user("I keep bees.")])
    model.find(**FACT)
    url, answered = settings.REMEM_LLM.url, threading.Event()
    model.configure(url=f"http://127.0.0.1:{free_port()}")
    assert "could not be reached" in model.fail()

    model.configure(url=url, timeout_secs=0.2)
    model.behave = lambda request: answered.wait(60) and None
    assert "llm.timeout_secs" in model.fail()
    assert DistilRun.objects.latest("at").tokens > endpoint.ANSWER_TOKENS
    answered.set()
    model.configure(timeout_secs=60)
    model.run()
    assert facts() == ["Keeps bees."]


def test_a_bad_turn_blocks_neither_other_threads_nor_its_own(api, model, clock):
    api.append("bad", [user("I keep poison."), user("I keep goats.")])
    api.append("good", [user("I keep bees.")])
    model.find(**FACT)
    model.find("I keep goats", "Keeps goats.")
    model.behave = lambda request: "poison" in model.asked[-1] and completion("nonsense")
    assert "failed on 1 of the conversations" in model.fail()
    assert facts() == ["Keeps bees."]
    for _ in range(5):
        clock.advance(hours=1)
        model.fail()
    # The bad turn has been singled out, and now waits.
    model.run()
    assert facts() == ["Keeps bees.", "Keeps goats."]


def test_a_run_stops_when_every_thread_fails(api, model):
    for thread in "abcde":
        api.append(thread, [user(f"I keep bees of the kind {thread}.")])
    model.behave = lambda request: completion("nonsense")
    model.fail()
    assert len(model.requests) == 3
    model.fail()
    assert "kind d" in model.asked[3]


def test_a_long_thread_is_read_in_parts_and_a_failure_keeps_the_finished_ones(api, model):
    api.append("chat", [user(f"I keep {n} bees. " + "They hum. " * 350) for n in (10, 20, 30)])
    for n in (10, 20, 30):
        model.find(f"I keep {n} bees", f"Keeps {n} bees.")
    model.behave = lambda request: len(model.requests) == 2 and (429, {})
    model.fail()
    assert facts() == ["Keeps 10 bees."]
    model.run()
    assert facts() == ["Keeps 10 bees.", "Keeps 20 bees.", "Keeps 30 bees."]


@pytest.mark.parametrize("refused", ["max_tokens", "temperature", "response_format"])
def test_an_option_that_the_endpoint_refuses_is_left_out(api, model, refused):
    api.append("a", [user("I keep bees.")])
    api.append("b", [user("I keep goats.")])
    chatty = f"<think>\nSay {{}}?\n</think>Here:\n```json\n{json.dumps({'facts': [FACT]})}\n```"
    model.behave = lambda request: (400, {}) if refused in request else completion(chatty)
    model.run()
    assert facts() == ["Keeps bees."]
    assert sum("goats" in asked for asked in model.asked) == 1


def test_the_days_tokens_stay_under_the_cap(api, model, clock):
    for thread in "abc":
        api.append(thread, [user("I keep bees.")])
    # Each request must leave room for its prompt and the longest answer.
    model.configure(daily_tokens=endpoint.ANSWER_TOKENS + 1_000 + TOKENS)
    assert "llm.daily_tokens" in model.fail() and "llm.daily_tokens" in model.fail()
    assert len(model.requests) == 2
    clock.advance(days=1)
    model.run()
    assert len(model.requests) == 3
