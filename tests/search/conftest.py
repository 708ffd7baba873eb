import pytest

from memories.index import postings
from memories.search import cache, search_space


@pytest.fixture(params=["small", "large and cached", "large"])
def every_read_path(request, monkeypatch, settings):
    """With the limits lowered, so that a few memories count as many."""
    if request.param != "small":
        monkeypatch.setattr(search_space, "SMALL", 2)
    if request.param == "large and cached":
        monkeypatch.setattr(cache, "MOST_ROWS", 100)
    if request.param == "large":
        settings.REMEM_CACHE_MB = 0
        monkeypatch.setattr(postings, "MOST_READ", 20)
        monkeypatch.setattr(postings, "MOST_PROPOSING", 10)
        monkeypatch.setattr(postings, "MOST_LOOSE_TERMS", 30)
        monkeypatch.setattr(postings, "BLOCK_ENTRIES", 20)
