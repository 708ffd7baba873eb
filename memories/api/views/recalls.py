from django.utils import timezone
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api.endpoint import endpoint
from memories.api.operations import Values
from memories.api.serializers.base import show
from memories.api.serializers.recalls import RecallListOptions, RecallPage, RecallRecord
from memories.search import records


class RecallViewSet(ViewSet):
    @endpoint(
        "list_recalls", "List what was given to agents", query=RecallListOptions, answer=RecallPage
    )
    def list(self, query: Values, by: Caller) -> Values:
        """The recall and context calls of the last 14 days, newest first. They hold no text."""
        limit, offset = query.pop("limit"), query.pop("offset")
        found = records.listed(**query, by=by, now=timezone.now())
        page = [*found[offset : offset + limit]]
        records.hide_ungranted(page, by)
        return {
            "recalls": [show(RecallRecord, record) for record in page],
            "total": found.count(),
            "limit": limit,
            "offset": offset,
        }
