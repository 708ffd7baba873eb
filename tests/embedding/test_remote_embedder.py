from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from memories import hosts
from memories.embedding.embedders import remote
from memories.embedding.embedders.base import ModelConfig
from memories.errors import EmbedderUnavailable
from tests.support.mock_embedder import MockEmbedder
from tests.support.server import wait_for

KEY = "sk-not-a-real-key"


@pytest.fixture
def mock():
    with MockEmbedder(dimensions=8) as server:
        yield server


@pytest.fixture
def waits(monkeypatch):
    """A clock that moves only by sleeping, and the sleeps it was asked for."""
    slept = []

    class Clock:
        sleep = staticmethod(slept.append)
        monotonic = staticmethod(lambda: sum(slept))

    monkeypatch.setattr(remote, "time", Clock)
    return slept


def embedder(mock, **options):
    return remote.RemoteEmbedder(ModelConfig(**{**mock.config(api_key=KEY), **options}))


def test_vectors_come_back_normalised_and_in_the_order_of_the_texts(mock):
    texts = ["red apple", "green pear", "blue plum"]
    for text, embedding in zip(texts, embedder(mock).embed_documents(texts), strict=True):
        expected = mock.vector(text) / np.linalg.norm(mock.vector(text))
        assert embedding.vectors == pytest.approx(expected[None], abs=1e-6)


def test_a_request_carries_the_key_the_model_and_the_prefix(mock):
    model = embedder(mock, model="e5", query_prefix="query: ", passage_prefix="passage: ")
    model.embed_query("tea")
    model.embed_documents(["tea"])
    assert [request["input"] for request in mock.requests] == [["query: tea"], ["passage: tea"]]
    assert (mock.requests[0]["model"], mock.requests[0]["authorization"]) == ("e5", f"Bearer {KEY}")


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/embeddings"])
def test_the_url_may_be_the_host_the_base_or_the_route(mock, path):
    embedder(mock, url=mock.url.removesuffix("/v1") + path).embed_query("tea")
    assert mock.requests[0]["path"] == "/v1/embeddings"


def test_no_request_has_more_than_2048_inputs_whatever_the_batch_size(mock):
    assert len(embedder(mock, batch_size=5000).embed_documents(["a"] * 2049)) == 2049
    assert [len(request["input"]) for request in mock.requests] == [2048, 1]


@pytest.mark.parametrize(("most", "status"), [(32, 413), (32, 422), (100, 400), (1, 400)])
def test_an_endpoint_that_takes_fewer_inputs_gets_smaller_batches_from_then_on(mock, most, status):
    mock.most_inputs, mock.status_for_more = most, status
    model, texts = embedder(mock), [f"note {n}" for n in range(most + 20)]
    for text, embedding in zip(texts, model.embed_documents(texts), strict=True):
        expected = mock.vector(text) / np.linalg.norm(mock.vector(text))
        assert embedding.vectors == pytest.approx(expected[None], abs=1e-6)
    mock.requests.clear()
    model.embed_documents(texts)
    assert most / 2 < max(len(request["input"]) for request in mock.requests) <= most


def test_a_refusal_of_every_batch_size_is_reported_and_leaves_the_size_alone(mock):
    model, mock.most_inputs = embedder(mock), 0
    with pytest.raises(EmbedderUnavailable, match="400; check model"):
        model.embed_documents(["tea"] * 128)
    mock.most_inputs = 128
    model.embed_documents(["tea"] * 128)
    sizes = [len(request["input"]) for request in mock.requests]
    assert sizes == [128, 64, 32, 16, 8, 4, 2, 1, 128]


@pytest.fixture
def proxy(monkeypatch):
    with MockEmbedder(dimensions=8) as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
        yield server


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_text_for_this_machine_never_goes_to_a_proxy(mock, proxy, host):
    embedder(mock, url=mock.url.replace("127.0.0.1", host)).embed_query("tea")
    assert (len(mock.requests), proxy.requests) == (1, [])


def test_text_for_another_machine_goes_by_the_proxy(mock, proxy):
    embedder(mock, url="http://models.invalid/v1").embed_query("tea")
    assert [request["path"] for request in proxy.requests] == [
        "http://models.invalid/v1/embeddings"
    ]


def test_this_machine_is_known_by_all_its_names():
    own = ["127.0.0.2", "::1", "0.0.0.0", "localhost.", "ollama.localhost", "host.docker.internal"]
    assert all(map(hosts.is_this_machine, own))
    assert not any(map(hosts.is_this_machine, ["localhost.example.com", "192.0.2.1", "ollama"]))


def test_hosts_of_the_local_network_are_told_from_public_ones():
    private = ["10.0.0.5", "192.168.1.9", "fd00::1", "::1", "ollama", "gpu.local", "a.b.internal"]
    assert all(map(hosts.is_private, private))
    assert not any(map(hosts.is_private, ["api.example.com", "local.example.com.", "1.2.3.4"]))


def test_a_request_carries_the_dimensions_and_the_fields_for_its_kind_of_text(mock):
    fields = {"query_fields": (("input_type", "query"),)}
    fields["passage_fields"] = (("input_type", "document"),)
    model = embedder(mock, dimensions=4, **fields)
    assert model.embed_query("tea").vectors.shape == (1, 4)
    assert model.embed_documents(["tea"])[0].vectors.shape == (1, 4)
    assert [request["input_type"] for request in mock.requests] == ["query", "document"]
    variants = [embedder(mock), embedder(mock, dimensions=4), embedder(mock, **fields), model]
    assert len({each.identity for each in variants}) == 4
    with pytest.raises(EmbedderUnavailable, match="ignores dimensions = 16, and answers with 8"):
        embedder(mock, dimensions=16).embed_query("tea")


def test_one_request_stays_open_while_a_slow_model_loads(mock, waits):
    """Ollama stops loading a model when the request that asked for it is closed."""
    model = embedder(mock, timeout_secs=0.2)
    with mock.held():
        with pytest.raises(EmbedderUnavailable, match="timed out"):
            model.embed_query("tea")
        wait_for(lambda: len(mock.requests) == 2)
    wait_for(lambda: mock.answered + mock.hung_up == 2)
    assert (mock.answered, mock.hung_up) == (1, 1)


def test_large_texts_keep_within_the_token_limits_of_an_input_and_a_request(mock):
    texts = ["just another sentence " * 4_500] * 3 + ["a" + " " * 20_000 + "b"]
    embeddings = embedder(mock, batch_size=2048).embed_documents(texts)
    assert len(mock.requests) == 2
    assert [len(embedding.vectors) > 50 for embedding in embeddings] == [True, True, True, False]


def test_a_long_query_is_still_one_vector(mock):
    assert embedder(mock).embed_query("汇" * 10_000).vectors.shape == (1, 8)


def test_passing_failures_are_retried_after_the_wait_that_was_asked_for(mock, waits):
    mock.script = [(429, {}, {"Retry-After": "2"}), (503, {}, {"Retry-After": "3600"})]
    assert len(embedder(mock).embed_documents(["tea"])) == 1
    assert waits == [2, remote.MAX_RETRY_AFTER_SECS]


def test_after_three_tries_it_fails_at_once_for_a_while_and_then_recovers(mock, waits):
    model = embedder(mock)
    with mock.down():
        for _ in range(2):
            with pytest.raises(EmbedderUnavailable, match="could not be reached"):
                model.embed_documents(["tea"])
    assert len(mock.requests) == 3
    waits.append(remote.DOWN_SECS)
    assert model.embed_query("tea").vectors.shape == (1, 8)


def test_one_caller_probes_an_endpoint_that_was_down_while_the_others_fail_at_once(mock, waits):
    model = embedder(mock)
    with mock.down(), pytest.raises(EmbedderUnavailable):
        model.embed_query("tea")
    waits.append(remote.DOWN_SECS)
    with ThreadPoolExecutor(1) as pool, mock.held():
        probe = pool.submit(model.embed_query, "probe")
        mock.waiting.wait(10)
        with pytest.raises(EmbedderUnavailable):
            model.embed_query("other")
    assert probe.result().vectors.shape == model.embed_query("other").vectors.shape


def test_an_endpoint_that_hangs_times_out(mock, waits):
    with mock.held(), pytest.raises(EmbedderUnavailable, match="timed out"):
        embedder(mock, timeout_secs=0.05).embed_query("tea")


def test_a_refusal_is_not_retried_and_repeats_neither_key_nor_text(mock):
    mock.script = [(401, {"error": f"{KEY} may not embed my secret"}, {})]
    with pytest.raises(EmbedderUnavailable, match="401; check api_key") as raised:
        embedder(mock).embed_documents(["my secret"])
    assert len(mock.requests) == 1
    assert KEY not in raised.value.detail
    assert "secret" not in raised.value.detail


@pytest.mark.parametrize(
    "body",
    [
        b"<html>",
        [],
        {"data": []},
        {"data": [{"index": 1, "embedding": [1, 2]}]},
        {"data": [{"embedding": [1, 2]}, {"embedding": [1, 2]}]},
        {"data": [{"embedding": "AAAA"}]},
        {"data": [{"embedding": None}]},
        {"data": [{"embedding": []}]},
        {"data": [{"embedding": [0, 0]}]},
        {"data": [{"embedding": [float("nan"), 1]}]},
    ],
)
def test_an_answer_without_one_usable_vector_for_each_input_is_refused(mock, body):
    mock.script = [(200, body, {})]
    with pytest.raises(EmbedderUnavailable, match="its answer"):
        embedder(mock).embed_query("tea")


def test_vectors_that_change_size_are_refused(mock):
    model = embedder(mock)
    model.embed_query("tea")
    mock.dimensions = 16
    with pytest.raises(EmbedderUnavailable, match="from 8 to 16"):
        model.embed_query("tea")


def test_identity_follows_the_model_but_not_the_name_or_the_key(mock):
    first = embedder(mock, model="small").identity
    assert embedder(mock, model="small", name="other", api_key="new").identity == first
    assert embedder(mock, model="large").identity != first
    assert embedder(mock, model="small", passage_prefix="passage: ").identity != first
    assert not mock.requests
