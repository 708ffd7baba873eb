"""The log of changes that workers' caches follow, and feedback counted for each namespace."""

import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models

STALE = models.Index(fields=["seq"], condition=models.Q(stale=True), name="entry_stale")


class Migration(migrations.Migration):
    dependencies = [
        ("memories", "0016_recalls"),
    ]

    operations = [
        migrations.CreateModel(
            name="LoggedChange",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "namespace",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.BigIntegerField()),
                ("stamp", models.BigIntegerField()),
                (
                    "seqs",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.BigIntegerField(), size=None
                    ),
                ),
                (
                    "namespace",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memories.namespace",
                    ),
                ),
            ],
            options={
                "db_table": "remem_change_log",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="NamespacePosterior",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("relevance_alpha", models.FloatField(default=7.0)),
                ("relevance_beta", models.FloatField(default=3.0)),
                ("salience_alpha", models.FloatField(default=2.0)),
                ("salience_beta", models.FloatField(default=8.0)),
                (
                    "namespace",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memories.namespace",
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memories.profile",
                    ),
                ),
            ],
            options={
                "db_table": "remem_namespace_posterior",
                "default_permissions": (),
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "profile"), name="one_posterior_per_namespace"
                    )
                ],
            },
        ),
        # The terms and traits of memories have changed, so warming must work them out again.
        # A new column marks every entry as stale without rewriting the table, as an UPDATE would.
        migrations.RemoveIndex("entry", STALE.name),
        migrations.RemoveField("entry", "stale"),
        migrations.AddField("entry", "stale", models.BooleanField(db_default=True)),
        migrations.AddIndex("entry", STALE),
    ]
