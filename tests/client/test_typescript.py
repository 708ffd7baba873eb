"""The TypeScript client as users get it: packed, installed in a new project, and run by Node."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "clients/typescript"
TOOLS = PACKAGE / "node_modules"
# The package installs both releases of the AI SDK, under these names.
each_sdk = pytest.mark.parametrize("project", ["ai", "ai6"], indirect=True, scope="module")
OPENAI_TYPES = """
import type { wrapLanguageModel } from "ai";
export function openai(name: string): Parameters<typeof wrapLanguageModel>[0]["model"];
"""


def run(*command, cwd, **env):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    assert TOOLS.exists(), "Run bin/setup dev, or npm ci in clients/typescript."
    folder = tmp_path_factory.mktemp("typescript")
    run("npm", "pack", "--pack-destination", folder, cwd=PACKAGE)
    (folder / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--offline", "--no-audit", *folder.glob("*.tgz"), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def project(request, installed, tmp_path_factory):
    """With one release of the SDK, the package's tests, and a mock for OpenAI's provider."""
    folder = shutil.copytree(installed, tmp_path_factory.mktemp("project"), dirs_exist_ok=True)
    shutil.copytree(PACKAGE / "test", folder, dirs_exist_ok=True)
    (folder / "node_modules/ai").symlink_to(TOOLS / request.param)
    (folder / "node_modules/@types").symlink_to(TOOLS / "@types")
    (provider := folder / "node_modules/@ai-sdk/openai").mkdir(parents=True)
    (provider / "package.json").write_text('{"type": "module", "exports": "./index.js"}')
    (provider / "index.d.ts").write_text(OPENAI_TYPES)
    shutil.copy(folder / "scripted-model.js", provider / "index.js")
    return folder


@pytest.fixture
def node(project, server, key):
    settings = {"REMEM_SERVER_URL": server.url, "REMEM_API_KEY": key, "KEY": key}
    return lambda *arguments: run("node", *arguments, cwd=project, **settings)


@pytest.mark.parametrize("project", ["ai"], indirect=True, scope="module")
def test_the_client(node):
    assert re.search(r"^# pass [1-9]", node("--test-reporter=tap", "client.test.js"), re.MULTILINE)


@each_sdk
def test_the_middleware(node):
    assert re.search(r"^# pass [1-9]", node("--test-reporter=tap", "ai.test.js"), re.MULTILINE)


@each_sdk
def test_the_examples_of_the_guide_and_the_readme_compile_and_run(project, node, server):
    pages = (ROOT / "docs/how-to/typescript.md").read_text() + (ROOT / "README.md").read_text()
    examples = re.findall(r"```ts\n(.*?)```", pages, re.DOTALL)
    files = [project / f"example{number}.ts" for number in range(len(examples))]
    for file, code in zip(files, examples, strict=True):
        # Each example has an Ann of its own.
        own = code.replace('chat("ann"', f'chat("{file.stem}"')
        file.write_text(own.replace("http://127.0.0.1:4545", server.url))
    options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"]
    node(TOOLS / "typescript/bin/tsc", *options, *files)

    assert len(examples) == 3
    for file, code in zip(files, examples, strict=True):
        printed = node(file.with_suffix(".js")).splitlines()
        assert printed == re.findall(r"console\.log\(.*; // (.*)", code)


@pytest.mark.parametrize("project", ["ai"], indirect=True, scope="module")
def test_the_guide_to_many_users_runs_as_one_program(project, node, remem):
    page = (ROOT / "docs/how-to/multi-user.md").read_text()
    own = remem.remember("The app's first memory")["namespace"]
    code = "".join(re.findall(r"```ts\n(.*?)```", page, re.DOTALL)).replace("my-app", own)
    (project / "users.ts").write_text(code)
    options = ["--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"]
    node(TOOLS / "typescript/bin/tsc", *options, "users.ts")
    assert node("users.js").splitlines() == re.findall(r"console\.log\(.*; // (.*)", code)
