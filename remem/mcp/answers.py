"""What each tool and resource answers, from checked arguments."""

from django.utils import timezone

from memories.access import Caller
from memories.api import operations
from memories.api.operations import Values
from memories.search import recall
from memories.writing import editing, lifecycle, store
from memories.writing.drafts import Draft

KEPT_IF_SET = ("tags", "properties", "source", "author", "thread_id", "key", "pinned", "expires_at")


def brief(memory: Values) -> Values:
    """A memory for a list: without its clocks, and without what is empty."""
    metadata = memory["metadata"]
    return {
        **{name: memory[name] for name in ("id", "content", "memory_type", "namespace")},
        "importance": round(metadata["importance"], 3),
        "created_at": metadata["created_at"].replace(microsecond=0),
        **{name: metadata[name] for name in KEPT_IF_SET if metadata[name]},
    }


def _within_budget(memories: list[Values], values: Values) -> tuple[list[Values], Values]:
    """Those that fit `max_tokens`, and what the answer says of that."""
    if "max_tokens" not in values:
        return memories, {}
    whole = [memory["content"] for memory in memories]
    texts = recall.within_budget(whole, "", values["max_tokens"])
    kept = [{**each, "content": text} for each, text in zip(memories, texts, strict=True) if text]
    return kept, {"truncated": texts != whole}


def store_memory(values: Values, by: Caller) -> Values:
    [stored] = store.store([Draft.to_store(values, by)], by=by, now=timezone.now())
    memory = stored.memory
    summary = f"{'Stored' if stored.created else 'Already stored'} in {memory.namespace}."
    answer = {"memory_id": memory.id, "type": memory.tier, "summary": summary}
    return answer | operations.replaced_by(stored)


def search_memories(values: Values, by: Caller) -> Values:
    found = operations.search(values, by)
    results = [
        {**brief(each.pop("memory")), **each, "score": round(each["score"], 3)}
        for each in found["results"]
    ]
    flags: Values = {name: found[name] for name in ("degraded", "truncated") if name in found}
    return {"query": values["query"], "results_count": len(results), "results": results, **flags}


def get_memory(values: Values, by: Caller) -> Values:
    return {"memory": operations.fetch(values["memory_id"], values, by)}


def update_memory(values: Values, by: Caller) -> Values:
    changes = {name: value for name, value in values.items() if name != "memory_id"}
    memory = editing.update(values["memory_id"], changes, by=by, now=timezone.now())
    return {"memory_id": memory.id, "updated_fields": list(changes)}


def delete_memory(values: Values, by: Caller) -> Values:
    hard = values["hard_delete"]
    lifecycle.delete(values["memory_id"], hard=hard, by=by, now=timezone.now())
    summary = "Erased for good." if hard else "Archived. update_memory restores it."
    return {"memory_id": values["memory_id"], "summary": summary}


def find_related(values: Values, by: Caller) -> Values:
    related = [
        {
            **brief(each["memory"]),
            "relationship_type": each["connection"]["relationship_type"],
            "strength": round(each["connection"]["strength"], 3),
        }
        for each in operations.related(values["memory_id"], values, by)["related"]
    ]
    related, cut = _within_budget(related, values)
    return {
        "source_memory_id": values["memory_id"],
        "results_count": len(related),
        "related_memories": related,
        **cut,
    }


def promote_to_longterm(values: Values, by: Caller) -> Values:
    memory = lifecycle.promote(values["memory_id"], by=by, now=timezone.now())
    return {"memory_id": memory.id, "summary": "It is long-term, and no longer expires."}


def list_recent_memories(values: Values, by: Caller) -> Values:
    page = operations.page({**values, "include_connections": False}, by)
    memories, cut = _within_budget([brief(memory) for memory in page["memories"]], values)
    return {"count": len(memories), "total": page["total"], "memories": memories, **cut}


def remember(values: Values, by: Caller) -> Values:
    return operations.remember_memory(values, by)[0]


def vacuum(values: Values, by: Caller) -> Values:
    return operations.vacuum(by)
