from memories.models.access import ApiKey, Namespace
from memories.models.backoffice import DashboardStats, Submission
from memories.models.connection import Connection, Discovery, NearDuplicate
from memories.models.distilling import Distillation, DistilRun
from memories.models.event import Event
from memories.models.feedback import (
    Binding,
    Feedback,
    LastRecall,
    MemoryPosterior,
    NamespacePosterior,
    Profile,
    Question,
    Tally,
)
from memories.models.index import EmbeddingModel, Entry, Passage, PostingList, TokenVectors
from memories.models.item import Item
from memories.models.memory import Memory, MemoryQuerySet
from memories.models.recall import Recall
from memories.models.section import Section

__all__ = [
    "ApiKey",
    "Binding",
    "Connection",
    "DashboardStats",
    "Discovery",
    "DistilRun",
    "Distillation",
    "EmbeddingModel",
    "Entry",
    "Event",
    "Feedback",
    "Item",
    "LastRecall",
    "Memory",
    "MemoryPosterior",
    "MemoryQuerySet",
    "Namespace",
    "NamespacePosterior",
    "NearDuplicate",
    "Passage",
    "PostingList",
    "Profile",
    "Question",
    "Recall",
    "Section",
    "Submission",
    "Tally",
    "TokenVectors",
]
