"""The latest changes of each namespace, by which a worker brings its cached columns up to date."""

from collections.abc import Collection, Mapping

from memories import db

# A worker that has fallen further behind than this reads the whole namespace again.
KEPT = 256


def append(changed: Mapping[int, Collection[int]]) -> None:
    """At the end of a change: log the `seq` of each memory that it touched, by namespace id."""
    for namespace, seqs in changed.items():
        params = {"namespace": namespace, "seqs": db.array(seqs), "kept": KEPT}
        db.execute(db.sql("log_change"), params)
