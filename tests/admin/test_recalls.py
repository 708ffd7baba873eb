"""Why did the agent say that? The pages on the record of what was given."""

import pytest

from memories.models import ApiKey, Recall
from tests.support.backoffice import RECALL, RECALLS, THREADS, page_of
from tests.support.backoffice import staff as staff

ASK, WRONG, RIGHT = "What does a day pass cost?", "A day pass costs 8 euros", "A day pass costs 9"


def chat(agent, clock, reply, thread="t", question=ASK, **fields):
    """One exchange, as an app makes it. Returns the path of its record."""
    clock.advance(minutes=1)
    agent.ok("POST", "memories/context", {"query": question, "thread_id": thread, **fields})
    clock.advance(seconds=2)
    said = [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
    agent.append(thread, said)
    clock.advance(seconds=2)
    return f"{RECALLS}{Recall.objects.latest('id').id}/"


def test_a_record_shows_the_wording_of_its_time_and_what_became_of_it(clock, api, staff):
    memory = api.store(WRONG, ttl=3_600)
    first = chat(api, clock, "It costs 8 euros a day.")
    text = staff.get(first).text
    assert f"{WRONG} Repeated in the reply Unchanged" in text
    assert ASK in text and "It costs 8 euros a day." in text

    api.update(memory["id"], content=RIGHT)
    second = chat(api, clock, "Let me look.", thread="u")
    api.update(memory["id"], content="A day pass is free")
    clock.advance(hours=2)
    for path, then in ((first, WRONG), (second, RIGHT)):
        text = staff.get(path).text
        assert f"{then} Since" in text and "it reads: A day pass is free" in text
        assert "Its time to live ran out" in text

    api.delete(memory["id"], hard=True)
    for path in (first, second, RECALLS):
        text = staff.get(path).text
        assert "Erased" in text and "pass costs" not in text and "is free" not in text


def test_the_words_that_were_taken_out_of_a_message_stay_out(clock, api, staff):
    [message] = api.append("old", [{"role": "user", "content": f"{WRONG}, code zqhunter"}])
    path = chat(api, clock, "Thanks.")
    assert "zqhunter" in staff.get(path).text
    api.update(message, content=WRONG)
    assert "aren't kept" in staff.get(path).text
    for page in (staff.get(path), staff.get(RECALLS), staff.get(THREADS + "one/", **where())):
        assert "zqhunter" not in page.html


def where(namespace="default", thread="t"):
    return {"namespace": namespace, "id": thread}


def test_the_list_narrows_by_key_user_project_conversation_and_time(clock, api, staff):
    shop = api.as_new_key("shop", namespaces=["shop", "atlas"])
    memory = shop.scoped("atlas").store(WRONG)
    chat(shop.scoped("atlas"), clock, "8 euros", thread="first", session="one")
    clock.advance(days=1)
    chat(shop.user("ann@example.com"), clock, "No idea", thread="second")
    chat(api, clock, "No idea", thread="third")

    def threads(**params):
        text = staff.get(RECALLS, **params).text
        return [
            name for name in ("first", "second", "third") if f" {name} " in text.split("For")[-1]
        ]

    assert threads() == ["first", "second", "third"]
    assert threads(key_id=str(ApiKey.objects.get().id)) == ["first", "second"]
    assert threads(namespace="ann@example.com") == threads(q="ann@") == ["second"]
    for narrowed in ({"namespace": "atlas"}, {"memory": memory["id"]}, {"session": "one"}):
        assert threads(**narrowed) == ["first"]
    assert threads(when="2026-03-02") == threads(when="2026-03-02 23:00") == ["first"]
    assert threads(gave="nothing", thread_id="third") == ["third"]
    clock.advance(days=13, hours=1)
    staff.client.force_login(staff.user, "django.contrib.auth.backends.ModelBackend")
    assert threads() == ["second", "third"]


@pytest.mark.parametrize(
    "params", [{"when": "soon"}, {"when": "9999-12-31"}, {"memory": "x"}, {"key_id": "x"}]
)
def test_an_odd_filter_never_fails_the_server(staff, params):
    assert staff.get(RECALLS, **params).status in (200, 400, 422)
    assert staff.get(RECALL, like="9" * 30).status == staff.get(RECALL, like="x").status == 404


def test_a_conversation_shows_what_was_given_before_each_reply(clock, api, staff):
    api.store_all([WRONG, "The wifi password is tulip"])
    chat(api, clock, "Eight.")
    chat(api, clock, "A flower.", question="What is the wifi password?")
    chat(api, clock, "Elsewhere.", thread="other", question="wifi password")
    text = staff.get(f"{THREADS}one/", **where()).text
    order = (ASK, WRONG, "Eight.", "the wifi password?", "is tulip", "A flower.")
    places = [text.index(words) for words in order]
    assert places == sorted(places) and text.count("Given to the agent") == 2


def test_a_memory_shows_who_got_it_and_the_replies_that_repeated_it(clock, api, staff):
    shop = api.as_new_key("shop")
    shop.append("before", [{"role": "assistant", "content": "A pass costs 8 euros, I guess."}])
    memory = shop.store(WRONG)
    chat(shop.user("ann"), clock, "That pass costs 8 euros.", namespace="shop")
    chat(shop.user("bob"), clock, "Please ask at the desk.", namespace="shop")
    api.update(memory["id"], content="Tickets are nine")
    text = staff.get(page_of(memory)).text
    assert "for ann (user of shop)" in text and "for bob (user of shop)" in text
    text = staff.get(f"{page_of(memory)}replies/").text
    assert "That pass costs 8 euros." in text
    assert "desk" not in text and "guess" not in text and ASK not in text


def test_what_a_session_started_with_belongs_to_its_conversation(clock, api, staff):
    memory = api.store(WRONG, pinned=True)
    api.ok("POST", "memories/context", {"session": "t"})
    clock.advance(hours=3)
    chat(api, clock, "A pass costs 8 euros.", question="Go on", session="t")
    assert "A pass costs 8 euros." in staff.get(f"{page_of(memory)}replies/").text
    text = staff.get(f"{THREADS}one/", **where()).text
    assert WRONG in text.partition("at the start")[2]


@pytest.mark.parametrize("binding", ["none", "project", "user"])
def test_a_record_is_asked_again_as_its_caller_did(clock, api, staff, binding):
    shop = api.as_new_key("shop", namespaces=["shop", "atlas"])
    agent = {"none": shop, "project": shop.scoped("atlas"), "user": shop.user("ann")}[binding]
    api.store("A day pass costs nothing", namespace="elsewhere")
    memory = agent.store(WRONG)
    record = chat(agent, clock, "Eight.")
    assert "Saved." in staff.fill(f"{page_of(memory)}change/?next={record}", content=RIGHT).text
    page = staff.get(RECALL, like=Recall.objects.get().id)
    block = agent.ok("POST", "memories/context", {"query": ASK, "thread_id": "t"})["text"]
    assert RIGHT in block and page.response.context["context_block"].text == block
    assert "nothing" not in " ".join(page.listed)


def test_the_dashboard_plots_recalls_empty_answers_and_tokens(clock, api, staff):
    api.ok("POST", "memories/context", {"query": ASK})
    api.store(WRONG)
    clock.advance(days=1)
    tokens = api.ok("POST", "memories/context", {"query": ASK})["tokens"]
    series = staff.get("/admin/").response.context["store"]["recalls"]
    assert [[bar.count for bar in each.bars[-2:]] for each in series] == [
        [1, 1],
        [1, 0],
        [0, tokens],
    ]
