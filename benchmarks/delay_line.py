"""A relay between two TAP devices that delays the frames of one way, and needs no netem.

Its arguments are the two devices and the milliseconds. It runs until its stdin is closed.
"""

import asyncio
import fcntl
import os
import struct
import sys

TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x0002, 0x1000  # from linux/if_tun.h
MOST_BYTES = 2**16


def open_tap(name: str) -> int:
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TAP | IFF_NO_PI))
    return device


def main() -> None:
    near, far, seconds = open_tap(sys.argv[1]), open_tap(sys.argv[2]), int(sys.argv[3]) / 1000
    loop = asyncio.new_event_loop()
    loop.add_reader(
        near, lambda: loop.call_later(seconds, os.write, far, os.read(near, MOST_BYTES))
    )
    loop.add_reader(far, lambda: os.write(near, os.read(far, MOST_BYTES)))
    loop.add_reader(sys.stdin, loop.stop)
    print(flush=True)  # the devices exist
    loop.run_forever()


if __name__ == "__main__":
    main()
