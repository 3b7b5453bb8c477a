"""Release 0.2.0 leaves keepers that still run, queue and start jobs whilst the new program is in use."""

import base64
import json
import os
import subprocess
from pathlib import Path

from rig import NEW, Rig, until

OLD = str(Path(os.environ["WHILST_0_2"]).resolve())
PICTURE = base64.b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==")


class LiveJobs(Rig):
    """OLD leaves bg_0001 running, bg_0002 and bg_0003 queued behind it, and bg_0004 waiting for its slot."""

    def setUp(self):
        super().setUp()
        calls = [
            self.held_job("build", name="build", status=0),
            self.held_job("test", name="test", after=["build"], status=0),
            self.held_job("unwanted", name="unwanted", after=["build"]),
            self.held_job("extra"),
        ]
        self.converse(OLD, "--yes", "--detach", "--max-jobs", "1", "Go.", script=[calls])
        until(lambda: self.whilst(OLD, "jobs", "logs", "bg_0001") == "began\n")

    def ran(self):
        return sorted((self.root / "runs").read_text().split())

    def test_they_are_seen_followed_cancelled_and_delivered_once(self):
        for old, new in zip(self.jobs(OLD), self.jobs(), strict=True):
            self.assertEqual(new, new | old)
        self.assertEqual(self.statuses(), ["running", "queued", "queued", "queued"])
        self.assertEqual(self.whilst(NEW, "jobs", "logs", "build"), "began\n")
        self.whilst(NEW, "jobs", "cancel", "unwanted")

        # A new job waits for an old one, and for a slot that the old keepers hold.
        requests = len(self.model.requests)
        self.model.script[:] = [[self.held_job("deploy", after=["test"], status=0)]]
        agent = self.start(NEW, "run", "--continue", "--yes", "--max-jobs", "1")
        until(lambda: len(self.model.requests) >= requests + 2)
        self.assertEqual(self.ran(), ["build"])
        for name in ("build", "test", "extra", "deploy"):
            self.let_end(name)
        self.finish(agent)
        told = [(handle, status) for handle, status, _ in self.ends_told()]
        statuses = ["completed", "completed", "cancelled", "failed", "completed"]
        self.assertEqual(told, [(f"bg_000{number}", status) for number, status in enumerate(statuses, 1)])
        self.assertEqual(self.ran(), ["build", "deploy", "extra", "test"])
        requests = len(self.model.requests)
        self.whilst(NEW, "run", "--continue")
        self.assertEqual(len(self.model.requests), requests)

    def test_a_running_one_is_cancelled_and_those_behind_it_are_skipped(self):
        self.whilst(NEW, "jobs", "cancel", "build")
        self.let_end("extra")
        self.whilst(NEW, "run", "--continue")
        self.assertEqual([end[1] for end in self.ends_told()], ["cancelled", "skipped", "skipped", "failed"])


class PausedSubagent(Rig):
    def test_it_goes_on_and_an_old_keeper_reads_the_record_that_the_new_program_wrote(self):
        calls = [
            self.held_job("build", name="build", status=0),
            ("review", "task", {"description": "Review it.", "name": "review", "after": ["build"]}),
            self.held_job("deploy", after=["review"], status=0),
        ]
        self.converse(OLD, "--yes", "--detach", "Go.", script=[calls])
        self.let_end("build")
        self.let_end("deploy")
        until(lambda: self.statuses() == ["completed", "queued", "queued"])
        self.whilst(NEW, "run", "--continue", "--yes")
        self.assertEqual([end[1] for end in self.ends_told()], ["completed"] * 3)


class StoredState(Rig):
    def test_all_of_it_opens(self):
        subprocess.run(["git", "init", "-q"], cwd=self.work, check=True)
        (self.work / "shot.png").write_bytes(PICTURE)
        (self.work / "notes").write_text("old\n")
        (self.work / "whilst.json").write_text(json.dumps({"permissions": {"deny": ["shell(echo denied)"]}}))
        self.whilst(OLD, "trust")
        first = [
            ("task", "create_task", {"subject": "Ship it"}),
            ("memory", "save_memory", {"name": "ports", "description": "Ports", "body": "The server uses 8080."}),
            ("shot", "read_file", {"path": "shot.png"}),
            ("read", "read_file", {"path": "notes"}),
            ("made", "write_file", {"path": "made", "content": "x"}),
            ("job", "shell", {"command": "echo built", "name": "build"}),
        ]
        self.converse(OLD, "--mode", "auto", "First.", script=[first])
        before = self.model.requests[-1]
        self.whilst(OLD, "jobs", "run", "--name", "lint", "--", "echo clean")
        self.whilst(NEW, "jobs", "wait", "lint")
        self.assertEqual(self.whilst(NEW, "conversations", "--json"), self.whilst(OLD, "conversations", "--json"))

        self.whilst(NEW, "undo", "--yes")
        self.assertFalse((self.work / "made").exists())
        calls = [
            ("tasks", "list_tasks", {}),
            ("recalled", "read_memory", {"name": "ports"}),
            ("query", "query_background_job", {"job_id": "build"}),
            # This needs the conversation's mode, and its note that the file was read.
            ("write", "write_file", {"path": "notes", "content": "new\n"}),
        ]
        results = self.converse(NEW, "--continue", "More.", script=[calls])
        self.assertEqual(self.model.requests[-1][: len(before)], before)
        self.assertIn("Ship it", results["tasks"])
        self.assertIn("8080", results["recalled"])
        self.assertEqual(json.loads(results["query"])["result"]["content"], "built\n")
        self.assertEqual((self.work / "notes").read_text(), "new\n", results["write"])

        self.whilst(NEW, "jobs", "prune", "--all")
        self.assertEqual([one.read_bytes() for one in self.root.glob("state/whilst/*/pictures/*")], [PICTURE])


class Checkpoints(Rig):
    """OLD saved one turn for the whole workspace, in a git repository of its own."""

    def setUp(self):
        super().setUp()
        self.bash("git init -q; mkdir lib; echo f >lib/f; echo key >key; chmod 600 key; echo run >run; chmod 755 run")
        self.bash("echo local.db >.gitignore; echo secret >local.db; echo kept >kept; ln -s kept link")
        self.before = self.look()

    def bash(self, script):
        return subprocess.run(["bash", "-ec", script], cwd=self.work, check=True, capture_output=True).stdout

    def look(self):
        return self.bash("find . -name .git -prune -o -name local.db -o -printf '%p %m %l\\n' -type f -exec cat {} + | sort")

    def turn(self, program, command, *options):
        self.converse(program, "--mode", "auto", *options, "Go.", script=[[("s", "shell", {"command": command})]])

    def test_its_turn_is_undone_and_that_is_undone_too(self):
        self.turn(OLD, "rm -r lib key link local.db; echo more >>run; mkdir -p new/in; touch new/in/x; echo y >kept")
        after = self.look()
        self.whilst(NEW, "undo")
        self.assertEqual(self.look(), self.before, self.stderr)
        self.assertIn("unsaved local.db", self.stderr)
        self.whilst(NEW, "undo")
        self.assertEqual(self.look(), after)
        self.whilst(NEW, "jobs", "prune")
        self.assertEqual(list(self.root.glob("state/whilst/*/checkpoints")), [])

    def test_its_turn_is_a_step_of_its_own_conversation(self):
        self.turn(OLD, "rm -r lib")
        first = json.loads(self.whilst(NEW, "conversations", "--json"))[0]["id"]
        self.converse(OLD, "Only talk.")
        self.turn(NEW, "touch later", "--conversation", first)
        self.whilst(NEW, "undo", "--conversation", first, "--steps", "2")
        self.assertEqual(self.look(), self.before, self.stderr)

    def test_its_undo_can_be_taken_back(self):
        self.turn(OLD, "rm -r lib; touch made")
        after = self.look()
        self.whilst(OLD, "undo", "--yes")
        self.whilst(NEW, "undo")
        self.assertEqual(self.look(), after, self.stderr)

    def test_a_turn_that_was_killed_is_undone_with_a_yes(self):
        self.model.script[:] = [[("s", "shell", {"command": "rm -r lib; touch made; sleep 60"})]]
        doomed = self.start(OLD, "run", "--mode", "auto", "Go.")
        until((self.work / "made").exists)
        doomed.kill()
        doomed.communicate()
        self.whilst(NEW, "undo", status=1)
        self.whilst(NEW, "undo", "--yes")
        self.assertEqual(self.look(), self.before, self.stderr)

    def test_in_a_folder_of_the_repository(self):
        whole, self.work = self.work, self.work / "lib"
        self.turn(OLD, "rm f; touch made")
        self.whilst(NEW, "undo")
        self.work = whole
        self.assertEqual(self.look(), self.before, self.stderr)
