"""Who wrote a memory, and whether it repeats another, as numbers that the index stores."""

import re
import zlib
from hashlib import blake2b

from memories.ranking.inputs import Integers, Mask
from memories.text import traits

WORD = re.compile(r"\w[\w-]*")
# A line of a transcript: "Ann: ..." or "[10:02] user: ...", but not "fare rules: ...".
_SPEAKER = re.compile(r"(?:\[[^\]\n]{1,40}\] ?)?(\w[\w.-]{0,30}(?: (?![a-z])[\w.-]{1,30})?): ")
_ROLES = {"ai": "assistant", "bot": "assistant", "model": "assistant", "human": "user"}


def name_key(word: str) -> int:
    return zlib.crc32(word.casefold().encode()) - 2**31 or 1


ASSISTANT, USER = name_key("assistant"), name_key("user")


def author_key(author: str | None, content: str) -> int:
    """32 signed bits for the first word of the author or of a speaker's label, 0 for neither."""
    if not author and (label := _SPEAKER.match(content)):
        author = label[1]
    word = WORD.search(author or "")
    return name_key(_ROLES.get(word[0].casefold(), word[0])) if word else 0


def is_standing(bits: Integers, authors: Integers) -> Mask:
    """Whether each states an instruction or a preference. The assistant's advice is neither."""
    return (bits & traits.STANDING != 0) & (authors != ASSISTANT)


def fingerprint(content: str) -> int:
    """64 signed bits, which memories share if they agree word for word."""
    words = " ".join(content.split()).encode()
    return int.from_bytes(blake2b(words, digest_size=8).digest(), signed=True)
