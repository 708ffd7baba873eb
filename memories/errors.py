"""The ways a request can be refused. Every interface shows `detail` as it stands."""


class Refusal(Exception):
    status = 500

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail

    def body(self) -> dict[str, object]:
        return {"detail": self.detail}


class Malformed(Refusal):
    status = 400


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    """Wrong values, as messages by field. A nested field is named by its path."""

    status = 422
    NAMED_IN_DETAIL = 5

    def __init__(self, errors: dict[str, list[str]]) -> None:
        causes = [f"{field}: {messages[0]}" for field, messages in errors.items()]
        more = len(causes) - self.NAMED_IN_DETAIL
        super().__init__(
            " ".join(causes[: self.NAMED_IN_DETAIL]) + (f" And {more} more." if more > 0 else "")
        )
        self.errors = errors

    @classmethod
    def field(cls, name: str, message: str) -> "Invalid":
        return cls({name: [message]})

    def body(self) -> dict[str, object]:
        return {"detail": self.detail, "errors": self.errors}


class Unavailable(Refusal):
    status = 503


class EmbedderUnavailable(Unavailable):
    pass


class RateLimited(Refusal):
    status = 429

    def __init__(self, detail: str, retry_after: float) -> None:
        super().__init__(detail)
        self.retry_after = retry_after
