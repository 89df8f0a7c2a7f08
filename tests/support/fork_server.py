"""Runs the command line in forks of one warm process, which saves each call Python's start-up.

A fork is a process of its own, with the caller's pipes, folder and variables. It shares nothing
with the test, so a patch or a cache there can't reach it.
"""

import atexit
import importlib
import json
import os
import pkgutil
import selectors
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress

_PRELOADED = ("ruamel.yaml", "sqlite3", "zoneinfo", "difflib", "logging", "cronsim", "psutil")
# These need an extra or a slow library, or run when they are imported.
_NOT_PRELOADED = {
    "langgraph",
    "__main__",
    "agent",
    "embeddings",
    "encoder",
    "launcher",
    "mcp",
    "memory_tool",
}
_NOT_PRELOADED |= {"temporal", "testing", "web"}

_starting = threading.Lock()
_address = None


def run_in_fork(args, stdin, env):
    """Runs `mdmem ARGS`, and gives what `subprocess.run` would."""
    (child_in, to_child), (out, child_out), (err, child_err) = os.pipe(), os.pipe(), os.pipe()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(_server_address())
        socket.send_fds(connection, [b"\n"], [child_in, child_out, child_err])
        for each in (child_in, child_out, child_err):
            os.close(each)
        connection.sendall(json.dumps([args, os.getcwd(), env]).encode() + b"\n")  # noqa: PTH109
        feeding = threading.Thread(target=_feed, args=(to_child, stdin.encode()))
        feeding.start()
        stdout, stderr = _read_all(out, err)
        feeding.join()
        code = connection.recv(16)
    assert code, f"mdmem {args} was killed: {stderr}"
    return subprocess.CompletedProcess(args, int(code), stdout, stderr)


def _feed(pipe, data):
    with suppress(BrokenPipeError), os.fdopen(pipe, "wb") as stream:
        stream.write(data)


def _read_all(*pipes):
    read = dict.fromkeys(pipes, b"")
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                read[key.fd] += (data := os.read(key.fd, 1 << 20))
                if not data:
                    selector.unregister(key.fd)
                    os.close(key.fd)
    return [data.decode().replace("\r\n", "\n").replace("\r", "\n") for data in read.values()]


def _server_address():
    global _address
    with _starting:
        if _address is None:
            folder = tempfile.mkdtemp(prefix="mdmem-forks-")
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(f"{folder}/socket")
                listener.listen(64)
                server = subprocess.Popen(
                    [sys.executable, "-P", __file__, str(listener.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[listener.fileno()],
                    cwd=folder,
                    env={"LANG": "C.UTF-8"},
                )
            atexit.register(shutil.rmtree, folder)
            atexit.register(server.communicate)  # The server ends when its stdin does.
            _address = f"{folder}/socket"
    return _address


def _preload(package):
    for module in pkgutil.iter_modules(package.__path__):
        if module.name not in _NOT_PRELOADED:
            with suppress(ImportError):
                loaded = importlib.import_module(f"{package.__name__}.{module.name}")
                if module.ispkg:
                    _preload(loaded)


def _serve(listener):
    import gc

    import mdmem

    _preload(mdmem)
    for name in _PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    os.fsync = lambda descriptor: None  # No test pulls the plug.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with selectors.SelectSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        selector.register(0, selectors.EVENT_READ)
        while all(key.fd for key, _ in selector.select()):
            with listener.accept()[0] as connection:
                if os.fork() == 0:
                    try:
                        listener.close()
                        connection.sendall(b"%d" % _run(connection))
                    finally:
                        os._exit(0)


def _run(connection):
    from mdmem.__main__ import main

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, descriptor in enumerate(socket.recv_fds(connection, 1, 3)[1]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
    args, folder, env = json.loads(connection.makefile("rb").readline())
    sys.argv = ["mdmem", *args]
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    try:
        main()
        return 0
    except SystemExit as ending:
        if isinstance(ending.code, str):
            print(ending.code, file=sys.stderr)
            return 1
        return ending.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
