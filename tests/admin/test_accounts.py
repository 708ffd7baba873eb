"""Users, groups and passwords: nobody gains more than they were given, and nobody is locked out."""

import os
import shlex

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import Group, Permission, User
from django.core.management import CommandError, call_command
from django.test import Client

from remem import config
from remem.backoffice import login_links
from remem.serve import welcome
from tests.support.backoffice import MEMORIES, Page, Staff
from tests.support.backoffice import staff as staff

USERS, GROUPS = "/admin/auth/user/", "/admin/auth/group/"
NEW = "correct-horse-battery"


def permission(codename):
    return Permission.objects.get(codename=codename)


def form_of(user):
    return f"{USERS}{user.pk}/change/"


@pytest.fixture
def admin(db):
    return Staff(name="admin", password="old")


@pytest.fixture
def typing(monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: NEW)


def test_a_password_that_the_variable_sets_is_changed_nowhere_else(admin, settings, typing):
    own = {"old_password": "old", "new_password1": NEW, "new_password2": NEW}
    forms = {
        "/admin/password_change/": own,
        f"{USERS}{admin.user.pk}/password/": {"password1": NEW, "password2": NEW},
    }
    settings.REMEM_SETS_ADMIN_PASSWORD = True
    for path, fields in forms.items():
        assert "REMEM_ADMIN_PASSWORD sets" in admin.get(path).text
        assert "was not changed" in admin.fill(path, **fields).text
    assert "make admin anew" in admin.fill(form_of(admin.user), username="other").text
    with pytest.raises(CommandError, match="REMEM_ADMIN_PASSWORD"):
        call_command("changepassword", "admin")
    assert User.objects.get().check_password("old")
    settings.REMEM_SETS_ADMIN_PASSWORD = False
    assert "Your password was changed" in admin.fill("/admin/password_change/", **own).text


@pytest.mark.parametrize("box", ["is_superuser", "is_active"])
def test_the_only_superuser_stays_one(admin, box):
    assert "only superuser" in admin.fill(form_of(admin.user), **{box: None}).text
    assert "only superuser" in admin.get(f"{USERS}{admin.user.pk}/delete/").text
    assert User.objects.filter(**{box: True}).exists()
    User.objects.create_superuser("second", password="x")
    admin.fill(form_of(admin.user), **{box: None})
    assert User.objects.get(**{box: False}) == admin.user


@pytest.mark.parametrize(
    "recover", [lambda: call_command("changepassword", "admin"), lambda: welcome.set_password(NEW)]
)
def test_either_way_of_recovery_brings_back_a_superuser_if_there_is_none(db, typing, recover):
    User.objects.create_user("admin", is_active=False)
    recover()
    assert User.objects.get(is_active=True, is_staff=True, is_superuser=True).check_password(NEW)
    User.objects.update(is_superuser=False)
    User.objects.create_superuser("second", password="x")
    recover()
    assert User.objects.get(is_superuser=True).username == "second"


@pytest.mark.parametrize("arguments", [[], ["admin"]])
def test_recovery_creates_the_login_that_setup_never_made(db, typing, arguments):
    call_command("changepassword", *arguments)
    assert User.objects.get(username="admin", is_superuser=True).check_password(NEW)


def test_the_greeting_and_the_login_page_give_one_command_with_the_data_folder(db, monkeypatch):
    loaded = config.load()
    greeting = welcome.greeting(loaded, welcome.Credentials())
    [command] = [line.split("?")[1].strip() for line in greeting.splitlines() if "login?" in line]
    assert shlex.split(command)[1:4] == ["manage", "changepassword", "admin"]
    assert command.endswith(f"--data-dir {loaded.data_dir}")
    assert command in Page(Client().get("/admin/login/")).text
    monkeypatch.setenv("REMEM_HOST", "0.0.0.0")
    assert str(loaded.data_dir) not in Page(Client().get("/admin/login/")).text


def test_a_login_link_works_once_and_briefly_and_leads_to_a_first_password(db, settings):
    def visit(client, link):
        return Page(client.get(link, follow=True))

    (link, file), (late, stale) = (
        login_links.issue(settings.REMEM_DATA_DIR, "", "p") for _ in "12"
    )
    assert file.stat().st_mode & 0o077 == 0
    os.utime(stale, (0, 0))
    owner = Client()
    assert visit(owner, link).response.redirect_chain == [(f"{MEMORIES}?namespace=p", 302)]
    for refused in (link, late, "/admin/open/", f"/admin/open/?token={stale.stem}"):
        assert "has been used, or is too old" in visit(Client(), refused).text
    assert welcome.ensure_credentials(config.load({})).password
    User.objects.update(password="!")
    visit(owner, login_links.issue(settings.REMEM_DATA_DIR, "", None)[0])
    owner.post("/admin/password_change/", {"new_password1": NEW, "new_password2": NEW})
    assert User.objects.get(is_superuser=True).check_password(NEW)


def test_a_barred_login_that_is_let_in_again_has_no_old_sessions(admin):
    ann = Staff(["view_memory"], name="ann")
    admin.fill(form_of(ann.user), is_active=None)
    admin.fill(form_of(ann.user), is_active="on")
    assert "Log in" in ann.get(MEMORIES).text and "Log in" not in admin.get(MEMORIES).text


def test_the_right_to_add_users_is_enough_and_a_new_one_can_log_in(db):
    clerk, new = Staff(["add_user"]), {"username": "ann", "password1": NEW, "password2": NEW}
    assert "Only a superuser can" in clerk.fill(f"{USERS}add/", **new, is_superuser="on").text
    beyond = permission("view_memory").pk
    assert "hold yourself" in clerk.fill(f"{USERS}add/", **new, user_permissions=beyond).text
    assert "Added ann" in clerk.fill(f"{USERS}add/", **new).text
    assert Client().post("/admin/login/", {"username": "ann", "password": NEW}).status_code == 302


def test_nobody_grants_or_takes_over_more_than_they_hold(admin):
    clerk = Staff(["change_user", "delete_user", "change_group", "view_memory"], name="clerk")
    more, strong = permission("add_apikey"), Group.objects.create(name="strong")
    strong.permissions.add(more)
    own, weak = form_of(clerk.user), Group.objects.create(name="weak")
    assert "Only a superuser can" in clerk.fill(own, is_superuser="on").text
    assert "hold yourself" in clerk.fill(own, user_permissions=more.pk).text
    assert "hold yourself" in clerk.fill(own, groups=strong.pk).text
    assert "hold yourself" in clerk.fill(f"{GROUPS}{weak.pk}/change/", permissions=more.pk).text
    for path in ("change", "password", "delete"):
        assert clerk.post(f"{USERS}{admin.user.pk}/{path}/").status == 403
    assert "may only view" in clerk.get(form_of(admin.user)).text
    assert not User.objects.get(username="clerk").has_perm("memories.add_apikey")

    helper = User.objects.create_user("helper")
    clerk.fill(form_of(helper), user_permissions=permission("view_memory").pk)
    assert helper.has_perm("memories.view_memory")


def test_a_users_form_keeps_what_another_tab_has_changed(admin):
    user = User.objects.create_user("ann", is_staff=True)
    user.user_permissions.add(permission("add_apikey"), permission("view_apikey"))
    first, second = (admin.get(form_of(user)) for _ in "12")
    viewing, adding = permission("view_apikey").pk, permission("add_apikey").pk
    admin.submit(first, is_active=None, email="a@example.com", user_permissions=viewing)
    ticked = [viewing, adding, permission("view_memory").pk]
    conflict = admin.submit(second, email="b@example.com", user_permissions=ticked)
    assert "Meanwhile this became “a@example.com”" in conflict.text
    admin.submit(conflict)
    user.refresh_from_db()
    assert (user.is_active, user.email) == (False, "b@example.com")
    assert {each.codename for each in user.user_permissions.all()} == {"view_apikey", "view_memory"}


def test_users_and_groups_are_added_and_deleted(admin):
    page = admin.fill(f"{USERS}add/", username="ann", password1=NEW, password2=NEW)
    assert "The user ann" in page.text
    admin.fill(f"{GROUPS}add/", name="readers")
    group, ann = Group.objects.get(), User.objects.get(username="ann")
    admin.submit(page, groups=group.pk)
    assert "Changed groups" in admin.get(f"{USERS}{ann.pk}/history/").text
    question = admin.get(f"{GROUPS}{group.pk}/delete/")
    assert "gave them: ann" in question.text
    assert "Deleted the group readers" in admin.submit(question).text
    assert "Deleted the user ann" in admin.fill(f"{USERS}{ann.pk}/delete/").text


def test_unlocking_clears_the_failures_from_every_browser(staff):
    for browser in ("one", "two"):
        row = AccessAttempt.objects.create(
            username="ann", ip_address="127.0.0.1", user_agent=browser, failures_since_start=5
        )
    page = staff.post(f"/admin/axes/accessattempt/{row.pk}/unlock/")
    assert "No login has failed lately" in page.text
