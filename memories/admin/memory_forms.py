"""Adding and editing a memory. Both send only what was typed, as a caller of the API would."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from django import forms
from django.utils import timezone

from memories.access import SHARED
from memories.admin.forms import CommaList, Form, Json, Prose, flag, number, one_line, text
from memories.admin.wording import excerpt
from memories.api.serializers.writing import MemoryCreate, MemoryUpdate
from memories.models import Memory
from memories.rules import decay
from memories.vocabulary import Kind, Tier
from memories.writing import editing
from memories.writing.drafts import FLASHBULB_AROUSAL

NO_TTL = "A long-term memory doesn't expire. Empty this, or choose the tier Short-term."
STATE_CHANGED = {
    "archived": "This memory was archived while you were editing. Saving now restores it.",
    "superseded": "A newer memory superseded this one while you were editing, so agents no longer"
    " recall it. Save again to change it all the same.",
    "live": "This memory was restored while you were editing. Save again to change it.",
}


class MemoryForm(Form):
    content = Prose(5, label="Content")
    tags = CommaList(label="Tags", help_text="Separated by commas.", required=False)
    importance = number("Importance", "0 to 1. More important memories rank higher.")
    pinned = flag("Pinned", "It never expires, fades or gets pruned.")
    auto_forget = flag("Auto-forget", "It loses health while nobody uses it, and goes at 0.", True)
    ttl = forms.IntegerField(
        label="Time to live", help_text="Seconds from now. Short-term only.", required=False
    )
    health = number("Health", "0 to 100.")
    decay_factor = number("Decay factor", "How fast importance fades: 0.005 is 0.5% a day.")
    emotional_valence = number("Emotional valence", "-1 to 1.")
    arousal = number("Arousal", "0 to 1. Stored with 0.8 or more, it is protected for 30 days.")
    source = Prose(2, label="Source", help_text="Where it came from.", required=False)
    properties = Json(4, label="Properties", help_text="A JSON object of your own.", required=False)

    rare: tuple[str, ...] = (
        *("ttl", "health", "decay_factor", "emotional_valence", "arousal", "source", "properties"),
        *("kind", "author", "thread_id", "key", "created_at"),
    )

    def body(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data if name != "seen"}

    def labels(self, names: list[str]) -> str:
        """Of fields under their names in the domain."""
        known = ("memory_type" if name == "tier" else name for name in names)
        return ", ".join(str(self.fields[name].label).lower() for name in known)


class AddMemoryForm(MemoryForm):
    serializer = MemoryCreate
    field_order = ["content", "namespace", "memory_type"]

    namespace = text("Namespace", "Keys that are granted it see it.", required=True, initial=SHARED)
    memory_type = forms.ChoiceField(
        label="Tier",
        choices=[("", "Automatic"), *Tier.choices],
        required=False,
        help_text="Automatic is long-term, unless it has a time to live or follows a key's value.",
    )
    kind = forms.ChoiceField(
        label="Kind",
        choices=[("", "As suits the tier"), *Kind.choices],
        required=False,
        help_text="Something that happened, or a lasting fact.",
    )
    author = text("Author", "Who said it.")
    thread_id = text("Thread", "The conversation that it belongs to.")
    key = text(
        "Key", "A slot such as home-city. It supersedes what the slot held, and keeps its pin."
    )
    created_at = text("Date", "When it happened, such as 2026-03-01 09:30, in UTC.")

    def body(self) -> dict[str, Any]:
        body = {**super().body(), "namespace": self.cleaned_data["namespace"]}
        holders = Memory.objects.live(timezone.now()).filter(namespace=body["namespace"])
        if not ("ttl" in body or ("key" in body and holders.filter(key=body["key"]).exists())):
            body.setdefault("memory_type", Tier.LONG.value)
        return body

    def check(self, values: dict[str, Any]) -> None:
        short = "ttl" in values or values.get("tier") == Tier.SHORT
        if "ttl" in values and values.get("tier") == Tier.LONG:
            self.add_error("ttl", NO_TTL)
        elif short and values.get("arousal", 0) >= FLASHBULB_AROUSAL:
            self.add_error("arousal", "From 0.8 on a memory is long-term, and has no time to live.")


class EditMemoryForm(MemoryForm):
    """It carries what it showed, to tell the operator's changes from those made meanwhile."""

    serializer = MemoryUpdate
    field_order = ["content", "tags", "memory_type"]

    memory_type = forms.ChoiceField(
        label="Tier", choices=Tier.choices, help_text="Long-term ends any time to live."
    )
    ttl = forms.IntegerField(
        label="Time to live", help_text="Seconds from now, or empty for none.", required=False
    )
    seen = forms.JSONField(widget=forms.HiddenInput, required=False)

    def __init__(self, data: Mapping[str, Any] | None, memory: Memory, now: datetime) -> None:
        self.memory, self.restoring = memory, memory.is_archived(now)
        super().__init__(
            data, initial={**_shown(memory, now), "seen": editing.digests(memory, now)}
        )
        for name, field in self.fields.items():
            field.show_hidden_initial = name != "seen"
            field.required |= isinstance(field, forms.FloatField)

    def unfolded(self) -> bool:
        return super().unfolded() or self.memory.ttl is not None

    def clean_seen(self) -> dict[str, str]:
        seen = self.cleaned_data["seen"]
        return seen if isinstance(seen, dict) else {}

    def body(self) -> dict[str, Any]:
        body, memory = super().body(), self.memory
        if "ttl" in body:
            body["ttl"] = body["ttl"] or 0
        elif self.restoring and self.cleaned_data["ttl"] is not None:
            # A restore alone would drop what the form shows.
            body["ttl"] = memory.ttl
        if "tags" in body:
            stored = {one_line(tag): tag for tag in memory.tags}
            body["tags"] = [stored.get(tag, tag) for tag in body["tags"]]
        for name in body.keys() & {"content", "source"}:
            body[name] = _with_line_ends_of(getattr(memory, name) or "", body[name])
        return body

    def clean_ttl(self) -> int | None:
        ttl = self.cleaned_data["ttl"]
        if "ttl" in self.changed_data and ttl is not None:
            if ttl < 1:
                raise forms.ValidationError("Must be at least 1, or empty for none.")
            if self.cleaned_data.get("memory_type") == Tier.LONG:
                raise forms.ValidationError(NO_TTL)
        return ttl

    def changed_by_others(self, now: datetime) -> list[str]:
        """Since the form was drawn. Health is left out, as any use changes it."""
        seen, marks = self.cleaned_data["seen"], editing.digests(self.memory, now)
        names = [name for name in (*MemoryForm.base_fields, "tier") if name != "health"]
        return [name for name in names if seen.get(name, marks[name]) != marks[name]]

    def show_conflict(self, stale: editing.Stale, now: datetime) -> None:
        """Say what is there now. Having seen that, the operator can save over it."""
        marks, current = editing.digests(stale.memory, now), _shown(stale.memory, now)
        self.restoring = stale.memory.is_archived(now)
        self.data = self.data.copy()  # type: ignore[attr-defined]
        seen = {**self.cleaned_data["seen"], **{name: marks[name] for name in stale.names}}
        self.data["seen"] = json.dumps(seen)
        self.add_error(None, "Nothing was saved, as someone else has changed this memory.")
        for name in stale.names:
            if name == "state":
                self.add_error(None, STATE_CHANGED[marks[name]])
                continue
            name = "memory_type" if name == "tier" else name
            value = _in_words(self.fields[name], current[name])
            self.add_error(name, f"Meanwhile this became {value}. Save again to replace that.")


def _shown(memory: Memory, now: datetime) -> dict[str, Any]:
    """The values as they are by now, so that typing an original one again is a change."""
    ttl = memory.ttl
    if memory.expires_at and not memory.is_archived(now):
        ttl = max(int((memory.expires_at - now).total_seconds()), 0)
    importance = round(decay.importance_at(memory, now), 4)
    stored = {name: getattr(memory, name) for name in MemoryForm.base_fields}
    return {**stored, "memory_type": memory.tier, "ttl": ttl, "importance": importance}


def _in_words(field: forms.Field, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    shown = dict(getattr(field, "choices", ())).get(str(value), field.prepare_value(value))
    return "empty" if shown in (None, "") else f"“{excerpt(str(shown), 2_000)}”"


def _with_line_ends_of(old: str, new: str) -> str:
    return new.replace("\n", "\r\n") if 0 < old.count("\r\n") == old.count("\n") else new
