"""What Django REST framework and drf-spectacular need to serve this API."""

from typing import Any

REST_FRAMEWORK: dict[str, Any] = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["memories.api.authentication.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": [],
    "DEFAULT_PARSER_CLASSES": ["memories.api.formats.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["memories.api.formats.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "memories.api.formats.AlwaysJSON",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "memories.api.schema.AutoSchema",
    "EXCEPTION_HANDLER": "memories.api.refusals.handle",
    "URL_FORMAT_OVERRIDE": None,
}

EVERYDAY = ("remember", "recall", "context", "feedback")
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def _everyday_first(endpoint: tuple[str, str, str, Any]) -> tuple[int, str, int]:
    """The order in which the page at /docs lists the routes."""
    path, _, method, _ = endpoint
    verb = path.removeprefix("/api/v1/memories/")
    return EVERYDAY.index(verb) if verb in EVERYDAY else len(EVERYDAY), path, METHODS.index(method)


SPECTACULAR_SETTINGS: dict[str, Any] = {
    "TITLE": "Remem",
    "DESCRIPTION": (
        "A memory server for AI agents. To try it, give your key under **Authorize**, store a fact"
        " with `remember`, and ask for it with `recall`."
    ),
    "TAGS": [
        {"name": "verbs", "description": "Start here: remember, recall, and get a prompt's text"},
        {"name": "threads", "description": "Conversations"},
        {"name": "users", "description": "The end users of an app"},
        {"name": "memories", "description": "One memory at a time, with all of its fields"},
    ],
    "SORT_OPERATIONS": _everyday_first,
    "SWAGGER_UI_SETTINGS": {
        "deepLinking": True,
        "tryItOutEnabled": True,
        "defaultModelsExpandDepth": 0,
    },
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "COMPONENT_SPLIT_PATCH": False,
    "ENUM_ADD_EXPLICIT_BLANK_NULL_CHOICE": False,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "ENUM_SUFFIX": "",
    "ENUM_NAME_OVERRIDES": {
        "Tier": "memories.vocabulary.Tier",
        "Kind": "memories.vocabulary.Kind",
        "TierOrKind": "memories.vocabulary.TIERS_AND_KINDS",
        "RunStatus": "tasks.models.RunStatus",
        "RunTrigger": "tasks.models.Trigger",
        "EventType": "memories.vocabulary.EventType",
    },
}
