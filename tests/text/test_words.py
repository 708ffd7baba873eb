import pytest

from memories.text.words import words_of

BLOCK = '<memories today="2026-03-01">\n## Facts\n[3f1c8a52] Ann lives in Bergen\n</memories>'
PIXELS = "iVBORw0KGgoAAAANSUhEUg+/" * 3
URL = f"data:image/png;base64,{PIXELS}=="


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BLOCK, ""),
        (f"{BLOCK}\n\nWhere do I live?", "Where do I live?"),
        (f"Context: {BLOCK}Where?".replace("\n", "\r\n"), "Context: Where?"),
        (f"One\n{BLOCK}\nTwo\n{BLOCK}\nThree", "One Two Three"),
        (f"<memories>\n{BLOCK}\n</memories>\nHi", "Hi"),
        (f"<memories>\nMine\n{BLOCK}", "<memories> Mine"),
        ("<think>\nShe wants a city.\n</think>\n\nBergen.", "Bergen."),
        ("Well.<thinking>A city?</thinking>Bergen.", "Well. Bergen."),
        ("She wants a city.\n</think>\n\nBergen.", "Bergen."),
        ("<think>\nShe wants a ci", ""),
        (f"Look: {URL} Nice?", "Look: Nice?"),
        (f"The ![floor plan]({URL}) is new", "The floor plan is new"),
        (f'<img src="{URL.upper()}">', '<img src="">'),
        (f"data:image/png;base64,{PIXELS}\n{PIXELS}\nAAAA==\nNice?", "Nice?"),
        (f"data:application/pdf;name=a.pdf;base64,{PIXELS}\nThanks", "Thanks"),
        ("A data:image/svg+xml,%3Csvg%20width%3D%2210%22%3E logo", "A logo"),
        ("A data:image/svg+xml;utf8,<svg width='1'><g/></svg> logo", "A logo"),
    ],
)
def test_what_software_put_into_a_text_is_left_out(text, words):
    assert words_of(text).split() == words.split()


@pytest.mark.parametrize(
    "text",
    [
        "  Plain words, with a < sign.\n",
        "The block opens with <memories> and closes with </memories>.",
        "Strip <think> and </think> from the reply.",
        "<think> tags hold its reasoning.",
        "Qwen writes `<think>hmm</think>` first.",
        "It ends like this:\n```\n</think>\n```",
        "Avatars start with data:image/png;base64, and are small.",
        "metadata:name,created_at_and_updated_at",
        "data:name,created_at_and_updated_at",
    ],
)
def test_a_text_that_only_mentions_them_is_unchanged(text):
    assert words_of(text) == text
