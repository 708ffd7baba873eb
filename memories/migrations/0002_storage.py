"""What the models can't say: a sequence, storage settings, and the global profile."""

from typing import Any

from django.db import migrations

STORAGE = """
CREATE SEQUENCE remem_memory_seq OWNED BY remem_memory.seq;

-- Room on each page for the next version of its rows, so a fetch or a decay touches no index.
ALTER TABLE remem_memory SET (fillfactor = 80);
ALTER TABLE remem_namespace SET (fillfactor = 50);

-- Vectors stay in their rows, where a scan finds them, and nothing tries to compress them.
ALTER TABLE remem_passage ALTER embedding SET STORAGE MAIN, SET (toast_tuple_target = 8160);
ALTER TABLE remem_question ALTER embedding SET STORAGE MAIN, SET (toast_tuple_target = 8160);
ALTER TABLE remem_token_vectors ALTER data SET STORAGE MAIN, SET (toast_tuple_target = 8160);
"""


def add_global_profile(apps: Any, schema_editor: Any) -> None:
    apps.get_model("memories", "Profile").objects.get_or_create(name="global")


class Migration(migrations.Migration):
    dependencies = (("memories", "0001_initial"),)

    operations = (
        migrations.RunSQL(STORAGE, "DROP SEQUENCE remem_memory_seq"),
        migrations.RunPython(add_global_profile, migrations.RunPython.noop),
    )
