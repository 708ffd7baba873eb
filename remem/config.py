"""Reads the configuration: `remem-server.toml`, overridden by the environment, then by flags."""

import difflib
import ipaddress
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Any

from memories.distilling.llm import LLM
from remem import values
from remem.errors import Failure
from remem.values import Parser, number, one_of, whole
from tasks.catalogue import TaskName

FILE_NAME = "remem-server.toml"
DEFAULT_MODEL = "all-MiniLM-L6-v2"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
CENTURY_DAYS = 36_500

TASK_INTERVALS = {task.value: task.default_secs for task in TaskName}

MODEL_KEYS: dict[str, Parser] = {
    "name": values.word,
    "url": values.http_url,
    "api_key": values.api_key,
    "model": values.word,
    "file": values.word,
    "revision": values.word,
    "pooling": one_of("cls", "max", "mean", "weightedmean", "lasttoken"),
    "query_prefix": values.text,
    "passage_prefix": values.text,
    "dimensions": whole(1, 16_000),
    "query_fields": values.request_fields,
    "passage_fields": values.request_fields,
    "batch_size": whole(1, 10_000),
    "timeout_secs": number(0.1, 3_600),
}


def option(key: str | None, variable: str | None, parse: Parser, default: object = None) -> Any:
    """A field that is set by `key` in the file, or by `variable` in the environment."""
    return field(default=default, metadata={"key": key, "variable": variable, "parse": parse})


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "remem"


def default_cache_dir() -> Path:
    if os.geteuid() == 0:
        # Postgres runs as another account then, which cannot enter root's home.
        return Path("/var/cache/remem")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "remem"


@dataclass(frozen=True, kw_only=True, repr=False)
class Config:
    host: str = option("server.host", "REMEM_HOST", values.word, "127.0.0.1")
    port: int = option("server.port", "REMEM_PORT", whole(1, 65_535), 4545)
    api_key: str | None = option("server.api_key", "REMEM_API_KEY", values.api_key)
    api_key_secondary: str | None = option(
        "server.api_key_secondary", "REMEM_API_KEY_SECONDARY", values.api_key
    )
    allow_auth_disabled: bool = option(
        "server.allow_auth_disabled", "REMEM_ALLOW_AUTH_DISABLED", values.switch, False
    )
    allowed_hosts: tuple[str, ...] = option(
        "server.allowed_hosts", "REMEM_ALLOWED_HOSTS", values.host_names, ()
    )
    cors_origins: tuple[str, ...] = option(
        "server.cors_origins", "REMEM_CORS_ORIGINS", values.origins, ()
    )
    rate_limit_rps: float = option(
        "server.rate_limit_rps", "REMEM_RATE_LIMIT_RPS", number(0, 1_000_000), 0.0
    )
    behind_tls: bool = option("server.behind_tls", "REMEM_BEHIND_TLS", values.switch, False)
    trusted_proxies: tuple[str, ...] = option(
        "server.trusted_proxies", "REMEM_TRUSTED_PROXIES", values.networks, ("127.0.0.1", "::1")
    )
    workers: int = option(
        "server.workers", "REMEM_WORKERS", whole(1, 256), min(os.cpu_count() or 1, 2)
    )
    threads: int = option("server.threads", "REMEM_THREADS", whole(1, 256), 8)
    log_level: str = option(
        "server.log_level", "REMEM_LOG_LEVEL", one_of("debug", "info", "warning", "error"), "info"
    )
    log_format: str = option(
        "server.log_format", "REMEM_LOG_FORMAT", one_of("auto", "json", "text"), "auto"
    )
    admin_password: str | None = option(None, "REMEM_ADMIN_PASSWORD", values.text)
    secret_key: str | None = option(None, "REMEM_SECRET_KEY", values.text)

    data_dir: Path = option("storage.data_dir", "REMEM_DATA_DIR", values.path, default_data_dir())
    cache_dir: Path = option(
        "storage.cache_dir", "REMEM_CACHE_DIR", values.path, default_cache_dir()
    )
    database_url: str | None = option("storage.database_url", "DATABASE_URL", values.postgres_url)
    read_database_urls: tuple[str, ...] = option(
        "storage.read_database_urls", "REMEM_READ_DATABASE_URLS", values.postgres_urls, ()
    )
    postgres_bin: Path | None = option("storage.postgres_bin", "REMEM_POSTGRES_BIN", values.path)

    embedding_model: str = option("embedding.model", None, values.word, DEFAULT_MODEL)
    discovery_threshold: float = option(
        "connections.auto_discovery_threshold", None, number(0, 1), 0.7
    )
    discovery_top_k: int = option("connections.auto_discovery_top_k", None, whole(0, 100), 5)
    forgetting_hard_delete: bool = option(
        "tasks.active_forgetting_hard_delete", None, values.switch, False
    )
    archive_retention_days: int = option(
        "tasks.archive_retention_days", None, whole(0, CENTURY_DAYS), 30
    )
    recall_profile: str | None = option("recall.profile", None, values.word)
    timezone: tzinfo = option("recall.timezone", "REMEM_TIMEZONE", values.zone, UTC)
    cache_mb: int = option("recall.cache_mb", "REMEM_CACHE_MB", whole(0, 1_000_000), 256)
    rerank: bool = option("recall.rerank", None, values.switch, False)
    rerank_model: str = option("recall.rerank_model", None, values.word, DEFAULT_RERANKER)

    llm_url: str | None = option("llm.url", "REMEM_LLM_URL", values.http_url)
    llm_model: str | None = option("llm.model", "REMEM_LLM_MODEL", values.word)
    llm_api_key: str | None = option("llm.api_key", "REMEM_LLM_API_KEY", values.api_key)
    llm_daily_tokens: int = option("llm.daily_tokens", None, whole(1, 10**12), LLM.daily_tokens)
    llm_timeout_secs: float = option("llm.timeout_secs", None, number(0.1, 3_600), LLM.timeout_secs)
    llm_quiet_secs: int = option("llm.quiet_secs", None, whole(0, 86_400), LLM.quiet_secs)

    task_intervals: Mapping[str, int] = field(default_factory=TASK_INTERVALS.copy)
    model_tables: tuple[dict[str, Any], ...] = ()
    file: Path | None = None
    warnings: tuple[str, ...] = ()

    @property
    def admin_keys(self) -> list[str]:
        return [key for key in (self.api_key, self.api_key_secondary) if key]

    @property
    def llm(self) -> LLM | None:
        if not (self.llm_url and self.llm_model):
            return None
        return LLM(
            url=self.llm_url,
            model=self.llm_model,
            api_key=self.llm_api_key,
            daily_tokens=self.llm_daily_tokens,
            timeout_secs=self.llm_timeout_secs,
            quiet_secs=self.llm_quiet_secs,
        )

    @property
    def embedding_models(self) -> list[dict[str, Any]]:
        """Every configured model, the default one first."""
        tables = {table["name"]: table for table in self.model_tables}
        default = tables.pop(self.embedding_model, {"name": self.embedding_model})
        return [self._anchored(model) for model in (default, *tables.values())]

    def _anchored(self, model: dict[str, Any]) -> dict[str, Any]:
        """A model's folder is relative to the file, wherever the command runs."""
        source = model.get("model", model["name"])
        if self.file and source.startswith(".") and "url" not in model:
            return {**model, "model": str((self.file.parent / source).resolve())}
        return model

    @property
    def local_url(self) -> str:
        """Where a client on this machine finds the server."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    @property
    def on_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


OPTIONS = {each.name: each.metadata for each in fields(Config) if each.metadata}
INTERVAL_KEYS = {f"tasks.{name}_secs": name for name in TASK_INTERVALS}
FILE_KEYS = {about["key"]: name for name, about in OPTIONS.items() if about["key"]}


def load(environ: Mapping[str, str] = os.environ) -> Config:
    file = find_file(environ)
    settings = from_file(file) if file else {}
    for name, about in OPTIONS.items():
        value = environ.get(about["variable"] or "", "")
        if value.strip():
            settings[name] = parse(about["parse"], value, about["variable"], Path.cwd())
    config = Config(file=file, **settings)
    if config.allow_auth_disabled and not config.on_loopback:
        raise Failure(
            f"REMEM_ALLOW_AUTH_DISABLED is allowed on loopback only, and the host is {config.host}."
        )
    if config.llm_url and not config.llm_model:
        raise Failure("llm.model (REMEM_LLM_MODEL) must be set, since the model's URL is.")
    if config.llm_model and not config.llm_url:
        raise Failure("llm.url (REMEM_LLM_URL) must be set, since the model's name is.")
    return config


def apply_flags(**flags: str | None) -> None:
    """Put flags into the environment, where settings and child processes will find them."""
    for name, value in flags.items():
        if value is None:
            continue
        if name == "config":
            os.environ["REMEM_CONFIG"] = value
        else:
            parse(OPTIONS[name]["parse"], value, "--" + name.replace("_", "-"), Path.cwd())
            os.environ[OPTIONS[name]["variable"]] = value


def find_file(environ: Mapping[str, str]) -> Path | None:
    if named := environ.get("REMEM_CONFIG"):
        return Path(named).expanduser().absolute()
    return Path(FILE_NAME).absolute() if os.access(FILE_NAME, os.F_OK) else None


def parse(parser: Parser, value: object, label: str, folder: Path) -> Any:
    try:
        parsed = parser(value)
        return (folder / parsed).resolve() if isinstance(parsed, Path) else parsed
    except ValueError as error:
        raise Failure(f"{label} {error}.") from None


def from_file(file: Path) -> dict[str, Any]:
    intervals = dict(TASK_INTERVALS)
    settings: dict[str, Any] = {"task_intervals": intervals}
    warnings: list[str] = []
    for key, value in entries(file):
        label = f"{file}: {key}"
        if key in FILE_KEYS:
            if not is_blank(value):
                name = FILE_KEYS[key]
                settings[name] = parse(OPTIONS[name]["parse"], value, label, file.parent)
        elif key in INTERVAL_KEYS:
            seconds = whole(1, CENTURY_DAYS * 86_400)
            intervals[INTERVAL_KEYS[key]] = parse(seconds, value, label, file.parent)
        elif key == "embedding.models":
            settings["model_tables"] = model_tables(value, file, warnings)
        else:
            warnings.append(unknown(label, key, [*FILE_KEYS, *INTERVAL_KEYS]))
    return {**settings, "warnings": tuple(warnings)}


def entries(file: Path) -> Iterator[tuple[str, object]]:
    """The file's values, under keys such as `server.port`."""
    try:
        document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Failure(f"Cannot read the configuration file {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Failure(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Failure(f"{file} is not valid TOML: {error}.") from None
    for section, table in document.items():
        if isinstance(table, dict):
            yield from ((f"{section}.{key}".lower(), value) for key, value in table.items())
        else:
            yield section, table


def model_tables(tables: object, file: Path, warnings: list[str]) -> tuple[dict[str, Any], ...]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise Failure(f"{file}: embedding.models must be written as [[embedding.models]] tables.")
    models: dict[str, dict[str, Any]] = {}
    for position, table in enumerate(tables, start=1):
        label = f"{file}: embedding.models[{position}]"
        model = {}
        for key, value in table.items():
            if key not in MODEL_KEYS:
                warnings.append(unknown(f"{label}.{key}", key, list(MODEL_KEYS)))
            elif not is_blank(value) or key.endswith("_prefix"):
                model[key] = parse(MODEL_KEYS[key], value, f"{label}.{key}", file.parent)
        if "name" not in model or model["name"] in models:
            raise Failure(f"{label}.name must be given, and differ from the other models' names.")
        models[model["name"]] = model
    return tuple(models.values())


def is_blank(value: object) -> bool:
    return isinstance(value, str) and not value.strip()


def unknown(label: str, key: str, known: list[str]) -> str:
    close = difflib.get_close_matches(key, known, n=1, cutoff=0.85) or [
        each for each in known if each.rpartition(".")[2] == key.rpartition(".")[2]
    ]
    return f"{label} is not a known key, and is ignored." + (
        f" Did you mean {close[0]}?" if close else ""
    )
