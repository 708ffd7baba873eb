"""Makes a process ready to use the database. Every command that touches it starts here."""

import atexit
import os
import sys

from remem import config, datadir
from remem.config import Config
from remem.errors import Failure
from remem.postgres.embedded import Cluster


def load_config() -> Config:
    loaded = config.load()
    for warning in loaded.warnings:
        print(f"remem: warning: {warning}", file=sys.stderr)
    return loaded


def open_store(*, migrate: bool = True) -> Config:
    """Find or start the database, set up Django, and bring the schema up to date."""
    loaded = load_config()
    datadir.create(loaded.data_dir)
    start_database(loaded)
    setup_django()
    if migrate:
        prepare_schema(loaded)
    return loaded


def start_database(loaded: Config) -> Cluster | None:
    """The embedded server, which then runs at least until this process ends."""
    if loaded.database_url:
        return None
    cluster = Cluster(loaded)
    atexit.register(cluster.release)
    try:
        cluster.start()
    except OSError as error:
        raise Failure(f"Cannot start PostgreSQL in {loaded.data_dir}: {error.strerror}.") from None
    # For `dbshell`, which looks for psql there.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), str(cluster.programs())])
    return cluster


def setup_django() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "remem.settings"
    # Ranking multiplies small matrices, for which BLAS's threads only compete with requests.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    import django

    django.setup()


def prepare_schema(loaded: Config) -> None:
    from remem.postgres import schema

    schema.migrate()
    if loaded.database_url and not loaded.secret_key:
        adopt_shared_secret(loaded)


def adopt_shared_secret(loaded: Config) -> None:
    """Sign with the same key as the other nodes: that of the first one to have started."""
    from django.conf import settings
    from django_q.conf import Conf

    from remem.models import SigningKey

    shared, _ = SigningKey.objects.get_or_create(id=1, defaults={"secret": settings.SECRET_KEY})
    if shared.secret != settings.SECRET_KEY:
        datadir.replace_file(loaded.data_dir / datadir.SECRET_KEY, shared.secret)
        settings.SECRET_KEY = Conf.SECRET_KEY = shared.secret
