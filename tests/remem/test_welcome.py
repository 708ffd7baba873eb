import re
import shutil

import pytest

from remem import config
from remem.serve import welcome


@pytest.mark.parametrize("on_the_path", [True, False])
def test_the_greeting_names_a_command_that_the_shell_finds(on_the_path, tmp_path, monkeypatch):
    (tmp_path / "remem").touch(0o700 if on_the_path else 0o600)
    monkeypatch.setenv("PATH", str(tmp_path))
    greeting = welcome.greeting(config.load(), welcome.Credentials())
    command = re.search(r"(\S+) keys create", greeting)[1]
    assert shutil.which(command)
    assert (command == "remem") is on_the_path
