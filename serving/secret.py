"""The secret that servers ask for, and the hosts that need none. It is quick to import."""

import ipaddress
import os


def current_token() -> str | None:
    return os.environ.get("RECURRA_TOKEN") or None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
