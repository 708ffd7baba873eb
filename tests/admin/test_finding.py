"""Exact text is found wherever it is kept, and a search agrees with the filters."""

import json

import pytest

from memories.admin import search
from memories.models import Memory
from tests.support.backoffice import ARCHIVE, MEMORIES, page_of
from tests.support.backoffice import staff as staff

SECRET = 'hün"ter\\2'
QUERY = 'HüN"ter\\2'


def tool_call(secret):
    function = {"name": "log_in", "arguments": json.dumps({"password": secret})}
    return {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}


def put_item(api, value):
    item = {"path": ["vault"], "key": "door", "value": value, "text": "A door code"}
    api.ok("POST", "items/write", {"put": [item]})


def test_exact_text_is_found_in_every_place_that_keeps_text(api, staff):
    thinking = [{"type": "thinking", "thinking": SECRET}, {"type": "text", "text": "Done."}]
    api.append("t", [tool_call(SECRET), {"role": "assistant", "content": thinking}])
    put_item(api, {"code": SECRET})
    for field in ("source", "author", "key", "thread_id"):
        api.store(f"In the {field}", **{field: SECRET})
    api.store("In a tag", tags=[SECRET])
    api.store("In a property", properties={"a": [SECRET]})
    api.update(api.store(f"Once {SECRET}")["id"], content="Reworded")
    api.update(api.store("Had a source", source=SECRET)["id"], source="none")
    api.feedback(api.store("Marked")["id"], "wrong", query=SECRET)
    holding = Memory.objects.count()
    api.append("other", [tool_call("harmless"), {"role": "user", "content": "Hello"}])

    page = staff.get(MEMORIES, q=QUERY, match="text")
    assert len(page.listed) == page.text.count("Found in") == holding
    assert "Found in its history" in page.text and "Found in the item" in page.text
    staff.submit(staff.act_on_all("archive", f"{MEMORIES}?{page.response.request['QUERY_STRING']}"))
    assert len(staff.get(ARCHIVE, q=QUERY).listed) == holding


@pytest.mark.parametrize("word", ["content", 'tool_calls"', "role"])
def test_the_names_of_a_messages_fields_are_not_its_text(api, staff, word):
    api.append("t", [tool_call("x"), {"role": "user", "content": "Hello"}])
    api.update(api.store("Old")["id"], content="New")
    assert staff.get(MEMORIES, q=word, match="text").listed == []


def test_a_tool_calls_arguments_and_an_items_value_are_shown(api, staff):
    [call] = api.append("t", [tool_call("zqhunter")])
    for path in (MEMORIES, f"{MEMORIES}{call}/", f"{MEMORIES}{call}/delete/"):
        assert 'name: log_in arguments: {"password": "zqhunter"}' in staff.get(path).text
    put_item(api, {"code": 4711})
    text = staff.get(page_of({"id": Memory.objects.get(item__key="door").id})).text
    assert 'The item “door” under vault { "code": 4711 }' in text


@pytest.mark.parametrize("match", ["hybrid", "keyword"])
def test_filters_and_all_cover_matches_beyond_the_best(api, staff, monkeypatch, match):
    monkeypatch.setattr(search, "BEST", 5)
    api.store_all([{"content": f"Invoice {n} is due", "pinned": n % 4 == 0} for n in range(16)])
    api.store("The cat sleeps")
    assert "16 matches" in staff.get(MEMORIES, q="invoice", match=match).text
    assert len(staff.get(MEMORIES, q="invoice", match=match, outlook="pinned").listed) == 4
    staff.submit(staff.act_on_all("archive", f"{MEMORIES}?q=invoice&match={match}"))
    assert api.listed() == ["The cat sleeps"]


def test_by_meaning_the_filters_come_first_and_a_cut_is_named(api, staff, monkeypatch):
    monkeypatch.setattr(search, "BEST", 3)
    api.store_all([f"The kitten naps in basket {n}" for n in range(6)])
    api.store_all(["A cat dozed off once", "Our cat is asleep upstairs"], pinned=True)
    asked = {"q": "kitten naps", "match": "semantic"}
    pinned = staff.get(MEMORIES, **asked, outlook="pinned")
    assert len(pinned.listed) == 2 and "best matches are included" not in pinned.text
    question = staff.act_on_all("archive", f"{MEMORIES}?q=kitten+naps&match=semantic")
    assert "Archive 3 memories?" in question.text and "best matches are included" in question.text
