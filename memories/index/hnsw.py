"""The HNSW index of each model, which covers the passages of large namespaces.

An insert during a vacuum can corrupt such an index, above all with pgvector before 0.8.4. So `grow`
alone inserts and `vacuum` alone vacuums, both under `MAINTENANCE`. Any other update of a passage
must set `in_hnsw` to false, or the row's new version would be an insert.
"""

from django.db import connection
from django.db.models import Q

from memories import db
from memories.index.entries import TERMS_PER_PASSAGE
from memories.models import EmbeddingModel, Namespace, Passage

# The job under which indexes grow and tables are vacuumed, one at a time across all nodes.
MAINTENANCE = "maintenance"
# Below this many passages in a namespace, scanning them all is about as fast, and exact.
LARGE = 8_000
# pgvector's limit for an index on halfvec.
MOST_DIMENSIONS = 4_000
# An index is worn once this share of its size has been taken out of it.
WORN_SHARE, WORN_AT_LEAST = 0.3, 1_000
# Moving a passage writes its row anew. The old rows' room is freed this often in one move, so that
# the table doesn't double, but no more often than this many rows apart.
PRUNES, PRUNE_AFTER = 40, 2_000


def name_of(model: int) -> str:
    return f"passage_hnsw_{model}"


def is_usable(model: int) -> bool:
    """Whether the model has an index, and its build was finished."""
    statement = "SELECT 1 FROM pg_index WHERE indexrelid = to_regclass(%(name)s) AND indisvalid"
    return bool(db.rows(statement, {"name": name_of(model)}))


def _execute(statement: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement)


def grow(model: int, dimensions: int) -> None:
    """Move the scanned passages of large namespaces into the index, building it if need be."""
    large = Namespace.objects.filter(
        Q(entries__gte=LARGE) | Q(terms__gte=LARGE * TERMS_PER_PASSAGE)
    )
    ids = list(large.values_list("id", flat=True))
    if not ids or dimensions > MOST_DIMENSIONS:
        return
    # Only those that wait now, so that steady writing can't keep a warm from ending.
    waiting = Passage.objects.filter(namespace__in=ids, model=model, in_hnsw=False).count()
    if not waiting and is_usable(model):
        return
    with db.alone(MAINTENANCE):
        _keep_autovacuum_out()
        exists = is_usable(model)
        # Adding to an index takes milliseconds a row, and an edit of that row would have to wait.
        _move(ids, model, waiting, at_once=50 if exists else PRUNE_AFTER)
        if not exists:
            _build(model, dimensions)


def _move(ids: list[int], model: int, waiting: int, *, at_once: int) -> None:
    params = {"ids": db.array(ids), "model": model, "count": at_once}
    most_dead, dead = max(waiting // PRUNES, PRUNE_AFTER), 0
    while waiting > 0 and (moved := db.rows(db.sql("move_to_hnsw"), params)[0][0]):
        waiting, dead = waiting - moved, dead + moved
        if dead >= most_dead:
            _execute("VACUUM (INDEX_CLEANUP off, TRUNCATE false) remem_passage")
            dead = 0


def _keep_autovacuum_out() -> None:
    """It goes on freezing and pruning the table, and leaves the indexes to `vacuum`."""
    if not db.rows(
        "SELECT 1 FROM pg_class WHERE oid = 'remem_passage'::regclass"
        " AND 'vacuum_index_cleanup=off' = ANY (reloptions)"
    ):
        # The share is above ours, or it would keep coming back for rows that it can't remove.
        _execute(
            "ALTER TABLE remem_passage SET"
            f" (vacuum_index_cleanup = off, autovacuum_vacuum_scale_factor = {2 * WORN_SHARE})"
        )


def _build(model: int, dimensions: int) -> None:
    name = name_of(model)
    # A build that was cut short leaves an unusable index behind.
    _execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
    _execute(
        f"CREATE INDEX CONCURRENTLY {name} ON remem_passage"
        f" USING hnsw ((embedding::halfvec({dimensions})) halfvec_ip_ops)"
        f" WHERE model = {model} AND in_hnsw"
    )


def shortcoming(name: str, dimensions: int | None) -> str | None:
    """What an operator should know if a model's vectors can't be indexed."""
    if dimensions is None or dimensions <= MOST_DIMENSIONS:
        return None
    return (
        f"The model {name} has {dimensions} dimensions, and pgvector indexes up to"
        f" {MOST_DIMENSIONS}. Its searches scan every vector, and slow down as a namespace grows."
    )


def needs_vacuum() -> bool:
    littered = (
        "SELECT 1 FROM pg_stat_user_tables WHERE relid = 'remem_passage'::regclass"
        f" AND n_dead_tup > {WORN_AT_LEAST} + {WORN_SHARE} * n_live_tup"
    )
    return bool(_worn() or db.rows(littered))


def vacuum() -> None:
    """Clear deleted passages from their table and its indexes. Needs `MAINTENANCE`."""
    _rebuild_worn()
    # Truncating a table's empty end would lock out its readers.
    _execute("VACUUM (ANALYZE, INDEX_CLEANUP on, TRUNCATE false) remem_passage")


def _worn() -> list[EmbeddingModel]:
    return [
        model
        for model in EmbeddingModel.objects.filter(churn__gte=WORN_AT_LEAST)
        if model.churn >= WORN_SHARE * Passage.objects.filter(model=model.id, in_hnsw=True).count()
    ]


def _rebuild_worn() -> None:
    """Replace each worn index, while the old one serves. That is faster than vacuuming it."""
    for model in _worn():
        name = name_of(model.id)
        if is_usable(model.id):
            for leftover in ("ccnew", "ccold"):
                _execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}_{leftover}")
            _execute(f"REINDEX INDEX CONCURRENTLY {name}")
        EmbeddingModel.objects.filter(pk=model.id).update(churn=0)
