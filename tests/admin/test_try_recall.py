import re

import pytest

from memories.admin import score_parts
from memories.models import ApiKey, Feedback, Memory, Recall
from tests.support.backoffice import PROFILES, RECALL, page_of
from tests.support.backoffice import staff as staff

ASK = "Where is lunch?"


def test_the_parts_that_are_shown_add_up_to_the_apis_score(clock, api, staff):
    texts = ["Lunch is in the garden", "Lunch costs 9 euros", "The cat sleeps"]
    _, blamed, praised = api.store_all(texts, importance=0.2, created_at="2025-01-01")
    api.feedback(blamed["id"], "wrong", query=ASK)
    api.feedback(praised["id"], "useful", query=ASK)
    cards = staff.get(RECALL, query=ASK, key="configured").html.split('class="card result')[1:]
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


def test_it_asks_as_a_key_or_with_a_profile_and_a_mark_says_whom_it_reaches(api, staff):
    memory = api.store("Lunch is in the garden", namespace="acme")
    api.store("Lunch is on the roof", namespace="bolt")
    bot = api.as_new_key("bot", namespaces=["acme"])
    asked = {"query": ASK, "key": str(ApiKey.objects.get().id)}
    for name in ("bound", "other"):
        api.ok("POST", "profiles", {"name": name})
    api.ok("POST", "profiles/bound/bindings", {"actor": "bot", "namespace": "acme"})
    page = staff.get(RECALL, **asked)
    assert page.listed == bot.recalled(ASK) and page.fields["profile"] == "bound"
    assert "no grant on 'bolt'" in staff.get(RECALL, **asked, namespace="bolt").text
    assert "the profile other" in staff.get(RECALL, **asked, profile="other").text
    marked = staff.post(f"{page_of(memory)}feedback/", signal="useful", query=ASK, profile="other")
    assert "for every agent, whatever its profile" in marked.text
    assert api.ok("GET", "profiles/other")["total_events"] == 1


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ({"key": "bto"}, "Select a valid choice"),
        ({"project": "acmee"}, "no such namespace"),
        ({"project": "bolt"}, "no grant on it"),
        ({"user": "anne"}, "has no user with this id"),
        ({"user": "anne", "key": ""}, "No app has a user"),
        ({"profile": "none"}, "no such profile"),
    ],
)
def test_a_mistyped_asker_is_refused_and_sees_nothing(api, staff, typed, complaint):
    api.store("Lunch is on the roof", namespace="bolt")
    api.as_new_key("bot", namespaces=["acme"]).user("ann").store("Lunch is at home")
    page = staff.get(RECALL, **{"query": ASK, "key": str(ApiKey.objects.get().id), **typed})
    assert complaint in page.text and "Lunch is" not in page.text


@pytest.mark.parametrize("query", ["wifi password", ""])
def test_the_block_is_a_coding_agents_has_links_and_changes_nothing(api, staff, query):
    agent = api.as_new_key("default", namespaces=["atlas", "default", "local"]).scoped("atlas")
    note, _ = agent.store_all(["The wifi password is tulip", {"content": "Kiln", "pinned": True}])
    api.store("The wifi password is rose", namespace="other-project")
    page = staff.get(RECALL, query=query, key=str(ApiKey.objects.get().id), project="atlas")
    assert not Memory.objects.exclude(found_on=None).exists() and not Recall.objects.exists()
    block = agent.ok("POST", "memories/context", {"query": query})["text"]
    assert page.response.context["context_block"].text == block and "rose" not in page.text
    assert f'href="{page_of(note)}">{note["id"][:8]}</a>]' in page.html


def test_as_of_says_that_it_is_not_what_an_agent_got(api, staff):
    api.store("Lunch is at noon")
    assert "not what an agent got then" in staff.get(RECALL, query=ASK, as_of="2026-03-01").text


@pytest.mark.parametrize(
    ("actor", "namespace", "caveat"),
    [
        ("bot", "bot", None),
        ("bot", "local", "only to a recall that names local first"),
        ("bot", "acme", "no key of bot is granted acme"),
        ("bto", "bot", "until bto has a key"),
    ],
)
def test_a_binding_that_a_plain_recall_never_uses_is_explained(
    api, staff, actor, namespace, caveat
):
    bot = api.as_new_key("bot", namespaces=["bot", "local"])
    staff.submit(staff.fill(f"{PROFILES}add/", name="trial"), actor=actor, namespace=namespace)
    text = staff.get(f"{PROFILES}named/trial/").text
    assert caveat in text if caveat else "This binding" not in text
    assert bot.recall(ASK)["profile"] == ("global" if caveat else "trial")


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
