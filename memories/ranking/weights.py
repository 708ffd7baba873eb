"""What each signal is worth in points. One more makes a memory e times as likely to be the answer.

`python -m benchmarks.fit` fits the weights on all the benchmark's sets at once, and writes
weights.json. A weight there is one number, or one for each `Mode` of query.
"""

import json
from functools import cache
from importlib.resources import files

import numpy as np

from memories.ranking.inputs import Floats

# What `explain` reports: for each name, its meaning in plain words and the signals that it adds up.
GROUPS = {
    "meaning": (
        "Close in meaning",
        *("meaning", "meaning_of_a_note", "plain_meaning_of_a_note", "meaning_at_the_start"),
    ),
    "keywords": ("Has the query's words", "keywords", "keywords_in_long_text", "foreign_words"),
    "words": ("Has words that mean the same", "words", "words_of_a_note"),
    "identifier": ("Has an exact code from the query", "identifier"),
    "neighbours": ("Nearby turns have the words", "borrowed_keywords", "borrowed_words"),
    "author": ("By the author that the query names", "named_author", "by_the_user"),
    "speaker": ("The user's words, or the assistant's", "assistant", "asked_speaker", "own_words"),
    "note": ("A note, and no turn of a conversation", "note"),
    "standing": ("An instruction or a preference", "standing", "rule"),
    "date": ("From the time that the query names", "in_period", "near_period", "date_alone"),
    "answer_type": ("Has the kind of answer asked for", "answer_type", "answer_type_of_a_note"),
    "agreement": ("Like the best results, and not like everything", "like_the_best", "commonplace"),
    "rerank": ("The reranking model's opinion", "rerank"),
}
LABELS = {name: label for name, (label, *_) in GROUPS.items()}

# "first" ranks the pool, and the shortlist too where a model gives no word vectors.
TABLE = json.loads(files(__package__).joinpath("weights.json").read_text())


@cache
def of(signals: tuple[str, ...], mode: int, *, closely: bool) -> Floats:
    column = TABLE["second" if closely else "first"]
    weights = (column.get(name, 0) for name in signals)
    return np.array([w[mode] if isinstance(w, list) else w for w in weights], np.float32)
