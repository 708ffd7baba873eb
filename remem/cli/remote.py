"""For the commands that talk to a running server."""

import argparse
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from memories import hosts
from remem import config, values
from remem.cli import local
from remem.cli.output import note, plain
from remem.cli.store import add_store_options
from remem.errors import Failure

if TYPE_CHECKING:
    from httpx2 import Response

    from remem.coding.project import Project

CONNECT_SECS = 10
ANSWER_SECS = 900
RATE_LIMIT_RETRIES = 5


class Refused(Failure):
    """The server's refusal, with its messages by field."""

    def __init__(self, detail: str, errors: Mapping[str, list[str]], status: int) -> None:
        super().__init__(plain(detail))
        self.errors, self.status = errors, status


def add_server_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "server",
        "On the server's machine nothing needs setting. Elsewhere, set REMEM_SERVER_URL and"
        " REMEM_API_KEY.",
    )
    group.add_argument("--url", help="default: REMEM_SERVER_URL, or the server on this machine")
    add_store_options(group)  # type: ignore[arg-type]


def add_scope_option(
    parser: argparse.ArgumentParser, flag: str = "--scope", *, from_folder: bool = True
) -> None:
    """Adds --user too. With `from_folder`, the default scope is the project in this folder."""
    default = " (default: the project that is set up in this folder)" if from_folder else ""
    parser.add_argument(
        flag,
        dest="scope",
        metavar="NAME",
        type=_scope,
        help=f"a project's namespace: writes go there, and reads cover it too{default}",
    )
    parser.add_argument("--user", metavar="ID", type=_user, help="act for this end user")
    parser.set_defaults(scope_from_folder=from_folder)


def _user(text: str) -> str:
    if not text.strip():  # as from an unset variable; it must not mean "everyone"
        raise argparse.ArgumentTypeError("must not be blank")
    return text


def _scope(text: str) -> str:
    # The server knows the rule for names. This much lets it travel in a header.
    if not re.fullmatch(r"[!-)+-~]+", text):
        raise argparse.ArgumentTypeError("not the name of a namespace")
    return text


def add_field(parser: argparse.ArgumentParser, flag: str, help: str, **options: Any) -> None:
    """An option that goes into the request as it is, for the server to check."""
    action = parser.add_argument(flag, help=help, default=None, **options)
    parser.set_defaults(fields=[*(parser.get_default("fields") or []), action.dest])


def add_filters(parser: argparse.ArgumentParser) -> None:
    """All but the thread, which `context` reads in another way."""
    add_field(
        parser,
        "--namespace",
        "repeatable: a name, a prefix such as 'acme:*', or '*' (default: your own and local)",
        metavar="NAME",
        action="append",
    )
    add_field(
        parser, "--tag", "repeatable; all must match", dest="tags", metavar="TAG", action="append"
    )
    add_field(parser, "--type", "a tier or a kind", dest="memory_type", metavar="TYPE")
    add_field(parser, "--author", "only by this author", metavar="NAME")
    add_field(parser, "--created-after", "such as 2026-03-01", metavar="TIME")
    add_field(parser, "--created-before", "such as 2026-03-01T09:30", metavar="TIME")
    add_field(parser, "--properties", 'such as {"n": {"gte": 10}}', metavar="JSON", type=json.loads)
    add_field(parser, "--key", "only under this key")
    add_field(parser, "--pinned", "only pinned ones", action="store_true")


def fields_given(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in args.fields if getattr(args, name) is not None}


def connect(args: argparse.Namespace, role: str = "admin") -> "Remote":
    """A key from this machine's files goes to this machine's server alone."""
    config.apply_flags(config=args.config, data_dir=args.data_dir)
    loaded = config.load()
    running = local.running_url(loaded)
    own = running or loaded.local_url
    label, given = (
        ("--url", args.url) if args.url else ("REMEM_SERVER_URL", _variable("SERVER_URL"))
    )
    url = config.parse(values.http_url, given, label, loaded.data_dir) if given else own
    url = url.rstrip("/").removesuffix("/api/v1").removesuffix("/mcp")
    is_own = url.replace("//localhost:", "//127.0.0.1:") == own
    scope, user = getattr(args, "scope", None), getattr(args, "user", None)

    project = _project_here(args, loaded)
    if project and (not given or (url == project.url if project.url else is_own)):
        note(f"Using this folder's project, {project.namespace}. --scope default leaves it.")
        if not (_variable("API_KEY") and (given or not project.url)):
            project.use_variables()
            return project.connect(role=role)
        scope = project.namespace

    if _variable("API_KEY") or (is_own and loaded.api_key):
        return Remote(url, loaded.api_key, "Check REMEM_API_KEY.", scope, user)
    if is_own and running and (file := local.key_file(loaded, role, scope)):
        key = file.read_text().strip()
        return Remote(url, key, f"Delete {file} to get a new one.", scope, user)
    return Remote(url, None, "Set REMEM_API_KEY.", scope, user)


def _project_here(args: argparse.Namespace, loaded: config.Config) -> "Project | None":
    from remem.coding.project import Project

    if not getattr(args, "scope_from_folder", False) or args.scope or args.user:
        return None
    return Project.around(Path.cwd(), loaded)


def _variable(name: str) -> str:
    return os.environ.get(f"REMEM_{name}", "").strip()


class Remote:
    def __init__(
        self,
        url: str,
        key: str | None,
        key_advice: str,
        scope: str | None = None,
        user: str | None = None,
    ) -> None:
        import httpx2

        try:
            address = httpx2.URL(url)
        except httpx2.InvalidURL as error:
            raise Failure(f"The server's URL is invalid: {plain(error)}.") from None
        self.url = str(address.copy_with(userinfo=b""))
        self.key, self.key_advice = key, key_advice
        headers = {"Authorization": key and f"Bearer {key}", "X-Remem-Namespace": scope}
        headers["X-Remem-User"] = user and quote(os.fsencode(user), safe="")
        self.client = httpx2.Client(
            base_url=self.url,
            headers={name: value for name, value in headers.items() if value},
            timeout=httpx2.Timeout(ANSWER_SECS, connect=CONNECT_SECS),
            trust_env=not hosts.is_this_machine(address.host),
            # Loading the certificates takes longer than a whole recall.
            verify=address.scheme == "https",
        )

    def get(self, route: str) -> Any:
        return self.call("GET", f"/api/v1/{route}")

    def post(self, route: str, body: Mapping[str, Any] | bytes | None = None) -> Any:
        return self.call("POST", f"/api/v1/{route}", body)

    def call(self, method: str, path: str, body: Mapping[str, Any] | bytes | None = None) -> Any:
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        with self.open(method, path, content=content, headers=headers) as response:
            return self._json(response)

    @contextmanager
    def open(self, method: str, path: str, **options: Any) -> Iterator["Response"]:
        """A successful response, whose body hasn't been read yet."""
        import httpx2

        try:
            for retries_left in reversed(range(RATE_LIMIT_RETRIES + 1)):
                with self.client.stream(method, path, **options) as response:
                    if response.is_success:
                        yield response
                        return
                    wait = response.headers.get("Retry-After", "")
                    if not (response.status_code == 429 and retries_left and wait.isdecimal()):
                        raise self._refusal(response)
                time.sleep(min(int(wait), 60))
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Failure(
                f"No server answers at {self.url} ({plain(error) or 'timed out'}). Start one with"
                " `remem serve`, or set REMEM_SERVER_URL."
            ) from None
        except httpx2.HTTPError as error:
            cause = plain(error).rstrip(".") or type(error).__name__
            raise Failure(f"The connection to {self.url} broke: {cause}.") from None

    def _json(self, response: "Response") -> dict[str, Any]:
        try:
            answer = json.loads(response.read())
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            status = f"{response.status_code} {plain(response.reason_phrase)}"
            raise Failure(f"{self.url} answers {status}, and not as Remem does. Check the URL.")
        return answer

    def _refusal(self, response: "Response") -> Failure:
        answer = self._json(response)
        if response.status_code == 401:
            cause = "refuses the key as unknown or revoked" if self.key else "needs a key"
            return Failure(f"The server at {self.url} {cause}. {self.key_advice}")
        detail = answer.get("detail") or str(answer)
        return Refused(detail, answer.get("errors") or {}, response.status_code)
