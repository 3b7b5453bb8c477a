"""check_upgrade.py OLD NEW KILLER: NEW, a whilst program, must take over all that OLD, of format 1, stored.

KILLER is the library that kill_at_step.cpp makes. The only process that is ever signalled here is one of our children.
"""

import ctypes
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

OLD, NEW, KILLER = (str(Path(name).resolve()) for name in sys.argv[1:4])
# It only guards against hangs.
PATIENCE = 60
PR_SET_CHILD_SUBREAPER = 36
LONG_OUTPUT = "".join(f"{number}\n" for number in range(1, 100_001))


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


class Upgrade(unittest.TestCase):
    """OLD leaves bg_0001 delivered, bg_0002 ended unheard, and bg_0003 and bg_0004 running."""

    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="whilst-upgrade-"))).resolve()
        self.work = self.root / "work"
        self.old_files = self.work / ".whilst"
        self.work.mkdir()
        self.model = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel))
        self.model.script, self.model.requests = [], []
        threading.Thread(target=self.model.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(self.model.shutdown)
        self.addCleanup(self.end_all_jobs)

        (self.work / "whilst.json").write_text(json.dumps({"permissions": {"allow": ["shell(echo trusted)"]}}))
        self.whilst(OLD, "trust")
        first = [
            ("task", "create_task", {"subject": "Ship it"}),
            ("memory", "save_memory", {"name": "ports", "description": "Ports", "body": "The server uses 8080."}),
            ("long", "shell", {"command": "seq 100000"}),
            ("told", "shell", {"command": "seq 100000; echo told", "run_in_background": True}),
        ]
        self.converse(OLD, "--yes", "First.", script=[first])
        held = [self.held_job(name) for name in ("unheard", "followed", "unwanted")]
        self.converse(OLD, "--yes", "--detach", "Second.", script=[held])
        (self.state,) = (self.root / "state/whilst").iterdir()
        self.let_end("unheard")
        until(lambda: list(self.state.glob("ends/*.json")))
        until(lambda: sum(log.read_text().startswith("began") for log in self.old_files.glob("logs/*")) == 3)
        self.before = {job["handle"]: job for job in self.jobs(OLD)}

    def held_job(self, name):
        """It ends when its file goes, so none can outlast the test's folder."""
        hold = self.root / f"{name}.hold"
        hold.touch()
        wait = f"while [ -e '{hold}' ]; do sleep 0.02; done"
        command = f"echo {name} >>'{self.root}/runs'; echo began; {wait}; echo {name}; exit 7"
        return name, "shell", {"command": command, "run_in_background": True}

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

    def check_ends_are_told_once(self, last=("failed", "began\nunwanted\n")):
        expected = [("bg_0002", "failed", "began\nunheard\n"), ("bg_0003", "failed", "began\nfollowed\n")]
        self.assertEqual(self.ends_told(), [*expected, ("bg_0004", *last)])
        requests = len(self.model.requests)
        self.whilst(NEW, "run", "--continue")
        self.assertEqual(len(self.model.requests), requests)
        self.assertEqual(sorted((self.root / "runs").read_text().split()), ["followed", "unheard", "unwanted"])

    def end_running_jobs(self):
        self.let_end("followed")
        self.let_end("unwanted")

    def check_nothing_is_left(self):
        self.assertEqual(os.listdir(self.work), ["whilst.json"])
        self.assertFalse((self.state / "ends").exists())

    def test_everything_is_seen(self):
        for job in self.jobs():
            old = self.before.pop(job["handle"])
            self.assertEqual(job, job | old | {"format": 2, "output_file": str(self.state / f"logs/{old['id']}.log")})
        self.assertEqual((self.before, self.stderr), ({}, ""))
        self.assertEqual(self.whilst(NEW, "jobs", "logs", "bg_0001"), LONG_OUTPUT + "told\n")
        self.assertEqual(self.whilst(NEW, "jobs", "logs", "bg_0003"), "began\n")
        self.assertIn(LONG_OUTPUT.encode(), contents(self.state / "logs").values())

        conversations = json.loads(self.whilst(NEW, "conversations", "--json"))
        self.assertEqual([one["first_prompt"] for one in conversations], ["Second.", "First."])
        calls = [
            ("tasks", "list_tasks", {}),
            ("read", "read_memory", {"name": "ports"}),
            ("query", "query_background_job", {"job_id": "bg_0001"}),
            ("allowed", "shell", {"command": "echo trusted", "run_in_background": True}),
        ]
        results = self.converse(NEW, "--conversation", conversations[1]["id"], "More.", script=[calls])
        self.assertIn("Ship it", results["tasks"])
        self.assertIn("8080", results["read"])
        self.assertEqual(json.loads(results["query"])["status"], "completed")
        self.assertEqual(json.loads(results["allowed"])["handle"], "bg_0005")
        self.assertEqual([end[0] for end in self.ends_told()], ["bg_0001", "bg_0005"])

    def test_running_jobs_are_followed_and_cancelled(self):
        requests = len(self.model.requests)
        agent = self.start(NEW, "run", "--continue")
        until(lambda: len(self.model.requests) > requests)
        self.whilst(NEW, "jobs", "cancel", "bg_0004")
        self.let_end("followed")
        self.finish(agent)
        self.check_ends_are_told_once(last=("cancelled", "began\n"))
        self.assertEqual(self.statuses(), ["completed", "failed", "failed", "cancelled"])
        self.assertEqual(self.whilst(NEW, "jobs", "logs", "bg_0003"), "began\nfollowed\n")
        self.check_nothing_is_left()

    def test_jobs_that_end_after_the_import_with_no_agent(self):
        self.assertEqual(self.statuses(), ["completed", "failed", "running", "running"])
        self.end_all_jobs()
        self.whilst(NEW, "run", "--continue")
        self.check_ends_are_told_once()
        self.check_nothing_is_left()

    def test_jobs_whose_files_were_cleaned_away(self):
        shutil.rmtree(self.old_files)
        requests = len(self.model.requests)
        agent = self.start(NEW, "run", "--continue")
        until(lambda: len(self.model.requests) > requests)
        self.end_running_jobs()
        self.finish(agent)
        self.check_ends_are_told_once()
        self.check_nothing_is_left()

    def test_a_workspace_that_is_renamed_after_the_import(self):
        self.jobs()
        self.work = self.work.rename(self.root / "renamed")
        self.end_running_jobs()
        self.whilst(NEW, "run", "--continue")
        self.check_ends_are_told_once()
        self.check_nothing_is_left()

    def test_a_copy_cannot_reach_the_original_jobs(self):
        original, self.work = self.work, Path(shutil.copytree(self.work, self.root / "copy"))
        self.assertEqual(self.jobs(), [])
        self.assertEqual(contents(self.work), contents(original))

        # OLD took a copy's records for its own, so one in which it was used has them imported.
        self.work = Path(shutil.copytree(original, self.root / "used"))
        self.converse(OLD, "Hello.")
        self.assertNotIn("running", self.statuses())
        self.whilst(NEW, "jobs", "cancel", "bg_0003", status=1)
        self.work = original
        self.assertEqual(self.statuses(), ["completed", "failed", "running", "running"])

    def test_a_kill_at_any_step_loses_nothing(self):
        # Links keep the files that the running keepers hold. An import changes none of them in place.
        home = self.state.parent
        shutil.copytree(self.old_files, self.root / "saved-files", copy_function=os.link)
        shutil.copytree(home, self.root / "saved-home")
        expected = (self.jobs(), contents(self.state / "logs"), contents(self.old_files))
        for step in itertools.count(1):
            shutil.rmtree(self.old_files)
            shutil.rmtree(home)
            shutil.copytree(self.root / "saved-files", self.old_files, copy_function=os.link)
            shutil.copytree(self.root / "saved-home", home)
            doomed = self.start(NEW, "jobs", "list", LD_PRELOAD=KILLER, WHILST_KILL_AT_STEP=str(step))
            doomed.communicate(timeout=PATIENCE)
            if doomed.returncode != -signal.SIGKILL:
                break
            found = (self.jobs(), contents(self.state / "logs"), contents(self.old_files))
            self.assertTrue(found == expected and not self.stderr, f"after a kill at step {step}: {self.stderr}")
        self.assertEqual(doomed.returncode, 0)
        self.assertGreater(step, 40)

        # These kills add up, among the last jobs' imports and the delivery of their ends.
        self.end_all_jobs()
        for step in itertools.count(1):
            doomed = self.start(NEW, "run", "--continue", LD_PRELOAD=KILLER, WHILST_KILL_AT_STEP=str(step))
            doomed.communicate(timeout=PATIENCE)
            if doomed.returncode != -signal.SIGKILL:
                break
        self.assertEqual(doomed.returncode, 0)
        self.check_ends_are_told_once()
        self.check_nothing_is_left()


if __name__ == "__main__":
    # Launchers that outlive their agents become our children, so that their keepers' exits can be waited for.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    unittest.main(argv=[sys.argv[0], *sys.argv[4:]])
