"""Keys, namespaces, end users, profiles, models, statistics and health."""

from rest_framework import serializers as s

from memories import limits
from memories.api import fields as f
from memories.api.serializers.base import Input, Output, Query
from memories.api.serializers.reading import page_size
from memories.auth import keys
from memories.vocabulary import Role


class KeyCreate(Input):
    actor = f.PlainName(help_text="Who uses the key. Also the name of their own namespace.")
    role = f.Choice(Role.choices, default=Role.WRITE.value)
    namespaces = f.Many(
        child=f.Text(max_length=129),
        max_length=limits.NAMESPACES,
        required=False,
        help_text="Names, prefixes such as acme:*, or *. By default the actor's own. "
        + keys.SHARED_NOTE,
    )


class Key(Output):
    id = s.UUIDField()
    prefix = s.CharField()
    actor = s.CharField()
    role = s.ChoiceField(Role.choices)
    namespaces = s.ListField(child=s.CharField())
    created_at = s.DateTimeField()
    last_used_at = s.DateTimeField(allow_null=True)
    revoked_at = s.DateTimeField(allow_null=True)


class NewKey(Key):
    key = s.CharField(help_text="The secret, shown only here.")
    note = s.CharField(required=False, help_text="A warning, if the key shares a namespace.")


class Keys(Output):
    keys = Key(many=True)


class Counts(Output):
    count = s.IntegerField(source="live", help_text="Live memories.")
    superseded = s.IntegerField()
    archived = s.IntegerField()


class Namespace(Counts):
    name = s.CharField()


class Namespaces(Output):
    namespaces = Namespace(many=True)


class EraseOptions(Query):
    dry_run = f.Flag(default=False, help_text="Only count.")


class Erased(Output):
    namespace = s.CharField()
    count = s.IntegerField(help_text="The memories that were erased, or would be.")
    dry_run = s.BooleanField()


class UserListOptions(Query):
    limit = page_size(100, cap=1_000)
    cursor = f.Text(max_length=200, required=False, help_text="The next_cursor of the last page.")


class User(Counts):
    id = s.CharField()


class UserPage(Output):
    users = User(many=True)
    total = s.IntegerField()
    next_cursor = s.CharField(allow_null=True)


class ErasedUser(Output):
    id = s.CharField()
    count = s.IntegerField(help_text="The memories that were erased, or would be.")
    dry_run = s.BooleanField()


class Totals(Output):
    total_memories = s.IntegerField()
    short_term_memories = s.IntegerField()
    long_term_memories = s.IntegerField()
    total_connections = s.IntegerField()
    avg_importance = s.FloatField()


class Stats(Output):
    success = s.BooleanField()
    stats = Totals()


class Posterior(Output):
    alpha = s.FloatField()
    beta = s.FloatField()
    mean = s.FloatField()


class ProfileCreate(Input):
    name = f.PlainName()


class Profile(Output):
    name = s.CharField()
    total_events = s.IntegerField()
    relevance = Posterior()
    salience = Posterior()
    temporal = Posterior()


class Profiles(Output):
    profiles = Profile(many=True)


class BindingCreate(Input):
    actor = f.PlainName()
    namespace = f.PlainName()


class BindingOptions(Query):
    actor = f.PlainName(required=False)
    namespace = f.PlainName(required=False)


class Binding(Output):
    id = s.IntegerField()
    profile = s.CharField(source="profile_id")
    actor = s.CharField()
    namespace = s.CharField()
    consumer = s.CharField()


class Bindings(Output):
    bindings = Binding(many=True)


class EmbeddingModel(Output):
    name = s.CharField()
    dimensions = s.IntegerField(allow_null=True)
    generation = s.IntegerField()
    warmed_generation = s.IntegerField()
    missing = s.IntegerField(help_text="Memories that still lack this model's vectors.")


class EmbeddingModels(Output):
    models = EmbeddingModel(many=True, help_text="The default one comes first.")


class Health(Output):
    status = s.CharField()
    message = s.CharField()


class Storage(Output):
    ok = s.BooleanField()
    vector_count = s.IntegerField()
    vector_enabled = s.BooleanField()
    graph_node_count = s.IntegerField()


class Check(Output):
    ok = s.BooleanField()
    detail = s.CharField()


class Readiness(Output):
    status = s.CharField(help_text="ready or unavailable.")
    detail = s.CharField(required=False)
    storage = Storage()
    embedding = Check()
