"""Whatever is stored, edited and deleted, the lists say what the entries do."""

import random
from importlib import import_module

import numpy as np
import pytest
from django.apps import apps
from django.db import connection

from memories.index import postings
from memories.index.entries import TERM
from memories.models import Entry, Memory, Namespace, PostingList
from memories.search import search_space
from tests.support.integrity import faults
from tests.support.mock_embedder import MockEmbedder

WORDS = ["kiln", "glaze", "clay", "wheel", "slip", "bisque", "oxide"]


@pytest.mark.parametrize("small", [4_000, 2], ids=["small scope", "large scope"])
def test_keyword_search_finds_exactly_the_holders(api, settings, monkeypatch, small):
    monkeypatch.setattr(search_space, "SMALL", small)
    settings.REMEM_CACHE_MB = 0 if small == 2 else 256
    for name, value in {"MOST_LOOSE_TERMS": 2, "BLOCK_ENTRIES": 5, "MOST_READ": 4}.items():
        monkeypatch.setattr(
            postings, name, value if small == 2 or name != "MOST_LOOSE_TERMS" else 15
        )
    chance, ids = random.Random(small), []

    def text():
        return " ".join(chance.choices(WORDS, k=3))

    with MockEmbedder() as mock:
        settings.REMEM_EMBEDDING_MODELS = [mock.config()]
        for _ in range(40):
            ids += [m["id"] for m in api.store_all([text(), text()], namespace=chance.choice("ab"))]
            id = chance.choice(ids)
            chance.choice(
                [
                    lambda id: api.update(id, content=text()),
                    lambda id: api.update(id, tags=chance.sample(WORDS, 1)),
                    api.delete,
                    api.restore,
                    lambda id, ids=ids: (api.delete(id, hard=True), ids.remove(id)),
                ]
            )(id)
            word = chance.choice(WORDS)
            found = api.search(word, search_type="keyword", namespace="*", limit=500)
            live = Memory.objects.filter(state="live")
            holders = {str(m.id) for m in live if word in [*m.content.split(), *m.tags]}
            assert {each["memory"]["id"] for each in found} == holders
        assert faults(connection.connection) == {}
        assert len(Namespace.objects.get(name="a").block_starts) > 2
        for name in "ab":
            api.ok("DELETE", f"namespaces/{name}")
    assert not PostingList.objects.exists()


def test_the_loose_entries_of_many_namespaces_are_sifted_by_postgres(api, monkeypatch, settings):
    settings.REMEM_CACHE_MB = 0
    monkeypatch.setattr(search_space, "SMALL", 2)
    api.store_all([{"content": f"{word} {word}", "namespace": word} for word in WORDS])
    monkeypatch.setattr(postings, "MOST_LOOSE_TERMS", 1)
    assert api.found("clay", search_type="keyword", namespace="*") == ["clay clay"]


def test_the_migration_packs_the_postings_that_had_a_row_each(api, monkeypatch, settings):
    settings.REMEM_CACHE_MB = 0
    monkeypatch.setattr(search_space, "SMALL", 2)
    chance = random.Random(0)
    texts = [" ".join(chance.choices(WORDS, k=4)) for _ in range(23)]
    api.store_all(texts, namespace="large")
    api.store_all(texts[:2], namespace="small")

    def answers():
        return [api.found(w, search_type="keyword", namespace="*", limit=50) for w in WORDS]

    before = answers()
    migration = import_module("memories.migrations.0010_posting_lists")
    monkeypatch.setattr(migration, "MOST_LOOSE_TERMS", 30)
    monkeypatch.setattr(migration, "BLOCK_ENTRIES", 10)
    with connection.schema_editor() as editor:
        editor.execute(
            "CREATE TEMPORARY TABLE remem_posting"
            " (seq bigint, term bigint, frequency smallint, length smallint) ON COMMIT DROP"
        )
        for entry in Entry.objects.all():
            for term, frequency in np.frombuffer(entry.terms, TERM).tolist():
                row = [entry.seq, term, frequency, entry.length]
                editor.execute("INSERT INTO remem_posting VALUES (%s, %s, %s, %s)", row)
        migration.file_postings(apps, editor)

    filed = Namespace.objects.filter(loose_terms=0)
    assert [(space.name, len(space.block_starts)) for space in filed] == [("large", 3)]
    assert faults(connection.connection) == {}
    assert answers() == before
