"""The optional arguments of the calls. They are the REST API's fields, and None leaves one out."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, Literal, Required, TypedDict
from uuid import UUID

Id = str | UUID
UserId = str | int | UUID
# A datetime without a zone counts as UTC.
Time = str | date
Kind = Literal["episodic", "semantic"]
Tier = Literal["short_term", "long_term"]
SearchType = Literal["semantic", "keyword", "hybrid"]
Signal = Literal[
    "useful",
    "not_useful",
    "wrong",
    "explicit_positive",
    "explicit_negative",
    "implicit_positive",
    "implicit_negative",
    "correction",
]


class Fields(TypedDict, total=False):
    tags: Sequence[str] | None
    salience: float | None
    decay_factor: float | None
    emotional_valence: float | None
    arousal: float | None
    ttl: int | None
    pinned: bool | None
    auto_forget: bool | None
    source: str | None
    properties: Mapping[str, Any] | None
    supersedes: Id | None


class Remember(Fields, total=False):
    namespace: str | None
    author: str | None
    thread_id: str | None
    created_at: Time | None
    key: str | None
    memory_type: Kind | None
    source_id: Id | None
    embedding_model: str | None
    include_similar: bool | None


class Update(Fields, total=False):
    content: str | None
    importance: float | None
    health: float | None
    memory_type: Tier | None
    archived: bool | None


class Filters(TypedDict, total=False):
    namespace: str | Sequence[str] | None
    memory_type: Tier | Kind | None
    tags: Sequence[str] | None
    min_importance: float | None
    max_importance: float | None
    created_after: Time | None
    created_before: Time | None
    author: str | None
    thread_id: str | None
    key: str | None
    pinned: bool | None
    properties: Mapping[str, Any] | None


class Recall(Filters, total=False):
    limit: int | None
    min_score: float | None
    max_tokens: int | None
    around: int | None
    as_of: Time | None
    embedding_model: str | None
    explain: bool | None
    timezone: str | None
    rerank: bool | None


class Context(Filters, total=False):
    max_tokens: int | None
    max_bytes: int | None
    last: int | None
    session: str | None
    start_over: bool | None
    as_of: Time | None
    timezone: str | None


class Search(Filters, total=False):
    search_type: SearchType | None
    limit: int | None
    related_to: Id | None
    max_tokens: int | None


class Listing(Filters, total=False):
    sort_by: str | None
    state: Literal["live", "superseded", "archived"] | None
    forgotten_before: Time | None
    include_connections: bool | None


class Erase(Filters, total=False):
    ids: Sequence[Id]


class Topic(Filters, total=False):
    limit: int


class Recalls(TypedDict, total=False):
    namespace: str | Sequence[str] | None
    memory_id: Id | None
    thread_id: str | None
    session: str | None


class Prune(TypedDict, total=False):
    namespace: str
    min_salience: float
    min_importance: float
    before: int
    dry_run: bool


class Append(TypedDict, total=False):
    namespace: str | None
    message_ids: Sequence[str] | None
    compact: bool | None
    tags: Sequence[str] | None
    source: str | None
    properties: Mapping[str, Any] | None


class Place(TypedDict):
    path: Sequence[str]
    key: str


class Put(Place, total=False):
    value: Required[Mapping[str, Any]]
    text: str | None
    index: bool | None
    ttl: int | None


class ItemReading(TypedDict, total=False):
    namespace: str | None
    refresh_ttl: bool | None


class ItemSearch(ItemReading, total=False):
    prefix: Sequence[str] | None
    filter: Mapping[str, Any] | None
    search_type: SearchType | None


class ItemPaths(TypedDict, total=False):
    namespace: str | None
    conditions: Sequence[Mapping[str, Sequence[str]]] | None
    max_depth: int | None
