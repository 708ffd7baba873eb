"""The container: a .tar.gz that is written and read in one pass, and ends with its checksums."""

import hashlib
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

from remem.errors import Failure

MANIFEST = "manifest.json"
CHECKSUMS = "SHA256SUMS"
# A tar header states its member's size, so a table goes in parts of about this many bytes.
PART_BYTES = 4 * 2**20
LARGEST_MEMBER = 16 * PART_BYTES

FOREIGN = (
    f"This is not a Remem backup, or its start is damaged: it must be a .tar.gz with {MANIFEST}"
    " first. For an export, use `remem import`."
)
DAMAGED = "The backup is cut short or damaged."


class Member(NamedTuple):
    name: str
    data: bytes

    def checksum(self) -> bytes:
        """Its line for `sha256sum --check`."""
        return f"{hashlib.sha256(self.data).hexdigest()}  {self.name}\n".encode()


def pack(members: Iterable[Member], mtime: int) -> Iterator[bytes]:
    # Vectors hardly compress, so a higher level would only cost time.
    gzip = zlib.compressobj(level=1, wbits=zlib.MAX_WBITS + 16)

    def packed(member: Member) -> bytes:
        header = tarfile.TarInfo(member.name)
        header.size, header.mtime, header.mode = len(member.data), mtime, 0o600
        padding = bytes(-header.size % tarfile.BLOCKSIZE)
        return b"".join(map(gzip.compress, (header.tobuf(), member.data, padding)))

    checksums = []
    for member in members:
        checksums.append(member.checksum())
        yield packed(member)
    yield packed(Member(CHECKSUMS, b"".join(checksums)))
    yield gzip.compress(bytes(2 * tarfile.BLOCKSIZE)) + gzip.flush()


def unpack(file: IO[bytes]) -> Iterator[Member]:
    """The members, the manifest first. Only reading to the end proves that they were whole."""
    checksums: list[bytes] = []
    try:
        # Any compression or none, as some browsers unzip what they download.
        with tarfile.open(fileobj=file, mode="r|*") as tar:
            for header in tar:
                content = tar.extractfile(header) if header.isfile() else None
                if not content or header.size > LARGEST_MEMBER:
                    break
                if not checksums and header.name != MANIFEST:
                    break
                member = Member(header.name, content.read())
                if member == (CHECKSUMS, b"".join(checksums)):
                    return
                if member.name == CHECKSUMS:
                    break
                checksums.append(member.checksum())
                yield member
    # tarfile raises TypeError where a file ends within its gzip header.
    except (tarfile.TarError, zlib.error, TypeError):
        pass
    raise Failure(DAMAGED if checksums else FOREIGN)
