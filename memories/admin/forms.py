"""Forms turn typing into JSON values. The rules for those are the REST API's, through `parse`."""

import csv
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.utils.text import capfirst

from memories.access import EVERYTHING, SHARED
from memories.api.serializers.base import Input, parse
from memories.api.serializers.operating import BindingCreate, KeyCreate, ProfileCreate
from memories.auth import keys
from memories.errors import Invalid, Refusal
from memories.vocabulary import Role


class Prose(forms.CharField):
    """Text as typed. Browsers send each line break as CR LF, whatever it was."""

    def __init__(self, rows: int, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "dir": "auto"})
        super().__init__(strip=False, widget=widget, **options)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


def one_line(text: str) -> str:
    """As an input can hold it. A browser would drop its line breaks, and so change it."""
    return " ".join(text.split())


class CommaList(forms.Field):
    """Items between commas. One that holds a comma goes in double quotes."""

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(map(self._quoted, value)) if isinstance(value, list) else value

    @staticmethod
    def _quoted(item: str) -> str:
        item = one_line(item)
        return '"{}"'.format(item.replace('"', '""')) if {",", '"'} & set(item) else item

    def to_python(self, value: Any) -> list[str]:
        try:
            rows = list(csv.reader((value or "").splitlines(), skipinitialspace=True))
        except csv.Error:
            raise forms.ValidationError("This is too long.") from None
        return [item.strip() for row in rows for item in row if item.strip()]

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(initial or [], data)


class Json(Prose):
    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return json.dumps(value, ensure_ascii=False, indent=2) if value else ""
        return value

    def clean(self, value: Any) -> Any:
        try:
            return json.loads(super().clean(value).strip() or "{}")
        except (ValueError, RecursionError):
            raise forms.ValidationError('Must be JSON, such as {"project": "atlas"}.') from None


def text(label: str, help_text: str = "", **options: Any) -> forms.CharField:
    return forms.CharField(label=label, help_text=help_text, **{"required": False, **options})


def number(label: str, help_text: str) -> forms.FloatField:
    return forms.FloatField(label=label, help_text=help_text, required=False)


def flag(label: str, help_text: str, initial: bool = False) -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False, initial=initial)


class Form(forms.Form):
    serializer: type[Input]
    # The fields that stay folded away until they are wanted.
    rare: tuple[str, ...] = ()
    # After validation, what the serializer made of `body`.
    values: dict[str, Any]

    def body(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value != ""}

    def clean(self) -> None:
        if not self.errors:
            with self.showing_refusals():
                self.values = parse(self.serializer, self.body())
                self.check(self.values)

    def check(self, values: dict[str, Any]) -> None:
        """Add errors beyond the API's, such as for a value that it would take but then drop."""

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Put a refusal beside its field, so that nothing typed is lost."""
        try:
            yield
        except Invalid as invalid:
            for path, problems in invalid.errors.items():
                name = path.partition("[")[0]
                self.add_error(name if name in self.fields else None, problems[0])
        except Refusal as refusal:
            name, _, problem = refusal.detail.partition(": ")
            if name in self.fields:
                self.add_error(name, capfirst(problem))
            else:
                self.add_error(None, refusal.detail)

    def common_fields(self) -> list[forms.BoundField]:
        return [field for field in self.visible_fields() if field.name not in self.rare]

    def rare_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in self.rare]

    def unfolded(self) -> bool:
        return self.is_bound and bool({*self.errors, *self.changed_data} & set(self.rare))


class KeyForm(Form):
    serializer = KeyCreate

    actor = text("Actor", "Who uses the key. Also the name of their own namespace.", required=True)
    role = forms.ChoiceField(
        label="Role",
        choices=Role.choices,
        initial=Role.WRITE.value,
        help_text="Read can only fetch, search and recall. Admin reaches every namespace.",
    )
    namespaces = CommaList(
        label="Namespaces",
        help_text="Names or prefixes such as acme:*. Empty for the actor's own.",
        required=False,
    )
    shared = flag(f"Also grant “{SHARED}”", keys.SHARED_NOTE.replace("`", ""))

    def body(self) -> dict[str, Any]:
        body = super().body()
        grants = body["namespaces"] or [body["actor"]]
        body["namespaces"] = [*grants, SHARED] if body.pop("shared") else grants
        return body

    def check(self, values: dict[str, Any]) -> None:
        typed = self.cleaned_data["namespaces"]
        if values["role"] == Role.ADMIN and typed not in ([], [EVERYTHING]):
            advice = "An admin key reaches every namespace. Empty this, or choose another role."
            self.add_error("namespaces", advice)


class ProfileForm(Form):
    serializer = ProfileCreate

    name = text("Name", required=True)


class BindingForm(Form):
    serializer = BindingCreate

    actor = text("Actor", required=True)
    namespace = text("Namespace", required=True)
