"""What must hold in the database at every moment, whatever has crashed.

Each check is one statement, and so sees one snapshot: it can run while others write.
"""

from collections import Counter

import numpy as np
from django.db import connection, transaction
from django.utils import timezone
from psycopg.sql import SQL, Identifier

from memories.access import Caller
from memories.changes.change import changing
from memories.index import indexing
from memories.index.entries import TERM
from memories.models import Entry, Memory

INDEXED = "remem_memory AS m WHERE state <> 'archived' AND NOT silent"

CHECKS = {
    "memories without their entry": f"""{INDEXED} AND NOT EXISTS (
        SELECT FROM remem_entry AS e JOIN remem_namespace AS n ON n.id = e.namespace
        WHERE e.seq = m.seq AND n.name = m.namespace AND e.current = (m.state = 'live'))""",
    "memories without their vectors": f"""{INDEXED} AND NOT EXISTS (
        SELECT FROM remem_passage AS p
        WHERE p.seq = m.seq AND p.number = 0 AND p.current = (m.state = 'live'))""",
    # An entry packs each of its terms into nine bytes, and a list each posting into eight.
    "namespaces whose lists don't match their entries": """remem_namespace AS n WHERE
        (SELECT coalesce(sum(length(postings)), 0) / 8 FROM remem_posting_list
            WHERE namespace = n.id)
        <> (SELECT coalesce(sum(length(terms)), 0) / 9 FROM remem_entry
            WHERE namespace = n.id AND seq <= n.listed_through)""",
    "lists that are empty or belong nowhere": """remem_posting_list AS l WHERE postings = ''
        OR NOT EXISTS (
            SELECT FROM remem_namespace WHERE id = l.namespace AND start = ANY (block_starts))""",
    "memories without exactly one created event": """remem_memory AS m WHERE 1 <> (
        SELECT count(*) FROM remem_event WHERE memory_id = m.id AND type = 'created')""",
    "memories whose state has no event": """remem_memory AS m WHERE state <> 'live' AND NOT EXISTS (
        SELECT FROM remem_event WHERE memory_id = m.id AND type IN (m.state, 'merged'))""",
    "events of a memory that is gone": """remem_event AS e
        WHERE type <> 'deleted' AND NOT EXISTS (SELECT FROM remem_memory WHERE id = e.memory_id)""",
    "namespaces whose counters are off": """remem_namespace AS n WHERE (entries, terms) <> (
        SELECT count(*), coalesce(sum(length), 0) FROM remem_entry WHERE namespace = n.id)""",
    "superseded memories without a successor": """remem_memory AS m WHERE state = 'superseded'
        AND NOT EXISTS (SELECT FROM remem_memory WHERE id = m.superseded_by)""",
    "memories ahead of their sequence": """remem_memory
        WHERE seq > coalesce(pg_sequence_last_value('remem_memory_seq'), 0)""",
    **{
        f"orphans in {table}": f"""remem_{table} AS o
            WHERE NOT EXISTS (SELECT FROM {INDEXED} AND m.seq = o.seq)"""
        for table in ("entry", "passage", "token_vectors", "discovery")
    },
}


def faults(database):
    """How many rows fail each check that any fails, given a psycopg connection."""
    counts = {name: scalar(database, f"SELECT count(*) FROM {of}") for name, of in CHECKS.items()}
    return {name: count for name, count in counts.items() if count}


def misfiled_postings(database):
    """How many postings the lists lack, or have in excess. Needs one snapshot."""
    balance = Counter()
    for namespace, seq, length, terms in database.execute(
        "SELECT namespace, seq, length, e.terms FROM remem_entry AS e"
        " JOIN remem_namespace AS n ON n.id = namespace WHERE seq <= listed_through"
    ):
        for term, frequency in np.frombuffer(terms, TERM).tolist():
            balance[namespace, term, seq << 24 | frequency << 16 | length] += 1
    for namespace, term, postings in database.execute(
        "SELECT namespace, term, postings FROM remem_posting_list"
    ):
        balance.subtract((namespace, term, p) for p in np.frombuffer(postings, ">i8").tolist())
    return sum(map(abs, balance.values()))


def scalar(database, statement, *params):
    return database.execute(statement, params or None).fetchone()[0]


def fingerprints(database, tables):
    """For each table, its count of rows and a digest of them all."""
    statement = SQL("SELECT count(*), md5(string_agg(r::text, '' ORDER BY r::text)) FROM {} AS r")
    return {
        name: database.execute(statement.format(Identifier(name))).fetchone() for name in tables
    }


def tables_that_mention(pattern):
    """In the test's own database, with the planner's statistics as one more table."""
    tables = [*connection.introspection.table_names(), "pg_stats"]
    statement = SQL("SELECT EXISTS (SELECT FROM {} AS r WHERE r::text ~* %s {})")
    own = {"pg_stats": SQL("AND schemaname = current_schema()")}
    return [
        name
        for name in tables
        if scalar(
            connection.connection,
            statement.format(Identifier(name), own.get(name, SQL(""))),
            pattern,
        )
    ]


def outdated_entries():
    """The `seq` of the index entries that would differ if they were worked out anew."""

    def entries():
        rows = Entry.objects.values().order_by("seq")
        return {row["seq"]: {**row, "stale": None} for row in rows}

    stored = entries()
    with transaction.atomic():
        names = Memory.objects.values_list("namespace", flat=True)
        with changing(names, by=Caller.operator("check"), now=timezone.now()) as change:
            indexing.refresh(change, change.take(Memory.objects.all()))
        fresh = entries()
        transaction.set_rollback(True)
    return [seq for seq in stored if stored[seq] != fresh[seq]]
