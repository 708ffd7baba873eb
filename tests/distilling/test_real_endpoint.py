"""The protocol, against llama.cpp's server and a tiny model whose weights are set by hand."""

import numpy as np
import pytest

from memories.models import DistilRun
from tests.distilling.conftest import facts, user
from tests.support import llama
from tests.support.server import free_port, wait_for

WIDTH = 32
# It would rather chat, so it gives its JSON only if the server holds it to the schema.
CHAT = "Hello!"
ANSWER = '{"facts":[{"quote":"I▁keep▁bees","fact":"Keeps▁bees.","replaces":null}]}'
NORMAL, UNKNOWN, CONTROL, BYTE = 1, 2, 3, 6
TEMPLATE = "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"


def parrot():
    """Whatever it reads, it ranks its tokens the same: the chat, the answer, the end."""
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), CHAT, ANSWER]
    facts = {
        "general.architecture": "llama",
        "llama.context_length": 8192,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": WIDTH,
        "llama.block_count": 1,
        "llama.attention.head_count": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [UNKNOWN, CONTROL, CONTROL, *[BYTE] * 256, NORMAL, NORMAL],
        "tokenizer.chat_template": TEMPLATE,
    }
    output = np.zeros((len(tokens), WIDTH))
    output[[2, -1, -2]] = [[1], [2], [3]]
    tensors = {"token_embd.weight": np.ones_like(output), "output.weight": output}
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[f"{name}.weight"] = np.ones(WIDTH)
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}.weight"] = np.zeros((WIDTH, WIDTH))
    return facts, tensors


@pytest.fixture
def server(tmp_path):
    server = llama.Llama(tmp_path, free_port(), parrot(), "--api-key the-key --parallel 1")
    yield server
    server.stop()


def test_a_real_server_takes_the_request_and_keeps_to_the_schema(api, model, server):
    api.append("chat", [user("I keep bees.")])
    model.configure(url=server.url, api_key="wrong")
    assert "could not be reached" in model.fail()
    server.start()
    wait_for(server.is_ready)
    assert "Check llm.api_key" in model.fail()
    model.configure(api_key="the-key")
    model.run()
    assert facts() == ["Keeps bees."]
    # By the server's own count, as this model takes a token for each byte.
    assert DistilRun.objects.get().tokens > 1_500
