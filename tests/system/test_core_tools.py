"""The compact set of MCP tools. The walk in test_grants.py tries them across namespaces."""

import json
import re
import uuid

import pytest

from memories.embedding import tokens
from tests.support.agents import agent_of, new_key


@pytest.fixture
def key(server):
    actor = f"core-{uuid.uuid4().hex[:8]}"
    return new_key(server, actor, namespaces=[actor, f"{actor}:*"]), actor


@pytest.fixture
def agent(server, key):
    with agent_of(server, key[0], tools="core") as connected:
        yield connected


def id_in(text):
    return re.search(r"\[([0-9a-f]{8})\]", text)[1]


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_five_small_tools_do_a_days_work_in_plain_lines(server, key, transport):
    with agent_of(server, key[0], transport, tools="core", namespace=f"{key[1]}:shop") as agent:
        listed = agent.ask("list_tools").tools
        assert [t.name for t in listed] == ["remember", "recall", "context", "feedback", "forget"]
        wire = [tool.model_dump(by_alias=True, exclude_none=True) for tool in listed]
        assert len(json.dumps(wire)) < 4_000
        assert (agent.say("context"), agent.say("recall", query="x")) == ("", "Nothing found.")

        old = id_in(agent.say("remember", content="The frontend uses npm", key="", supersedes=""))
        answer = agent.say("remember", content="The frontend uses pnpm", key="tool")
        assert answer.splitlines()[2].startswith(f"[{old}]")
        assert agent.say("forget", memory_id=f"[{old}]", key="").startswith(f"Archived: [{old}]")
        line = agent.say("recall", query="Which package manager?")
        assert line.endswith("key tool: The frontend uses pnpm") and len(line) < 50 + 22
        assert agent.say("feedback", target_id=id_in(line), signal="useful") == "Noted."
        assert f"[{id_in(line)}] key tool: The frontend uses pnpm" in agent.say("context")

        answer = agent.say("remember", content="The frontend uses bun", key="tool")
        assert "It replaces" in answer and "The frontend uses pnpm" in answer
        agent.say("remember", content="Answer briefly", everywhere=True)
        agent.say("forget", key="tool")
        assert "frontend" not in agent.say("context")
        assert "no memory" in agent.error("forget", key="tool")
        assert "either" in agent.error("forget")
    with server.client(key[0]) as client:
        assert [m["content"] for m in client.get("memories").json()["memories"]] == [
            "Answer briefly"
        ]


def test_an_answer_keeps_to_2000_tokens_unless_told_otherwise(server, key, agent):
    filler = "The survey went on along the river. " * 40
    with server.client(key[0]) as client:
        bodies = [{"content": f"{filler}Heron {n} nests here. {filler}"} for n in range(10)]
        client.post("memories/batch", json={"memories": bodies})
    for limit, given in ((2_000, {}), (600, {"max_tokens": 600})):
        answer = agent.say("recall", query="heron", **given)
        assert 0.8 * limit < tokens.count(answer) <= limit
        assert answer.count("nests here.") == len(answer.splitlines()) > 4


def test_forget_lists_a_users_topic_and_erases_what_was_confirmed(server):
    key = new_key(server, "core-app")
    with (
        agent_of(server, key, tools="core", user="李雷 & co+1") as agent,
        agent_of(server, key, user="bo") as other,
    ):
        first, second, _ = (
            id_in(agent.say("remember", content=content))
            for content in ("Is pregnant", "The baby is due in May", "Drives a van")
        )
        agent.say("forget", memory_id=second)
        head, *lines = agent.say("forget", topic="my pregnancy", erase=True).splitlines()
        assert head.startswith("Nothing is erased yet")
        assert lines == [
            f"[{first}] statement: Is pregnant",
            f"[{second}] statement, archived: The baby is due in May",
        ]
        assert other.say("forget", topic="my pregnancy").startswith("Nothing is stored")
        assert "no memory" in agent.error("forget", memory_ids=[first, "0" * 32], erase=True)
        erased = agent.say("forget", memory_ids=f"[{first}], [{second}]", topic="", erase=True)
        assert erased == f"Erased for good: [{first}] [{second}]"
        agent.say("remember", content="Lives in Oslo", key="city")
        agent.say("remember", content="Lives in Rome", key="city")
        agent.say("forget", key="city", erase=True)
    with server.client(key) as client:
        [user] = client.get("users").json()["users"]
        assert user == {"id": "李雷 & co+1", "count": 1, "superseded": 0, "archived": 0}


@pytest.mark.parametrize("query", ["user=", "user=a&user=b", "user_id=a", "User=a", "user=%ff"])
def test_a_url_that_names_no_user_clearly_is_refused(server, query):
    with server.client() as client:
        answer = client.post(f"{server.url}/mcp?{query}", json={})
        assert (answer.status_code, answer.json()["detail"][:5]) == (422, "user:")


def test_a_key_is_offered_the_tools_that_it_may_call(server):
    with agent_of(server, new_key(server, "core-reader", role="read"), tools="core") as agent:
        assert [tool.name for tool in agent.ask("list_tools").tools] == ["recall", "context"]
        assert "role write" in agent.error("forget", key="k")
    with server.client() as client:
        answer = client.post(f"{server.url}/mcp?tools=few", json={})
        assert (answer.status_code, answer.json()["detail"][:6]) == (422, "tools:")
