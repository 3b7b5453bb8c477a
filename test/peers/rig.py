"""The real program in a scratch workspace, with a scripted model on loopback."""

import json
import os
import subprocess
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = os.environ.get("WHILST_PROGRAM", str(ROOT / "build/whilst"))
KEY = "sk-test-0123456789abcdef"


def until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := holds()):
        assert time.monotonic() < deadline, "the wait was in vain"
        time.sleep(0.02)
    return value


class Model(ThreadingHTTPServer):
    """Makes the calls that `plan` gives for a conversation's first request, as (name, arguments), and then stops."""

    def __init__(self, plan):
        super().__init__(("127.0.0.1", 0), Reply)
        self.plan, self.messages = plan, []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """A killed agent breaks its connection."""

    def results(self):
        return [m["content"] for m in self.messages if m["role"] == "tool"]

    def events(self):
        texts = [m["content"] for m in self.messages if m["role"] == "user" and isinstance(m["content"], str)]
        lines = [line for text in texts for line in text.splitlines() if line.startswith('{"runtime_event"')]
        return [json.loads(line)["runtime_event"] for line in lines]

    def ends(self):
        return [event for event in self.events() if event["kind"] == "background_job"]


class Reply(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.messages = request["messages"]
        is_first = all(m["role"] != "assistant" for m in request["messages"])
        calls = [
            {"index": i, "id": f"c{i}", "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
            for i, (name, given) in enumerate(self.server.plan(request) if is_first else [])
        ]
        choice = {"index": 0, "finish_reason": "stop", "delta": {"tool_calls": calls} if calls else {"content": "Done."}}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())


class Case(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))).resolve()
        self.work = self.root / "work"
        self.work.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(self.root), "FASTMCP_CHECK_FOR_UPDATES": "off"}

    def configure(self, plan, **settings):
        self.model = Model(plan if callable(plan) else lambda _: plan)
        self.addCleanup(self.model.server_close)
        address = f"http://127.0.0.1:{self.model.server_port}/v1"
        self.env |= {"OPENAI_BASE_URL": address, "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "scripted"}
        (self.root / ".config/whilst").mkdir(parents=True, exist_ok=True)
        (self.root / ".config/whilst/settings.json").write_text(json.dumps(settings))

    def start(self, *words, **more):
        log = self.enterContext((self.root / "log").open("a"))
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        child = subprocess.Popen(words, cwd=self.work, env=self.env | more, **streams)
        self.addCleanup(child.wait)
        self.addCleanup(child.terminate)
        return child

    def play(self, *words):
        status = self.start(PROGRAM, "run", "--yes", *(words or ["Go."])).wait(240)
        self.assertEqual(status, 0, (self.root / "log").read_text())
        return self.model

    def output(self, *words, **more):
        done = subprocess.run(words, cwd=self.work, env=self.env | more, capture_output=True, text=True, timeout=240)
        self.assertEqual(done.returncode, 0, done.stdout[-3000:] + done.stderr[-3000:])
        return done.stdout
