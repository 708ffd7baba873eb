import re

import pytest

from memories.admin import score_parts
from memories.models import Feedback
from tests.support.backoffice import RECALL, page_of
from tests.support.backoffice import staff as staff

ASK = "Where is lunch?"


def test_the_parts_that_are_shown_add_up_to_the_apis_score(clock, api, staff):
    texts = ["Lunch is in the garden", "Lunch costs 9 euros", "The cat sleeps"]
    _, blamed, praised = api.store_all(texts, importance=0.2, created_at="2025-01-01")
    api.feedback(blamed["id"], "wrong", query=ASK)
    api.feedback(praised["id"], "useful", query=ASK)
    cards = staff.get(RECALL, query=ASK).html.split('class="card result')[1:]
    for card, result in zip(cards, api.recall(ASK)["results"], strict=True):
        score, *parts = (float(n.replace("−", "-")) for n in re.findall("<b>(.*?)</b>", card))
        signals = map(float, re.findall(r"<span>(\+.*?)</span>", card))
        assert sum(parts) == pytest.approx(score) == round(result["score"], 2)
        assert sum(signals) == pytest.approx(parts[0])
    assert "Close in meaning" in cards[1] and "Feedback on this question" in cards[0]
    assert not [card for card in cards if "Its conversation" in card]


@pytest.mark.parametrize(
    ("score", "factors", "parts"),
    [
        (0.995, {"relevance": 1, "posterior": 1.1, "feedback": 1.005}, [100, 10, -11, 1]),
        (0, {"relevance": 0, "importance": 0.9}, [0]),
    ],
)
def test_a_score_at_either_end_is_explained_too(score, factors, parts):
    why = score_parts.of(score + 1e-9, {"factors": factors, "points": {"meaning": -1}})
    assert [part.hundredths for part in (why.relevance, *why.others)] == parts


def test_it_asks_as_an_actor_or_with_a_profile_and_a_mark_teaches_that_one(api, staff):
    memory = api.store("Lunch is in the garden", namespace="acme")
    api.store("Lunch is on the roof", namespace="bolt")
    bot = api.as_new_key("bot", namespaces=["acme"])
    for name in ("bound", "other"):
        api.ok("POST", "profiles", {"name": name})
    api.ok("POST", "profiles/bound/bindings", {"actor": "bot", "namespace": "acme"})
    page = staff.get(RECALL, query=ASK, actor="bot")
    assert page.listed == bot.recalled(ASK) and page.fields["profile"] == "bound"
    assert "no grant on 'bolt'" in staff.get(RECALL, query=ASK, actor="bot", namespace="bolt").text
    assert "the profile other" in staff.get(RECALL, query=ASK, actor="bot", profile="other").text
    assert "no such profile" in staff.get(RECALL, query=ASK, profile="none").text
    staff.post(f"{page_of(memory)}feedback/", signal="useful", query=ASK, profile="other")
    assert api.ok("GET", "profiles/other")["total_events"] == 1


def test_a_mark_that_has_pushed_a_memory_out_of_sight_is_shown_and_taken_back(api, staff):
    api.store_all(["Lunch is in the garden", "Lunch is in the canteen"])
    [best] = api.recall(ASK, limit=1)["results"]
    api.feedback(best["id"], "correction", query=ASK)
    page = staff.get(RECALL, query=ASK, limit=1)
    assert f"not among the results Correction {best['content']}" in page.text
    take_back = f"{page_of(best)}feedback/{Feedback.objects.get().id}/"
    assert take_back in page.values("form", "action")
    assert "Took that mark back." in staff.post(take_back).text
    assert "taken back already" in staff.post(take_back).text
    assert staff.get(RECALL, query=ASK, limit=1).listed == [best["content"]]
