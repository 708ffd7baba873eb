from typing import Any

from axes.utils import reset
from django.contrib.auth.management.commands import changepassword
from django.contrib.auth.models import User
from django.core.management import CommandError

from remem.backoffice import accounts


class Command(changepassword.Command):
    help = (
        f"Set a login's password and unlock it. The default login is {accounts.LOGIN}, which is"
        " created if it is missing. If no superuser can log in, the login becomes one."
    )

    def handle(self, *args: Any, **options: Any) -> str:
        username = options["username"] = options["username"] or accounts.LOGIN
        if accounts.is_set_by_variable(username):
            raise CommandError(accounts.SET_BY_VARIABLE)
        if username == accounts.LOGIN:
            accounts.get_or_create_admin()
        said = str(super().handle(*args, **options))
        reset(username=username)
        user = User.objects.get(username=username)
        if accounts.reinstate(user):
            return f"{said}. No superuser could log in, so '{username}' is one now."
        if not accounts.can_log_in(user):
            others = ", ".join(accounts.superusers().values_list("username", flat=True))
            return f"{said}, but that login is barred. Run this for a superuser: {others}."
        return said
