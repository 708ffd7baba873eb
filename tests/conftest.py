import gc
import shutil

import psycopg
import pytest
from django.conf import settings

from remem import config, datadir
from remem.postgres.embedded import Cluster

pytest_plugins = ["tests.support.api", "tests.support.commands", "tests.support.server"]

# A test with one of these fixtures starts other programs, commits for real, or fills a large store.
SLOW_FIXTURES = {"server", "make_server", "browser", "llama", "transactional_db", "every_read_path"}
SLOW_FILES = (
    *("system/*", "test_*_model.py", "test_real_endpoint.py", "test_plans.py", "test_safety.py"),
    *("test_export.py", "test_demo.py", "test_embedder_outage.py", "test_built_graphs.py"),
    *("test_forget_topic.py", "test_hard_delete.py"),
)


def pytest_configure():
    from tests.support.server import shared_folder

    shared_folder()  # before xdist starts its workers
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if any(map(item.path.match, SLOW_FILES)) or SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker("slow")
    yield
    if hasattr(config, "workerinput"):
        # Workers take the files in this order. With the quick ones last, they finish together.
        slow_files = {item.path for item in items if item.get_closest_marker("slow")}
        items.sort(key=lambda item: (not item.path.match("system/*"), item.path not in slow_files))
    gc.freeze()  # or each full collection would walk through every imported library


@pytest.fixture(scope="session")
def cluster():
    """An embedded Postgres for this test process alone."""
    loaded = config.load()
    datadir.create(loaded.data_dir)
    cluster = Cluster(loaded)
    try:
        cluster.start()
        with psycopg.connect(**cluster.connection(), autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET fsync = off")
            connection.execute("SELECT pg_reload_conf()")
        yield cluster
    finally:
        cluster.release()
        shutil.rmtree(loaded.data_dir)


@pytest.fixture(scope="session")
def django_db_modify_db_settings(cluster):
    settings.DATABASES["default"]["PASSWORD"] = cluster.connection()["password"]
