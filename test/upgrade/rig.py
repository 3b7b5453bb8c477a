"""Runs two whilst programs in one scratch workspace. The only process that is ever signalled is one of our children."""

import json
import os
import subprocess
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

NEW = str(Path(os.environ["WHILST_PROGRAM"]).resolve())
# It only guards against hangs.
PATIENCE = 60


class ScriptedModel(BaseHTTPRequestHandler):
    """Makes the calls in the server's `script`, a list for each reply, and then says that it is done."""

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"])
        reply = {"delta": {"content": "done"}, "finish_reason": "stop"}
        if self.server.script:
            calls = [
                {"index": index, "id": name, "function": {"name": tool, "arguments": json.dumps(arguments)}}
                for index, (name, tool, arguments) in enumerate(self.server.script.pop(0))
            ]
            reply = {"delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [reply]})}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_):
        pass


def until(holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, "the awaited condition never held"
        time.sleep(0.01)


def has_no_children():
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return True
    return False


def contents(folder):
    return {str(name.relative_to(folder)): name.read_bytes() for name in folder.rglob("*") if name.is_file()}


class Rig(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="whilst-upgrade-"))).resolve()
        self.work = self.root / "work"
        self.work.mkdir()
        self.model = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel))
        self.model.script, self.model.requests = [], []
        threading.Thread(target=self.model.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.model.shutdown)
        self.addCleanup(self.end_all_jobs)

    def held_job(self, name, /, status=7, **more):
        """It ends when its file goes, so none can outlast the test's folder."""
        hold = self.root / f"{name}.hold"
        hold.touch()
        wait = f"while [ -e '{hold}' ]; do sleep 0.02; done"
        command = f"echo {name} >>'{self.root}/runs'; echo began; {wait}; echo {name}; exit {status}"
        return name, "shell", {"command": command, "run_in_background": True} | more

    def let_end(self, name):
        (self.root / f"{name}.hold").unlink()

    def end_all_jobs(self):
        for hold in self.root.glob("*.hold"):
            hold.unlink()
        until(has_no_children)

    def start(self, program, *arguments, **variables):
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root),
            "XDG_STATE_HOME": str(self.root / "state"),
            "OPENAI_BASE_URL": f"http://127.0.0.1:{self.model.server_port}/v1",
            "OPENAI_MODEL": "scripted",
        }
        environment.update(variables)
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        child = subprocess.Popen([program, *arguments], cwd=self.work, env=environment, text=True, **streams)
        self.addCleanup(child.kill)
        return child

    def finish(self, child, status=0):
        out, self.stderr = child.communicate(timeout=PATIENCE)
        self.assertEqual(child.returncode, status, self.stderr)
        return out

    def whilst(self, program, *arguments, status=0):
        return self.finish(self.start(program, *arguments), status)

    def converse(self, program, *arguments, script=()):
        """Gives the results in the last request, by call."""
        self.model.script[:] = script
        self.whilst(program, "run", *arguments)
        return {one["tool_call_id"]: one["content"] for one in self.model.requests[-1] if one["role"] == "tool"}

    def jobs(self, program=NEW):
        return json.loads(self.whilst(program, "jobs", "list", "--json"))

    def statuses(self):
        return [job["status"] for job in self.jobs()]

    def ends_told(self):
        lines = "\n".join(one["content"] for one in self.model.requests[-1] if one["role"] == "user").splitlines()
        events = [json.loads(line)["runtime_event"] for line in lines if line.startswith('{"runtime_event"')]
        ends = [event for event in events if event["kind"] == "background_job"]
        return sorted((end["handle"], end["status"], end["result"]["content"]) for end in ends)
