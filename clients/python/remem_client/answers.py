"""What the calls return: the REST API's JSON as it is, with ids and times as strings."""

from typing import Any, NotRequired, TypedDict

from remem_client.options import Kind, Signal, Tier


class Turn(TypedDict):
    id: str
    content: str
    author: str | None
    created_at: str


class Flat(Turn):
    memory_type: Kind
    tier: Tier
    namespace: str
    salience: float
    decay_factor: float
    tags: list[str]
    properties: dict[str, Any]
    thread_id: str | None


class ScoredMemory(Flat):
    score: float
    outdated_by: NotRequired[str]
    explain: NotRequired[dict[str, Any]]
    before: NotRequired[list[Turn]]
    after: NotRequired[list[Turn]]


class Replaced(TypedDict):
    id: str
    content: str


class Remembered(Flat):
    replaced: NotRequired[list[Replaced]]
    superseded_by: NotRequired[str]
    edge_id: NotRequired[str]
    similar: NotRequired[list[ScoredMemory]]


class Recalled(TypedDict):
    results: list[ScoredMemory]
    profile: str
    truncated: bool
    degraded: NotRequired[bool]


class ContextBlock(TypedDict):
    text: str
    memory_ids: list[str]
    tokens: int
    truncated: bool
    degraded: NotRequired[bool]


class FeedbackReceipt(TypedDict):
    ok: bool
    target_id: str
    signal: Signal
    profile: str


class Pruned(TypedDict):
    pruned: int
    would_prune: NotRequired[int]
    dry_run: bool
    namespace: str


class Metadata(TypedDict):
    created_at: str
    updated_at: str
    reworded_at: str | None
    accessed_at: str
    access_count: int
    source: str | None
    tags: list[str]
    importance: float
    emotional_valence: float
    arousal: float
    health: float
    last_recalled_at: str | None
    flashbulb_until: str | None
    ttl: int | None
    salience: float
    decay_factor: float
    expires_at: str | None
    forgotten_at: str | None
    pinned: bool
    auto_forget: bool
    properties: dict[str, Any]
    author: str | None
    thread_id: str | None
    key: str | None
    superseded_by: str | None
    merged_into: str | None
    archived_at: str | None
    archive_reason: str | None


class Connection(TypedDict):
    target_id: str
    relationship_type: str
    strength: float
    created_at: str


class Memory(TypedDict):
    id: str
    content: str
    memory_type: Tier
    kind: Kind
    namespace: str
    connections: list[Connection]
    metadata: Metadata
    replaced: NotRequired[list[Replaced]]


class SearchResult(TypedDict):
    memory: Memory
    score: float
    outdated_by: NotRequired[str]


class SearchResults(TypedDict):
    results: list[SearchResult]
    total: int
    truncated: NotRequired[bool]
    degraded: NotRequired[bool]


class RelatedMemory(TypedDict):
    memory: Memory
    connection: Connection


class SourcedConnection(TypedDict):
    source_id: str
    connection: Connection


class Event(TypedDict):
    type: str
    at: str
    actor: str
    reason: str
    cause_id: str
    old: dict[str, Any] | None


class Done(TypedDict):
    success: bool
    message: str


class Totals(TypedDict):
    total_memories: int
    short_term_memories: int
    long_term_memories: int
    total_connections: int
    avg_importance: float


class Namespace(TypedDict):
    name: str
    count: int
    superseded: int
    archived: int


class User(TypedDict):
    id: str
    count: int
    superseded: int
    archived: int


class TopicMemory(Turn):
    namespace: str
    reason: str
    state: str
    thread_id: str | None


class TopicPreview(TypedDict):
    memories: list[TopicMemory]
    ids: list[str]
    truncated: bool


class GivenMemory(TypedDict):
    id: str
    score: float | None
    version: str


class RecallRecord(TypedDict):
    id: int
    at: str
    kind: str
    actor: str
    key_id: str
    thread_id: str | None
    session: str | None
    namespace: str
    memories: list[GivenMemory]
    tokens: int | None


class AppendedMessage(TypedDict):
    id: str
    created: bool
    state: str
    created_at: str


class Thread(TypedDict):
    thread_id: str
    namespace: str
    count: int
    first_at: str
    last_at: str


class Item(TypedDict):
    path: list[str]
    key: str
    value: dict[str, Any]
    memory_id: str
    created_at: str
    updated_at: str
    expires_at: str | None


class ScoredItem(Item):
    score: float | None
