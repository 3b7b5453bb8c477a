"""Jobs on a real Slurm cluster of one node, whose daemons run as the caller and listen on loopback."""

import contextlib
import ctypes
import getpass
import json
import os
import random
import select
import socket
import struct
import subprocess
import sys
import time
import unittest
from pathlib import Path

from rig import KEY, PROGRAM, Case, until

GATE = "until [ -e go ]; do sleep 0.05; done"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def far(command, **more):
    return "shell", {"command": command, "on": "farm", **more}


class StalledFolders:
    """Whoever opens a file in one of these folders waits in the kernel until this is closed. It needs root."""

    def __init__(self, *folders):
        libc = ctypes.CDLL(None)
        close_on_exec, content_class, add_mark, open_permission, on_child = 0x1, 0x4, 0x1, 0x10000, 0x8000000
        self.watcher = libc.fanotify_init(close_on_exec | content_class, os.O_RDONLY | os.O_CLOEXEC)
        events = ctypes.c_uint64(open_permission | on_child)
        if any(libc.fanotify_mark(self.watcher, add_mark, events, -1, bytes(folder)) for folder in folders):
            raise unittest.SkipTest("stalling a folder needs root, and a kernel with fanotify's permission events")
        self.processes = set()

    def waiting(self):
        while select.select([self.watcher], [], [], 0)[0]:
            *_, file, process = struct.unpack("IBBHQii", os.read(self.watcher, 24))
            os.close(file)
            self.processes.add(process)
        return self.processes

    def close(self):
        os.close(self.watcher)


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
        # Slurm's step would try for ever to report its end, and so outlive the test.
        self.start("slurmctld", "-D")
        until(lambda: not self.output("squeue", "--noheader"))

    def test_the_command_hears_slurms_warning_and_has_slurms_grace(self):
        traps = "trap 'touch warned' USR1; trap 'trap \"\" TERM; sleep 3; echo saved; exit' TERM"
        self.plan(far(f"{traps}; echo >>runs; {GATE}"))
        agent = self.begin()
        self.output("scancel", "--batch", "--signal=USR1", f"--user={getpass.getuser()}")
        until((self.work / "warned").exists)
        self.output("scancel", f"--user={getpass.getuser()}")
        self.assertEqual(agent.wait(60), 0)
        self.assertEqual([(e["status"], "saved" in e["result"]["content"]) for e in self.model.ends()], [("cancelled", True)])

    def test_a_shared_disk_that_stalls_does_not_stall_the_agent(self):
        near = {"command": f"until [ -e stalled ]; do sleep 0.05; done; echo HEARD; {GATE}", "notify_on": ["HEARD"]}
        self.plan(far(f"echo >>runs; {GATE}"), ("shell", near | {"run_in_background": True}))
        agent = self.begin()
        until(lambda: len(self.model.results()) == 2)
        cluster = next(self.root.rglob("*.batch")).parent
        with contextlib.closing(StalledFolders(cluster)) as disk:
            readers = until(lambda: [one for one in disk.waiting() if b"node" not in Path(f"/proc/{one}/cmdline").read_bytes()])
            self.assertNotIn(agent.pid, readers)
            (self.work / "stalled").touch()
            until(lambda: any(event.get("line") == "HEARD" for event in self.model.events()))
        (self.work / "go").touch()
        self.assertEqual(agent.wait(60), 0)
        self.assertEqual([end["status"] for end in self.model.ends()], ["completed"] * 2)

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


class Upgrade(Cluster):
    """Only on request: `WHILST_OLD_PROGRAM=... ./dev check-cluster Upgrade.take_over`, with an earlier release's program."""

    def take_over(self):
        self.plan(
            ("shell", {"command": GATE, "name": "d", "run_in_background": True}),
            far(f"echo >>runs; {GATE}; echo READY; sleep 2; exit 7", name="a", notify_on=["READY"]),
            far("echo so far; touch second; sleep 300", name="b"),
            far("echo later", name="c", after=["d"]),
            far("touch never", name="e", after=["d"]),
            far("touch never", name="f", after=["a"]),
            ("shell", {"command": "echo near; sleep 300", "name": "g", "run_in_background": True}),
        )
        agent = self.start(os.environ["WHILST_OLD_PROGRAM"], "run", "--yes", "Go.")
        until(lambda: len(self.model.results()) == 7 and (self.work / "runs").exists() and (self.work / "second").exists())
        agent.kill()
        agent.wait()
        self.assertIn("on farm at n1", self.output(PROGRAM, "jobs"))
        self.assertEqual([self.output(PROGRAM, "jobs", "logs", name) for name in "bg"], ["so far\n", "near\n"])
        agent = self.start(PROGRAM, "run", "--yes", "--continue")
        for name in "beg":
            self.output(PROGRAM, "jobs", "cancel", name)
        (self.work / "go").touch()
        self.assertEqual(agent.wait(120), 0)
        ends = [end["status"] for end in sorted(self.model.ends(), key=lambda end: end["handle"])]
        self.assertEqual(ends, ["completed", "failed", "cancelled", "completed", "cancelled", "skipped", "cancelled"])
        self.assertIn("READY", [event.get("line") for event in self.model.events()])
        self.assertEqual(((self.work / "runs").read_text(), (self.work / "never").exists()), ("\n", False))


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
