"""Headless Chromium, logged in to the Backoffice of the shared server."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

# The first draws no window around the page, and takes half the CPU time of the others.
CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser")

# What a click has sent when the next one cuts it off before its answer comes.
CUT_OFF = """button => {
    const url = button.getAttribute("formaction") ?? button.form.getAttribute("action") ?? "";
    const body = new FormData(button.form, button);
    fetch(url, { method: "POST", body, redirect: "manual", keepalive: true }).catch(() => {});
}"""


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, its event loop bars the ORM from this thread."""
    chromium = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    if chromium is None:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def context(browser, server):
    with browser.new_context(base_url=server.url) as context:
        with context.new_page() as page:
            page.goto("/")
            log_in(page, server)
            expect(page.get_by_role("heading", name="Dashboard")).to_be_visible()
        yield context


@pytest.fixture
def page(context, server):
    """The test fails if a script does, or if a page asks another host for anything."""
    faults = []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("request", lambda r: r.url.startswith(server.url) or faults.append(r.url))
    yield page
    for tab in context.pages:
        tab.close()
    assert not faults


def log_in(page, server, username="admin"):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(server.password)
    press(page, "Log in")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(page, name, within=None):
    with page.expect_navigation():
        button(within or page, name).click()


def press_twice(page, name, within=None):
    """Both ways for a double click to go: the server gets two posts, and the page two clicks."""
    target = button(within or page, name)
    target.evaluate(CUT_OFF)
    with page.expect_navigation():
        target.dblclick()


def says(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)
