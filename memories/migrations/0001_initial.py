import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import pgvector.django
import pgvector.django.halfvec
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        pgvector.django.VectorExtension(),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("digest", models.TextField(db_collation="C", editable=False, unique=True)),
                ("prefix", models.TextField(editable=False)),
                ("actor", models.TextField()),
                (
                    "role",
                    models.TextField(
                        choices=[("read", "Read"), ("write", "Write"), ("admin", "Admin")],
                        default="write",
                    ),
                ),
                (
                    "namespaces",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                ("created_at", models.DateTimeField()),
                ("last_used_at", models.DateTimeField(blank=True, null=True)),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
            ],
            options={
                "verbose_name": "key",
                "db_table": "remem_key",
            },
        ),
        migrations.CreateModel(
            name="Discovery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seq", models.BigIntegerField(unique=True)),
                ("queued_at", models.DateTimeField()),
            ],
            options={
                "db_table": "remem_discovery",
            },
        ),
        migrations.CreateModel(
            name="EmbeddingModel",
            fields=[
                ("id", models.IntegerField(primary_key=True, serialize=False)),
                ("name", models.TextField()),
                ("dimensions", models.IntegerField(blank=True, null=True)),
                ("generation", models.BigIntegerField(db_default=0)),
                ("warmed_generation", models.BigIntegerField(db_default=0)),
                ("warmed_at", models.DateTimeField(blank=True, null=True)),
                ("filling", models.BooleanField(db_default=False)),
                ("churn", models.BigIntegerField(db_default=0)),
            ],
            options={
                "db_table": "remem_model",
            },
        ),
        migrations.CreateModel(
            name="Namespace",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("name", models.TextField(db_collation="C", unique=True)),
                ("entries", models.BigIntegerField(db_default=0)),
                ("terms", models.BigIntegerField(db_default=0)),
            ],
            options={
                "db_table": "remem_namespace",
            },
        ),
        migrations.CreateModel(
            name="Profile",
            fields=[
                ("name", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("total_events", models.BigIntegerField(default=0)),
                ("relevance_alpha", models.FloatField(default=7.0)),
                ("relevance_beta", models.FloatField(default=3.0)),
                ("salience_alpha", models.FloatField(default=2.0)),
                ("salience_beta", models.FloatField(default=8.0)),
                ("temporal_alpha", models.FloatField(default=1.0)),
                ("temporal_beta", models.FloatField(default=9.0)),
            ],
            options={
                "db_table": "remem_profile",
            },
        ),
        migrations.CreateModel(
            name="TokenVectors",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "seq",
                        "model",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("seq", models.BigIntegerField()),
                ("model", models.IntegerField()),
                ("data", models.BinaryField()),
            ],
            options={
                "db_table": "remem_token_vectors",
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("seq", models.BigIntegerField(primary_key=True, serialize=False)),
                ("namespace", models.IntegerField()),
                ("current", models.BooleanField()),
                ("thread", models.BigIntegerField()),
                ("turn", models.IntegerField()),
                ("length", models.IntegerField()),
                ("packed", models.BinaryField()),
                ("terms", models.BinaryField()),
            ],
            options={
                "db_table": "remem_entry",
                "indexes": [
                    models.Index(fields=["namespace", "thread", "seq"], name="entry_by_thread"),
                    models.Index(
                        models.F("namespace"),
                        models.Func("seq", function="hashint8", output_field=models.IntegerField()),
                        name="entry_by_lot",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("memory_id", models.UUIDField(db_index=True)),
                ("namespace", models.TextField(db_collation="C")),
                (
                    "type",
                    models.TextField(
                        choices=[
                            ("created", "Created"),
                            ("edited", "Edited"),
                            ("promoted", "Promoted"),
                            ("superseded", "Superseded"),
                            ("merged", "Merged"),
                            ("archived", "Archived"),
                            ("restored", "Restored"),
                            ("deleted", "Deleted"),
                        ]
                    ),
                ),
                ("at", models.DateTimeField()),
                ("actor", models.TextField()),
                ("reason", models.TextField(blank=True)),
                ("cause_id", models.TextField(blank=True, db_collation="C")),
                ("old", models.JSONField(blank=True, null=True)),
            ],
            options={
                "db_table": "remem_event",
                "indexes": [
                    models.Index(fields=["cause_id"], name="event_by_cause"),
                    models.Index(fields=["type", "at"], name="event_by_type"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.BigIntegerField(editable=False, unique=True)),
                ("namespace", models.TextField(db_collation="C")),
                ("content", models.TextField()),
                (
                    "tier",
                    models.TextField(
                        choices=[("short_term", "Short-term"), ("long_term", "Long-term")],
                        default="short_term",
                    ),
                ),
                (
                    "kind",
                    models.TextField(
                        choices=[("episodic", "Episodic"), ("semantic", "Semantic")],
                        default="episodic",
                    ),
                ),
                (
                    "state",
                    models.TextField(
                        choices=[
                            ("live", "Live"),
                            ("superseded", "Superseded"),
                            ("archived", "Archived"),
                        ],
                        default="live",
                    ),
                ),
                (
                    "tags",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("properties", models.JSONField(blank=True, default=dict)),
                ("source", models.TextField(blank=True, null=True)),
                ("author", models.TextField(blank=True, null=True)),
                ("thread_id", models.TextField(blank=True, null=True)),
                ("key", models.TextField(blank=True, null=True)),
                ("entity", models.TextField(blank=True, null=True)),
                ("embedding_model", models.TextField(blank=True, null=True)),
                ("salience", models.FloatField(default=0.5)),
                ("importance", models.FloatField(default=0.5)),
                ("decay_factor", models.FloatField(default=0.005)),
                ("health", models.FloatField(default=100.0)),
                ("emotional_valence", models.FloatField(default=0.0)),
                ("arousal", models.FloatField(default=0.0)),
                ("auto_forget", models.BooleanField(default=True)),
                ("pinned", models.BooleanField(default=False)),
                ("keep_apart", models.BooleanField(default=False)),
                ("ttl", models.BigIntegerField(blank=True, null=True)),
                ("access_count", models.BigIntegerField(default=0)),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("accessed_at", models.DateTimeField()),
                ("last_recalled_at", models.DateTimeField(blank=True, null=True)),
                ("found_on", models.DateField(blank=True, null=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("flashbulb_until", models.DateTimeField(blank=True, null=True)),
                ("decayed_until", models.DateTimeField()),
                ("charged_until", models.DateTimeField()),
                ("superseded_by", models.UUIDField(blank=True, null=True)),
                ("superseded_at", models.DateTimeField(blank=True, null=True)),
                ("merged_into", models.UUIDField(blank=True, null=True)),
                ("archived_at", models.DateTimeField(blank=True, null=True)),
                (
                    "archive_reason",
                    models.TextField(
                        blank=True,
                        choices=[
                            ("deleted", "Deleted"),
                            ("expired", "Expired"),
                            ("forgotten", "Forgotten"),
                            ("pruned", "Pruned"),
                            ("merged", "Merged"),
                            ("superseded", "Superseded"),
                        ],
                        null=True,
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "memories",
                "db_table": "remem_memory",
                "indexes": [
                    models.Index(fields=["namespace", "created_at", "seq"], name="memory_by_date"),
                    django.contrib.postgres.indexes.GinIndex(fields=["tags"], name="memory_by_tag"),
                    models.Index(
                        condition=models.Q(("thread_id__isnull", False)),
                        fields=["namespace", "thread_id"],
                        name="memory_by_thread",
                    ),
                    models.Index(
                        condition=models.Q(("key__isnull", False)),
                        fields=["namespace", "key", "created_at"],
                        name="memory_by_key",
                    ),
                    models.Index(
                        condition=models.Q(
                            ("expires_at__isnull", False), ("pinned", False), ("state", "live")
                        ),
                        fields=["expires_at"],
                        name="memory_by_expiry",
                    ),
                    models.Index(
                        condition=models.Q(("state", "archived")),
                        fields=["archived_at"],
                        name="memory_by_archiving",
                    ),
                    models.Index(
                        condition=models.Q(("superseded_by__isnull", False)),
                        fields=["superseded_by"],
                        name="memory_by_successor",
                    ),
                    models.Index(
                        condition=models.Q(("merged_into__isnull", False)),
                        fields=["merged_into"],
                        name="memory_by_survivor",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("key__isnull", False), ("state", "live")),
                        fields=("namespace", "key"),
                        name="one_live_memory_per_key",
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("entity__isnull", False)),
                        fields=("namespace", "entity"),
                        name="one_entity_per_name",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("archived_at__isnull", False), ("state", "archived")),
                            models.Q(
                                ("archived_at__isnull", True), ("state__in", ["live", "superseded"])
                            ),
                            _connector="OR",
                        ),
                        name="archived_memories_say_when",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("tier", "short_term"),
                            models.Q(("expires_at__isnull", True), ("tier", "long_term")),
                            _connector="OR",
                        ),
                        name="only_short_term_memories_expire",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "seq",
                        "model",
                        "number",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("seq", models.BigIntegerField()),
                ("model", models.IntegerField()),
                ("number", models.IntegerField()),
                ("namespace", models.IntegerField()),
                ("current", models.BooleanField()),
                ("in_hnsw", models.BooleanField()),
                ("embedding", pgvector.django.halfvec.HalfVectorField()),
            ],
            options={
                "db_table": "remem_passage",
                "indexes": [
                    models.Index(
                        fields=["namespace", "model", "in_hnsw"], name="passage_by_namespace"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "seq", "term", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("seq", models.BigIntegerField()),
                ("term", models.BigIntegerField()),
                ("namespace", models.IntegerField()),
                ("frequency", models.SmallIntegerField()),
                ("length", models.SmallIntegerField()),
            ],
            options={
                "db_table": "remem_posting",
                "indexes": [
                    models.Index(
                        models.F("namespace"),
                        models.F("term"),
                        models.Func("seq", function="hashint8", output_field=models.IntegerField()),
                        include=("seq", "frequency", "length"),
                        name="posting_by_term",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Question",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("namespace", models.TextField(db_collation="C")),
                ("digest", models.TextField(db_collation="C")),
                ("text", models.TextField()),
                ("model", models.IntegerField()),
                ("embedding", pgvector.django.halfvec.HalfVectorField()),
                ("judged_at", models.DateTimeField()),
            ],
            options={
                "db_table": "remem_question",
                "indexes": [
                    models.Index(fields=["namespace", "judged_at"], name="question_by_date")
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("namespace", "digest"), name="one_row_per_question"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Feedback",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "signal",
                    models.TextField(
                        choices=[
                            ("useful", "Useful"),
                            ("not_useful", "Not Useful"),
                            ("wrong", "Wrong"),
                            ("explicit_positive", "Explicit Positive"),
                            ("explicit_negative", "Explicit Negative"),
                            ("implicit_positive", "Implicit Positive"),
                            ("implicit_negative", "Implicit Negative"),
                            ("correction", "Correction"),
                        ]
                    ),
                ),
                ("weight", models.FloatField()),
                ("actor", models.TextField()),
                ("profile", models.TextField()),
                ("at", models.DateTimeField()),
                (
                    "memory",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="feedback",
                        to="memories.memory",
                    ),
                ),
                (
                    "question",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="feedback",
                        to="memories.question",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "feedback",
                "db_table": "remem_feedback",
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "relationship_type",
                    models.TextField(
                        choices=[
                            ("related_to", "Related To"),
                            ("caused_by", "Caused By"),
                            ("part_of", "Part Of"),
                            ("references", "References"),
                            ("contradicts", "Contradicts"),
                            ("supports", "Supports"),
                            ("similar_to", "Similar To"),
                            ("derived_from", "Derived From"),
                            ("annotates", "Annotates"),
                        ]
                    ),
                ),
                ("strength", models.FloatField(default=1.0)),
                ("discovered", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField()),
                (
                    "source",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="outgoing",
                        to="memories.memory",
                    ),
                ),
                (
                    "target",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="incoming",
                        to="memories.memory",
                    ),
                ),
            ],
            options={
                "db_table": "remem_connection",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("source", "target", "relationship_type"),
                        name="one_connection_per_type",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("source", models.F("target")), _negated=True),
                        name="connection_ends_differ",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="NearDuplicate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("cosine", models.FloatField()),
                ("dismissed", models.BooleanField(default=False)),
                (
                    "newer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
                (
                    "older",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memories.memory",
                    ),
                ),
            ],
            options={
                "db_table": "remem_near_duplicate",
                "constraints": [
                    models.UniqueConstraint(fields=("older", "newer"), name="one_review_per_pair")
                ],
            },
        ),
        migrations.CreateModel(
            name="MemoryPosterior",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("alpha", models.FloatField(default=1.0)),
                ("beta", models.FloatField(default=1.0)),
                ("recalls", models.BigIntegerField(default=0)),
                (
                    "memory",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="posteriors",
                        to="memories.memory",
                    ),
                ),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memories",
                        to="memories.profile",
                    ),
                ),
            ],
            options={
                "db_table": "remem_memory_posterior",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("memory", "profile"), name="one_posterior_per_memory"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Binding",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("actor", models.TextField(db_collation="C")),
                ("namespace", models.TextField(db_collation="C")),
                ("consumer", models.TextField(default="recall", editable=False)),
                (
                    "profile",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="bindings",
                        to="memories.profile",
                    ),
                ),
            ],
            options={
                "db_table": "remem_binding",
                "constraints": [
                    models.UniqueConstraint(
                        fields=("actor", "namespace", "consumer"), name="one_profile_per_binding"
                    )
                ],
            },
        ),
    ]
