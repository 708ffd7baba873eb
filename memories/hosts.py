"""Which host names lead to this machine, or stay within its network."""

import ipaddress

# From inside a container of Docker's or Podman's. No public DNS answers for `.internal`.
FROM_CONTAINERS = ("host.docker.internal", "host.containers.internal")


def is_this_machine(host: str) -> bool:
    """Such a host is called directly, since a proxy in the environment is meant for others."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host in FROM_CONTAINERS or host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def is_private(host: str) -> bool:
    """Whether `host` is in the local network, as `10.0.0.5` and a container named `ollama` are."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        domain, _, ending = host.rstrip(".").rpartition(".")
        return not domain or ending in ("localhost", "local", "internal")
