from django.http import StreamingHttpResponse
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api.endpoint import endpoint
from memories.api.operations import Values
from memories.api.serializers.base import Nothing
from memories.vocabulary import Role
from remem.backup.taking import Backup

GZIP = "application/gzip"


class BackupViewSet(ViewSet):
    @endpoint(
        "take_backup",
        "Download a backup",
        role=Role.ADMIN,
        body=Nothing,
        answer={(200, GZIP): OpenApiTypes.BINARY},
        errors=[409],
    )
    def take(self, body: Values, by: Caller) -> StreamingHttpResponse:
        """A .tar.gz of everything, keys included, as of one moment. `remem restore` loads it."""
        now = timezone.now()
        headers = {
            "Content-Disposition": f'attachment; filename="remem-{now:%Y%m%dT%H%M%SZ}.tar.gz"',
            "Cache-Control": "no-store",
        }
        return StreamingHttpResponse(Backup(now), content_type=GZIP, headers=headers)
