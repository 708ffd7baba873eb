"""The `[llm]` settings. This needs no Django, as the configuration reads it too."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class LLM:
    """The chat model that distils conversations into facts."""

    url: str = field(repr=False)  # it can hold a password
    model: str
    api_key: str | None = field(default=None, repr=False)
    daily_tokens: int = 1_000_000
    timeout_secs: float = 300.0
    quiet_secs: int = 300
