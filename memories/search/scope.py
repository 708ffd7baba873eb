"""The former name of `search_space`, until its importers have moved."""

from memories.search.search_space import filtered_by, names_of

__all__ = ["filtered_by", "names_of"]
