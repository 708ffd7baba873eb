"""The rules for logins: who may grant what, and that someone can always get in."""

import shlex
import shutil
import sysconfig
from collections.abc import Iterable

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.contrib.auth.models import Group, Permission, User
from django.contrib.sessions.models import Session
from django.db.models import Q, QuerySet
from django.utils import timezone

from remem.config import Config

LOGIN = "admin"
RECOVERY = f"manage changepassword {LOGIN}"
FULL_ACCESS = {"is_active": True, "is_staff": True, "is_superuser": True}
SET_BY_VARIABLE = (
    f"REMEM_ADMIN_PASSWORD sets the password of {LOGIN} at every start, so it can't be changed"
    " here. Change the variable, or unset it, and restart."
)
MADE_BY_VARIABLE = f"While REMEM_ADMIN_PASSWORD is set, the next start would make {LOGIN} anew."
ONLY_SUPERUSER = "This is the only superuser who can log in. Make another one first."


def is_set_by_variable(username: str) -> bool:
    return settings.REMEM_SETS_ADMIN_PASSWORD and username == LOGIN


def can_log_in(user: User) -> bool:
    return user.is_active and user.is_staff


def with_password() -> QuerySet[User]:
    return User.objects.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)


def superusers() -> QuerySet[User]:
    """The superusers who can log in with a password."""
    return with_password().filter(**FULL_ACCESS)


def get_or_create_admin() -> User:
    """The login `admin`. A new one is a superuser, and has no password yet."""
    defaults = {**FULL_ACCESS, "password": make_password(None)}
    return User.objects.get_or_create(defaults, username=LOGIN)[0]


def for_login_link() -> User:
    """Whom `remem open` logs in: `admin`, unless another superuser has taken its place."""
    if not superusers().exists():
        reinstate(get_or_create_admin())
    return User.objects.filter(username=LOGIN, **FULL_ACCESS).first() or superusers().earliest("pk")


def is_only_superuser(user: User) -> bool:
    """Call it in the transaction that would demote them, so that two can't demote each other."""
    return list(superusers().select_for_update().order_by("pk")) == [user]


def reinstate(user: User) -> bool:
    """Give a user full access if no superuser can log in. Returns whether that was needed."""
    if superusers().exists():
        return False
    if not can_log_in(user):
        end_sessions(user)
    User.objects.filter(pk=user.pk).update(**FULL_ACCESS)
    return True


def end_sessions(user: User) -> None:
    """Django only ignores a barred user's sessions, so they would work again once the bar lifts."""
    for session in Session.objects.filter(expire_date__gt=timezone.now()).iterator():
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()


def command(config: Config, words: str) -> str:
    """A `remem` command that reaches this server's database when it is pasted into a shell."""
    # bin/serve starts the server from a virtual environment that isn't on the PATH.
    remem = "remem" if shutil.which("remem") else f"{sysconfig.get_path('scripts')}/remem"
    flags = ["--config", str(config.file)] if config.file else []
    if config.data_dir != Config().data_dir:
        flags += ["--data-dir", str(config.data_dir)]
    return shlex.join([remem, *words.split(), *flags])


def held_by(holder: User | Group) -> QuerySet[Permission]:
    if isinstance(holder, Group):
        return holder.permissions.all()
    return Permission.objects.filter(Q(user=holder) | Q(group__user=holder))


def lacking(user: User, permissions: Iterable[Permission]) -> set[Permission]:
    return set() if user.is_superuser else set(permissions) - set(held_by(user))


def may_manage(user: User, other: User | Group) -> bool:
    """Whoever can set a user's password can act as them, so they must hold no more than oneself."""
    outranks = isinstance(other, User) and other.is_superuser and not user.is_superuser
    return not (outranks or lacking(user, held_by(other)))
