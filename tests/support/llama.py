"""llama.cpp's server, a real OpenAI-compatible endpoint, with a tiny model of random weights.

`python -m tests.support.llama` installs conda-forge's build in Remem's cache folder.
"""

import asyncio
import os
import shutil
import string
import struct
import subprocess
from contextlib import suppress

import httpx2
import numpy as np
import pytest

from remem import config

PREFIX = config.load().cache_dir / "llama.cpp"
WIDTH, CONTEXT, ALIGNMENT = 32, 512, 32
# GGUF's numbers for the types of values.
UINT32, INT32, FLOAT32, BOOL, TEXT, ARRAY = 4, 5, 6, 7, 8, 9


def program():
    return shutil.which("llama-server", path=f"{PREFIX / 'bin'}:{os.environ['PATH']}")


class Llama:
    def __init__(self, folder, port, model=None, options="--embeddings --pooling mean"):
        if not program():
            pytest.skip("llama-server is not installed.")
        self.model, self.log, self.port = folder / "tiny.gguf", folder / "llama.log", port
        self.url, self.process = f"http://127.0.0.1:{port}", None
        self.options = options
        self.model.write_bytes(gguf(*(model or tiny_bert())))

    def start(self):
        options = f"{self.options} --host 127.0.0.1 --port {self.port} --threads 1"
        with self.log.open("w") as log:
            command = [program(), "--model", self.model, *options.split()]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/health", trust_env=False).status_code == 200

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


def tiny_bert():
    """Its words are single letters and digits, so texts of the same letters lie close."""
    letters = string.ascii_lowercase + string.digits
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"▁{c}" for c in letters)]
    special = ("padding", "unknown", "bos", "seperator", "mask")  # as llama.cpp spells them
    facts = {
        "general.architecture": "bert",
        "bert.context_length": CONTEXT,
        "bert.embedding_length": WIDTH,
        "bert.feed_forward_length": WIDTH,
        "bert.block_count": 1,
        "bert.attention.head_count": 1,
        "bert.attention.layer_norm_epsilon": 1e-12,
        "bert.attention.causal": False,
        "tokenizer.ggml.model": "bert",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type_count": 2,
        **{f"tokenizer.ggml.{name}_token_id": id for id, name in enumerate(special)},
    }
    tensors = {
        "token_embd.weight": np.random.default_rng(0).normal(size=(len(tokens), WIDTH)),
        "token_types.weight": np.zeros((2, WIDTH)),
        "position_embd.weight": np.zeros((CONTEXT, WIDTH)),
    }
    for name in ("token_embd_norm", "blk.0.attn_output_norm", "blk.0.layer_output_norm"):
        tensors |= {f"{name}.weight": np.ones(WIDTH), f"{name}.bias": np.zeros(WIDTH)}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}.weight"] = np.zeros((WIDTH, WIDTH))
        tensors[f"blk.0.{name}.bias"] = np.zeros(WIDTH)
    return facts, tensors


def gguf(facts, tensors):
    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(facts))
    head += b"".join(_text(name) + _value(value) for name, value in facts.items())
    data = b""
    for name, tensor in tensors.items():
        shape = tensor.shape[::-1]
        head += _text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(data))
        data += tensor.astype("<f4").tobytes()
    return head + bytes(-len(head) % ALIGNMENT) + data


def _text(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def _value(value):
    if isinstance(value, list) and isinstance(value[0], int):
        return struct.pack(f"<IIQ{len(value)}i", ARRAY, INT32, len(value), *value)
    if isinstance(value, list):
        return struct.pack("<IIQ", ARRAY, TEXT, len(value)) + b"".join(map(_text, value))
    if isinstance(value, str):
        return struct.pack("<I", TEXT) + _text(value)
    kind, layout = {bool: (BOOL, "?"), int: (UINT32, "I"), float: (FLOAT32, "f")}[type(value)]
    return struct.pack(f"<I{layout}", kind, value)


async def install():
    import rattler

    downloads = PREFIX.parent / "conda"
    records = await rattler.solve(
        ["conda-forge"],
        ["llama.cpp * cpu*"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, PREFIX, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__" and not program():
    asyncio.run(install())
    os._exit(0)  # the solver's threads can crash an interpreter that is shutting down
