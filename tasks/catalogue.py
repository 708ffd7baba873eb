"""The seven tasks. It needs no Django, as the configuration reads it too."""

from enum import StrEnum

DAY = 86_400


class TaskName(StrEnum):
    """Each is carried out by the function of its name in `jobs.py`."""

    label: str
    default_secs: int
    description: str

    def __new__(
        cls, name: str, label: str = "", secs: int = 0, description: str = ""
    ) -> "TaskName":
        task = str.__new__(cls, name)
        task._value_, task.label = name, label
        task.default_secs, task.description = secs, description
        return task

    EXPIRY = (
        *("expire_short_term", "Expiry", 300),
        "Archives memories whose ttl has run out, or promotes those fetched 3 times.",
    )
    DECAY = (
        *("apply_importance_decay", "Decay", DAY),
        "Lowers the importance of long-term memories.",
    )
    FORGETTING = (
        *("active_forgetting", "Forgetting", DAY),
        "Takes health from unused memories, and forgets those that reach 0.",
    )
    CONSOLIDATION = (
        *("consolidate_similar", "Consolidation", 7 * DAY),
        "Merges memories that say the same in the same words.",
    )
    CLEANUP = (
        *("cleanup_archived", "Clean-up", 30 * DAY),
        "Deletes for good what has been archived for the retention period.",
    )
    DISCOVERY = (
        *("discover_connections", "Discovery", 3_600),
        "Connects the memories that still wait for it to similar ones.",
    )
    DISTILLING = (
        *("distil_conversations", "Distilling", 300),
        "Has a language model find the facts in quiet conversations, if one is set under [llm].",
    )


# What a pause doesn't stop, or what the dates on a page then mean.
WHILE_PAUSED: dict[str, str] = {
    TaskName.EXPIRY: "A memory still lapses when its time to live runs out, and agents stop seeing"
    " it. Only its move to the archive waits, and so do promotions.",
    TaskName.DECAY: "Importance still fades, as it is worked out whenever it is read.",
    TaskName.FORGETTING: "No memory is forgotten meanwhile, whatever its outlook says.",
    TaskName.CLEANUP: "Nothing is purged from the archive meanwhile.",
}
NAMES = [task.value for task in TaskName]
