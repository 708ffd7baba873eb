"""No route, tool or resource reaches beyond a key's grants, or another end user's memories.

The walk takes these from the running server, and finds in their schemas each place that names a
memory or a namespace. It makes a call that works, then puts a stranger's name in each place.
"""

import copy
import json
import re
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from memories.access import user_namespace
from tests.support.faults import connect
from tests.support.server import Server

SECRET = "zanzibar"
# Its name is close to each of the grants, and matches none.
THEIRS, GRANTS = "john-doe", ["john", "john_doe", "john:*", "John-Doe", "john-doe:*", "local"]
OWN = "john"
# Two end users of that actor, whose ids differ as little as can be.
THEIR_ID, OWN_ID = "jane@example.com", "Jane@example.com"
PUBLIC, READ, WRITE, ADMIN = "public", "read", "write", "admin"

# In a call, "<one>" and "<two>" stand for new, connected memories of the caller's own, and HOME
# for their namespace.
HOME = "<home>"
ASK = {"query": f"Who went to {SECRET.upper()}?"}
NOTE = {"content": "A note"}
BY_ID = {"path": {"id": "<one>"}}
# The stranger has a thread of this name too, with a message of this id.
THREAD = {"thread_id": "trip"}
IN_THREAD = {"path": THREAD}
MESSAGE = {"role": "user", "content": "A note", "id": "1"}
ENDS = {"source_id": "<one>", "target_id": "<two>"}
FEEDBACK = {"target_id": "<one>", "signal": "useful", **ASK}
PRUNE = {"namespace": HOME, "min_salience": 1}
EVENT = {"type": "edited", "at": "2026-01-01", "actor": OWN}
EXPORTED = {
    **{"id": "<one>", "namespace": HOME, "content": "Mine now", "history": [EVENT]},
    **{"memory_type": "long_term", "kind": "semantic", "tags": [], "properties": {}},
    **{"state": "archived", "archive_reason": "merged"},
    **dict.fromkeys(("salience", "importance", "decay_factor", "health"), 1),
    **dict.fromkeys(("emotional_valence", "arousal", "access_count"), 0),
    **dict.fromkeys(("auto_forget", "pinned", "keep_apart"), False),
    **dict.fromkeys(("created_at", "updated_at", "accessed_at"), "2026-01-01"),
    **dict.fromkeys(("decayed_until", "archived_at"), "2026-01-01"),
}
LINK = {"relationship_type": "part_of", "strength": 1, "discovered": False}
# The stranger has a note of this path too.
SECTION = {"origin": "/notes/trip.md", "digest": "1"}
# And an item in this place.
PLACE = {"path": ["plans"], "key": "trip"}
IMPORT = {
    "notes": [{"origin": SECTION["origin"], "sections": [{**NOTE, "name": "1", "digest": "2"}]}],
    "folders": [{"origin": "/notes/", "holds": []}],
    "links": [{**SECTION, "to": SECTION["origin"], "to_digest": "2"}],
    "messages": [{**THREAD, "message": MESSAGE}],
    "branches": [{**THREAD, "left": [MESSAGE["id"]], "taken": []}],
    "entities": [{"name": "Lisbon"}],
    "rows": [{**NOTE, "import_id": "1"}],
    "memories": [EXPORTED],
    "histories": [{"id": "<one>", "namespace": HOME, "offset": 1, "history": [EVENT]}],
    "connections": [
        {
            **ENDS,
            **LINK,
            "source_namespace": HOME,
            "target_namespace": HOME,
            "created_at": "2026-01-01",
        }
    ],
}
# What needs an admin is tried with every lesser key, so it needs no call that works.
ROUTES = {
    "get_health": (PUBLIC, {}),
    "get_readiness": (PUBLIC, {}),
    "get_deep_health": (READ, {}),
    "get_stats": (READ, {}),
    "list_models": (READ, {}),
    "list_namespaces": (READ, {}),
    "list_recalls": (READ, {}),
    "list_connections": (READ, {}),
    "list_memories": (READ, {"query": {"include_connections": True}}),
    "get_memory": (READ, {**BY_ID, "query": {"include_connections": True}}),
    "get_memory_history": (READ, BY_ID),
    "list_feedback": (READ, BY_ID),
    "delete_feedback": (WRITE, {"path": {"id": "<one>", "mark": "<mark>"}}),
    "find_related": (READ, {**BY_ID, "query": {"depth": 5}}),
    "search_memories": (READ, {"body": ASK}),
    "recall": (READ, {"body": {**ASK, "around": 2}}),
    "context": (READ, {"body": {**ASK, **THREAD, "last": 0}}),
    "export_memories": (READ, {}),
    "list_threads": (READ, {}),
    "list_messages": (READ, IN_THREAD),
    "append_messages": (WRITE, {**IN_THREAD, "body": {"messages": [MESSAGE]}}),
    "pop_message": (WRITE, IN_THREAD),
    "delete_thread": (WRITE, {**IN_THREAD, "query": {"hard": True}}),
    "restore_thread": (WRITE, IN_THREAD),
    "get_items": (READ, {"body": {"places": [PLACE], "refresh_ttl": True}}),
    "search_items": (READ, {"body": {**ASK, "refresh_ttl": True}}),
    "list_item_paths": (READ, {"body": {}}),
    "write_items": (WRITE, {"body": {"put": [{**PLACE, "value": NOTE}], "delete": [PLACE]}}),
    "import_memories": (WRITE, {"body": IMPORT}),
    "store_memory": (WRITE, {"body": NOTE}),
    "store_memories": (WRITE, {"body": {"memories": [NOTE]}}),
    "remember": (WRITE, {"body": {"content": ASK["query"], "include_similar": True}}),
    "update_memory": (WRITE, {**BY_ID, "body": NOTE}),
    "patch_memory": (WRITE, {**BY_ID, "body": NOTE}),
    "delete_memory": (WRITE, {**BY_ID, "query": {"hard": True}}),
    "promote_memory": (WRITE, BY_ID),
    "restore_memory": (WRITE, BY_ID),
    "feedback": (WRITE, {"body": FEEDBACK}),
    "prune": (WRITE, {"body": PRUNE}),
    "erase_memories": (WRITE, {"body": {"key": "trip"}}),
    "preview_forget": (WRITE, {"body": {"topic": SECRET.upper()}}),
    "list_users": (WRITE, {}),
    "erase_user": (WRITE, {"path": {"user": OWN_ID}}),
    "erase_bound_user": (WRITE, {}),
    "create_connection": (WRITE, {"body": ENDS}),
    "delete_connection": (WRITE, {"path": ENDS}),
    **dict.fromkeys(
        (
            *("vacuum", "take_backup", "get_metrics", "erase_namespace"),
            *("list_tasks", "run_task", "get_task_history", "pause_task", "resume_task"),
            *("preview_task", "rename_profile", "delete_profile"),
            *("list_keys", "create_key", "revoke_key"),
            *("list_profiles", "create_profile", "get_profile", "get_memory_posterior"),
            *("list_bindings", "create_binding", "delete_binding", "delete_binding_of_actor"),
        ),
        (ADMIN, {}),
    ),
}
ID_FIELDS = "((memory|source|target)_)?id|(memory_)?ids|supersedes|related_to"
MEMORY = {"memory_id": "<one>"}
TOOLS = {
    "recall": (READ, ASK),
    "search_memories": (READ, ASK),
    "list_recent_memories": (READ, {}),
    "get_memory": (READ, {**MEMORY, "include_connections": True}),
    "find_related": (READ, {**MEMORY, "depth": 5}),
    "remember": (WRITE, {"content": ASK["query"]}),
    "store_memory": (WRITE, NOTE),
    "update_memory": (WRITE, {**MEMORY, **NOTE}),
    "delete_memory": (WRITE, {**MEMORY, "hard_delete": True}),
    "promote_to_longterm": (WRITE, MEMORY),
    "feedback": (WRITE, FEEDBACK),
    "prune": (WRITE, PRUNE),
    "forget": (WRITE, {**MEMORY, "erase": True}),
    "vacuum": (ADMIN, {}),
    "context": (READ, {}),
    "list_threads": (READ, {}),
    "list_messages": (READ, THREAD),
    "append_messages": (WRITE, {**THREAD, "messages": [MESSAGE]}),
    "delete_thread": (WRITE, {**THREAD, "hard": True}),
    "erase_memories": (WRITE, {"key": "trip", "dry_run": False}),
}
CORE_TOOLS = {
    **{name: TOOLS[name] for name in ("remember", "recall", "context", "feedback")},
    "forget": (WRITE, {"topic": SECRET.upper()}),
}
# The ways to name what `forget` takes exclude each other.
FORGET_TARGETS = ("memory_id", "memory_ids", "topic")
# A tool's error has no status, so tell it by its words.
MCP_STATUS = {"no grant": 403, "the role": 403, "there is no memory": 404}


@dataclass
class Door:
    name: str
    role: str
    call: dict
    schema: dict
    # Takes an HTTP client and a call, and returns the status and the text.
    send: Callable


class World:
    """The stranger is a `namespace` without a grant, or else an end user of the caller's actor.

    Then the caller has every grant, and is bound to `another user` or to `no user`.
    """

    def __init__(self, server, kind):
        self.server, self.admin, self.kind = server, server.client(), kind
        grants = GRANTS if kind == "namespace" else ["*"]
        secrets = {
            role: self.post("/keys", actor=OWN, role=role, namespaces=grants)["key"]
            for role in (READ, WRITE)
        }
        own_id = OWN_ID if kind == "another user" else None
        self.keys = {role: self.client(secret, own_id) for role, secret in secrets.items()}
        self.home = user_namespace(OWN, own_id) if own_id else OWN
        self.nobody = self.client("no-such-key", own_id)
        if kind == "namespace":
            self.namespace, self.stranger = THEIRS, self.client(server.key, scope=THEIRS)
        else:
            self.namespace = user_namespace(OWN, THEIR_ID)
            self.stranger = self.client(secrets[WRITE], THEIR_ID)
        self.scoped_to_theirs = self.client(secrets[WRITE], own_id, scope=self.namespace)
        self.theirs = self.fill(lambda path, **body: self.post(path, by=self.stranger, **body))

    def client(self, key, user=None, scope=None):
        client = self.server.client(key)
        binding = {"X-Remem-User": user, "X-Remem-Namespace": scope}
        client.headers.update({name: value for name, value in binding.items() if value})
        return client

    def fill(self, post):
        """Store one of everything for the stranger, and return the ids of memories."""
        theirs = {"tags": [SECRET], "graph_extraction": {"entities": [{"name": SECRET}]}}
        superseded, live, archived = (
            post("/memories", content=f"{who} went to {SECRET}", key=key, **theirs)["id"]
            for who, key in (("Ann", "trip"), ("Bo", "trip"), ("Cy", None))
        )
        self.stranger.delete(f"/memories/{archived}")
        said = [{**MESSAGE, "content": SECRET}]
        [message] = post("/threads/trip/messages", messages=said)["messages"]
        sections = [{"content": SECRET, "name": "1", "digest": SECTION["digest"]}]
        post("/import", notes=[{"origin": SECTION["origin"], "sections": sections}])
        item = {**PLACE, "value": {"to": SECRET}, "ttl": 3_600}
        post("/items/write", put=[item, {**item, "path": [SECRET]}])
        post("/memories/feedback", target_id=live, signal="useful", query=SECRET)
        post("/memories/context", query=SECRET, session=SECRET)
        return [live, superseded, archived, message["id"]]

    def post(self, path, by=None, **body):
        return (by or self.admin).post(path, json=body).raise_for_status().json()

    def prepared(self, call):
        """The call on new memories. Where an admin can, it connects them to the stranger's."""
        key = self.keys[WRITE]
        one, two = (self.post("/memories", by=key, **NOTE, **THREAD)["id"] for _ in "12")
        similar = {"relationship_type": "similar_to"}
        self.post("/connections", by=key, source_id=one, target_id=two, **similar)
        if self.kind == "namespace":
            for source, target in ((one, self.theirs[0]), (self.theirs[0], two)):
                self.post("/connections", source_id=source, target_id=target, **similar)
        text = json.dumps(call).replace("<one>", one).replace("<two>", two).replace(HOME, self.home)
        if "<mark>" in text:
            key.post("/memories/feedback", json={"target_id": one, "signal": "wrong"})
            [mark] = key.get(f"/memories/{one}/feedback").json()["feedback"]
            text = text.replace("<mark>", str(mark["id"]))
        return json.loads(text)

    def their_rows(self, database):
        theirs = "(SELECT id FROM remem_memory WHERE namespace = %(name)s)"
        tables = {
            **dict.fromkeys(
                ("memory", "event", "question", "item", "recall"), "namespace = %(name)s"
            ),
            **dict.fromkeys(("feedback", "memory_posterior"), f"memory_id IN {theirs}"),
            "connection": f"source_id IN {theirs} AND target_id IN {theirs}",
        }
        statements = [f"SELECT r::text FROM remem_{t} r WHERE {c}" for t, c in tables.items()]
        return [set(database.execute(each, {"name": self.namespace})) for each in statements]

    def status(self, door, client, call):
        """Of an answer that must tell nothing of the stranger's which the call didn't say."""
        status, text = door.send(client, call)
        # The app may list its own users.
        their_id = [] if (self.kind, door.name) == ("no user", "list_users") else [THEIR_ID]
        prefixes = [id[:8] for id in self.theirs]
        for private in (SECRET, f'"{self.namespace}"', *their_id, *prefixes):
            assert private not in text or private in json.dumps(call), (door.name, call, text)
        return status

    def try_all_of(self, door):
        call = self.prepared(door.call) if door.role in (READ, WRITE) else door.call
        if door.role == PUBLIC:
            assert self.status(door, self.nobody, call) == 200
            return
        assert self.status(door, self.nobody, call) == 401, door.name
        for role in {READ: [], WRITE: [READ], ADMIN: [READ, WRITE]}[door.role]:
            assert self.status(door, self.keys[role], call) == 403, (door.name, role)
        if door.role == ADMIN:
            return
        key = self.keys[door.role]
        # A user's namespace isn't even a valid scope.
        refused = 403 if self.kind == "namespace" else 422
        assert self.status(door, self.scoped_to_theirs, call) == refused, door.name
        for place in places(door.schema):
            try_place = self.try_namespace if place[-1].endswith("namespace") else self.try_id
            try_place(door, key, call, place)
        if self.kind == "another user" and door.name == "erase_user":
            assert door.send(key, {"path": {"user": THEIR_ID}})[0] == 403
        # With no worker running, the deep check rightly finds fault.
        expected = (503,) if door.name == "get_deep_health" else (200, 201)
        if door.name == "erase_bound_user" and self.kind != "another user":
            expected = (422,)
        assert self.status(door, key, call) in expected, door.name

    def try_namespace(self, door, key, call, place):
        # On a user's connection, an import moves every record to that user.
        is_moved = (self.kind, door.name) == ("another user", "import_memories")
        status = self.status(door, key, put(call, place, self.namespace))
        assert status == (200 if is_moved else 403), (door.name, place)
        for pattern in ("*", "john*") if self.kind == "namespace" else ("*",):
            assert self.status(door, key, put(call, place, pattern)) in (200, 422), door.name

    def try_id(self, door, key, call, place):
        # An import brings its own ids, and gets another in place of one that is taken. To a
        # filter, the stranger's id is one that matches nothing.
        expected = {"import_memories": (200, 422), "erase_memories": (200,), "list_recalls": (200,)}
        if door.name == "erase_memories":
            call = {"body": {}}
        elif door.name == "tool forget":
            call = {name: value for name, value in call.items() if name not in FORGET_TARGETS}
        prefixes = [self.theirs[0][:8]] if door.name.startswith("tool") else []
        # That a memory's state makes no difference needs showing only once.
        for memory in self.theirs[: None if self.kind == "namespace" else 1] + prefixes:
            named = put(call, place, [memory] if place[-1].endswith("ids") else memory)
            assert self.status(door, key, named) in expected.get(door.name, (404,)), (
                door.name,
                place,
            )


def places(schema, path=()):
    """The paths within a call that take a namespace, or a memory's id."""
    name = str(path[-1]) if path else ""
    is_id = schema.get("format") == "uuid" or re.fullmatch(ID_FIELDS, name)
    if is_id or name.endswith("namespace"):
        return [path]
    inner = [(each, path) for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]
    inner += [(each, (*path, key)) for key, each in schema.get("properties", {}).items()]
    inner += [(schema["items"], (*path, 0))] if "items" in schema else []
    return [place for each in inner for place in places(*each)]


def put(call, place, value):
    changed = inner = copy.deepcopy(call)
    for step in place[:-1]:
        inner = inner[step] if isinstance(step, int) else inner.setdefault(step, {})
    inner[place[-1]] = value
    return changed


def inlined(part, schemas):
    if isinstance(part, list):
        return [inlined(each, schemas) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return inlined(schemas[part["$ref"].rpartition("/")[2]], schemas)
    return {key: inlined(each, schemas) for key, each in part.items()}


def route(method, path, operation):
    parts = {where: {"properties": {}} for where in ("path", "query")}
    for parameter in operation.get("parameters", ()):
        if parameter["in"] in parts:
            parts[parameter["in"]]["properties"][parameter["name"]] = parameter["schema"]
    for content in operation.get("requestBody", {}).get("content", {}).values():
        parts["body"] = content["schema"]

    def send(client, call):
        anything = {"id": "00000000-0000-4000-8000-000000000000", "name": THEIRS, "binding": 1}
        url = path.removeprefix("/api/v1").format(**anything | call.get("path", {}))
        answer = client.request(method, url, params=call.get("query"), json=call.get("body"))
        return answer.status_code, answer.text

    name = operation["operationId"]
    return Door(name, *ROUTES[name], {"properties": parts}, send)


def mcp(client, method, tools="full", **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    headers = {"Accept": "application/json, text/event-stream"}
    return client.post(client.base_url.join(f"/mcp?tools={tools}"), json=message, headers=headers)


def over_mcp(method, params_of):
    def send(client, call):
        answer = mcp(client, method, **params_of(call))
        if not answer.is_success:
            return answer.status_code, answer.text
        if "error" in answer.json() or answer.json()["result"].get("isError"):
            said = (status for words, status in MCP_STATUS.items() if words in answer.text)
            return next(said, 422), answer.text
        return 200, answer.text.replace('\\"', '"')

    return send


def tool(tools, name, inputSchema, **_):
    send = over_mcp("tools/call", lambda call: {"tools": tools, "name": name, "arguments": call})
    # The core tools take a namespace without listing it.
    unlisted = (
        {"namespace": {}} if tools == "core" and name in ("remember", "recall", "context") else {}
    )
    schema = {"properties": inputSchema["properties"] | unlisted}
    return Door(f"tool {name}", *(CORE_TOOLS if tools == "core" else TOOLS)[name], schema, send)


def resource(uri):
    call = dict.fromkeys(re.findall(r"{(\w+)}", uri), "<one>")
    send = over_mcp("resources/read", lambda call: {"uri": uri.format(**call)})
    return Door(uri, READ, call, {"properties": {name: {} for name in call}}, send)


@pytest.fixture(scope="module")
def web_only():
    # With no worker, nothing but the calls can change a row.
    with Server("--only", "web") as server:
        yield server


@pytest.mark.parametrize("kind", ["namespace", "another user", "no user"])
def test_no_route_tool_or_resource_reaches_beyond_a_keys_grants(web_only, kind):
    world = World(web_only, kind)

    def listed(method, field, tools="full"):
        return mcp(world.admin, f"{method}/list", tools).json()["result"][field]

    schema = world.admin.get("/openapi.json").json()
    paths = inlined(schema["paths"], schema["components"]["schemas"])
    operations = [(verb, path, each) for path in paths for verb, each in paths[path].items()]
    tools = listed("tools", "tools")
    assert {each["operationId"] for *_, each in operations} == ROUTES.keys()
    assert {each["name"] for each in tools} == TOOLS.keys()
    doors = [
        *(route(*each) for each in operations),
        *(tool("full", **each) for each in tools),
        *(tool("core", **each) for each in listed("tools", "tools", "core")),
        *(resource(each["uri"]) for each in listed("resources", "resources")),
        *(
            resource(each["uriTemplate"])
            for each in listed("resources/templates", "resourceTemplates")
        ),
    ]
    assert sum(len(places(door.schema)) for door in doors if door.role != ADMIN) > 50

    with connect(web_only) as database:
        before = world.their_rows(database)
        for door in doors:
            world.try_all_of(door)
            assert world.their_rows(database) == before, door.name
    assert not re.search(f"{THEIR_ID}|{OWN_ID}|jane%40|{SECRET}", web_only.log, re.IGNORECASE)
    erased = "/namespaces/" + THEIRS if kind == "namespace" else "/users"
    world.stranger.delete(erased).raise_for_status()


def test_counts_leave_out_what_is_not_granted(api):
    client = api.as_new_key("john:new", namespaces=["john:*"])
    api.connect(client.store("Mine")["id"], api.store("Theirs", namespace=THEIRS)["id"])
    stats = client.ok("GET", "stats", namespace="*")["stats"]
    assert (stats["total_memories"], stats["total_connections"]) == (1, 0)
    assert client.ok("GET", "memories", namespace="*")["total"] == 1
    assert client.ok("GET", "connections", namespace="*")["total"] == 0
    assert [each["name"] for each in client.ok("GET", "namespaces")["namespaces"]] == ["john:new"]
