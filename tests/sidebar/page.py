"""The sidebar's end of the comm, for tests that need no browser."""

import json
import queue
import uuid

from ctx_kernel.frontend.sidebar.channel import URGENT_REPLY, URGENT_REQUEST, VERSION, Channel
from tests.kernels import PATIENCE, wait_until


def patched(target, patch):
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            del merged[key]
        else:
            merged[key] = patched(merged.get(key), value)
    return merged


def page_cell(id, source, tags=(), type="code"):
    return {"id": id, "type": type, "source": source, "tags": list(tags)}


def cells_of(kernel):
    """The cells that have run, as a page would list them."""
    return [page_cell(id, cell.source, cell.tags) for id, cell in kernel.cells.items()]


def _data(action, arguments, version=VERSION):
    request = f"{action} {uuid.uuid4().hex}"
    return {"version": version, "request": request, "action": action, "arguments": arguments}


class Page:
    """It listens on a connection of its own, as a second tab would."""

    def __init__(self, kernel):
        self.state, self.messages = {}, []
        self._client = type(kernel.client)(connection_file=kernel.client.connection_file)
        self._client.load_connection_file()
        self._client.start_channels(hb=False)
        wait_until(lambda: self._client.kernel_info() and self._client.iopub_channel.msg_ready())
        self.request("join", path=str(kernel.notebook), cells=cells_of(kernel))
        self.until(lambda state: state)

    def send(self, action, version=VERSION, **arguments):
        data = _data(action, arguments, version)
        content = {"comm_id": Channel.comm_id, "data": data}
        self._client.shell_channel.send(self._client.session.msg("comm_msg", content))
        return data["request"]

    def show(self, cells):
        """Send the cells on the comm, and wait until the kernel has them."""
        self.request("cells", cells=cells)

    def urgently(self, cells):
        """Send them on the control channel alone. A busy kernel has them when this returns."""
        message = self._client.session.msg(URGENT_REQUEST, _data("cells", {"cells": cells}))
        self._client.control_channel.send(message)
        reply = self._client.get_control_msg(timeout=PATIENCE)
        assert (reply["msg_type"], reply["content"]) == (URGENT_REPLY, {"status": "ok"})

    def reply_to(self, request):
        def replies(_):
            return [x["reply"] for x in self.messages if x.get("reply", {}).get("to") == request]

        return self.until(replies)[0]

    def request(self, action, **arguments):
        reply = self.reply_to(self.send(action, **arguments))
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def until(self, condition):
        return wait_until(lambda: condition(self._listened()))

    def until_outputs(self, **wanted):
        """As in `run_1="whole"`."""

        def agrees(state):
            outputs = state.get("outputs", {})
            states = {run.replace("-", "_"): output["state"] for run, output in outputs.items()}
            return wanted.items() <= states.items()

        self.until(agrees)

    def bytes_of(self, kind):
        return [len(json.dumps(message)) for message in self.messages if kind in message]

    def close(self):
        self._client.stop_channels()

    def _listened(self):
        while True:
            try:
                content = self._client.get_iopub_msg(timeout=0)["content"]
            except queue.Empty:
                assert "trouble" not in self.state, self.state["trouble"]
                return self.state
            if content.get("comm_id") == Channel.comm_id:
                self.messages.append(message := content["data"])
                self.state = patched(message.get("snapshot", self.state), message.get("patch", {}))
