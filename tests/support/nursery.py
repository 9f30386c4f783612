"""The parent of the suite's `nodgate` processes: it pays for the imports once, then forks on request.

processes.py runs this file. A child takes the caller's streams, folder and environment, and ends as any program does.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys

PRELOADED = (
    "nodgate_bot.cli.commands",
    "nodgate_bot.cli.exec",
    "nodgate_bot.cli.hook_usage",
    "nodgate_bot.cli.runs",
    "rich.table",
    "nodgate_bot.app",
    "nodgate_bot.reload.reloader",
    "nodgate_bot.reload.reloader",
    "alembic.command",
    "aiosqlite",
    "asyncpg",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "uvloop",
)


def next_child(requests):
    """Returns only in a new process, with its line to the caller and its three streams."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            if child := os.fork():
                report_exit(child, *descriptors)
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    os._exit(0)


def report_exit(child, line, *streams):
    """Only a parent can learn how a process ended, so each has one that does nothing else."""
    try:
        for stream in streams:
            os.close(stream)
        os.write(line, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    finally:
        os._exit(0)


def become(line, *streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with socket.socket(fileno=line) as caller, caller.makefile("rb") as incoming:
        order = json.loads(incoming.readline())
        if order["new_session"]:
            os.setsid()
        os.chdir(order["cwd"])
        os.environ.clear()
        os.environ.update(order["env"])
        sys.argv[1:] = order["arguments"]
        sys.path.insert(0, order["cwd"])
        caller.sendall(b"%d\n" % os.getpid())


if __name__ == "__main__":
    gc.disable()
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    become(*next_child(socket.socket(fileno=int(sys.argv[1]))))
    runpy.run_module("nodgate_bot", run_name="__main__", alter_sys=True)
