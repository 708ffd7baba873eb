"""Prune and vacuum."""

from datetime import datetime

from django.apps import apps
from django.db import DatabaseError, connection
from django.db.models import Q

from memories import db, fair_use
from memories.access import Caller
from memories.errors import Unavailable
from memories.index import hnsw
from memories.models import Memory, Passage
from memories.models.memory import lapsed
from memories.rules import decay
from memories.vocabulary import ArchiveReason, Role, State
from memories.writing import lifecycle

# A vacuum may rebuild the vector index, which takes far longer than any other request.
VACUUM_SECS = 6 * 3_600


def prune(
    namespace: str,
    *,
    min_salience: float | None = None,
    min_importance: float | None = None,
    before: datetime | None,
    dry_run: bool = False,
    by: Caller,
    now: datetime,
) -> int:
    """Archive what matches any of the tests, and return how many did or would."""
    by.require(Role.WRITE)
    by.require_namespace(namespace)
    tests = Q(pk__in=[])
    if min_salience is not None:
        tests |= Q(salience__lt=min_salience)
    if min_importance is not None:
        tests |= Q(decayed__lt=min_importance)
    if before is not None:
        tests |= lapsed(before)
    matching = Memory.objects.alias(decayed=decay.importance(now)).filter(
        tests, namespace=namespace, state=State.LIVE, pinned=False
    )
    if dry_run:
        return matching.count()
    return lifecycle.archive_all(matching, ArchiveReason.PRUNED, by=by, now=now)


def vacuum(*, by: Caller) -> None:
    by.require(Role.ADMIN)
    models = apps.get_app_config("memories").get_models()
    tables = sorted({model._meta.db_table for model in models if model is not Passage})
    try:
        with (
            fair_use.statement_limit(VACUUM_SECS),
            db.alone(hnsw.MAINTENANCE),
            connection.cursor() as cursor,
        ):
            hnsw.vacuum()
            # Truncating a table's empty end would lock out its readers.
            cursor.execute(f"VACUUM (ANALYZE, TRUNCATE false) {', '.join(tables)}")
    except DatabaseError as error:
        cause = type(error.__cause__ or error).__name__
        raise Unavailable(f"Storage error: the database could not vacuum ({cause}).") from error
