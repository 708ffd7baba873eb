from django.utils import timezone
from rest_framework.viewsets import ViewSet

from memories.access import Caller
from memories.api.endpoint import action, endpoint
from memories.api.operations import Values
from memories.api.serializers import items
from memories.api.serializers.base import show
from memories.search import items as reading
from memories.vocabulary import Role
from memories.writing import items as writing

PLACE = {"path": ["users", "ann"], "key": "diet"}


class ItemViewSet(ViewSet):
    @endpoint(
        "write_items",
        "Put and delete items",
        role=Role.WRITE,
        body=items.ItemWriteRequest,
        answer=items.ItemsWritten,
        example={"put": [{**PLACE, "value": {"likes": "Thai food", "vegetarian": True}}]},
    )
    @action(["post"], detail=False)
    def write(self, body: Values, by: Caller) -> Values:
        """Erases those to delete for good, and then puts the others: all of it, or nothing."""
        return {"deleted": writing.write(**body, by=by, now=timezone.now())}

    @endpoint(
        "get_items",
        "Read items",
        body=items.ItemGetRequest,
        answer=items.Items,
        example={"places": [PLACE]},
    )
    @action(["post"], detail=False)
    def read(self, body: Values, by: Caller) -> Values:
        found = reading.get(**body, by=by, now=timezone.now())
        return {"items": [item and show(items.Item, item) for item in found]}

    @endpoint(
        "search_items",
        "Search or list items",
        body=items.ItemSearchRequest,
        answer=items.ItemPage,
        example={"prefix": ["users"], "query": "What does she eat?"},
    )
    @action(["post"], detail=False)
    def search(self, body: Values, by: Caller) -> Values:
        """Those that the query finds come first, by rank. The others follow, oldest first."""
        page = reading.search(**body, by=by, now=timezone.now())
        found = [{**show(items.Item, i), "score": page.scores.get(i.pk)} for i in page.items]
        return {"items": found, "more": page.more}

    @endpoint(
        "list_item_paths",
        "List the paths that hold items",
        body=items.ItemPathsRequest,
        answer=items.ItemPaths,
        example={"conditions": [{"prefix": ["users"]}], "max_depth": 2},
    )
    @action(["post"], detail=False)
    def paths(self, body: Values, by: Caller) -> Values:
        paths, more = reading.paths(**body, by=by, now=timezone.now())
        return {"paths": paths, "more": more}
