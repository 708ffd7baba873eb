"""Finds the words of messages that 0.2.0 stored without them, such as LangChain's.

Warming indexes them after the start. Also adds the mark that a compaction leaves on a message.
"""

import json
from typing import Any

from django.db import migrations, models

from memories.text import messages


def find_words(apps: Any, _: Any) -> None:
    memories = apps.get_model("memories", "Memory").objects
    silent = memories.filter(silent=True, message__isnull=False)
    for id, stored in silent.values_list("id", "message").iterator(100):
        if messages.is_spoken(message := json.loads(stored)):
            memories.filter(id=id).update(**messages.columns_of(message))


class Migration(migrations.Migration):
    dependencies = (("memories", "0021_feedback_gains"),)

    operations = (
        migrations.AddField(
            "memory", "compacted", models.BooleanField(db_default=False, default=False)
        ),
        migrations.RunPython(find_words, migrations.RunPython.noop),
        # A restore runs later migrations in this transaction, and they may alter this table.
        migrations.RunPython(lambda _, editor: editor.connection.check_constraints()),
    )
