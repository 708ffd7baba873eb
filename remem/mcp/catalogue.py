"""The tools and resources: their names, what a model is told of them, and who may call them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from memories.api import conversations, operations
from memories.api.serializers import reading, verbs, writing
from memories.api.serializers.base import Nothing, built
from memories.api.serializers.context import ContextRequest
from memories.vocabulary import Role
from remem.mcp import answers, arguments, core, forget
from remem.mcp.tool import Tool

FILTERS = frozenset(built(reading.Filtered).fields)


@dataclass(frozen=True)
class Resource:
    name: str
    description: str
    tool: Tool
    given: Mapping[str, Any] = field(default_factory=dict)


TOOLS = {
    "remember": Tool(
        "Save a fact, decision, preference or event for later conversations. This is the usual way"
        " to store. Write one self-contained statement. If it replaces an older memory, pass that"
        " id as supersedes, or use the same key.",
        arguments.Remember,
        answers.remember,
    ),
    "recall": Tool(
        "Find the memories that answer a question, best first. This is the usual way to look"
        " something up: call it before you answer anything that may depend on the past.",
        verbs.RecallRequest,
        operations.recall_memories,
        Role.READ,
    ),
    "context": Tool(
        core.TOOLS["context"].description,
        ContextRequest,
        operations.context_block,
        Role.READ,
        unlisted=FILTERS - {"namespace", "tags", "thread_id"} | {"last"},
        plain=True,
    ),
    "feedback": Tool(
        "Say whether a recalled memory helped or was wrong. Pass the query too, and later recalls"
        " of that question improve.",
        verbs.FeedbackRequest,
        operations.give_feedback,
    ),
    "forget": forget.TOOL,
    "store_memory": Tool(
        "Store a memory with a chosen tier, or with entities and their relationships. Unlike with"
        " remember, it is forgotten if nobody uses it, unless auto_forget is false.",
        writing.MemoryCreate,
        answers.store_memory,
        unlisted={"salience"},
    ),
    "search_memories": Tool(
        "Search by keyword alone, by meaning alone, or near a known memory. For a plain question,"
        " use recall.",
        arguments.Search,
        answers.search_memories,
        Role.READ,
        unlisted=FILTERS,
    ),
    "get_memory": Tool(
        "Read one memory by id, with all of its metadata. That counts as use, which keeps it"
        " from being forgotten.",
        arguments.Get,
        answers.get_memory,
        Role.READ,
    ),
    "update_memory": Tool(
        "Correct a memory's wording or fields, or restore an archived one. What you leave out"
        " stays. If the fact itself has changed, use remember with supersedes.",
        arguments.Update,
        answers.update_memory,
        destructive=True,
        idempotent=True,
        unlisted={"salience"},
    ),
    "delete_memory": Tool(
        "Archive a memory that is wrong or unwanted. Use hard_delete only when the user asks to"
        " have it erased.",
        arguments.Delete,
        answers.delete_memory,
        destructive=True,
        idempotent=True,
    ),
    "find_related": Tool(
        "Follow a memory's connections to its entities, sources and similar memories. Use it for"
        " context on a memory that you have found.",
        arguments.Related,
        answers.find_related,
        Role.READ,
    ),
    "promote_to_longterm": Tool(
        "Make a short-term memory long-term, when it turns out to matter beyond the task at hand.",
        arguments.ById,
        answers.promote_to_longterm,
        idempotent=True,
    ),
    "list_recent_memories": Tool(
        "List the newest, last used or most important memories. Use it to catch up when you have"
        " no question to ask.",
        arguments.Recent,
        answers.list_recent_memories,
        Role.READ,
        unlisted=FILTERS - {"namespace", "memory_type", "tags", "thread_id", "pinned"},
    ),
    "append_messages": Tool(
        "Save the messages of a conversation, in order. What was said can then be recalled.",
        arguments.Append,
        conversations.append,
        unlisted={"message_ids", "compact", "source", "properties"},
    ),
    "list_messages": Tool(
        "Read the end of a conversation, oldest message first.",
        arguments.Messages,
        conversations.messages,
        Role.READ,
        unlisted={"limit", "cursor", "as_sent"},
    ),
    "list_threads": Tool(
        "List the saved conversations, the latest first.",
        arguments.Threads,
        conversations.threads,
        Role.READ,
        unlisted={"archived"},
    ),
    "delete_thread": Tool(
        "Archive a whole conversation, or erase it if the user asks for that.",
        arguments.DeleteThread,
        conversations.delete,
        destructive=True,
        idempotent=True,
        slow=True,
    ),
    "erase_memories": Tool(
        "Erase for good all that matches the filters, such as every value that a key has held."
        " Only when the user asks for it. It only counts until you set dry_run to false.",
        arguments.Erase,
        operations.erase,
        destructive=True,
        idempotent=True,
        slow=True,
        # Models fill in 0 and false, which here would be filters that match nearly everything.
        unlisted={"min_importance", "max_importance", "memory_type", "pinned", "ids"},
    ),
    "prune": Tool(
        "Archive the faded or expired memories of one namespace, when asked to clean up. Try"
        " dry_run first.",
        verbs.PruneRequest,
        operations.prune,
        destructive=True,
        idempotent=True,
        slow=True,
    ),
    "vacuum": Tool(
        "Let the database reuse the space of deleted memories, after a large clean-up. It needs"
        " an admin key, and changes no memory.",
        arguments.Vacuum,
        answers.vacuum,
        Role.ADMIN,
        idempotent=True,
        slow=True,
    ),
}
SETS = {"full": TOOLS, "core": core.TOOLS}

RESOURCES = {
    "memory://stats": Resource(
        "stats",
        "Counts of your live memories and their connections.",
        Tool("", Nothing, operations.stats, Role.READ),
    ),
    "memory://collections/recent": Resource(
        "recent", "The 20 newest memories.", TOOLS["list_recent_memories"], {"limit": 20}
    ),
    "memory://collections/important": Resource(
        "important",
        "The 20 most important memories.",
        TOOLS["list_recent_memories"],
        {"limit": 20, "sort_by": "importance"},
    ),
}

GRAPH_PREFIX = "memory://graph/"
GRAPH = Resource(
    "graph", "The memories within two connections of one.", TOOLS["find_related"], {"depth": 2}
)


def resource_at(uri: str) -> Resource | None:
    if uri.startswith(GRAPH_PREFIX):
        given = {**GRAPH.given, "memory_id": uri.removeprefix(GRAPH_PREFIX)}
        return Resource(GRAPH.name, GRAPH.description, GRAPH.tool, given)
    return RESOURCES.get(uri)
