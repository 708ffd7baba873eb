"""The web half: uvicorn workers that share one listening socket."""

import shutil
import socket
import sys
from functools import partial
from pathlib import Path

from django.urls import get_resolver

from remem.config import Config
from remem.serve.supervisor import Child, forks

DRAIN_SECS = 10
# How long a thread waits for one that runs Python, each time that it returns from the database or
# from numpy. A recall does so dozens of times, so Python's 5 ms would add up.
SWITCH_SECS = 0.0005
KEEP_ALIVE_SECS = 75  # longer than the usual proxies', so that it is they who hang up


class WebHalf:
    def __init__(self, config: Config, listener: socket.socket) -> None:
        self.config = config
        self.listener = listener
        self.ready = forks.RawArray("b", config.workers)
        self.metrics_folder: Path = config.data_dir / "metrics" / f"{config.host}-{config.port}"
        self.clean_up()
        self.metrics_folder.mkdir(mode=0o700, parents=True)
        # Import the views before the fork, so that the workers share them.
        get_resolver().url_patterns  # noqa: B018

    def children(self) -> list[Child]:
        return [
            Child(f"web-{index + 1}", partial(self.work, index), grace_secs=DRAIN_SECS + 1)
            for index in range(self.config.workers)
        ]

    def is_ready(self) -> bool:
        return all(self.ready)

    def clean_up(self) -> None:
        shutil.rmtree(self.metrics_folder, ignore_errors=True)

    def work(self, index: int) -> None:
        import uvicorn

        from memories.embedding import embedders
        from remem import asgi
        from remem.web import metrics
        from remem.web.protocol import BoundedProtocol

        sys.setswitchinterval(SWITCH_SECS)
        metrics.share(self.metrics_folder, str(index))
        options = uvicorn.Config(
            asgi.build(),
            loop="uvloop",
            http=BoundedProtocol,
            ws="none",
            lifespan="on",
            interface="asgi3",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=self.config.behind_tls,
            forwarded_allow_ips=list(self.config.trusted_proxies),
            timeout_keep_alive=KEEP_ALIVE_SECS,
            timeout_graceful_shutdown=DRAIN_SECS,
        )
        embedders.get().load()  # or the first request would wait for it
        self.ready[index] = True
        uvicorn.Server(options).run(sockets=[self.listener])
