"""Runs first inside a new namespace: opens the mock model's port, hands it out, and becomes the command.

Usage: enter.py CHANNEL_FD PORT COMMAND...
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS, IFF_UP = 0x8914, 1
MACHINE_SETTINGS = ("/etc/claude-code", "/etc/codex", "/etc/opencode")

if __name__ == "__main__":
    channel, port, *command = sys.argv[1:]
    for folder in filter(os.path.isdir, MACHINE_SETTINGS):
        subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
    with socket.socket() as listener, socket.socket(fileno=int(channel)) as outside:
        fcntl.ioctl(listener, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        listener.bind(("127.0.0.1", int(port)))
        listener.listen(64)
        socket.send_fds(outside, [b"port"], [listener.fileno()])
    os.execvp(command[0], command)
