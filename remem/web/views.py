from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api.endpoint import endpoint
from memories.vocabulary import Role
from remem.web import metrics


class MetricsViewSet(ViewSet):
    @endpoint(
        "get_metrics",
        "Read metrics for Prometheus",
        role=Role.ADMIN,
        answer={(200, "text/plain"): OpenApiTypes.STR},
    )
    def scrape(self, by: Caller) -> HttpResponse:
        """Requests and recalls are this node's, over all its workers. Tasks are the database's."""
        return HttpResponse(metrics.scrape(), content_type=CONTENT_TYPE_PLAIN_0_0_4)
