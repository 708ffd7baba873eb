"""Django's settings, derived from Remem's configuration. Importing them changes nothing on disk."""

import secrets
from datetime import timedelta
from pathlib import Path

from memories import hosts
from memories.api import settings as api
from remem import config, datadir, logs
from remem.postgres.connection import database_settings, replica_settings

BASE_DIR = Path(__file__).resolve().parent.parent
_config = config.load()

REMEM_ADMIN_KEYS = _config.admin_keys
REMEM_ALLOW_AUTH_DISABLED = _config.allow_auth_disabled
REMEM_ARCHIVE_RETENTION_DAYS = _config.archive_retention_days
REMEM_CACHE_DIR = _config.cache_dir
REMEM_CORS_ORIGINS = list(_config.cors_origins)
REMEM_DATA_DIR = _config.data_dir
REMEM_DISCOVERY_THRESHOLD = _config.discovery_threshold
REMEM_DISCOVERY_TOP_K = _config.discovery_top_k
REMEM_EMBEDDING_MODELS = _config.embedding_models
REMEM_FORGETTING_HARD_DELETE = _config.forgetting_hard_delete
REMEM_LLM = _config.llm
REMEM_RATE_LIMIT_RPS = _config.rate_limit_rps
REMEM_RECALL_PROFILE = _config.recall_profile
REMEM_CACHE_MB = _config.cache_mb
REMEM_RERANK = _config.rerank
REMEM_RERANK_MODEL = _config.rerank_model
REMEM_TIMEZONE = _config.timezone
REMEM_SETS_ADMIN_PASSWORD = bool(_config.admin_password)
REMEM_TASK_INTERVALS = dict(_config.task_intervals)
REMEM_THREADS = _config.threads

DEBUG = False
# Tools that only read the code, such as mypy, have no data folder and sign nothing that lasts.
SECRET_KEY = (
    _config.secret_key
    or datadir.read_secret(_config.data_dir, datadir.SECRET_KEY)
    or secrets.token_urlsafe(48)
)

# On loopback the host check keeps web pages from reaching the server by DNS rebinding. Elsewhere
# the server's names can't be guessed, and every request needs a key or a login.
ALLOWED_HOSTS = [*_config.allowed_hosts, "localhost", "127.0.0.1", "[::1]", *hosts.FROM_CONTAINERS]
if not _config.allowed_hosts:
    ALLOWED_HOSTS.append(_config.host if _config.on_loopback else "*")

if _config.behind_tls:
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_REDIRECT_EXEMPT = ["^api/"]  # probes and local clients call the port itself
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

# Browsers share cookies between ports, so Django's usual names would clash with other local sites.
SESSION_COOKIE_NAME = "remem_session"
CSRF_COOKIE_NAME = "remem_csrf"
CSRF_FAILURE_VIEW = "remem.backoffice.site.csrf_failure"

INSTALLED_APPS = [
    "remem",
    "memories",
    "tasks",
    "django.contrib.admin.apps.SimpleAdminConfig",  # remem.backoffice.site lists its pages itself
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_q",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]

MIDDLEWARE = [
    "remem.web.middleware.Entrance",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

ROOT_URLCONF = "remem.urls"
DATABASES = {"default": database_settings(_config), **replica_settings(_config)}
DATABASE_ROUTERS = ["memories.db.Router"]
REMEM_REPLICAS = list(DATABASES)[1:]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20
LOGGING = logs.settings(_config)

TIME_ZONE = "UTC"
USE_TZ = True
USE_I18N = False

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "libraries": {"backoffice": "memories.admin.markup"},
        },
    }
]

# Served from where the packages keep them, so there is no collectstatic step.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_TEMPLATE = "backoffice/locked_out.html"
AXES_RESET_ON_SUCCESS = True
AXES_VERBOSE = False

REST_FRAMEWORK = api.REST_FRAMEWORK
SPECTACULAR_SETTINGS = api.SPECTACULAR_SETTINGS

Q_CLUSTER = {
    "name": "remem",
    "orm": "default",
    "workers": 2,
    "timeout": 6 * 3_600,
    "retry": 24 * 3_600,  # counts from the prefetch, so it must be over three times the timeout
    "queue_limit": 1,
    "max_attempts": 1,
    "ack_failures": True,
    "catch_up": False,
    "save_limit": -1,  # tasks keep a history of their own
    "log_level": "WARNING",
}
