"""A process that owns one kernel, and shuts it down when the notebook's kernel is gone.

It is a separate process so that it can do that after a `kill -9`, and so that the gateway client's
globals stay out of the user's process. Options, then requests, arrive on stdin as lines of JSON;
an empty line means stop. The kernel's messages leave on stdout.
"""

import asyncio
import json
import os
import queue
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

Message = dict[str, Any]
Receive = Callable[[Any], Message]  # from a channel; raises queue.Empty after a short wait

_POLL_SECONDS = 0.1
_SHUTDOWN_TRIES = 30
_DIED = "The kernel died, perhaps for lack of memory."


@contextmanager
def local(folder: str) -> Iterator[tuple[Any, Receive, str]]:
    import zmq
    from ipykernel.kernelspec import make_ipkernel_cmd
    from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
    from jupyter_client.manager import KernelManager

    class ThisInterpreter(KernelSpecManager):
        def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
            return KernelSpec(argv=[*make_ipkernel_cmd(), "--HistoryManager.enabled=False"])

    def receive(channel: Any) -> Any:
        if not channel.msg_ready() and not manager.is_alive():
            raise ConnectionError(_DIED)
        return channel.get_msg(timeout=_POLL_SECONDS)

    with tempfile.TemporaryDirectory() as private, ExitStack() as cleanup:
        # Socket files cannot collide, as the ports of kernels that start together can.
        sockets = {"transport": "ipc", "ip": f"{private}/k"} if os.name == "posix" else {}
        manager = KernelManager(
            kernel_spec_manager=ThisInterpreter(),
            connection_file=str(Path(private, "kernel.json")),
            **sockets,
        )
        manager.start_kernel(cwd=folder)
        cleanup.callback(manager.shutdown_kernel, now=True)  # with its whole process group
        client = manager.client()
        client.context.setsockopt(zmq.RCVHWM, 0)  # else a flood of output is dropped
        client.start_channels(hb=False)
        client.wait_for_ready(timeout=120)
        yield client, receive, str(Path(private, "transfer"))


@contextmanager
def remote(url: str, token: str, kernel: str) -> Iterator[tuple[Any, Receive, str]]:
    # jsonschema would spend over a second on its grammar, for a format that is not checked here.
    sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]
    import websocket
    from jupyter_server.gateway.gateway_client import GatewayClient
    from jupyter_server.gateway.managers import GatewayKernelManager

    gateway = GatewayClient.instance(url=url, **({"auth_token": token} if token else {}))
    connect = websocket.create_connection

    def connect_without_timeout(address: str, **options: Any) -> Any:
        """The stock client sends no token here, and hangs up on a step that is silent for 40 s."""
        socket = connect(address, header=gateway.load_connection_args()["headers"], **options)
        socket.settimeout(None)
        return socket

    def receive(channel: Any) -> Any:
        if channel.empty() and channel.response_router_finished:
            raise ConnectionError("The connection to the server was lost.")
        return channel.get(timeout=_POLL_SECONDS)  # its own get_msg spins while it waits

    websocket.create_connection = connect_without_timeout  # type: ignore[assignment]
    with asyncio.Runner() as runner:
        manager = GatewayKernelManager()
        runner.run(manager.start_kernel(kernel_name=kernel))
        try:
            client = manager.client()
            runner.run(client.start_channels())
            yield client, receive, ""
        finally:
            for _ in range(_SHUTDOWN_TRIES):
                with suppress(Exception):  # a server refuses while it restarts a kernel that died
                    runner.run(manager.shutdown_kernel(now=True))
                    break
                time.sleep(1)


class Supervisor:
    def __init__(self, parent_pid: int) -> None:
        self._parent_pid = parent_pid
        self._requests: queue.Queue[Message] = queue.Queue()
        self._stopping = threading.Event()
        self._replies = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # the kernel inherits stdout, and writes to it

    def serve(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._stopping.set())
        threading.Thread(target=self._listen, daemon=True).start()
        next_request = partial(self._requests.get, timeout=_POLL_SECONDS)
        try:
            options = self._next(next_request)
            start = remote if "url" in options else local
            with start(**options) as (client, receive, transfer_file):
                self._send("reply", {"transfer_file": transfer_file})
                while True:
                    self._relay(client, receive, self._next(next_request))
        except Exception as error:
            self._send("failure", {"reason": str(error) or repr(error)})

    def _relay(self, client: Any, receive: Receive, request: Message) -> None:
        sent = client.execute(**request, allow_stdin=False, stop_on_error=False)

        def answers(channel: Any) -> Iterator[Message]:
            while True:
                message = self._next(lambda: receive(channel))
                if message["content"].get("execution_state") in ("restarting", "dead"):
                    raise ConnectionError(_DIED)
                if message["parent_header"].get("msg_id") == sent:
                    yield message

        for message in answers(client.iopub_channel):
            if message["content"].get("execution_state") == "idle":
                break
            self._send(message["msg_type"], message["content"])
        self._send("reply", next(answers(client.shell_channel))["content"])

    def _next(self, poll: Callable[[], Message]) -> Message:
        # A fork of the parent may hold our stdin open, so the parent's pid is checked too.
        while not self._stopping.is_set() and os.getppid() == self._parent_pid:
            with suppress(queue.Empty):
                return poll()
        raise ConnectionError("The kernel was stopped.")

    def _listen(self) -> None:
        with suppress(ValueError):  # the empty line that means stop, or a line cut short
            for line in sys.stdin:
                self._requests.put(json.loads(line))
        self._stopping.set()

    def _send(self, kind: str, content: Message) -> None:
        print(json.dumps([kind, content], default=str), file=self._replies, flush=True)


if __name__ == "__main__":
    try:
        Supervisor(os.getppid()).serve()
    finally:
        os._exit(0)  # without waiting for the gateway client's thread
