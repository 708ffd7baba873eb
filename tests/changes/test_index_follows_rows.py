"""Whichever way a field changes, search sees the new value."""

from memories.models import Memory
from tests.support.integrity import outdated_entries


def test_a_key_that_is_inherited_by_an_update_is_searchable(api):
    old = api.store("Porto", key="hometown")
    new = api.store("Lisbon")
    api.update(new["id"], supersedes=old["id"])
    assert api.found("hometown", search_type="keyword") == ["Lisbon"]
    assert outdated_entries() == []


def test_an_imported_entity_is_indexed_with_its_own_date(api):
    entity = {"name": "Atlas", "created_at": "2020-05-04T00:00:00Z"}
    api.ok("POST", "import", {"entities": [entity]})
    assert Memory.objects.get().created_at.year == 2020
    assert outdated_entries() == []


def test_each_field_of_an_update_reaches_the_index(api):
    id = api.store("Lisbon")["id"]
    for fields in ({"tags": ["city"]}, {"content": "Faro"}, {"content": "Porto", "tags": []}):
        api.update(id, **fields)
        assert outdated_entries() == [], fields
