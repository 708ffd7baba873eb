"""Gives a memory the time at which its text was last edited, which its history tells."""

from django.db import migrations, models

# The edit of a message keeps no old text, and is known by its reason.
FROM_HISTORY = """
    UPDATE remem_memory SET reworded_at = edit.at
    FROM (
        SELECT memory_id, max(at) AS at FROM remem_event
        WHERE type = 'edited' AND (old ? 'content' OR reason = 'the message was reworded')
        GROUP BY memory_id
    ) AS edit
    WHERE id = edit.memory_id
"""


class Migration(migrations.Migration):
    dependencies = (("memories", "0019_users"),)

    operations = (
        migrations.AddField("memory", "reworded_at", models.DateTimeField(null=True, blank=True)),
        migrations.RunSQL(FROM_HISTORY, migrations.RunSQL.noop),
    )
