"""Makes a process ready to use the database. Every command that touches it starts here."""

import atexit
import os
import sys

from remem import config, datadir
from remem.config import Config
from remem.postgres.embedded import Cluster


def load_config() -> Config:
    loaded = config.load()
    for warning in loaded.warnings:
        print(f"remem: warning: {warning}", file=sys.stderr)
    return loaded


def setup_django() -> None:
    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "remem.settings"
    django.setup()


def open_store(*, migrate: bool = True) -> Config:
    """Find or start the database, set up Django, and bring the schema up to date."""
    loaded = load_config()
    datadir.create(loaded.data_dir)
    if not loaded.database_url:
        cluster = Cluster(loaded)
        atexit.register(cluster.release)
        cluster.start()
    setup_django()
    if migrate:
        from remem.postgres import schema

        schema.migrate()
    return loaded
