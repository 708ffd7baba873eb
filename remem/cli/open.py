"""`remem open`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from remem import bootstrap, config
from remem.backoffice import login_links
from remem.cli import detached, local
from remem.cli.store import add_store_options
from remem.coding.project import Project
from remem.errors import Failure


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "open",
        help="open the Backoffice in the browser, logged in",
        description="Start the server if needed, and open the Backoffice on the project in this"
        " folder. No password is needed.",
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the link")
    add_store_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import webbrowser

    config.apply_flags(config=args.config, data_dir=args.data_dir)
    loaded = bootstrap.load_config()
    project = Project.around(Path.cwd(), loaded)
    if project and project.url:
        raise Failure(f"This project uses another server. Log in at {project.url}/admin/.")
    if project:
        project.enter()
        loaded = bootstrap.load_config()
    if sys.stderr.isatty() and not local.announced(loaded):
        print("Starting Remem ...", file=sys.stderr)
    url, _ = detached.start(loaded)
    try:
        link, file = login_links.issue(loaded.data_dir, url, project.namespace if project else None)
    except OSError as error:
        raise Failure(f"Cannot make a login link in {loaded.data_dir}: {error.strerror}.") from None
    print(f"This link logs you in once, within {login_links.VALID_MINUTES} minutes:")
    print(link, flush=True)
    if not args.no_browser:
        webbrowser.open(file.as_uri())
