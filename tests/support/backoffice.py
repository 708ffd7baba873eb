"""A logged-in user of the Backoffice, in process, who reads pages and submits their forms."""

import re
from html.parser import HTMLParser

import httpx2
import pytest
from django.contrib.auth.models import Permission, User
from django.test import Client, TestCase

MEMORIES = "/admin/memories/memory/"
ARCHIVE = "/admin/archive/"
RECALL = f"{MEMORIES}recall/"
RECALLS = "/admin/memories/recall/"
THREADS = "/admin/conversations/"
END_USERS = "/admin/end-users/"
PAIRS = "/admin/memories/nearduplicate/"
KEYS = "/admin/memories/apikey/"
NAMESPACES = "/admin/memories/namespace/"
PROFILES = "/admin/memories/profile/"
TASKS = "/admin/tasks/task/"
RUNS = "/admin/tasks/taskrun/"


def page_of(memory):
    return f"{MEMORIES}{memory['id']}/"


class Page(HTMLParser):
    """Its visible `text`, its `elements`, the memories `listed`, and what its `fields` hold."""

    def __init__(self, response):
        super().__init__()
        self.response, self.status = response, response.status_code
        self.html = response.content.decode()
        self.elements, self.listed, self.fields, self._pieces = [], [], {}, []
        self._open, self._select = ("", {}), None
        self.feed(self.html)
        self.text = re.sub(r"\s+", " ", " ".join(self._pieces))

    def handle_starttag(self, tag, attrs):
        self._open = tag, (attrs := dict(attrs))
        self.elements.append(self._open)
        if tag == "select":
            self._select = attrs["name"]
        elif tag == "option" and "selected" in attrs:
            self.fields[self._select] = attrs["value"]
        elif tag == "input" and "name" in attrs:
            if attrs["type"] != "checkbox":
                self._field(attrs["name"], attrs.get("value", ""))
            elif "checked" in attrs:
                self._field(attrs["name"], attrs.get("value", "on"))

    def _field(self, name, value):
        if name.endswith(("permissions", "groups")):
            value = [*self.fields.get(name, ()), value]
        self.fields[name] = value

    def handle_endtag(self, tag):
        self._open = "", {}

    def handle_data(self, data):
        self._pieces.append(data)
        tag, attrs = self._open
        if tag == "textarea":
            self.fields[attrs["name"]] = data.removeprefix("\n")
        elif attrs.get("class") == "words":
            self.listed.append(data)

    def values(self, tag, attribute):
        return [
            attrs[attribute] for each, attrs in self.elements if each == tag and attribute in attrs
        ]


class Staff:
    """A superuser, unless the code names of `permissions` are given."""

    def __init__(self, permissions=None, *, name="operator", password=None, **options):
        self.user = User.objects.create_user(
            name, password=password, is_staff=True, is_superuser=permissions is None
        )
        self.user.user_permissions.set(Permission.objects.filter(codename__in=permissions or ()))
        self.client = Client(**options)
        self.client.force_login(self.user, "django.contrib.auth.backends.ModelBackend")

    def get(self, path, **params):
        return Page(self.client.get(path, params or None, follow=True))

    def post(self, path, **data):
        with TestCase.captureOnCommitCallbacks(execute=True):
            return Page(self.client.post(path, data, follow=True))

    def submit(self, shown, **changes):
        """Send a page's form as a browser would. A change to None unticks a box."""
        fields = {**shown.fields, **changes}
        data = {
            name: re.sub(r"\r?\n", "\r\n", value) if isinstance(value, str) else value
            for name, value in fields.items()
            if value is not None
        }
        request = shown.response.request
        return self.post(f"{request['PATH_INFO']}?{request['QUERY_STRING']}", **data)

    def fill(self, path, **changes):
        return self.submit(self.get(path), **changes)

    def act(self, action, memories, path=MEMORIES, **more):
        ids = [memory["id"] for memory in memories]
        return self.post(path, action=action, _selected_action=ids, **more)

    def act_on_all(self, action, path=MEMORIES, **more):
        """The question that comes first."""
        return self.post(path, action=action, select_across=1, **more)

    def restore_group(self, group):
        return self.post(f"{ARCHIVE}restore/", **group.fields)


class Remote:
    """A visitor of a running server's Backoffice, who posts as a browser would."""

    def __init__(self, url, **options):
        self.url = url
        self.http = httpx2.Client(follow_redirects=True, trust_env=False, timeout=60, **options)

    def get(self, path):
        return Page(self.http.get(f"{self.url}{path}"))

    def submit(self, shown, *, through=None, **changes):
        """`through` is the URL of another node, where a load balancer might send it."""
        origin = through or self.url
        url = f"{origin}{shown.response.url.raw_path.decode()}"
        headers = {"Origin": origin, "Referer": url}
        return Page(self.http.post(url, data={**shown.fields, **changes}, headers=headers))

    def log_in(self, password, username="admin"):
        return self.submit(self.get("/admin/login/"), username=username, password=password)


@pytest.fixture
def staff(api):
    return Staff()
