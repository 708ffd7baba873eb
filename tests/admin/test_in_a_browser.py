"""An operator's day in headless Chromium, with double clicks, second tabs and a busy agent."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.backoffice import (
    ARCHIVE,
    END_USERS,
    KEYS,
    MEMORIES,
    PAIRS,
    PROFILES,
    RECALL,
    RECALLS,
    RUNS,
    TASKS,
    THREADS,
)
from tests.support.browser import browser as browser
from tests.support.browser import button, log_in, press, press_twice, says
from tests.support.browser import context as context
from tests.support.browser import page as page
from tests.support.faults import run_task
from tests.support.server import wait_for

OFF_THE_SCREEN = """() => [...document.querySelectorAll("main *, .account")]
    .filter((each) => {
        const box = each.getBoundingClientRect();
        if (!each.checkVisibility()) return each.matches("tbody td:not(:empty)");
        const line = parseFloat(getComputedStyle(each).lineHeight);
        if (each.matches(".gauge") && box.height > 1.5 * line) return true;
        return box.left < 0 || box.right > innerWidth;
    })
    .map((each) => each.outerHTML.slice(0, 80))"""


class Agent:
    """It keeps to a namespace that is named after the test."""

    def __init__(self, http, namespace):
        self.http, self.namespace = http, namespace
        self.where = f"namespace={namespace}"

    def post(self, path, headers=None, **body):
        return self.http.post(path, json=body, headers=headers).raise_for_status().json()

    def store(self, *contents, **fields):
        memories = [{"content": c, "namespace": self.namespace, **fields} for c in contents]
        return [each["id"] for each in self.post("/memories/batch", memories=memories)["memories"]]

    def prune(self, **headers):
        self.post("/memories/prune", headers, namespace=self.namespace, min_salience=0.2)

    def listed(self, state="live"):
        params = {"namespace": self.namespace, "state": state, "limit": 100}
        return self.http.get("/memories", params=params).json()["memories"]

    def peek(self, memory_id):
        return self.http.get(f"/memories/{memory_id}?include_archived=true").json()


@pytest.fixture
def agent(server, request):
    with server.client() as http:
        yield Agent(http, request.node.name[5:60])


def search(page, path, text):
    page.goto(path)
    page.get_by_role("searchbox").fill(text)
    press(page, "Search")


def test_an_answer_takes_only_what_was_asked_about(page, agent):
    agent.store(*(f"Note {n}" for n in range(52)), importance=0.1)
    agent.store("Older, but pruned later", importance=0.15, pinned=True, created_at="2020-01-01")
    agent.prune()
    page.goto(f"{ARCHIVE}?{agent.where}")
    page.get_by_label("All 52").check()
    press_twice(page, "Delete for good")
    says(page, "Delete 52 memories for good?")
    agent.http.patch(f"/memories/{agent.listed()[0]['id']}", json={"pinned": False})
    agent.prune()
    press_twice(page, "Delete for good")
    expect(page.get_by_role("status")).to_have_text("Deleted 52 memories for good.")
    assert len(agent.listed("archived")) == 1


def test_forgetting_asks_first_and_its_run_is_followed(page, agent):
    agent.store("Out of health, and shown", health=0)
    page.goto(TASKS)
    press(page, "Run now", page.locator("#active_forgetting"))
    says(page, "Out of health, and shown")
    [late] = agent.store("Out of health since", health=0)
    press_twice(page, "Run now")
    says(page, "Succeeded")
    assert [memory["id"] for memory in agent.listed()] == [late]
    page.get_by_role("link", name="All its runs").click()
    expect(page.get_by_role("row", name="Forgetting, run").first).to_contain_text("Manual")


def test_a_form_saves_what_was_typed_once_and_shows_a_conflict(page, context, agent):
    page.goto(f"{MEMORIES}add/")
    page.get_by_label("Content").fill("Gate code")
    page.get_by_label("Namespace").fill(agent.namespace)
    page.get_by_text("More options").click()
    page.get_by_label("Time to live").fill("3600")
    page.get_by_label("Source").fill("First line\nsecond line")
    press_twice(page, "Save")
    [memory] = agent.listed()
    assert memory["metadata"]["ttl"] == 3600

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Content").fill("New gate code")
    agent.http.patch(f"/memories/{memory['id']}", json={"tags": ["two\nlines"]})
    other = context.new_page()
    other.goto(f"{MEMORIES}{memory['id']}/")
    press(other, "Archive")
    press(page, "Save")
    says(page, "archived while you were editing")
    press_twice(page, "Save and restore")
    says(page, "Saved and restored.")
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Importance").fill("0.9")
    press(page, "Save")
    [edited] = agent.listed()
    kept = [edited["metadata"][name] for name in ("source", "tags", "ttl")]
    assert (edited["content"], kept) == (
        "New gate code",
        ["First line\nsecond line", ["two\nlines"], 3600],
    )


def test_typing_outlasts_the_login_and_a_second_tab_logs_in_too(page, context, server, agent):
    page.goto(f"{MEMORIES}add/")
    page.get_by_label("Content").fill("Typed with care")
    page.get_by_label("Namespace").fill(agent.namespace)
    stale, waiting = context.new_page(), context.new_page()
    stale.goto(f"{MEMORIES}add/")
    stale.get_by_label("Content").fill("Typed in another tab")
    context.clear_cookies(name="remem_session")
    waiting.goto(KEYS)

    press(page, "Save")
    says(page, "Your login had ended")
    log_in(page, server)
    expect(page.get_by_label("Content")).to_have_value("Typed with care")
    assert agent.listed() == []
    press(page, "Save")
    says(page, "Stored.")
    log_in(waiting, server)
    says(waiting, "already logged in as admin")
    expect(waiting).to_have_url(KEYS)
    press(stale, "Save")
    says(stale, "nothing was done yet")
    expect(stale.get_by_label("Content")).to_have_value("Typed in another tab")


def test_an_erased_secret_is_in_no_page_and_no_export(page, agent):
    entity = {"entities": [{"name": "Safe", "description": "opens with zqhunter"}]}
    agent.store("The code is zqhunter", key="code", graph_extraction=entity)
    [current] = agent.store("The code has changed", key="code")
    page.goto(f"{MEMORIES}{current}/delete/")
    says(page, "Delete 3 memories for good?")
    press_twice(page, "Delete for good")
    expect(page.get_by_role("status")).to_have_text("Deleted 3 memories for good.")
    page.goto(f"{MEMORIES}?q=zqhunter&state=any")
    says(page, "Nothing matches.")
    assert "zqhunter" not in agent.http.get(f"/export?{agent.where}").raise_for_status().text


def test_a_merge_keeps_both_sides_and_a_second_tab_cannot_undo_keep_both(page, context, agent):
    kept, _ = (agent.store("Likes green tea", properties={name: 1})[0] for name in "ab")
    agent.store("Flies on Mondays", "Flies on Mondays.")
    other = context.new_page()
    pairs = f"{PAIRS}?{agent.where}"
    wait_for(lambda: "2 in all" in context.request.get(pairs).text())
    for tab in (page, other):
        tab.goto(pairs)
    tea = page.locator("form", has_text="green tea")
    expect(tea).to_contain_text("Property “b”: 1")
    press_twice(page, "Merge into this one", tea.locator(".pair > div").first)
    assert agent.peek(kept)["metadata"]["properties"] == {"a": 1, "b": 1}
    press(page, "Keep both")
    press(other, "Merge into this one", other.locator(".pair > div", has_text="Mondays."))
    says(other, "decided meanwhile")
    run_task(agent.http, "consolidate_similar")
    assert len(agent.listed()) == 3


def test_messages_are_true_of_what_an_agent_has_just_changed(page, agent):
    [memory_id] = agent.store("The spare key is under the heron statue", ttl=3_600)
    page.goto(f"{MEMORIES}{memory_id}/")
    agent.http.delete(f"/memories/{memory_id}")
    press(page, "Pin")
    says(page, "Nothing was changed. 1 memory is in the archive")
    page.goto(ARCHIVE)
    page.get_by_role("searchbox").fill("heron")
    page.keyboard.press("Enter")
    page.wait_for_url("**/?q=heron")
    press_twice(page, "Restore", page.get_by_role("row", name="heron"))
    says(page, "Restored 1 memory. Unless it is used or pinned, it is forgotten in")
    found = agent.post("/memories/search", query="Where is the key?", namespace=agent.namespace)
    assert [result["memory"]["id"] for result in found["results"]] == [memory_id]


def test_one_of_two_prunes_with_the_same_request_id_is_undone(page, agent):
    for contents in (["One", "Two"], ["Three", "Four", "Five"]):
        agent.store(*contents, importance=0.1)
        agent.prune(**{"X-Request-ID": "the-same"})
    page.goto(f"{ARCHIVE}?{agent.where}")
    says(page, f"3 memories in {agent.namespace}")
    press_twice(page, "Restore all 2")
    says(page, "Restored 2 memories.")
    assert (len(agent.listed()), len(agent.listed("archived"))) == (2, 3)


def test_a_recall_is_tried_as_a_key_marked_once_and_the_mark_taken_back(page, agent):
    def events():
        return agent.http.get("/profiles/tried").json()["total_events"]

    agent.store("Standup moved to 09:30", "The cat sleeps on the sofa")
    key = agent.post("/keys", actor="tried-bot", namespaces=[agent.namespace])["id"]
    agent.post("/profiles", name="tried")
    agent.post("/profiles/tried/bindings", actor="tried-bot", namespace=agent.namespace)
    page.goto(RECALL)
    page.get_by_label("Question").fill("When is the daily standup?")
    page.get_by_label("As the key").select_option(key)
    page.get_by_label("In the project").fill(agent.namespace)
    press(page, "Recall")
    best = page.locator(".result").first
    expect(best).to_contain_text("Standup moved to 09:30")
    press_twice(page, "Useful", best)
    expect(page.get_by_label("As the key")).to_have_value(key)
    assert events() == 1
    press_twice(page, "Take back", best)
    says(page, "Took that mark back.")
    assert events() == 0
    page.get_by_text("The context block").click()
    page.locator(".context pre a").first.click()
    says(page, "Nobody has said yet whether it helped.")


def test_a_wrong_answer_is_traced_corrected_and_its_user_erased(page, agent):
    ann, question = {"X-Remem-User": "ann%40example.com"}, "What does a day pass cost?"
    agent.store("A day pass costs 8 euros.")
    agent.post("/memories/context", ann, query=question, thread_id="t", namespace=agent.namespace)
    said = [
        {"role": "user", "content": question},
        {"role": "assistant", "content": "8 euros a day."},
    ]
    agent.post("/threads/t/messages", ann, messages=said)
    search(page, END_USERS, "ann@")
    page.get_by_role("main").get_by_role("link", name="Conversations").click()
    page.get_by_role("link", name="t", exact=True).click()
    page.get_by_role("link", name="Given to the agent").click()
    page.get_by_role("link", name="Correct").click()
    page.get_by_label("Content").fill("A day pass costs 9 euros.")
    press(page, "Save")
    expect(page.locator(".entry")).to_contain_text(re.compile("8 euros.*it reads.*9 euros", re.S))
    record = page.url
    page.get_by_role("link", name="Replies that repeated it").click()
    says(page, "8 euros a day.")
    press_twice(page, "Archive")
    says(page, "Moved 1 memory to the archive.")
    page.goto(record)
    page.get_by_role("link", name="See the block as it would be now").click()
    expect(page.locator(".context pre")).to_contain_text("A day pass costs 9 euros.")

    search(page, END_USERS, "ann@")
    page.get_by_role("link", name="Erase").click()
    press_twice(page, "Erase")
    says(page, "Erased the user, with 2 memories.")
    search(page, RECALLS, "ann@")
    says(page, "Nothing matches.")


def test_a_secret_in_a_tool_call_is_deleted_and_then_its_whole_conversation(page, agent):
    call = {"id": "c", "function": {"name": "log_in", "arguments": '{"password": "zqtulip"}'}}
    said = [
        {"role": "user", "content": "Log me in to zqbank"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Welcome"},
    ]
    agent.post("/threads/bank/messages", messages=said, namespace=agent.namespace)
    search(page, THREADS, "zqbank")
    page.get_by_role("link", name="bank", exact=True).click()
    expect(page.get_by_role("listitem").filter(has_text="log_in")).to_contain_text("Welcome")
    search(page, MEMORIES, "zqtulip")
    page.get_by_role("link", name="Find this exact text everywhere").click()
    page.get_by_role("link", name="zqtulip").click()
    page.get_by_role("link", name="Delete for good").click()
    says(page, '"password": "zqtulip"')
    press(page, "Delete for good")
    expect(page.get_by_role("heading", name="Conversation bank")).to_be_visible()
    press_twice(page, "Archive")
    says(page, "Moved 2 messages to the archive.")
    page.get_by_role("link", name="Delete for good").click()
    press(page, "Delete for good")
    says(page, "Deleted 2 memories for good.")


def test_a_filter_and_all_agree_with_a_search_of_120_matches(page, agent):
    agent.store(*(f"Invoice {n}" for n in range(116)))
    agent.store(
        *(f"An old, long remark on some invoice or other, {n}" for n in "abcd"), pinned=True
    )
    page.goto(f"{MEMORIES}?{agent.where}&q=invoice&outlook=pinned")
    says(page, "4 matches")
    page.goto(f"{MEMORIES}?{agent.where}&q=invoice")
    page.get_by_label("All 120").check()
    press(page, "Archive")
    press(page, "Archive")
    says(page, "Moved 120 memories to the archive.")


def test_remem_open_logs_in_and_a_new_colleague_can_too(browser, server):
    link = server.remem("open", "--no-browser").stdout.split()[-1]
    with browser.new_context(base_url=server.url, viewport={"width": 390, "height": 700}) as own:
        page = own.new_page()
        page.goto(link)
        for section in page.get_by_role("navigation", name="Sections").get_by_role("link").all():
            page.keyboard.press("Shift")
            section.focus()
            expect(section).to_be_in_viewport(ratio=0.99)
        page.goto("/admin/auth/user/add/")
        page.get_by_label("Username").fill("colleague")
        for box in page.locator("[type=password]").all():
            box.fill(server.password)
        page.get_by_label("Memories: view").check()
        press(page, "Save")
        own.clear_cookies()
        page.goto(link)
        says(page, "That link has been used")
        log_in(page, server, "colleague")
        expect(page.get_by_role("link", name="Recalls", exact=True)).to_be_visible()


def test_a_key_is_made_once_shares_nothing_and_is_found_by_pasting_it(page, server, agent):
    agent.store("For this customer alone")
    page.goto(f"{KEYS}add/")
    page.get_by_label("Actor").fill("browser-bot")
    page.get_by_label("Namespaces").fill(agent.namespace)
    press_twice(page, "Create")
    secret = page.locator("#secret").inner_text()
    [key] = [k for k in agent.http.get("/keys").json()["keys"] if k["actor"] == "browser-bot"]
    assert key["namespaces"] == [agent.namespace]
    assert server.client(secret).get("/memories").json()["total"] == 1

    page.goto(KEYS)
    sent = []
    page.on("request", lambda request: sent.append(request.url))
    page.get_by_role("searchbox").fill(secret)
    press(page, "Search")
    assert sent and not [url for url in sent if secret in url]
    page.get_by_role("link", name="Revoke").click()
    says(page, agent.namespace)
    press_twice(page, "Revoke")
    says(page, "Revoked the key")
    assert server.client(secret).get("/memories").status_code == 401


def test_the_only_superuser_keeps_the_status_and_the_variables_password(page):
    page.goto("/admin/auth/user/")
    page.get_by_role("main").get_by_role("link", name="admin").click()
    page.get_by_label("Superuser status").uncheck()
    press(page, "Save")
    says(page, "This is the only superuser")
    page.get_by_role("link", name="Set the password").click()
    says(page, "REMEM_ADMIN_PASSWORD sets the password")


def test_on_a_phone_and_with_large_text_nothing_is_off_the_screen(page, agent):
    name = agent.namespace = "W" * 128
    [memory_id] = agent.store("W" * 500, tags=[name], properties={name: name}, thread_id=name)
    key = agent.post("/keys", actor=name)["id"]
    agent.post("/profiles", name=name)
    user = {"X-Remem-User": name}
    for headers in (user, None):
        agent.post("/memories/context", headers, query="W" * 500, namespace=name, thread_id=name)
    agent.post("/memories", user, content="W")
    record = agent.http.get("/recalls").json()["recalls"][0]["id"]
    run_task(agent.http, "apply_importance_decay")
    paths = [
        *("/admin/", f"{MEMORIES}?namespace={name}", f"{MEMORIES}{memory_id}/", TASKS, RUNS, KEYS),
        *(f"{KEYS}{key}/revoke/", PROFILES, "/admin/auth/user/1/change/", "/admin/auth/group/add/"),
        *(f"{RECALL}?query=W&namespace={name}", f"{THREADS}?namespace={name}", END_USERS),
        *(f"{THREADS}one/?namespace={name}&id={name}", RECALLS, f"{RECALLS}{record}/"),
    ]
    for path in paths:
        page.goto(path)
        for width, size in ((1_280, "100%"), (390, "100%"), (390, "200%")):
            page.set_viewport_size({"width": width, "height": 700})
            page.evaluate("size => document.documentElement.style.fontSize = size", size)
            assert page.evaluate(OFF_THE_SCREEN) == [], (path, width, size)


def test_enter_on_a_tick_box_does_nothing_and_escape_keeps_the_focus(page, agent):
    agent.store("Not to be pinned")
    page.goto(f"{MEMORIES}?{agent.where}")
    page.evaluate("() => { navigation.onnavigate = () => (window.left = true) }")
    box = page.locator(".action-select")
    box.press("Space")
    box.press("Enter")
    menu = page.locator(".account summary")
    menu.press("Enter")
    page.keyboard.press("Tab")
    expect(button(page, re.compile("Theme"))).to_be_focused()
    page.keyboard.press("Escape")
    expect(menu).to_be_focused()
    expect(button(page, "Log out")).to_be_hidden()
    assert page.evaluate("window.left") is None and box.is_checked()
    assert not agent.listed()[0]["metadata"]["pinned"]
