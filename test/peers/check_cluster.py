"""Jobs on a real Slurm cluster of one node, whose daemons run as the caller and listen on loopback."""

import getpass
import json
import os
import random
import socket
import subprocess
import sys
import time
import unittest

from rig import KEY, PROGRAM, Case, until

GATE = "until [ -e go ]; do sleep 0.05; done"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def far(command, **more):
    return "shell", {"command": command, "on": "farm", **more}


class Cluster(Case):
    def setUp(self):
        super().setUp()
        # Slurm listens on every address or on that of the host's name.
        address = socket.gethostbyname(socket.gethostname())
        if not address.startswith("127."):
            self.skipTest("the host's name must stand for a loopback address")
        here, host, user = self.root, socket.gethostname().split(".")[0], getpass.getuser()
        lines = f"""ClusterName=test SlurmctldHost={host}({address}) SlurmctldPort={free_port()} SlurmdPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny SlurmUser={user} SlurmdUser={user}
            AuthInfo=socket={here}/munge StateSaveLocation={here}/saved SlurmdSpoolDir={here}/spool
            SlurmctldPidFile={here}/controller.pid SlurmdPidFile={here}/node.pid MailProg=/bin/true MpiDefault=none
            ProctrackType=proctrack/linuxproc SelectType=select/cons_tres SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides ReturnToService=2 KillWait=5 MessageTimeout=5
            SchedulerParameters=batch_sched_delay=0,sched_min_interval=0""".split()
        lines.append(f"NodeName=n1 NodeHostname={host} NodeAddr={address} CPUs=8")
        lines.append("PartitionName=main Nodes=n1 Default=YES State=UP")
        (here / "slurm.conf").write_text("\n".join(lines) + "\n")
        (here / "key").touch(0o600)
        (here / "key").write_bytes(os.urandom(64))
        self.env |= {"SLURM_CONF": str(here / "slurm.conf"), "PATH": self.env["PATH"] + ":/usr/sbin"}
        files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
        self.start("munged", "--foreground", "--force", *(f"--{flag}={here / name}" for flag, name in files.items()))
        until((here / "munge").exists)
        self.controller = self.start("slurmctld", "-D")
        self.start("slurmd", "-D", "-N", "n1")
        until(lambda: subprocess.run(["sinfo", "-ho%t"], env=self.env, capture_output=True).stdout == b"idle\n")
        self.addCleanup((self.work / "go").touch)

    def plan(self, *calls):
        wrong = {"type": "slurm", "args": ["--partition=nowhere; touch injected"]}
        self.configure(calls, executors={"farm": {"type": "slurm"}, "wrong": wrong})

    def begin(self):
        agent = self.start(PROGRAM, "run", "--yes", "Go.")
        until((self.work / "runs").exists)
        return agent

    def test_a_mixed_graph_moves_with_no_agent_and_no_key(self):
        self.plan(
            far(f"echo >>runs; {GATE}; env; cat secret", name="a"),
            ("shell", {"command": "true", "name": "b", "after": ["a"]}),
            far("touch last; exit 7", name="c", after=["b"]),
            far("touch never", after=["c"]),
        )
        (self.work / "secret").write_text(KEY)
        agent = self.begin()
        until(lambda: len(self.model.results()) == 4)
        agent.kill()
        self.assertIn("on farm at n1", self.output(PROGRAM, "jobs"))
        (self.work / "go").touch()
        until((self.work / "last").exists)
        ends = sorted(self.play("--continue").ends(), key=lambda end: end["handle"])
        self.assertEqual([end["status"] for end in ends], ["completed", "completed", "failed", "skipped"])
        log = self.output(PROGRAM, "jobs", "logs", "a")
        self.assertEqual(("SLURM_JOB_ID" in log, "OPENAI_API_KEY" in log, KEY in log), (True, False, False))
        self.assertFalse((self.work / "never").exists())

    def test_refusals_deadlines_and_notices_reach_the_model(self):
        self.plan(far("true", on="wrong"), far("echo READY; sleep 60", timeout_s=2, notify_on=["READY"]))
        model = self.play()
        self.assertIn("invalid partition", model.results()[0].lower())
        self.assertEqual([e.get("line") or e["status"] for e in model.events()], ["READY", "timed_out"])
        self.assertFalse((self.work / "injected").exists())

    def test_a_duplicate_does_not_run_and_an_outside_scancel_is_told(self):
        self.plan(far(f"echo >>runs; {GATE}"))
        agent = self.begin()
        self.output("sbatch", "--wait", "--output=/dev/null", str(next(self.root.rglob("*.batch"))))
        self.output("scancel", f"--user={getpass.getuser()}")
        self.assertEqual(agent.wait(60), 0)
        self.assertEqual([end["status"] for end in self.model.ends()], ["cancelled"])
        self.assertEqual((self.work / "runs").read_text(), "\n")

    def test_a_dead_controller_ends_nothing(self):
        self.plan(far(f"echo >>runs; {GATE}; echo RESULT"))
        self.begin().kill()
        self.controller.kill()
        self.assertIn("running", self.output(PROGRAM, "jobs"))
        (self.work / "go").touch()
        self.assertEqual([end["result"]["content"] for end in self.play("--continue").ends()], ["RESULT\n"])
        self.start("slurmctld", "-D")

    def test_kills_never_run_a_job_twice_or_lose_its_end(self):
        chance = random.Random(19)
        for number in range(int(os.environ.get("WHILST_KILLS", "5"))):
            self.work = self.root / f"work{number}"
            self.work.mkdir()
            self.plan(far("echo >>a", name="a"), far("echo >>b"), far("echo >>c", after=["a"]))
            agent = self.start(PROGRAM, "run", "--yes", "Go.")
            until(lambda: self.model.messages)
            time.sleep(chance.random() ** 3 * 0.6)
            agent.kill()
            agent.wait()
            told = {end["job_id"]: end["status"] for end in self.play("--continue", "Go on.").ends()}
            self.assertEqual(len(told), len(self.model.ends()))
            records = json.loads(self.output(PROGRAM, "jobs", "list", "--json"))
            self.assertEqual({one["id"]: one["status"] for one in records}, told)
            runs = "".join(file.read_text() for file in self.work.iterdir())
            self.assertEqual(len(runs), list(told.values()).count("completed"))


class Speed(Cluster):
    """Only on request: `./dev check-cluster Speed.measure`."""

    def measure(self):
        count = 200
        began = time.monotonic()
        for number in range(count):
            self.output("sbatch", "--output=/dev/null", f"--wrap=touch plain{number}")
        until(lambda: len(list(self.work.glob("plain*"))) == count, 600)
        plain = time.monotonic() - began
        self.plan(*[far("date +%s.%N >last", wake="failure")] * count)
        began = time.monotonic()
        self.assertEqual([end["status"] for end in self.play().ends()], ["completed"] * count)
        ratio, delay = (time.monotonic() - began) / plain, time.time() - float((self.work / "last").read_text())
        print(f"{ratio:.2f} times plain sbatch's {plain:.1f} s; the last end took {delay:.2f} s", file=sys.stderr)


if __name__ == "__main__":
    unittest.main(defaultTest="Cluster", verbosity=2)
