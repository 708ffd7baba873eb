"""The first key and login, and the lines that greet whoever starts the server."""

import json
import secrets
from dataclasses import dataclass

from django.utils import timezone

from memories.auth import keys
from memories.models import ApiKey
from remem import __version__
from remem.backoffice import accounts
from remem.backoffice.accounts import LOGIN
from remem.config import Config


@dataclass
class Credentials:
    """Those made by this start. Only their hashes are stored."""

    key: str | None = None
    password: str | None = None

    def lines(self) -> list[str]:
        found = []
        if self.key:
            found.append(f"  Admin key   {self.key}")
        if self.password:
            found.append(f"  Login       {LOGIN} / {self.password}")
        return ["", "Shown only this once, so keep them safe:", *found] if found else []


def ensure_credentials(config: Config) -> Credentials:
    made = Credentials()
    if not config.admin_keys and not ApiKey.objects.filter(role="admin").exists():
        _, made.key = keys.create_key(
            actor="default", role="admin", namespaces=["*"], now=timezone.now()
        )
    if config.admin_password:
        set_password(config.admin_password)
    elif not accounts.with_password().exists():
        made.password = secrets.token_hex(10)
        set_password(made.password)
    return made


def set_password(password: str) -> None:
    user = accounts.get_or_create_admin()
    if not user.check_password(password):  # a new hash would end the user's sessions
        user.set_password(password)
        user.save(update_fields=["password"])
    accounts.reinstate(user)


def greeting(config: Config, made: Credentials) -> str:
    url = config.local_url
    lines = [
        f"Remem {__version__} is running. Ctrl-C stops it.",
        "",
        f"  REST API    {url}/api/v1",
        f"  API docs    {url}/docs",
        f"  MCP         {url}/mcp",
        f"  Backoffice  {url}/admin/",
        f"  Data        {'at DATABASE_URL' if config.database_url else config.data_dir}",
        *made.lines(),
    ]
    if made.key or made.password:
        key = made.key or "$REMEM_API_KEY"
        lines += [
            "",
            "Store a memory, and find it by its meaning:",
            curl(f"{url}/api/v1/memories", key, content="The daily standup moved to 09:30"),
            curl(f"{url}/api/v1/memories/search", key, query="When is the daily meeting?"),
        ]
    else:
        lines += [
            "",
            f"Lost the login?  {accounts.command(config, accounts.RECOVERY)}",
            f"Lost the key?    {accounts.command(config, 'keys create default --role admin')}",
        ]
    if config.allow_auth_disabled:
        lines += ["", "Authentication is off: any program on this machine acts as an admin."]
    return "\n".join(["", *lines, ""])


def curl(url: str, key: str, **body: str) -> str:
    headers = f'-H "Authorization: Bearer {key}" -H "Content-Type: application/json"'
    return f"  curl {url} {headers} -d '{json.dumps(body)}'"
