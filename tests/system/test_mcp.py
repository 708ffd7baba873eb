import json
import uuid

import httpx2
import pytest
from jsonschema import Draft202012Validator
from mcp import MCPError

from memories import limits
from remem.mcp import catalogue
from tests.support.agents import agent_of, new_key

TOOLS = {
    *("store_memory", "search_memories", "get_memory", "update_memory", "delete_memory"),
    *("find_related", "promote_to_longterm", "list_recent_memories"),
    *("remember", "recall", "feedback", "prune", "vacuum", "context", "erase_memories", "forget"),
    *("append_messages", "list_messages", "list_threads", "delete_thread"),
}
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def own_namespace():
    return f"mcp-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def agent(server):
    """It has a namespace of its own, and no other."""
    actor = own_namespace()
    with agent_of(server, new_key(server, actor, namespaces=[actor])) as connected:
        yield connected


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_every_tool_and_resource_works(server, transport, mode):
    actor = own_namespace()
    with agent_of(server, new_key(server, actor, role="admin"), transport, mode) as agent:
        assert {tool.name for tool in agent.ask("list_tools").tools} == TOOLS
        assert "recall" in agent.client.instructions

        stored = agent.call("store_memory", content="Releases ship on Tuesdays", ttl=600)
        id = stored["memory_id"]
        assert stored["type"] == "short_term"
        assert agent.call("promote_to_longterm", memory_id=id)["memory_id"] == id
        updated = agent.call("update_memory", memory_id=id, importance=1)
        assert updated["updated_fields"] == ["importance"]
        memory = agent.call("get_memory", memory_id=id)["memory"]
        assert (memory["memory_type"], memory["metadata"]["access_count"]) == ("long_term", 1)

        note = agent.call("remember", content="Releases ship on Tuesday mornings", source_id=id)
        assert [similar["id"] for similar in note["similar"]] == [id]
        related = agent.call("find_related", memory_id=note["id"])
        assert [each["id"] for each in related["related_memories"]] == [id]
        assert agent.read(f"memory://graph/{note['id']}")["results_count"] == 1

        own = {"namespace": actor}
        found = agent.call("search_memories", query="mornings", search_type="keyword", filters=own)
        assert [each["id"] for each in found["results"]] == [note["id"]]
        recalled = agent.call("recall", query="When do we release?", **own)["results"]
        assert {each["id"] for each in recalled} == {id, note["id"]}
        assert agent.call("feedback", target_id=id, signal="useful")["ok"] is True
        recent = agent.call("list_recent_memories", limit=1, **own)
        assert (recent["count"], recent["total"], recent["memories"][0]["id"]) == (1, 2, note["id"])

        listed = [resource.uri for resource in agent.ask("list_resources").resources]
        stats, newest, important = map(agent.read, listed)
        assert stats["stats"]["total_memories"] >= 2
        assert (newest["memories"][0]["id"], important["memories"][0]["id"]) == (note["id"], id)
        [template] = agent.ask("list_resource_templates").resource_templates
        assert template.uri_template == "memory://graph/{id}"

        assert agent.call("prune", min_salience=0.4, **own)["pruned"] == 1
        agent.call("delete_memory", memory_id=id, hard_delete=True)
        assert agent.error("get_memory", memory_id=id) == f"id: there is no memory {id}."
        assert agent.call("vacuum") == {"ok": True}


def test_the_url_binds_a_connection_to_a_namespace(server):
    actor = own_namespace()
    key = new_key(server, actor, namespaces=[actor, f"{actor}:*"])
    with (
        agent_of(server, key, namespace=f"{actor}:a") as a,
        agent_of(server, key, namespace=f"{actor}:b") as b,
    ):
        assert a.call("remember", content="Uses npm", key="tool")["namespace"] == f"{actor}:a"
        b.call("remember", content="Uses pnpm", key="tool")
        assert [each["content"] for each in a.call("recall", query="npm")["results"]] == [
            "Uses npm"
        ]
    with server.client(key) as client:
        for names, status in (("other", 403), ("", 422), ([actor, f"{actor}:a"], 422)):
            answer = client.post(f"{server.url}/mcp", params={"namespace": names}, json=PING)
            assert (answer.status_code, answer.json()["detail"][:10]) == (status, "namespace:")


def test_a_read_key_is_offered_and_can_call_exactly_the_read_only_tools(server, agent):
    marked = {t.name for t in agent.ask("list_tools").tools if t.annotations.read_only_hint}
    with agent_of(server, new_key(server, own_namespace(), role="read")) as reader:
        assert {tool.name for tool in reader.ask("list_tools").tools} == marked
        for tool in TOOLS:
            refused = "needs a key with the role" in reader.error(tool, unknown=1)
            assert refused != (tool in marked), tool


def test_conversations_context_and_erasing(agent):
    messages = [{"role": "user", "content": "My locker is 12."}, {"role": "tool", "content": "ok"}]
    agent.call("append_messages", thread_id="a/b", messages=json.dumps(messages), namespace="")
    assert agent.call("list_messages", thread_id="a/b")["messages"] == messages[:1]
    assert agent.call("list_messages", thread_id="a/b", as_sent=True)["messages"] == messages
    assert agent.call("list_threads")["threads"][0]["count"] == 2
    result = agent.ask("call_tool", "context", {"query": "locker", "thread_id": ""})
    assert "user: My locker is 12.\n" in result.content[0].text
    assert result.structured_content["text"] == result.content[0].text
    assert agent.call("delete_thread", thread_id="a/b")["count"] == 2
    assert "not be blank" in agent.error("erase_memories", key="", tags=[], dry_run=False)
    assert agent.call("erase_memories", thread_id="a/b") == {"count": 2, "dry_run": True}
    assert agent.call("erase_memories", thread_id="a/b", dry_run=False)["count"] == 2


def test_the_first_digits_stand_for_an_id_and_lists_keep_to_max_tokens(agent):
    old = agent.call("remember", content="Tea is at four")["id"]
    long = "Tea is at five. " + "Cake comes with it. " * 30
    new = agent.call("remember", content=long, source_id=old)["id"]
    short = {"max_tokens": 8}
    for answer, field in [
        (agent.call("search_memories", query="five", related_to=old[:8], **short), "results"),
        (agent.call("list_recent_memories", **short), "memories"),
    ]:
        assert (answer[field][0]["content"], answer["truncated"]) == ("Tea is at five.", True)
    assert agent.call("find_related", memory_id=new[:8], max_tokens=1)["truncated"] is True
    assert agent.call("update_memory", memory_id=new[:13], supersedes=old[:8])["memory_id"] == new
    assert agent.call("get_memory", memory_id=old[:8])["memory"]["metadata"]["superseded_by"] == new
    assert "8 or more of its first digits" in agent.error("get_memory", memory_id=old[:7])


def test_tools_have_valid_schemas_and_say_which_destroy(agent):
    tools = agent.ask("list_tools").tools
    for tool in tools:
        Draft202012Validator.check_schema(tool.input_schema)
    destructive = {tool.name for tool in tools if tool.annotations.destructive_hint}
    assert destructive == {
        "update_memory",
        "delete_memory",
        "prune",
        "delete_thread",
        "erase_memories",
        "forget",
    }
    [recall] = [tool.input_schema for tool in tools if tool.name == "recall"]
    assert recall["required"] == ["query"]
    assert recall["properties"]["limit"]["maximum"] == 200


def test_values_may_arrive_as_json_text_but_content_stays_text(agent):
    id = agent.call(
        "store_memory",
        content='["not", "a list"]',
        tags='["a", "b"]',
        importance="0.9",
        pinned="true",
        properties='{"n": 10}',
        author="42",
    )["memory_id"]
    filters = json.dumps({"tags": '["a"]', "importance_min": "0.8"})
    [found] = agent.call("search_memories", query="list", limit="5", filters=filters)["results"]
    del found["score"], found["created_at"], found["namespace"]
    assert found == {
        "id": id,
        "content": '["not", "a list"]',
        "memory_type": "short_term",
        "importance": 0.9,
        "tags": ["a", "b"],
        "properties": {"n": 10},
        "author": "42",
        "pinned": True,
    }


def test_a_wrong_argument_is_an_error_that_names_it(agent):
    for tool in TOOLS - {"vacuum"}:
        assert agent.error(tool, contnet="x").startswith("contnet: Unknown field.")
    assert agent.error("remember", content="x", salience=2).startswith("salience:")
    assert agent.error("remember", content=12) == "content: Must be a string."
    assert agent.error("search_memories", query="x", filters={"tag": "a"}).startswith("filters.tag")
    assert agent.error("get_memory", memory_id="12").startswith("memory_id:")
    with pytest.raises(MCPError, match="no such tool") as unknown:
        agent.call("memorise")
    assert unknown.value.code == -32602
    with pytest.raises(MCPError, match="no such resource"):
        agent.read("memory://everything")
    assert agent.call("list_recent_memories")["total"] == 0


def test_updating_restores_what_was_deleted(agent):
    id = agent.call("remember", content="Backups run at 02:00")["id"]
    agent.call("delete_memory", memory_id=id)
    assert agent.call("list_recent_memories")["total"] == 0
    agent.call("update_memory", memory_id=id)
    assert agent.call("list_recent_memories")["total"] == 1


def test_the_history_names_the_actor_and_the_request(server):
    actor = own_namespace()
    params = {"name": "remember", "arguments": {"content": "Logs are kept for a week"}}
    with server.client(new_key(server, actor)) as client:
        call = {**PING, "method": "tools/call", "params": params}
        response = client.post(f"{server.url}/mcp", json=call)
        id = response.json()["result"]["structuredContent"]["id"]
        [event] = client.get(f"memories/{id}/history").json()["events"]
    assert (event["actor"], event["cause_id"]) == (actor, response.headers["x-request-id"])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"X-API-Key": ""}, 401),
        ({"X-API-Key": "rmm_wrong"}, 401),
        ({"Host": "rebound.example"}, 400),
        ({"Origin": "https://elsewhere.example"}, 403),
    ],
)
def test_the_endpoint_checks_the_key_the_host_and_the_origin(server, headers, status):
    headers = {"X-API-Key": server.key, **headers}
    response = httpx2.post(f"{server.url}/mcp", json=PING, headers=headers, trust_env=False)
    assert response.status_code == status
    assert ("detail" if status >= 400 else "result") in response.json()


def test_too_many_lists_are_refused_before_they_are_built(server, agent):
    lists = [[]] * limits.BODY_CONTAINERS
    with server.client() as client:
        assert client.post(f"{server.url}/mcp", json={**PING, "params": lists}).status_code == 413
    assert "lists and objects" in agent.error("remember", content="x", tags=json.dumps(lists))


def test_malformed_messages_stay_out_of_the_log(server):
    text = "my-private-words"
    with server.client() as client:
        for message in (
            {**PING, "method": "tools/call", "params": {"name": "remember", "arguments": text}},
            {"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progress": text}},
            {"content": text},
        ):
            assert client.post(f"{server.url}/mcp", json=message).status_code < 500
    assert text not in server.log


def test_arguments_that_a_model_leaves_blank_count_as_not_set(agent):
    blank = {
        "author": "",
        "thread_id": "",
        "tags": [],
        "key": "",
        "namespace": "",
        "properties": {},
    }
    stored = agent.call("remember", content="Tea at four", **{**blank, "supersedes": "", "ttl": ""})
    assert (stored["author"], stored["thread_id"]) == (None, None)
    more = {"as_of": "", "memory_type": " ", "tags": [""], "namespace": [], "properties": "{}"}
    for arguments in (blank, more):
        assert len(agent.call("recall", query="tea", **arguments)["results"]) == 1
    assert agent.call("search_memories", query="tea", filters=blank)["results_count"] == 1
    assert agent.call("list_recent_memories", **blank)["count"] == 1
    assert "blank" in agent.error("recall", query="")

    agent.call("update_memory", memory_id=stored["id"], content="", tags=["t"])
    agent.call("update_memory", memory_id=stored["id"], tags=[])
    memory = agent.call("get_memory", memory_id=stored["id"])["memory"]
    assert (memory["content"], memory["metadata"]["tags"]) == ("Tea at four", [])


def test_the_schemas_keep_to_what_gemini_accepts():
    def check(schema):
        keywords = {"type", "description", "default", "enum", "minimum", "maximum"}
        assert schema.keys() <= keywords | {"items", "properties", "required"}
        assert bool(schema.get("properties")) == (schema["type"] == "object")
        assert ("items" in schema) == (schema["type"] == "array")
        for inner in filter(None, [schema.get("items"), *schema.get("properties", {}).values()]):
            check(inner)

    for tools in catalogue.SETS.values():
        for tool in tools.values():
            check(tool.schema)
