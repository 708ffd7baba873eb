import os
import re
from pathlib import Path
from urllib.request import getproxies_environment

import pytest

from remem import config
from remem.errors import Failure
from remem.postgres.connection import database_settings
from remem.serve import startup


@pytest.fixture
def load(tmp_path):
    def load(toml="", **environ):
        file = tmp_path / "remem-server.toml"
        file.write_bytes(toml if isinstance(toml, bytes) else toml.encode())
        return config.load({"REMEM_CONFIG": str(file), **environ})

    return load


def test_with_nothing_set_the_server_is_local_and_uses_minilm(load):
    loaded = load()
    assert (loaded.host, loaded.port, loaded.admin_keys) == ("127.0.0.1", 4545, [])
    assert loaded.embedding_models == [{"name": "all-MiniLM-L6-v2"}]
    assert loaded.task_intervals["cleanup_archived"] == 30 * 86_400


def test_flags_override_the_environment_which_overrides_the_file(tmp_path, monkeypatch):
    (tmp_path / "remem-server.toml").write_text("[server]\nport = 1\nworkers = 1\nthreads = 1")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"REMEM_PORT": "2", "REMEM_WORKERS": "2"})
    config.apply_flags(port="3", host=None)
    loaded = config.load(os.environ)
    assert (loaded.threads, loaded.workers, loaded.port) == (1, 2, 3)


def test_a_file_from_the_rust_server_loads_with_warnings_for_its_own_keys(load, tmp_path):
    loaded = load("""
        server = { port = 4600, api_key = "" }
        storage = { data_dir = "./data", sync_writes = true }
        vector = { hnsw_m = 16 }
        embedding = { model = "all-MiniLM-L6-v2" }
        tasks = { expire_short_term_secs = 60, active_forgetting_hard_delete = false }
    """)
    assert (loaded.port, loaded.admin_keys, loaded.data_dir) == (4600, [], tmp_path / "data")
    assert loaded.task_intervals["expire_short_term"] == 60
    assert loaded.forgetting_hard_delete is False
    named = [warning.split()[1] for warning in loaded.warnings]
    assert named == ["storage.sync_writes", "vector.hnsw_m"]


@pytest.mark.parametrize("toml", ["[server]\nprot = 1", "port = 1", "[storage]\nport = 1"])
def test_a_misspelt_or_misplaced_key_gets_a_suggestion(load, toml):
    (warning,) = load(toml).warnings
    assert warning.endswith("Did you mean server.port?")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("server.port", "70000"),
        ("server.port", "true"),
        ("server.port", "45.5"),
        ("server.host", "5"),
        ("server.rate_limit_rps", "nan"),
        ("server.cors_origins", "['example.com']"),
        ("server.allowed_hosts", "['https://example.com']"),
        ("server.trusted_proxies", "['proxy.example.com']"),
        ("storage.data_dir", "'~no-such-account/data'"),
        ("connections.auto_discovery_threshold", "70"),
        ("tasks.active_forgetting_secs", "0"),
        ("tasks.active_forgetting_hard_delete", "'maybe'"),
        ("embedding.models", "['one']"),
    ],
)
def test_a_wrong_value_is_refused_with_the_name_of_its_key(load, key, value):
    with pytest.raises(Failure, match=re.escape(key)):
        load(f"{key} = {value}")


def test_a_wrong_variable_or_flag_is_named_as_it_was_given(load):
    with pytest.raises(Failure, match="REMEM_PORT must be"):
        load(REMEM_PORT="http")
    with pytest.raises(Failure, match="--port must be"):
        config.apply_flags(port="http")


@pytest.mark.parametrize(
    "environ",
    [
        {"REMEM_API_KEY": "hunter2 hunter2"},
        {"DATABASE_URL": "mysql://me:hunter2@localhost/remem"},
        {"DATABASE_URL": "postgres://me:hunter2%@localhost/remem"},
        {"DATABASE_URL": "postgres://me:hunter2@localhost"},
    ],
)
def test_a_refused_secret_is_not_repeated(load, environ):
    with pytest.raises(Failure, match=next(iter(environ))) as refused:
        database_settings(load(**environ))
    assert "hunter2" not in str(refused.value)


def test_a_database_url_keeps_its_encoded_password_and_its_options(load):
    url = "postgres://me:p%40ss@localhost:6432/memories?sslmode=require&connect_timeout=9"
    found = database_settings(load(DATABASE_URL=url))
    assert (found["PASSWORD"], found["PORT"], found["NAME"]) == ("p@ss", "6432", "memories")
    assert (found["OPTIONS"]["sslmode"], found["OPTIONS"]["connect_timeout"]) == ("require", "9")


@pytest.mark.parametrize("between", [",", ", ", " ", "\n"])
def test_replicas_are_split_between_urls_but_not_between_the_hosts_of_one(load, between):
    urls = ("postgres://remem@one,two/remem", "postgresql://remem@three/remem")
    assert load(REMEM_READ_DATABASE_URLS=between.join(urls)).read_database_urls == urls
    assert load(f"[storage]\nread_database_urls = {list(urls)}").read_database_urls == urls
    assert load(REMEM_READ_DATABASE_URLS="").read_database_urls == ()


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(b"\xef\xbb\xbf[server]\r\nport = 4600\r\n").port == 4600


def test_an_unreadable_file_is_refused_with_the_cause(load):
    with pytest.raises(Failure, match="line 2"):
        load("[server]\nhost = localhost")
    with pytest.raises(Failure, match="not UTF-8"):
        load("[server]".encode("utf-16"))
    with pytest.raises(Failure, match="No such file"):
        config.load({"REMEM_CONFIG": "absent.toml"})


def test_authentication_can_be_off_on_loopback_only(load):
    assert load(REMEM_ALLOW_AUTH_DISABLED="true", REMEM_HOST="::1").allow_auth_disabled
    with pytest.raises(Failure, match="loopback"):
        load(REMEM_ALLOW_AUTH_DISABLED="true", REMEM_HOST="0.0.0.0")


def test_a_chat_model_needs_a_url_and_a_name_and_never_shows_its_key(load):
    url = "http://localhost:11434/v1"
    assert load().llm is None
    llm = load("llm = { model = 'small' }", REMEM_LLM_URL=url, REMEM_LLM_API_KEY="hunter2").llm
    assert (llm.url, llm.model, llm.api_key) == (url, "small", "hunter2")
    assert "hunter2" not in repr(llm)
    with pytest.raises(Failure, match=r"llm\.model .* must be set"):
        load(REMEM_LLM_URL=url)
    with pytest.raises(Failure, match=r"llm\.url .* must be set"):
        load(REMEM_LLM_MODEL="small")


def test_the_default_model_comes_first_with_the_options_of_its_table(load):
    loaded = load("""
        [embedding]
        model = "e5"
        [[embedding.models]]
        name = "remote"
        url = "http://localhost:11434/v1"
        [[embedding.models]]
        name = "e5"
        query_prefix = "query: "
    """)
    assert loaded.embedding_models == [
        {"name": "e5", "query_prefix": "query: "},
        {"name": "remote", "url": "http://localhost:11434/v1"},
    ]


def test_a_models_folder_is_relative_to_the_file(load, tmp_path):
    toml = "[embedding]\nmodel = './one'\n[[embedding.models]]\nname = 'two'\nmodel = './two'"
    assert load(toml).embedding_models == [
        {"name": "./one", "model": str(tmp_path / "one")},
        {"name": "two", "model": str(tmp_path / "two")},
    ]


def test_the_manual_names_every_key_and_its_examples_load(load):
    manual = (Path(__file__).parents[2] / "docs/reference/configuration.md").read_text()
    keys = [*config.FILE_KEYS, *config.INTERVAL_KEYS, *config.MODEL_KEYS]
    names = [key.rpartition(".")[2] for key in keys]
    names += [about["variable"] for about in config.OPTIONS.values() if about["variable"]]
    assert [name for name in names if f"`{name}`" not in manual] == []
    for example in re.findall(r"```toml\n(.*?)```", manual, flags=re.DOTALL):
        assert load(example).warnings == ()


@pytest.mark.parametrize(
    ("platform", "given", "expected"),
    [
        ("darwin", {}, {"no": "*"}),
        ("darwin", {"HTTPS_PROXY": "http://proxy.invalid"}, {"https": "http://proxy.invalid"}),
        ("linux", {}, {}),
    ],
)
def test_on_macos_python_always_finds_a_proxy_variable(monkeypatch, platform, given, expected):
    """It asks the system only if it finds none."""
    with monkeypatch.context() as patch:
        patch.setattr("sys.platform", platform)
        patch.setattr("os.environ", dict(given))
        startup.keep_to_proxy_variables()
        assert getproxies_environment() == expected
