import base64
import random
import string

import pytest

from memories.text import capture, masking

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
    "between Chinese words": ("请用{}登录", f"ghp_{drawn(36)}"),
    "across two windows": (f"{'word ' * 12_797}{{}} end", f"ghp_{drawn(36)}"),
    "private": ("Before {} after", "<private>my salary\nis low</private>"),
    "private, never closed": ("Before {}", "<PRIVATE>my salary"),
    "a card": ("Pay with {} 12/29", "4111 1111 1111 1111"),
    "a card in one piece": ("卡号{}。", "378282246310005"),
    "quoted, with punctuation": ("secret: '{}' here", "ab;cd(ef 9)"),
    "in a table": ("| Password | {} |", "Tulip42x"),
    "in XML": ("<password>{}</password>", "Tulip42x"),
    "on the next line": ("Password:\n  {}", "hunter22"),
    "in a sentence": ("Log in with the password {}.", "Tulip42x"),
    "with its user": ("curl -u {} localhost", "ann:swordfishing"),
    "a default one": ("postgresql://postgres:{}@db", "postgres"),
    "a long one": ("TOKEN={} end", drawn(900)),
    "in base64": ("é {} é", base64.b64encode(f"the ghp_{drawn(36)} one".encode()).decode()),
}


@pytest.mark.parametrize(("text", "secret"), SECRETS.values(), ids=SECRETS)
def test_a_secret_is_masked_and_the_rest_stays(text, secret):
    assert masking.masked(text.format(secret)) == text.format(masking.MASK)


PLACES = [
    "mysql -p{}",
    "mysqldump -u root -h db -p'{}' shop",
    "sshpass -p {} ssh host",
    "docker login -u ann -p {}",
    "redis-cli -a {} ping",
    "run --password {} --verbose",
    "run --db-password={}",
    "DB_PASS={}",
    "export PGPASSWORD={} && psql",
    "MYSQL_PWD={}",
    "**Password:** {}",
    "- **Password**: `{}`",
    "password: {}",
    "db.password = {}",
    "my password is {}",
    "The password for the staging box is {}, thanks.",
    "I changed the password to {}.",
    "密码：{}，谢谢",
    "postgresql+asyncpg://app:{}@db",
    "redis://:{}@cache:6379/0",
    "CREATE USER ann WITH PASSWORD '{}';",
    "'password' => '{}',",
]


@pytest.mark.parametrize("place", PLACES)
def test_a_password_is_masked_wherever_it_is_named(place):
    for password in ("Tulip42x", "swordfishing", "p@ss;w(rd9"):
        assert masking.masked(place.format(password)) == place.format(masking.MASK)


@pytest.mark.parametrize(
    "text",
    [
        "cache_key = user_v2, CACHE_KEY=user_v2_profile and primary_key=True",
        "mysql -p shop, mkdir -pv build, psql -p5432 and the --password option",
        "def log_in(password: str): connect(password=password, token=self.token)",
        "password = read_password() or password == other",
        "My password is wrong. The password is stored in Vault. The password is part of the URL.",
        "Order 4111111111111112 at 1798606226800, see http://localhost:8080/@ann",
        "Password: must be 8 characters. Now pass utf8mb4 to it.",
        "PWD=/home/ann, first_pass = shortlist(pool), and the token is refreshed",
        "password: [masked] and password: <yours> and PASSWORD=***",
    ],
)
def test_what_is_no_secret_stays(text):
    assert masking.masked(text) == text


def test_talk_of_code_is_left_alone():
    text = (
        f"Commit {drawn(40, '0123456789abcdef')} has `token = request.headers` and key: str."
        " The password is required, max_tokens = 10000000, and DB_PASSWORD=$FROM_VAULT."
        " Ask ann@example.com about https://example.com/a?page=2 and sort_key=created_at."
    )
    assert masking.masked(text) == text


def test_a_secret_at_the_cut_of_a_long_prompt_leaves_no_half():
    prompt = f"{'é ' * 33_325}ghp_{drawn(36)} {'more ' * 1_000}"
    content = capture.message("user", prompt, None)["content"]
    assert len(content.encode()) == 100_000 and "é [masked] more" in content
