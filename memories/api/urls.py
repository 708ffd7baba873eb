from django.urls import path
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.routers import SimpleRouter

from memories.api.views import (
    access,
    connections,
    items,
    memories,
    profiles,
    recalls,
    status,
    threads,
    users,
    verbs,
)
from memories.api.views.transfer import TransferViewSet

router = SimpleRouter(trailing_slash=False)
# The verbs come first, or their names would be read as ids.
router.register("memories", verbs.VerbViewSet, "verb")
router.register("memories", memories.MemoryViewSet, "memory")
router.register("connections", connections.ConnectionViewSet, "connection")
router.register("items", items.ItemViewSet, "item")
router.register("namespaces", access.NamespaceViewSet, "namespace")
router.register("keys", access.KeyViewSet, "key")
router.register("profiles", profiles.ProfileViewSet, "profile")
router.register("recalls", recalls.RecallViewSet, "recall-record")
router.register("", TransferViewSet, "transfer")
router.register("", status.StatusViewSet, "status")

urlpatterns = [
    *router.urls,
    *threads.urlpatterns,
    *users.urlpatterns,
    path("openapi.json", SpectacularJSONAPIView.as_view(), name="schema"),
]
