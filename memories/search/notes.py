"""The former name of `turns`, until its importers have moved."""

from memories.search.turns import COLUMNS, LIVE, Turns, around
from memories.search.turns import MemoryRow as Note

__all__ = ["COLUMNS", "LIVE", "Note", "Turns", "around"]
