from rest_framework.routers import SimpleRouter

from tasks.api import views

router = SimpleRouter(trailing_slash=False)
router.register("tasks", views.TaskViewSet, "task")
router.register("health", views.HealthViewSet, "health")

urlpatterns = router.urls
