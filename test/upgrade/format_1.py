"""Release 0.1.0 kept jobs in the workspace. WHILST_KILLER is the library that fault_at_step.cpp makes."""

import itertools
import json
import os
import shutil
import signal
from pathlib import Path

from rig import NEW, PATIENCE, Rig, contents, until

OLD, KILLER = (str(Path(os.environ[name]).resolve()) for name in ("WHILST_0_1", "WHILST_KILLER"))
LONG_OUTPUT = "".join(f"{number}\n" for number in range(1, 100_001))


class Format1(Rig):
    """OLD leaves bg_0001 delivered, bg_0002 ended unheard, and bg_0003 and bg_0004 running."""

    def setUp(self):
        super().setUp()
        self.old_files = self.work / ".whilst"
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

    def check_ends_are_told_once(self):
        expected = [("bg_0002", "failed", "began\nunheard\n"), ("bg_0003", "failed", "began\nfollowed\n")]
        self.assertEqual(self.ends_told(), [*expected, ("bg_0004", "failed", "began\nunwanted\n")])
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

    def test_running_jobs_are_delivered_once_they_end(self):
        requests = len(self.model.requests)
        agent = self.start(NEW, "run", "--continue")
        until(lambda: len(self.model.requests) > requests)
        self.whilst(NEW, "jobs", "cancel", "bg_0004", status=1)
        self.assertIn("cannot be reached", self.stderr)
        self.end_running_jobs()
        self.finish(agent)
        self.check_ends_are_told_once()
        self.assertEqual(self.statuses(), ["completed", "failed", "failed", "failed"])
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
