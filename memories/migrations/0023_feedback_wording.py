"""Ties negative feedback to a wording, and keeps stored memories that have a key or a thread."""

from django.db import migrations, models

# Marks that were given before a memory's text was last edited stop counting against it.
EARLIER_BLAME = """
    WITH lifted AS (
        UPDATE remem_feedback AS mark SET weight = 0
        FROM remem_feedback AS before JOIN remem_memory AS memory ON memory.id = before.memory_id
        WHERE mark.id = before.id AND before.weight < 0 AND before.at < memory.reworded_at
        RETURNING before.memory_id, before.profile, before.weight
    )
    UPDATE remem_memory_posterior AS posterior SET beta = beta + total.weight
    FROM (SELECT memory_id, profile, sum(weight) AS weight FROM lifted GROUP BY 1, 2) AS total
    WHERE posterior.memory_id = total.memory_id AND profile_id = total.profile COLLATE "C"
"""
# These had auto_forget on by default. Where an edit has turned it on, someone wanted that.
KEYS_AND_THREADS = """
    UPDATE remem_memory AS memory SET auto_forget = false
    WHERE auto_forget AND (key <> '' OR thread_id <> '')
      AND NOT EXISTS (SELECT FROM remem_event WHERE memory_id = memory.id AND old ? 'auto_forget')
"""
ONE_ROW = models.UniqueConstraint(fields=("digest", "namespace"), name="one_row_per_question")


class Migration(migrations.Migration):
    dependencies = (("memories", "0022_message_formats"),)

    operations = (
        migrations.AddField("feedback", "wording", models.BigIntegerField(null=True, blank=True)),
        # With the digest first, an erasure finds a question in any namespace.
        migrations.RemoveConstraint("question", ONE_ROW.name),
        migrations.AddConstraint("question", ONE_ROW),
        migrations.RunSQL([EARLIER_BLAME, KEYS_AND_THREADS], migrations.RunSQL.noop),
        # A restore runs later migrations in this transaction, and they may alter these tables.
        migrations.RunPython(
            lambda _, editor: editor.connection.check_constraints(), migrations.RunPython.noop
        ),
    )
