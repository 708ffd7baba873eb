"""The README's chat loop runs as it stands, with a scripted model."""

import re
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.support.agents import new_key

README = Path(__file__).parents[2] / "README.md"


def test_a_second_conversation_uses_what_that_user_said_in_the_first(server, monkeypatch):
    prompts = []

    def create(model, messages):
        prompts.append(messages)
        told = re.search(r"dog is called (\w+)", messages[0]["content"])
        text = f"{told[1]}." if told else "I don't know."
        message = SimpleNamespace(
            content=text, to_dict=lambda: {"role": "assistant", "content": text}
        )
        return SimpleNamespace(choices=[SimpleNamespace(message=message)])

    client = SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=create)))
    monkeypatch.setitem(sys.modules, "openai", SimpleNamespace(OpenAI=lambda: client))
    monkeypatch.setenv("KEY", new_key(server, "chat-loop", namespaces=["chat-loop"]))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    [code] = re.findall(r"```python\n(.*?)```", README.read_text(), re.DOTALL)
    program, printed = {}, []
    program["print"] = printed.append
    exec(code.replace("http://127.0.0.1:4545", server.url), program)
    assert printed == ["Rex.", "I don't know."]
    assert [len(prompt) for prompt in prompts] == [2, 2, 2]
    assert "Rex" not in str(prompts[2])

    program["chat"]("ann", "tuesday", "Thank you.")
    program["remem"].close()
    assert [message["content"] for message in prompts[-1][2:]] == ["Rex.", "Thank you."]
