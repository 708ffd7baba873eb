"""Gives a namespace the id of the end user that it belongs to."""

from django.db import migrations, models

# The planner's statistics would keep samples of erased ids. The
# index finds the events that are left of a user once their memories are erased.
STORAGE = """
ALTER TABLE remem_namespace ALTER user_id SET STATISTICS 0;
CREATE INDEX event_of_user ON remem_event (namespace) WHERE namespace >= '~';
"""


class Migration(migrations.Migration):
    dependencies = (("memories", "0018_fill_change_log"),)

    operations = (
        migrations.AddField("namespace", "user_id", models.TextField(null=True, blank=True)),
        migrations.RunSQL(STORAGE, "DROP INDEX event_of_user"),
    )
