import io
import json
import re
import signal
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memories import limits
from memories.errors import Malformed
from memories.transfer.readers import chatfiles
from remem.cli import sending
from tests.support.mock_embedder import MockEmbedder
from tests.support.samples import IMPORTS, rows

CHATGPT, CLAUDE = (IMPORTS.parent / f"chats/{name}.json" for name in ("chatgpt", "claude"))
TRIP = [
    "Which ferry goes from this quay?",
    "The boat to Rosendal leaves at 08:50.",
    "Can I take my bicycle?",
    "Yes, for half a fare.",
]


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def said(api, thread_id):
    return [message["content"] for message in api.messages(thread_id)]


def export_of(*texts):
    messages = [{"uuid": str(n), "sender": "human", "text": text} for n, text in enumerate(texts)]
    return json.dumps([{"uuid": "talk", "chat_messages": messages}])


def test_chatgpts_export_gives_the_branch_that_was_last_seen_with_its_dates(api, transfer):
    summary = transfer.load(CHATGPT)
    assert (summary["format"], summary["added"]) == ("chatgpt", 5)
    assert "image_asset_pointer, tool calls and results, thoughts" in summary["warnings"][0]
    assert said(api, "trip") == TRIP
    assert [(m["author"], m["created_at"]) for m in transfer.memories()[:4]] == [
        ("user", "2025-03-01T09:30:00.500000Z"),
        ("assistant", "2025-03-01T09:30:04Z"),
        ("user", "2025-03-01T09:31:00Z"),
        ("assistant", "2025-03-01T09:31:01Z"),
    ]
    found = api.recall("When does the boat leave?")["results"][0]
    assert (found["content"], found["properties"]) == (TRIP[1], {"title": "Trip to Bergen"})
    assert (transfer.load(CHATGPT)["skipped"], len(transfer.memories())) == (5, 5)


def test_claudes_export_gives_the_latest_branch_and_an_old_one_its_only(api, transfer):
    assert transfer.load(CLAUDE)["format"] == "claude"
    assert said(api, "bread")[1:] == ["It was cut too early.\n\nLet it rest for a day."]
    assert api.messages("old")[1] == {
        "role": "assistant",
        "content": "Cornflower.",
        "id": "a1",
        "created_at": "2024-06-01T08:00:05+00:00",
    }


def test_a_later_export_follows_the_user_to_another_branch_and_back(api, transfer):
    transfer.load(CHATGPT)
    api.delete(transfer.memories()[0]["id"])
    switched = CHATGPT.read_text().replace('"current_node": "a2"', '"current_node": "a2b"')
    assert transfer.load(switched)["changes"]["archived"] == 2
    assert said(api, "trip") == [TRIP[1], "Can I take my dog?", "Yes, on a lead."]
    assert transfer.load(CHATGPT)["changes"]["restored"] == 2
    assert said(api, "trip") == TRIP[1:]


def test_every_packaging_gives_the_same(transfer, tmp_path):
    text = CHATGPT.read_text()
    first, second = map(json.dumps, json.loads(text))
    parts = {"conversations-001.json": f"[{second}]", "conversations-000.json": f"[{{}}, {first}]"}
    (folder := tmp_path / "unpacked").mkdir()
    for name, content in {**parts, "uploaded.md": "A note"}.items():
        (folder / name).write_text(content)
    assert transfer.load(zipped({"export/conversations.json": text, "user.json": "{}"}))["added"]
    for packed in (
        zipped(parts),
        zipped({"Activity/Conversations__1-chatgpt-0001.zip": zipped(parts)}),
        folder,
        "\ufeff" + text.replace("\n", "\r\n"),
        f"{first}\n{second}\n",
        text.replace('"user"', '"User"'),
    ):
        summary = transfer.load(packed)
        assert (summary["added"], summary["skipped"]) == (0, 5)
    assert transfer.load(text.encode("utf-16"), "--encoding", "utf-16")["skipped"] == 5


@pytest.mark.parametrize("read_chars", [1, 7, 1000])
def test_half_an_emoji_or_a_nul_costs_no_more_than_itself(monkeypatch, read_chars):
    monkeypatch.setattr(chatfiles, "READ_CHARS", read_chars)
    [row] = rows(export_of("a\ud83d b\udc00 😀😀 \\ud83d \ud83dé\0."))
    assert row["message"]["content"] == "a\ufffd b\ufffd 😀😀 \\ud83d \ufffdé."


def test_claudes_memories_are_named_beside_its_chats_and_import_as_notes(api, transfer):
    text = "**Work context**\n\nIda is a nurse.\n\n**Personal context**\n\nShe has a beagle."
    account = {"conversations_memory": text, "project_memories": {"p": "The shop sells tea."}}
    memories = json.dumps([{**account, "memory_files": [{"path": "/pets.md", "content": "A dog"}]}])
    export = zipped({"conversations.json": export_of("Hi"), "memories.json": memories})
    assert "by its own name): memories.json." in transfer.load(export)["warnings"][0]
    assert transfer.load(memories)["added"] == 4
    assert transfer.load(memories.replace("beagle", "cat"))["changes"]["superseded"] == 1
    assert "# Claude's memory > Personal context\n\nShe has a cat." in api.recalled("cat")


def test_claudes_list_of_download_links_says_what_to_do(transfer):
    manifest = {"total_files": 1, "data_files": [{"export_url": "https://example.com/1"}]}
    assert "Open each export_url" in transfer.refusal(json.dumps(manifest))


def test_a_message_over_the_limit_becomes_several(api, transfer, monkeypatch):
    monkeypatch.setattr(limits, "CONTENT_BYTES", 20)
    transfer.load(export_of("The first part.\nAnd the second."))
    assert said(api, "talk") == ["The first part.\n", "And the second."]


def test_ctrl_c_finishes_the_batch_and_a_new_run_embeds_nothing_twice(
    api, transfer, settings, monkeypatch
):
    def interrupt(request):
        if b'"dry_run":false' in request.content and b"Turn 2" in request.content:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(sending, "BATCH_RECORDS", 2)
    texts = [f"Turn {number}" for number in range(7)]
    with MockEmbedder() as mock:
        settings.REMEM_EMBEDDING_MODELS = [mock.config()]
        transfer.before_request = interrupt
        done = transfer.run("import", transfer.file(export_of(*texts)))
        assert (done.status, said(api, "talk")) == (130, texts[:4])
        assert "Run the import again" in done.err
        transfer.before_request = lambda request: None
        assert transfer.load(export_of(*texts))["added"] == 3
        embedded = [text for request in mock.requests for text in request["input"]]
        assert sorted(text for text in embedded if text.startswith("Turn")) == texts
    assert said(api, "talk") == texts


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLAUDE.read_text()[:-50], "conversation 2: This is not valid JSON: the file was cut"),
        (export_of("Hi")[:-1], "conversation 2: This is not valid JSON: the file was cut"),
        (CLAUDE.read_text().replace("Cornflower", "é").encode("cp1252"), "is not UTF-8 text"),
        ('[{"chat_messages": []}, {"name": 1}]', "conversation 2: This is not a conversation"),
        ('[{"chat_messages": []}, ' + "[" * 200 + "]" * 201, "nested too deeply"),
        (export_of("Hi").replace("talk", "t" * 501), "conversation 1: thread_id: Must have at"),
        (zipped({"notes.md": "A note"}), "This zip holds no conversations"),
        (zipped({"conversations.json": CLAUDE.read_text()})[:-30], "It is damaged"),
    ],
    ids=range(8),
)
def test_a_bad_export_is_refused_with_the_place_and_the_cause(transfer, content, cause):
    assert cause in transfer.refusal(content)


def test_rows_that_happen_to_have_such_fields_stay_rows():
    assert rows('[{"mapping": {"a": 1}, "content": "A row"}]')[0]["content"] == "A row"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from([CHATGPT.read_text(), CLAUDE.read_text()]), st.data())
def test_any_value_anywhere_is_read_or_refused(text, data):
    pieces = re.split(r'((?<=: )"[^"\\]*"|(?<=: )[\d.]+|\{[^{}]*\})', text)
    odd = st.sampled_from(["null", "true", "1e999", "-1", "[]", "{}", '""', "[{}]", '"u1"', '"h1"'])
    for place in data.draw(st.lists(st.integers(0, len(pieces) // 2 - 1), max_size=4)):
        pieces[2 * place + 1] = data.draw(odd)
    with suppress(Malformed):
        assert json.dumps(rows("".join(pieces)))
