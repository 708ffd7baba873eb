"""The forms for users, groups and passwords."""

from typing import Any

from django import forms
from django.contrib.auth import forms as auth
from django.contrib.auth.models import Group, Permission, User
from django.db import transaction
from django.db.models import Case, When

from memories.admin.saving import entered
from remem.backoffice import accounts

# Django makes four permissions for every table. These are the ones that some page asks for.
MEANINGS = {
    "view_memory": "Memories: view",
    "add_memory": "Memories: add",
    "change_memory": "Memories: edit, archive, restore",
    "delete_memory": "Memories: delete for good",
    "view_nearduplicate": "Near duplicates: view",
    "change_nearduplicate": "Near duplicates: decide",
    "view_task": "Tasks: view",
    "change_task": "Tasks: run, pause, resume",
    "view_taskrun": "Run history: view",
    "view_profile": "Profiles: view",
    "add_profile": "Profiles: add",
    "change_profile": "Profiles: rename",
    "delete_profile": "Profiles: delete",
    "add_binding": "Profiles: bind",
    "delete_binding": "Profiles: unbind",
    "view_namespace": "Namespaces: view",
    "delete_namespace": "Namespaces: erase",
    "view_apikey": "Keys: view",
    "add_apikey": "Keys: add, for any namespace",
    "change_apikey": "Keys: revoke",
    "view_accessattempt": "Failed logins: view",
    "delete_accessattempt": "Failed logins: unlock",
    **{
        f"{verb}_{model}": f"{model.title()}s: {verb}"
        for model in ("user", "group")
        for verb in ("view", "add", "change", "delete")
    },
}


class Permissions(forms.ModelMultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def __init__(self) -> None:
        # django-q2 has a model called Task too.
        known = Permission.objects.exclude(content_type__app_label="django_q")
        place = Case(*(When(codename=name, then=at) for at, name in enumerate(MEANINGS)))
        offered = known.filter(codename__in=MEANINGS).order_by(place)
        super().__init__(offered, label="Permissions", required=False)

    def label_from_instance(self, obj: Any) -> str:
        return MEANINGS[obj.codename]


class AccountForm(forms.ModelForm):
    """It changes what was typed and ticked, and keeps what someone else has changed meanwhile."""

    # The admin makes a subclass for each request.
    request: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*(args or [entered(self.request)]), **kwargs)
        carried = not self.is_bound or any(name.startswith("initial-") for name in self.data)
        for field in self.fields.values():
            field.show_hidden_initial = carried and self.instance.pk is not None

    def clean(self) -> dict[str, Any] | None:
        values = self.cleaned_data
        for name in [name for name in values if self.fields[name].show_hidden_initial]:
            current = self.initial[name]
            if isinstance(current, list):
                values[name] = self._ticked(name, current)
            elif name not in self.changed_data:
                values[name] = current
            elif isinstance(current, str) and current not in (values[name], self._shown(name)[0]):
                self.data = self.data.copy()  # type: ignore[attr-defined]
                self.data[self.add_initial_prefix(name)] = current
                self.add_error(
                    name, f"Meanwhile this became “{current}”. Save again to replace it."
                )
        return super().clean()

    def _shown(self, name: str) -> list[str]:
        return self.data.getlist(self.add_initial_prefix(name), [""])  # type: ignore[attr-defined]

    def _ticked(self, name: str, current: list[Any]) -> list[Any]:
        shown, typed = self._shown(name), list(self.cleaned_data[name])
        kept = [each for each in current if each in typed or not self._unticked(name, each, shown)]
        return [*kept, *(each for each in typed if str(each.pk) not in shown)]

    def _unticked(self, name: str, each: Any, shown: list[str]) -> bool:
        offered = self.fields[name].queryset  # type: ignore[attr-defined]
        return str(each.pk) in shown and each in offered

    def refuse_beyond_own(self, name: str, permissions: Any) -> None:
        if accounts.lacking(self.request.user, permissions):
            self.add_error(name, "You can grant only permissions that you hold yourself.")


class GroupForm(AccountForm):
    permissions = Permissions()

    class Meta:
        model = Group
        fields = ("name", "permissions")

    def clean(self) -> dict[str, Any] | None:
        values = super().clean()
        self.refuse_beyond_own("permissions", self.cleaned_data.get("permissions", ()))
        return values


class LoginForm(AccountForm):
    """What adding and editing a user share. Logins exist only for this site, so all are staff."""

    groups = forms.ModelMultipleChoiceField(
        Group.objects.order_by("name"), widget=forms.CheckboxSelectMultiple, required=False
    )
    user_permissions = Permissions()

    def clean(self) -> dict[str, Any] | None:
        result, values = super().clean(), self.cleaned_data
        if values.get("is_superuser") and not self.request.user.is_superuser:
            self.add_error("is_superuser", "Only a superuser can make one.")
        self.refuse_beyond_own("user_permissions", values.get("user_permissions", ()))
        self.refuse_beyond_own(
            "groups", Permission.objects.filter(group__in=values.get("groups", ()))
        )
        return result

    def save(self, commit: bool = True) -> User:
        self.instance.is_staff = True
        return super().save(commit)


class NewUserForm(LoginForm, auth.UserCreationForm):
    field_order = ("username", "password1", "password2")

    class Meta(auth.UserCreationForm.Meta):
        fields = ("username", "is_superuser", "groups", "user_permissions")
        help_texts = {"is_superuser": "Has every permission."}


class UserForm(LoginForm):
    class Meta:
        model = User
        fields = (
            *("username", "email", "first_name", "last_name"),
            *("is_active", "is_superuser", "groups", "user_permissions"),
        )
        field_classes = {"username": auth.UsernameField}
        help_texts = {
            "is_active": "Untick this to bar a login without deleting it. That logs it out too.",
            "is_superuser": "Has every permission.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["is_active"] = accounts.can_log_in(self.instance)

    def save(self, commit: bool = True) -> User:
        if self.instance.is_active != self.initial["is_active"]:
            accounts.end_sessions(self.instance)
        return super().save(commit)

    def clean(self) -> dict[str, Any] | None:
        result, values, user = super().clean(), self.cleaned_data, self.instance
        # A held form is only shown, outside any transaction.
        with transaction.atomic():
            if accounts.is_only_superuser(user):
                for name in [name for name in accounts.FULL_ACCESS if values.get(name) is False]:
                    self.add_error(name, accounts.ONLY_SUPERUSER)
        renamed = values.get("username", user.username) != user.username
        if renamed and accounts.is_set_by_variable(user.username):
            self.add_error("username", accounts.MADE_BY_VARIABLE)
        return result


class _Password(forms.Form):
    user: Any

    @property
    def notice(self) -> str:
        return accounts.SET_BY_VARIABLE if accounts.is_set_by_variable(self.user.username) else ""

    def clean(self) -> dict[str, Any] | None:
        if self.notice:
            raise forms.ValidationError("The password was not changed.")
        return super().clean()


class OwnPasswordForm(_Password, auth.PasswordChangeForm):
    pass


class FirstPasswordForm(_Password, auth.SetPasswordForm):
    """For the login that `remem open` creates, which has no old password to ask for."""


class OthersPasswordForm(_Password, auth.AdminPasswordChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # There is no other way to log in.
        self.fields.pop("usable_password", None)
