from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("memories", "0020_reworded_at"),)

    operations = (
        migrations.AddField("feedback", "gains", models.JSONField(null=True, blank=True)),
    )
