"""Recall@10 in a store of `filler.py`: as it is served, and with every memory scored.

    python -m benchmarks.buried LOCOMO

It prints the number of questions and the two figures. Scoring a million takes 3 GB of memory.
"""

import sys
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from unittest import mock

from django.conf import settings

from benchmarks import locomo
from benchmarks.filler import ASKED
from benchmarks.stores import Store
from remem import bootstrap


def recall_at_ten(store: Store) -> float:
    from memories.access import Caller
    from memories.filters import Filters
    from memories.search import recall

    places = {(item.thread_id, item.content): place for place, item in enumerate(store.items)}
    asker = {"by": Caller.operator("bench"), "now": datetime.now(UTC)}
    shares = []
    for question in store.questions:
        found = recall.preview(question.text, limit=10, filters=Filters(namespace=[ASKED]), **asker)
        results = [places.get((hit.memory.thread_id, hit.content), -1) for hit in found.hits]
        shares.append(question.recall(results))
    return fmean(shares)


if __name__ == "__main__":
    bootstrap.open_store()
    real = locomo.as_stores(locomo.closest_to_600(locomo.load(Path(sys.argv[1]))))[0]
    served = recall_at_ten(real)
    settings.REMEM_CACHE_MB = 100_000
    with mock.patch("memories.search.search_space.SMALL", 2**31 - 1):
        print(len(real.questions), f"{served:.3f}", f"{recall_at_ten(real):.3f}")
