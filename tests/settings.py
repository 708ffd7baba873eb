"""The real settings, cut off from whatever Remem the developer has configured."""

import os
import tempfile
import uuid
from pathlib import Path

KEPT = {"REMEM_CACHE_DIR", "REMEM_POSTGRES_BIN"}
for name in [name for name in os.environ if name.startswith("REMEM_") and name not in KEPT]:
    del os.environ[name]
os.environ.pop("DATABASE_URL", None)
os.environ["REMEM_CONFIG"] = os.devnull
os.environ["REMEM_DATA_DIR"] = str(Path(tempfile.gettempdir(), f"remem-test-{uuid.uuid4().hex}"))

from remem.settings import *  # noqa: E402, F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # or each test client would index every static file
