"""The pages while a remote embedder drops its connections, or doesn't answer."""

import pytest

from memories.embedding.embedders import remote
from memories.models import Feedback, Memory, Recall
from tests.support.backoffice import MEMORIES, RECALL, RECALLS, THREADS, page_of
from tests.support.backoffice import staff as staff
from tests.support.mock_embedder import MockEmbedder

NOTE, ASK = "The wifi password is tulip", "wifi password"
THREAD = "?namespace=default&id=t"


@pytest.fixture(params=["down", "held"])
def memory(request, api, settings, monkeypatch):
    """A memory that was stored and given while the embedder still worked."""
    monkeypatch.setattr(remote, "RETRY_WAITS_SECS", (0,))
    with MockEmbedder() as mock:
        settings.REMEM_EMBEDDING_MODELS = [mock.config(timeout_secs=1)]
        stored = api.store(NOTE)
        api.ok("POST", "memories/context", {"query": ASK, "thread_id": "t"})
        api.append("t", [{"role": "user", "content": ASK}, {"role": "assistant", "content": NOTE}])
        with getattr(mock, request.param)():
            yield stored


def test_looking_works_and_says_what_is_rougher(staff, memory):
    record = Recall.objects.get().id
    for path in (RECALLS, f"{RECALLS}{record}/", f"{THREADS}one/{THREAD}", page_of(memory)):
        assert NOTE in staff.get(path).text, path
    assert staff.get(f"{page_of(memory)}replies/").text.count(NOTE) == 2
    assert "recall answers from keywords" in staff.get("/admin/").text
    again = staff.get(RECALL, like=record)
    assert NOTE in again.listed and "results are rougher" in again.text
    found = staff.get(MEMORIES, q="tulip")
    assert NOTE in found.listed and "from keywords alone" in found.text
    by_meaning = staff.get(MEMORIES, q="tulip", match="semantic")
    assert by_meaning.listed == [] and "unavailable" in by_meaning.text
    assert NOTE in staff.get(MEMORIES, q="tulip", match="text").listed


def test_what_needs_a_vector_is_refused_with_nothing_lost_and_erasing_works(staff, memory):
    form = staff.fill(f"{page_of(memory)}change/", content="It is rose now")
    assert "unavailable" in form.text and form.fields["content"] == "It is rose now"
    assert (
        "unavailable" in staff.post(f"{page_of(memory)}feedback/", signal="useful", query="a").text
    )
    assert Memory.objects.get(pk=memory["id"]).content == NOTE and not Feedback.objects.exists()
    assert "Moved 2 messages" in staff.post(f"{THREADS}one/archive/{THREAD}").text
    assert "unavailable" in staff.post(f"{THREADS}one/restore/{THREAD}").text
    assert "Deleted 2 memories" in staff.fill(f"{THREADS}one/delete/{THREAD}").text
