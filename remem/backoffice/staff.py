"""The pages for users, groups and failed logins. Django's own views save the first two."""

from typing import Any

from axes.models import AccessAttempt
from django.contrib import admin, messages
from django.contrib.auth import admin as auth
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse

from memories.admin import markup
from memories.admin.confirming import Question, confirm
from memories.admin.section import ACT, Listing, Section, allowed, back
from memories.errors import Conflict
from remem.backoffice import accounts, staff_forms

UNLOCK = "axes.delete_accessattempt"


class Accounts(Listing):
    add_form: Any
    add_form_template = change_form_template = "backoffice/account.html"
    object_history_template = "backoffice/account_history.html"
    filter_horizontal = ()

    def get_form(self, request: HttpRequest, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        form = self.add_form if obj is None else self.form
        return type(form.__name__, (form,), {"request": request})

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return allowed(request, f"auth.view_{self.opts.model_name}")

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        within = obj is None or accounts.may_manage(request.user, obj)
        return within and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        within = obj is None or accounts.may_manage(request.user, obj)
        return within and super().has_delete_permission(request, obj)

    def delete_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        if (doomed := self.get_object(request, object_id)) is None:
            raise Http404
        if not self.has_delete_permission(request, doomed):
            raise PermissionDenied
        what, route = f"the {self.opts.verbose_name} {doomed}", f"admin:auth_{self.opts.model_name}"

        @transaction.atomic
        def ask() -> Question:
            self.check_deletion(doomed)
            members = [] if isinstance(doomed, User) else doomed.user_set.order_by("username")
            context = {"is_user": isinstance(doomed, User), "members": members}
            return Question(f"Delete {what}?", "Delete", None, "account", context)

        @transaction.atomic
        def act(_: None) -> HttpResponse:
            self.check_deletion(doomed)
            if doomed != request.user:
                self.log_deletions(request, self.model.objects.filter(pk=doomed.pk))
            doomed.delete()
            messages.success(request, f"Deleted {what}.")
            return redirect(f"{route}_changelist")

        return confirm(request, ask, act, cancel=reverse(f"{route}_change", args=[doomed.pk]))

    def check_deletion(self, doomed: Any) -> None:
        pass


class UserAdmin(Accounts, auth.UserAdmin):
    form = staff_forms.UserForm
    add_form = staff_forms.NewUserForm
    change_password_form = staff_forms.OthersPasswordForm
    change_user_password_template = "backoffice/password.html"
    fieldsets = ()
    add_fieldsets: Any = [(None, {"fields": ("username", "password1", "password2")})]
    list_display = ("username", "email", "access", "last_seen")
    list_filter = ("is_active", "is_superuser", "groups")

    def _add_view(self, request: HttpRequest, *args: Any) -> HttpResponse:
        """Django also asks for the right to change users, lest someone create a mightier login.

        Our form grants nothing beyond the permissions of whoever fills it in.
        """
        return admin.ModelAdmin.add_view(self, request, *args)

    def response_add(self, request: HttpRequest, obj: User, *args: Any) -> HttpResponse:
        messages.success(request, f"Added {obj}, who can log in now.")
        return redirect("admin:auth_user_change", obj.pk)

    def check_deletion(self, doomed: User) -> None:
        if accounts.is_only_superuser(doomed):
            raise Conflict(accounts.ONLY_SUPERUSER)
        if accounts.is_set_by_variable(doomed.username):
            raise Conflict(accounts.MADE_BY_VARIABLE)

    @admin.display(description="Access")
    def access(self, user: User) -> str:
        if not accounts.can_log_in(user):
            return markup.badge("Can't log in")
        return (
            markup.badge("Superuser", "accent")
            if user.is_superuser
            else markup.badge("Active", "good")
        )

    @admin.display(description="Last login")
    def last_seen(self, user: User) -> str:
        return markup.when(user.last_login)


class GroupAdmin(Accounts, auth.GroupAdmin):
    form = add_form = staff_forms.GroupForm


def unlock(request: HttpRequest, attempt_id: int) -> HttpResponse:
    if attempt := AccessAttempt.objects.filter(pk=attempt_id).first():
        # There is a row for each browser, and a lock-out counts them all.
        pair = {"username": attempt.username, "ip_address": attempt.ip_address}
        AccessAttempt.objects.filter(**pair).delete()
    messages.success(request, "Those failures no longer count, so the login is unlocked.")
    return back(request, reverse("admin:axes_accessattempt_changelist"))


class FailedLoginAdmin(Section):
    title = "Failed logins"
    intro = "Repeated failures lock a username for a while, for the address that they came from."
    nothing = "No login has failed lately."
    search_fields = ("username", "ip_address")
    search_help_text = "Search by username or address"
    list_display = ("username", "ip_address", "latest", "failures")
    ordering = ("-attempt_time",)

    def routes(self) -> list[URLPattern]:
        return [self.route("<int:attempt_id>/unlock/", "unlock", unlock, ACT, UNLOCK)]

    def get_list_display(self, request: HttpRequest) -> Any:
        return (*self.list_display, *(["unlock_button"] if allowed(request, UNLOCK) else []))

    @admin.display(description="Latest", ordering="attempt_time")
    def latest(self, attempt: AccessAttempt) -> str:
        return markup.when(attempt.attempt_time)

    @admin.display(description="Failures", ordering="failures_since_start")
    def failures(self, attempt: AccessAttempt) -> int:
        return attempt.failures_since_start

    @admin.display(description="")
    def unlock_button(self, attempt: AccessAttempt) -> str:
        url = reverse("admin:axes_accessattempt_unlock", args=[attempt.pk])
        return markup.row_button(url, "Unlock")
