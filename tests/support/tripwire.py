"""Installed as `sitecustomize`: a stand-in for the network in every Python process of a test.

Anything aimed beyond loopback is logged and refused before the operating system hears of it.
"""

import os
import sys
from pathlib import Path

ADDRESS_ARGUMENT = {
    "socket.bind": 1,
    "socket.connect": 1,
    "socket.sendto": 1,
    "socket.getaddrinfo": 0,
    "socket.gethostbyname": 0,
}


def log_line(line):
    with Path(os.environ["TRIPWIRE_LOG"]).open("a") as log:
        print(line, file=log)


def audit_hook(event, arguments):
    if event not in ADDRESS_ARGUMENT:
        return
    host = arguments[ADDRESS_ARGUMENT[event]]
    if ADDRESS_ARGUMENT[event]:
        if not isinstance(host, tuple):  # a Unix socket
            return
        host = host[0]
    # Binding to no address in particular is how Ray finds a free port. The test checks listeners.
    if host not in ("127.0.0.1", "::1", "localhost") and not (event == "socket.bind" and not host):
        log_line(f"refused {event} {host}")
        raise ConnectionRefusedError(host)


sys.addaudithook(audit_hook)
log_line(f"watching {' '.join(sys.orig_argv[1:4])}")
