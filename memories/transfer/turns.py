"""A turn of a coding agent's session, as both capture and the import of transcripts store it."""

import hashlib
import json
from collections.abc import Callable

from memories import limits


def as_message(role: str, text: str, turn: object, mask: Callable[[str], str]) -> dict[str, str]:
    """`turn` is the client's id for the turn, which tells it from another with the same words.

    The same turn always gives the same message id, so the server stores it once.
    """
    # Mask before cutting, or half of a secret would go unrecognised.
    text = mask(text).encode()[: limits.CONTENT_BYTES].decode(errors="ignore")
    id = hashlib.sha256(json.dumps([role, turn, text]).encode()).hexdigest()[:32]
    return {"role": role, "content": text, "id": id}
