"""`remem keys`. It works on the database, so it also helps when every key is lost."""

import argparse
import json
from typing import Any

from remem.cli import output
from remem.cli.store import add_store_options, open_store
from remem.errors import Failure

SHORTEST_REFERENCE = 8


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "keys",
        help="list, create and revoke API keys",
        description="List, create and revoke API keys. This works on the database, with or"
        " without a running server.",
    )
    actions = ["list", "create", "revoke"]
    parser.add_argument("action", nargs="?", choices=actions, default="list", help="default: list")
    parser.add_argument(
        "name",
        metavar="ACTOR|ID",
        nargs="?",
        help="to create: who uses the key, which also names their own namespace;"
        " to revoke: the key's id or prefix",
    )
    parser.add_argument("--role", choices=["read", "write", "admin"], help="default: write")
    parser.add_argument(
        "--namespace",
        metavar="GRANT",
        action="append",
        help="a name, a prefix such as 'acme:*', or '*'; repeatable (default: the actor's own)",
    )
    parser.add_argument(
        "--local",
        action=argparse.BooleanOptionalAction,
        help="also grant local, which is shared with every other key that has it (default: no)",
    )
    output.add_json_option(parser)
    add_store_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    if (args.action == "list") != (args.name is None):
        raise Failure("Use `remem keys list`, `remem keys create ACTOR` or `remem keys revoke ID`.")
    if args.action != "create" and (args.role or args.namespace or args.local is not None):
        raise Failure("--role, --namespace and --local go with `remem keys create` only.")
    open_store(args)
    {"list": _list, "create": _create, "revoke": _revoke}[args.action](args)


def _print_json(answer: dict[str, Any]) -> None:
    from memories import jsontext

    output.print_json(json.loads(jsontext.dumps(answer)))


def _list(args: argparse.Namespace) -> None:
    from memories.api import operations

    answer = operations.list_keys()
    if args.json:
        return _print_json(answer)
    rows = [
        [
            *(key[name] for name in ("id", "prefix", "actor", "role")),
            "revoked" if key["revoked_at"] else output.local_time(key["last_used_at"]) or "never",
            ", ".join(key["namespaces"]),
        ]
        for key in answer["keys"]
    ]
    output.table(["id", "prefix", "actor", "role", "last used", "grants"], rows)


def _create(args: argparse.Namespace) -> None:
    from memories.access import SHARED, Caller
    from memories.api import operations
    from memories.api.serializers.base import parse
    from memories.api.serializers.operating import KeyCreate

    grants = [*(args.namespace or [args.name]), *([SHARED] if args.local else [])]
    is_shared = args.role == "admin" or Caller("", "", tuple(grants)).reaches(SHARED)
    if args.local is False and is_shared:
        raise Failure(f"--no-local can't go with a role or a grant that includes {SHARED}.")
    body = {"actor": args.name, "role": args.role, "namespaces": grants}
    key = operations.create_key(parse(KeyCreate, body))
    if args.json:
        return _print_json(key)
    output.note(
        f"A new {key['role']} key for {key['actor']}, granted {', '.join(key['namespaces'])}."
        " It is shown only this once."
    )
    if "note" in key:
        output.note(key["note"])
    print(key["key"])


def _revoke(args: argparse.Namespace) -> None:
    from django.utils import timezone

    from memories.api.serializers.base import show
    from memories.api.serializers.operating import Key
    from memories.auth import keys
    from memories.models import ApiKey

    if len(args.name) < SHORTEST_REFERENCE:
        raise Failure(f"Give at least {SHORTEST_REFERENCE} characters of the key's id or prefix.")
    found = [
        key
        for key in ApiKey.objects.all()
        if str(key.id).startswith(args.name.lower()) or key.prefix == args.name
    ]
    if len(found) != 1:
        how_many = "More than one key" if found else "No key"
        raise Failure(f"{how_many} has this id or prefix. See `remem keys list`.")
    key = keys.revoke_key(found[0].id, now=timezone.now())
    if args.json:
        return _print_json(show(Key, key))
    print(f"Revoked the key {key.prefix}… of {key.actor}.")
