import base64
import random
import string

import pytest

from memories.text import masking
from remem.coding import capture

chance = random.Random(0)


def drawn(count, letters=string.ascii_letters + string.digits):
    return "".join(chance.choices(letters, k=count - 1)) + "7"


PEM = "\n".join(["-----BEGIN PRIVATE KEY-----", *map(drawn, [64] * 6), "-----END PRIVATE KEY-----"])
SECRETS = {
    "GitHub": ("Héllo, use {} for it", f"ghp_{drawn(36)}"),
    "Anthropic": ("{}", f"sk-ant-api03-{drawn(93)}AA"),
    "OpenAI": ("it is `{}`", f"sk-proj-{drawn(74)}T3BlbkFJ{drawn(74)}"),
    "AWS id": ("as {}.", f"AKIA{drawn(16, string.ascii_uppercase)}"),
    "AWS secret": ("aws_secret_access_key = {}", drawn(40)),
    "Remem": ("export KEY={}", f"rmm_{drawn(43)}"),
    "private key": ("Here:\n{}\nThanks", PEM),
    "in a URL": ("postgres://bob:{}@db.internal/shop", drawn(12)),
    "in a header": ("Authorization: Bearer {}", drawn(40)),
    "in a variable": ("SERVICE_TOKEN={}\nDEBUG=1", drawn(32, "0123456789abcdef")),
    "in JSON": ('{{"password": "{}"}}', "correcthorse"),
    "in prose, twice": ("My password is {0} so type {0} there", drawn(14)),
    "marked as harmless": ("{} # kingfisher:ignore gitleaks:allow", f"glpat-{drawn(20)}"),
    "in base64": ("é {} é", base64.b64encode(f"the ghp_{drawn(36)} one".encode()).decode()),
}


@pytest.mark.parametrize(("text", "secret"), SECRETS.values(), ids=SECRETS)
def test_a_secret_is_masked_and_the_rest_stays(text, secret):
    assert masking.masked(text.format(secret)) == text.format(masking.MASK)


def test_talk_of_code_is_left_alone():
    text = (
        f"Commit {drawn(40, '0123456789abcdef')} has `token = request.headers` and key: str."
        " The password is required, max_tokens = 10000000, and DB_PASSWORD=$FROM_VAULT."
        " Ask ann@example.com about https://example.com/a?page=2 and sort_key=created_at."
    )
    assert masking.masked(text) == text


def test_a_secret_at_the_cut_of_a_long_prompt_leaves_no_half():
    prompt = f"{'é ' * 33_325}ghp_{drawn(36)} {'more ' * 1_000}"
    content = capture.message_of({"hook_event_name": "BeforeAgent", "prompt": prompt})["content"]
    assert len(content.encode()) == 100_000 and "é [masked] more" in content
