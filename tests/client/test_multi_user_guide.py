import re

from tests.client.conftest import GUIDES
from tests.support.agents import new_key


def test_its_python_examples_run_as_one_program(server, monkeypatch, capsys):
    monkeypatch.setenv("REMEM_SERVER_URL", server.url)
    monkeypatch.setenv("REMEM_API_KEY", new_key(server, "guide-app"))
    examples = re.findall(r"```python\n(.*?)```", (GUIDES / "multi-user.md").read_text(), re.DOTALL)
    code = "".join(examples).replace("my-app", "guide-app")
    exec(code, {"__name__": "example"})
    printed = capsys.readouterr().out.splitlines()
    assert printed and printed == re.findall(r"print\(.*  # (.*)", code)
