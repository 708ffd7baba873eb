"""Who is calling, and which namespaces they may reach.

Each end user of an actor has a namespace whose name starts with `~`. No grant covers such a name,
not even `*`, so a key reaches it only on a connection that is bound to that user.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db.models import Q

from memories.errors import Forbidden, Invalid
from memories.vocabulary import Role

SHARED = "local"
DEFAULT_ACTOR = "default"
EVERYTHING = "*"

_NAME = r"[A-Za-z0-9][A-Za-z0-9._:@+|-]{0,127}"
NAME = re.compile(_NAME)
GRANT = re.compile(rf"\*|{_NAME}\*?")
NAME_RULE = "1 to 128 letters, digits or . _ - : @ + |, starting with a letter or digit"

# It sorts after every letter and digit, so an index scan can skip all users' namespaces at once.
USER_MARK = "~"
USER_NAMESPACE = re.compile(rf"{USER_MARK}{_NAME}/[0-9a-f]{{32}}")
# The mark, the longest actor, the slash and the hash.
LONGEST_NAMESPACE = 1 + 128 + 1 + 32
USER_ID_CHARS = 1_000
# For the model `Namespace`.
NOT_A_USER = Q(name__lt=USER_MARK)

_RANK = {role: rank for rank, role in enumerate(Role.values)}


@dataclass(frozen=True, slots=True)
class Caller:
    actor: str
    role: str
    grants: tuple[str, ...]
    key_id: str = ""
    # The request or task run that the history names for this caller's changes.
    cause_id: str = ""
    # The namespace that its connection is bound to, such as a project's.
    scope: str | None = None
    # The profile to use whatever its bindings say, as when an operator tries one out.
    profile: str | None = None
    # The end user that its connection is bound to.
    user_id: str | None = None
    # Only an operator reaches end users' namespaces without being bound to one.
    is_operator: bool = False

    @classmethod
    def operator(cls, actor: str, cause_id: str = "") -> "Caller":
        """A task, a command or a Backoffice user, which no key limits."""
        return cls(actor, Role.ADMIN, (EVERYTHING,), cause_id=cause_id, is_operator=True)

    def bound_to(self, namespace: str) -> "Caller":
        """The same caller, on a connection for one namespace, such as a project's."""
        if not NAME.fullmatch(namespace):
            raise Invalid.field("namespace", f"A scope must have {NAME_RULE}.")
        self.require_readable(namespace)
        return replace(self, scope=namespace)

    def for_user(self, user_id: str) -> "Caller":
        """The same caller, on a connection for one end user of its actor."""
        if not user_id.strip():
            raise Invalid.field("user", "A user's id must not be blank.")
        if len(user_id) > USER_ID_CHARS:
            raise Invalid.field("user", f"Must have at most {USER_ID_CHARS:,} characters.")
        if "\0" in user_id:
            raise Invalid.field("user", "Text can't hold a NUL character.")
        return replace(self, user_id=user_id, is_operator=False)

    @property
    def is_bound(self) -> bool:
        """Whether its connection has a scope or an end user."""
        return self.scope is not None or self.user_id is not None

    @property
    def home(self) -> str:
        """Where it writes if it names no namespace."""
        return self.scope if self.scope and self.user_id is None else self.own

    @property
    def usual(self) -> list[str]:
        """What it reads if it names no namespace, the nearest first."""
        if self.user_id is not None:
            return [self.own, self.scope] if self.scope else [self.own]
        return [name for name in dict.fromkeys((self.home, self.own, SHARED)) if self.reaches(name)]

    @property
    def own(self) -> str:
        """Its own namespace: its end user's, its actor's, or else its one grant beside `local`."""
        if self.user_id is not None:
            return user_namespace(self.actor, self.user_id)
        if not self.reaches(self.actor):
            private = [grant for grant in self.grants if grant != SHARED]
            if len(private) == 1 and not is_pattern(private[0]):
                return private[0]
        return self.actor

    @property
    def profile_namespace(self) -> str:
        """Whose binding picks its profile if it names no namespace. End users share their app's."""
        return replace(self, user_id=None).home if self.user_id is not None else self.home

    def may(self, role: Role) -> bool:
        # An admin's routes, such as the backup, span all users.
        if role == Role.ADMIN and self.user_id is not None:
            return False
        return _RANK[self.role] >= _RANK[role]

    def require(self, role: Role) -> None:
        if self.may(role):
            return
        if self.role == Role.ADMIN:
            raise Forbidden(f"This needs the role {role}, on a connection with no user.")
        raise Forbidden(f"This needs a key with the role {role}, and yours has {self.role}.")

    def reaches(self, namespace: str) -> bool:
        """Whether it may change this namespace, if its role allows. For a user, theirs alone."""
        if self.user_id is not None:
            return namespace == self.own
        return self._has_grant(namespace)

    def require_namespace(self, namespace: str) -> None:
        """Refuse a namespace that it may not change."""
        self.require_readable(namespace)
        if not self.reaches(namespace):
            raise Forbidden(
                "namespace: this connection is bound to a user, and changes only their memories."
                f" It has no grant to change '{namespace}'."
            )

    def require_readable(self, namespace: str) -> None:
        """Refuse a namespace that it may not read. For a user, it may read the key's grants too."""
        if not (self.reaches(namespace) or self._has_grant(namespace)):
            raise self._no_grant(namespace)

    def granted(self, field: str = "namespace") -> Q:
        """The condition that `field` names a namespace which this caller reaches."""
        if self.user_id is not None:
            return Q(**{field: self.own})
        return self._within_grants(field)

    def visible(self, field: str = "namespace") -> Q:
        """The condition for what it may look up by id. A bound connection has only `usual`."""
        return _matching(self.usual, field) if self.is_bound else self.granted(field)

    def readable(self, names: Sequence[str]) -> list[str] | None:
        """The namespaces that a read of `names` covers, or None if one of them is a pattern."""
        if not names:
            if usual := self.usual:
                return usual
            raise Invalid.field(
                "namespace",
                "This key has no namespace of its own. Name one that it is granted, or * for all:"
                f" {', '.join(self.grants)}.",
            )
        for name in names:
            if not is_pattern(name):
                self.require_readable(name)
            elif not any(_covers(grant, name) or _covers(name, grant) for grant in self.grants):
                raise self._no_grant(name)
        if any(map(is_pattern, names)):
            return None
        return list(dict.fromkeys(names if self.user_id is None else [self.own, *names]))

    def reading(self, names: Sequence[str], field: str = "namespace") -> Q:
        """The condition that `field` names a namespace which a read of `names` covers."""
        if (covered := self.readable(names)) is not None:
            return Q(**{f"{field}__in": covered})
        named = self._within_grants(field) & _matching(names, field)
        return named if self.user_id is None else named | self.granted(field)

    def writing(self, names: Sequence[str], field: str = "namespace") -> Q:
        """The condition that `field` is one of `names`, by default `home`, and may be changed."""
        for name in names:
            if not is_pattern(name):
                self.require_namespace(name)
        names = names or [self.home]
        self.readable(names)
        return self.granted(field) & _matching(names, field)

    def _has_grant(self, namespace: str) -> bool:
        if is_user_namespace(namespace):
            return self.is_operator
        return any(_covers(grant, namespace) for grant in self.grants)

    def _within_grants(self, field: str) -> Q:
        if EVERYTHING in self.grants and not self.is_operator:
            return Q(**{f"{field}__lt": USER_MARK})
        return _matching(self.grants, field)

    def _no_grant(self, namespace: str) -> Forbidden:
        advice = (
            "It belongs to an end user: send their id in the header X-Remem-User."
            if is_user_namespace(namespace)
            else f"Name a namespace that it is granted: {', '.join(self.grants)}."
        )
        return Forbidden(f"namespace: this key has no grant on '{namespace}'. {advice}")


def user_namespace(actor: str, user_id: str) -> str:
    """The name of an end user's namespace. A hash stands for the id, which can be any text."""
    return users_prefix(actor) + hashlib.sha256(user_id.encode()).hexdigest()[:32]


def users_prefix(actor: str) -> str:
    """How the namespaces of all of an actor's end users start."""
    return f"{USER_MARK}{actor}/"


def is_user_namespace(name: str) -> bool:
    return name.startswith(USER_MARK)


def actor_of(name: str) -> str:
    """The actor whose end user has the namespace of this name."""
    return name.removeprefix(USER_MARK).rpartition("/")[0]


def is_pattern(name: str) -> bool:
    """Whether it is `*`, or a prefix such as `acme:*`."""
    return name.endswith("*")


def _covers(pattern: str, namespace: str) -> bool:
    return namespace.startswith(pattern[:-1]) if is_pattern(pattern) else namespace == pattern


def _matching(names: Sequence[str], field: str) -> Q:
    if EVERYTHING in names:
        return Q()
    condition = Q(**{f"{field}__in": [name for name in names if not is_pattern(name)]})
    for name in filter(is_pattern, names):
        condition |= Q(**{f"{field}__startswith": name[:-1]})
    return condition
