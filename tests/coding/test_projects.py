"""Which project a folder belongs to, and what is recorded of it."""

import json
import re

import pytest

from remem.coding.project import name_of


@pytest.fixture
def repository(offline):
    """It has a subfolder and a worktree."""
    offline.commit("Start the shop")
    offline.git("worktree", "add", offline.home / "feature")
    for top in (offline.project, offline.home / "feature"):
        (top / "api").mkdir()
    return offline


def namespace(desk, folder, *flags, client="cursor"):
    printed = desk.setup(client, "--no-history", *flags, folder=desk.home / folder)
    return re.search(r"namespace (\S+)\.", printed)[1]


@pytest.mark.parametrize("first", ["shop", "shop/api", "feature", "feature/api"])
def test_worktrees_and_subfolders_share_the_repositorys_memory(repository, first):
    folders = [first, "shop", "shop/api", "feature", "feature/api"]
    assert {namespace(repository, each) for each in folders} == {name_of(repository.project)}
    status = repository.run("status")
    assert status.out.count("cursor") == 4 and "remem open" in status.out
    for folder in set(folders):
        assert repository.record.exists()
        namespace(repository, folder, "--undo")
    assert not list(repository.data.glob("projects/*"))


def test_the_worktrees_of_a_bare_repository_share_one_too(repository):
    repository.git("clone", "--bare", ".", bare := repository.home / "copy.git")
    for name in ("a", "b"):
        repository.git("worktree", "add", repository.home / name, folder=bare)
    assert namespace(repository, "a") == namespace(repository, "b") == name_of(bare)


def test_a_nested_repository_or_a_named_namespace_is_another_project(repository):
    own = namespace(repository, "shop")
    (nested := repository.project / "vendor").mkdir()
    repository.commit("Another one", nested)
    assert namespace(repository, "shop/vendor") == name_of(nested)
    assert namespace(repository, "shop/api", "--namespace", "api") == "api"
    assert (namespace(repository, "feature/api"), namespace(repository, "feature")) == ("api", own)


def test_a_repository_in_the_home_folder_joins_no_projects(offline):
    offline.commit("My dotfiles", offline.home)
    assert namespace(offline, "shop") == name_of(offline.project)


def test_a_worktree_that_has_a_record_keeps_its_namespace_and_loses_its_password(repository):
    folder = repository.home / "feature"
    home = repository.data / "projects" / name_of(folder)
    home.mkdir(parents=True)
    record = {"folder": str(folder), "namespace": home.name, "clients": ["cursor"], "url": None}
    record["variables"] = {"REMEM_DATA_DIR": str(repository.data), "REMEM_ADMIN_PASSWORD": "tulip"}
    (home / "project.json").write_text(json.dumps(record))
    assert home.name in repository.run("status").out
    assert "tulip" not in repository.record.read_text()
    assert namespace(repository, "feature/api") == namespace(repository, "shop") == home.name


def test_no_secret_is_recorded(offline):
    secret = "tulip-" * 8
    names = ("ADMIN_PASSWORD", "API_KEY", "API_KEY_SECONDARY", "SECRET_KEY")
    offline.env |= {f"REMEM_{name}": secret for name in names} | {"REMEM_PORT": "4646"}
    offline.env |= {"REMEM_LLM_URL": f"http://me:{secret}@localhost/v1", "REMEM_LLM_MODEL": "m"}
    offline.env["REMEM_READ_DATABASE_URLS"] = f"postgres://localhost/remem?password={secret}"
    assert "REMEM_ADMIN_PASSWORD" in offline.run("setup", "codex").err
    record = offline.record.read_text()
    assert "4646" in record and "tulip" not in record and "LLM" not in record


def test_commands_in_a_projects_folder_use_that_project_and_say_so(desk, remote):
    desk.setup("claude-code", "--namespace", remote.namespace)
    del desk.env["REMEM_SERVER_URL"], desk.env["REMEM_API_KEY"]
    folder = desk.write("docs/CLAUDE.md", "Run the tests with pytest.").parent
    for command, printed in (
        (["remember", "The shop uses pnpm"], remote.namespace),
        (["remember", "It runs on Node", "--type", "semantic"], remote.namespace),
        (["import", "CLAUDE.md"], remote.namespace),
        (["recall", "pnpm"], "The shop uses pnpm"),
        (["context"], "Run the tests with pytest."),
    ):
        done = desk.run(*command, folder=folder)
        assert printed in done.out and remote.namespace in done.err, done.err


def test_a_command_acts_for_the_user_that_it_names(desk, remote):
    desk.run("remember", "Zoë takes oat milk", "--user", "zoë, 1")
    assert "oat milk" in desk.run("recall", "milk", "--user", "zoë, 1").out
    for flags in ([], ["--user", "bo"]):
        assert "Nothing found" in desk.run("recall", "milk", *flags).out
    with pytest.raises(SystemExit):
        desk.run("recall", "milk", "--user", "")
