"""The form for trying a recall: who asks, and what."""

import math
from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpRequest

from memories.access import EVERYTHING, NAME, Caller, actor_of, is_user_namespace
from memories.admin import key_names, replies
from memories.admin.forms import CommaList, Form, number, one_line, text
from memories.admin.section import operator
from memories.api.serializers.verbs import RecallRequest
from memories.auth import keys
from memories.context.request import DEFAULT_TOKENS
from memories.errors import Invalid
from memories.models import Namespace, Profile, Recall
from memories.writing import users

# Of a stored question, this much goes into the form, and so into the page's address.
LONGEST_QUESTION = 1_000
NO_QUESTION = "(none)"


class RecallForm(Form):
    serializer = RecallRequest
    rare = (
        *("namespace", "thread_id", "profile", "tags", "limit"),
        *("min_score", "as_of", "rerank", "max_tokens"),
    )

    query = text("Question", "Leave it empty to see what a session starts with.")
    key = forms.ChoiceField(
        label="As the key",
        help_text="With no key, project or user, it reads everything.",
        required=False,
    )
    project = text("In the project", "Its connection's namespace.")
    user = text("For the user", "An end user's id.", strip=False)
    namespace = CommaList(
        label="Namespaces", help_text="In place of those that it usually reads.", required=False
    )
    thread_id = text("In the conversation", "The block leaves out its last messages.")
    profile = text("With the profile", "In place of the one that would be used.")
    tags = CommaList(label="Tags", help_text="All of them must match.", required=False)
    limit = forms.IntegerField(label="Results", help_text="10 by default.", required=False)
    min_score = number("Lowest score", "0 to 1.")
    as_of = text("As of", "Of today's memories, those that held on a date such as 2026-03-01.")
    rerank = forms.TypedChoiceField(
        label="Rerank",
        help_text="Have a cross-encoder order the results. Much slower.",
        choices=[("", "As configured"), ("yes", "Yes"), ("no", "No")],
        coerce=lambda chosen: chosen == "yes",
        required=False,
    )
    max_tokens = forms.IntegerField(
        label="Tokens of context", help_text="1,000 by default.", required=False
    )

    # After validation, who asks.
    caller: Caller

    def __init__(self, request: HttpRequest, typed: dict[str, str]) -> None:
        is_sent = "query" in typed
        super().__init__(typed if is_sent else None, initial=None if is_sent else typed)
        self.request = request
        self.fields["key"].choices = [  # type: ignore[attr-defined]
            ("", "Any"),
            *key_names.choices(request, typed.get("key", "")),
            (key_names.CONFIGURED, key_names.CONFIGURED_NAME),
        ]

    def unfolded(self) -> bool:
        """When it was filled in from a record, the block matters more than the options."""
        return bool(self.errors) if "like" in self.request.GET else super().unfolded()

    def body(self) -> dict[str, Any]:
        body = super().body()
        asker = [body.pop(name, None) for name in ("key", "project", "user")]
        for name in ("profile", "thread_id"):
            body.pop(name, None)
        if not (any(asker) or body["namespace"]):
            body["namespace"] = [EVERYTHING]
        # A recall needs a question. Without one, only the block is made.
        return {"query": NO_QUESTION, **body}

    def check(self, values: dict[str, Any]) -> None:
        typed = self.cleaned_data
        if typed["profile"] and not Profile.objects.filter(name=typed["profile"]).exists():
            raise Invalid.field("profile", "There is no such profile.")
        # A project's own key has the same actor as the configuration's.
        key_id = typed["key"] or (key_names.CONFIGURED if typed["project"] else "")
        by = _caller_of(key_id) if key_id else operator(self.request)
        if user_id := typed["user"]:
            by = (by if typed["key"] else replace(by, actor=_only_app_of(user_id))).for_user(
                user_id
            )
            if not Namespace.objects.filter(name=by.home).exists():
                raise Invalid.field("user", f"The actor {by.actor} has no user with this id.")
        if project := typed["project"]:
            if not (NAME.fullmatch(project) and Namespace.objects.filter(name=project).exists()):
                raise Invalid.field("project", "There is no such namespace.")
            if not replace(by, user_id=None).reaches(project):
                raise Invalid.field("project", "This key has no grant on it.")
            by = by.bound_to(project)
        self.caller = replace(by, profile=typed["profile"] or None)


def _caller_of(key_id: str) -> Caller:
    if key_id == key_names.CONFIGURED:
        return key_names.CONFIGURED_CALLER
    return keys.caller_of(key_names.stored([key_id])[key_id])


def _only_app_of(user_id: str) -> str:
    names = Namespace.objects.filter(user_id=user_id).values_list("name", flat=True)[:2]
    if not names:
        raise Invalid.field("user", "No app has a user with this id.")
    if len(names) > 1:
        raise Invalid.field("user", "Several apps have a user with this id. Choose one's key.")
    return actor_of(names[0])


def like(record: Recall) -> dict[str, str]:
    """What to type to ask again as the caller in this record did, as far as the record tells."""
    question = replies.exchange_of(record).question
    typed = {
        "query": one_line(question.content)[:LONGEST_QUESTION] if question else "",
        "thread_id": record.thread_id or "",
    }
    if record.tokens and record.tokens > DEFAULT_TOKENS:
        # The budget isn't recorded, and was at least this.
        typed["max_tokens"] = str(math.ceil(record.tokens / DEFAULT_TOKENS) * DEFAULT_TOKENS)
    read = [record.namespace, *record.other_namespaces]
    user_id = users.ids_of([record.namespace]).get(record.namespace)
    named = ", ".join(name for name in read if not (user_id and is_user_namespace(name)))
    if not record.key_id or (is_user_namespace(record.namespace) and not user_id):
        return {**typed, "user": user_id or "", "namespace": named}
    typed["key"] = record.key_id if key_names.stored([record.key_id]) else key_names.CONFIGURED
    by = _caller_of(typed["key"])
    if user_id:
        by, typed["user"] = by.for_user(user_id), user_id
    elif record.namespace != by.home and Namespace.objects.filter(name=record.namespace).exists():
        by, typed["project"] = replace(by, scope=record.namespace), record.namespace
    if not set(read) <= set(by.usual):
        typed["namespace"] = named
    return typed
