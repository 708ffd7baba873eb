"""The embedded server's settings, written anew at each start to suit the machine."""

from contextlib import suppress
from pathlib import Path

import psutil

from remem.config import Config

MIB = 2**20
CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_mib() -> int:
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # no container, or one with the limit "max"
        total = min(total, int(CGROUP_LIMIT.read_text()))
    return total // MIB


def settings(config: Config) -> dict[str, object]:
    memory = memory_mib()
    return {
        "listen_addresses": "",
        "unix_socket_permissions": "0700",
        "max_connections": max(100, config.workers * (config.threads + 14) + 40),
        "timezone": "UTC",
        "log_timezone": "UTC",
        "shared_buffers": f"{min(max(memory // 8, 32), 8192)}MB",
        "effective_cache_size": f"{memory // 2}MB",
        "maintenance_work_mem": f"{min(max(memory // 16, 64), 2048)}MB",
        "work_mem": "16MB",
        # Files in the data folder, since a container's /dev/shm is too small for index builds.
        "dynamic_shared_memory_type": "mmap",
        "random_page_cost": 1.1,
        "jit": "off",
        "fsync": "on",
        "max_wal_size": "2GB",
        "checkpoint_timeout": "15min",
        # Statements and the DETAIL of errors can quote memories.
        "log_min_error_statement": "panic",
        "log_error_verbosity": "terse",
        "log_parameter_max_length": 0,
        "log_checkpoints": "off",
    }


def render(config: Config) -> str:
    lines = [f"{name} = '{value}'" for name, value in settings(config).items()]
    return "\n".join(["# Rewritten at each start. Override with ALTER SYSTEM.", *lines, ""])
