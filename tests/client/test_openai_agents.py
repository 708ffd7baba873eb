"""RememSession does what the Agents SDK's own SQLiteSession does."""

import asyncio
import random
import re
from types import SimpleNamespace

import agents
import pytest
from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool
from agents.extensions.memory import EncryptedSession
from agents.memory import OpenAIResponsesCompactionSession, Session
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from remem_client import AsyncRemem
from remem_client.openai_agents import RememSession
from tests.support.model_api import objection
from tests.writing.test_thread_history import responses

TEXTS = ["Hello", "", " ", "Ça va? 😀", "Line\r\nbreak", '"\\u0000"']


@pytest.fixture(autouse=True)
def no_tracing():
    agents.set_tracing_disabled(True)


def test_the_guide_runs(follow, monkeypatch):
    def reply(call):
        told = re.search(r"dog is called (\w+)", call.system_instructions)
        return [assistant_message(f"{told[1]}." if told else "Good to know.")]

    model = ScriptedModel([ModelStep.respond(reply)] * 2)
    monkeypatch.setattr(agents, "Agent", lambda **options: Agent(model=model, **options))
    follow("openai-agents.md")


def item(chance):
    text, id = chance.choice(TEXTS), chance.choice(["msg_1", "msg_2", "__fake_id__"])
    said = [{"type": "output_text", "text": text, "annotations": []}]
    return chance.choice(
        [
            {"role": chance.choice(["user", "system", "developer"]), "content": text},
            {"role": "user", "content": [{"type": "input_text", "text": text}]},
            {"id": id, "type": "message", "role": "assistant", "content": said, "status": None},
            {"id": id, "type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": text},
            {"id": id, "type": "reasoning", "summary": [], "encrypted_content": text},
            {"id": id, "type": "item_reference"},
        ]
    )


@pytest.mark.parametrize(("seed", "settings"), [(0, None), (1, {"limit": 3})])
def test_random_operations_give_what_the_sqlite_session_gives(remem, seed, settings):
    chance = random.Random(seed)
    pairs = [
        (
            RememSession(id, client=remem, session_settings=settings),
            SQLiteSession(id, session_settings=settings),
        )
        for id in ("a", "a/pop")
    ]

    async def run():
        for step in range(80):
            calls = [
                ("add_items", [item(chance) for _ in range(chance.randrange(5))]),
                ("get_items", chance.choice([None, None, -1, 0, 1, 4, 5_000])),
                ("pop_item",),
                ("clear_session",),
            ]
            [(name, *arguments)] = chance.choices(calls, [5, 5, 3, 1])
            ours, theirs = (getattr(session, name) for session in chance.choice(pairs))
            assert await ours(*arguments) == await theirs(*arguments), (step, name, arguments)

    asyncio.run(run())
    for _, model in pairs:
        model.close()


def test_a_run_with_a_tool_gives_the_model_the_same_history(server, key, remem):
    @function_tool
    def weather(city: str) -> str:
        return f"Hail in {city}"

    def prompts(session):
        call = function_call("weather", {"city": "Oslo"}, call_id="1")
        model = ScriptedModel([[call], [assistant_message("Stay in.")], [assistant_message("No.")]])
        agent = Agent(name="Guide", model=model, tools=[weather])
        # Each in an event loop of its own.
        for text in ("How is it outside?", "Should I cycle?"):
            config = RunConfig(tracing_disabled=True)
            asyncio.run(Runner.run(agent, text, session=session, run_config=config))
        return [call.input for call in model.calls]

    session, model = RememSession("trip", server.url, key), SQLiteSession("trip")
    assert isinstance(session, Session)
    ours = prompts(session)
    assert ours == prompts(model) and len(ours[-1]) == 5
    model.close()
    recalled = {each["content"] for each in remem.recall("Hail in Oslo")["results"]}
    assert recalled == {"How is it outside?", "Stay in.", "Should I cycle?", "No."}


def test_the_model_gets_a_history_that_it_accepts_after_a_tool_call_is_deleted(remem):
    ids = [each["id"] for each in remem.append("t", responses("a", "b"))]
    remem.delete(ids[3])
    model = ScriptedModel([[assistant_message("Fine.")]])
    session = RememSession("t", client=remem)
    asyncio.run(Runner.run(Agent(name="Guide", model=model), "And now?", session=session))
    assert objection(asyncio.run(session.get_items())) is not None
    assert objection(model.calls[0].input) is None


def test_what_was_said_is_recalled_after_a_compaction_and_clearing_archives(remem):
    bees = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Bees?"}]}
    short = [bees, {"type": "compaction", "id": "cmp_1", "encrypted_content": "gAAAA"}]

    async def compact(**_):
        return SimpleNamespace(output=short, usage=None)

    session = OpenAIResponsesCompactionSession(
        "t",
        RememSession("t", client=remem),
        client=SimpleNamespace(responses=SimpleNamespace(compact=compact)),
        compaction_mode="input",
    )

    def recalled():
        return sorted(each["content"] for each in remem.recall("bees and mites")["results"])

    said = [{"role": "user", "content": "Bees?"}, {"role": "assistant", "content": "Mind mites."}]
    asyncio.run(session.add_items(said))
    asyncio.run(session.run_compaction({"force": True}))
    assert asyncio.run(session.get_items()) == short
    assert recalled() == ["Bees?", "Mind mites."]

    asyncio.run(session.clear_session())
    assert (asyncio.run(session.get_items()), recalled()) == ([], [])
    remem.restore_thread("t")
    assert asyncio.run(session.get_items()) == short


def test_encrypted_items_and_any_output_of_a_tool_come_back(remem):
    outputs = ["a\0b\udc80", "x" * 3_000_000]
    items = [{"type": "function_call_output", "call_id": "c", "output": text} for text in outputs]
    plain = RememSession("plain", client=remem)
    encrypted = EncryptedSession("secret", RememSession("secret", client=remem), "passphrase")
    for session, sent in ((plain, items), (encrypted, [{"role": "user", "content": "Hi"}])):
        asyncio.run(session.add_items(sent))
        assert asyncio.run(session.get_items()) == sent


def test_a_history_longer_than_a_request_goes_in_and_comes_back(remem):
    items = [{"type": "function_call_output", "call_id": str(n), "output": ""} for n in range(1003)]
    session = RememSession("long", client=remem)
    asyncio.run(session.add_items(items))
    assert asyncio.run(session.get_items()) == items
    assert asyncio.run(session.get_items(1_002)) == items[1:]


def test_an_async_client_is_refused_as_its_calls_would_never_be_awaited(server, key):
    with pytest.raises(TypeError, match="must be a Remem"):
        RememSession("a", client=AsyncRemem(server.url, key))
