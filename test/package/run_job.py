"""run_job.py PROGRAM: a scripted model on loopback has PROGRAM run a real job, and must hear of its end once."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ARGUMENTS = json.dumps({"command": "sleep 0.2; echo answer=$((6 * 7))", "run_in_background": True})
CALL = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "shell", "arguments": ARGUMENTS}}


def reply_to(messages):
    if not any(message["role"] == "tool" for message in messages):
        return {"delta": {"tool_calls": [CALL]}, "finish_reason": "tool_calls"}
    texts = [str(message.get("content")) for message in messages]
    results = sum("answer=42" in text and "completed" in text for text in texts)
    return {"delta": {"content": f"results: {results}"}, "finish_reason": "stop"}


class ScriptedModel(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        chunk = json.dumps({"choices": [{"index": 0, **reply_to(request["messages"])}]})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_):
        pass


def main(program):
    server = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as workspace:
        run = subprocess.run(
            [program, "run", "--yes", "--base-url", url, "--model", "scripted", "Run the job."],
            cwd=workspace,
            env={"PATH": os.environ["PATH"], "HOME": home},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )
        if left := os.listdir(workspace):
            sys.exit(f"{program} left {left} in the workspace")
    if run.returncode != 0 or run.stdout.strip() != "results: 1":
        sys.exit(f"{program} did not deliver its job's result once (status {run.returncode}):\n{run.stdout}{run.stderr}")


if __name__ == "__main__":
    main(sys.argv[1])
