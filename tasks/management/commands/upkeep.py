from typing import Any

from django.core.management import BaseCommand

from tasks.upkeep import Upkeep


class Command(BaseCommand):
    help = "Discover connections, warm the search index and fail dead runs, until stopped."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        Upkeep().run()
