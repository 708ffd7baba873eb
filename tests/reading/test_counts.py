from django.utils import timezone

from memories.models import Namespace
from memories.reading import counts
from memories.reading.counts import Counts


def test_each_state_is_counted_though_the_index_holds_other_memories(api, clock):
    api.store_all(["Lives in Porto", "Lives in Faro", "Lives in Lisbon"], key="home")
    api.store("Lapses", ttl=5)
    api.delete(api.store("Archived")["id"])
    api.store("Elsewhere", namespace="other")
    tool = {"role": "tool", "tool_call_id": "1", "content": "Not indexed"}
    api.delete(api.append("t", [tool, tool, tool])[0])
    clock.advance(seconds=10)
    found = counts.of(Namespace.objects.all(), timezone.now())
    assert found == [Counts("default", live=3, superseded=2, archived=3), Counts("other", live=1)]
    assert counts.live_in(Namespace.objects.all(), timezone.now(), silent_too=True) == 4
    for namespace, total in [("default", 1), ("*", 2), ("nowhere", 0)]:
        page = api.ok("GET", "memories", namespace=namespace)
        assert page["total"] == len(page["memories"]) == total
