"""Gives each namespace its first logged change, and the sums of the feedback it has had."""

from django.db import migrations

FIRST_CHANGES = """
    WITH stamped AS (UPDATE remem_namespace SET stamp = random() * 2 ^ 52 RETURNING id, stamp)
    INSERT INTO remem_change_log (namespace_id, number, stamp, seqs)
    SELECT id, 1, stamp, '{}' FROM stamped
"""
# Each sum starts from its prior. A mark that a merge copied has taught the profile only once.
FEEDBACK_SO_FAR = """
    INSERT INTO remem_namespace_posterior
        (namespace_id, profile_id, relevance_alpha, relevance_beta, salience_alpha, salience_beta)
    SELECT space.id, profile.name,
           7, 3 + sum(CASE WHEN signal = 'correction' AND copy_of IS NULL THEN -weight ELSE 0 END),
           2 + sum(CASE WHEN weight > 0 AND copy_of IS NULL THEN weight ELSE 0 END),
           8 + sum(CASE WHEN weight < 0 AND copy_of IS NULL THEN -weight ELSE 0 END)
    FROM remem_feedback AS mark
    JOIN remem_profile AS profile ON profile.name = mark.profile COLLATE "C"
    JOIN remem_memory AS memory ON memory.id = mark.memory_id
    JOIN remem_namespace AS space ON space.name = memory.namespace
    GROUP BY space.id, profile.name
"""


class Migration(migrations.Migration):
    dependencies = (("memories", "0017_change_log"),)

    operations = (
        migrations.RunSQL([FIRST_CHANGES, FEEDBACK_SO_FAR], migrations.RunSQL.noop),
        # A restore runs later migrations in this transaction, and they may alter these tables.
        migrations.RunPython(lambda _, editor: editor.connection.check_constraints()),
    )
