from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularSwaggerView

from remem.backoffice.site import site
from remem.backup.views import BackupViewSet
from remem.web.views import MetricsViewSet

swagger = SpectacularSwaggerView.as_view(
    url="/api/v1/openapi.json", authentication_classes=[], permission_classes=[]
)

urlpatterns = [
    path("api/v1/", include("memories.api.urls")),
    path("api/v1/", include("tasks.urls")),
    path("api/v1/metrics", MetricsViewSet.as_view({"get": "scrape"}), name="metrics"),
    path("api/v1/backup", BackupViewSet.as_view({"post": "take"}), name="backup"),
    path("docs", swagger, name="docs"),
    path("docs/", RedirectView.as_view(pattern_name="docs")),
    path("admin/", site.urls),
    path("", RedirectView.as_view(pattern_name="admin:index")),
]

handler400 = "remem.web.errors.bad_request"
handler404 = "remem.web.errors.not_found"
handler500 = "remem.web.errors.server_error"
