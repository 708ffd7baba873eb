"""An index from which the Backoffice reads the closest pairs, without sorting them all."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = (("memories", "0002_storage"),)

    operations = (
        migrations.RunSQL(
            "CREATE INDEX pair_to_review ON remem_near_duplicate (cosine DESC, id) WHERE NOT dismissed",
            "DROP INDEX pair_to_review",
        ),
    )
