"""MCP and ACP against programs that others wrote. install.sh fetches them."""

import asyncio
import json
import os
import socket
import sys
import unittest
from pathlib import Path

from rig import PROGRAM, ROOT, Case, until

PEERS = Path(os.environ.get("WHILST_PEERS", ROOT / "build/peers"))
TOOLS = PEERS / "node_modules/.bin"
LOOPBACK = {"NODE_OPTIONS": f"--require {Path(__file__).with_name('only_loopback.cjs').resolve()}"}
JOB = {"command": "sleep 1; echo RESULT", "run_in_background": True}
SAMPLES = {"number": 2, "integer": 2, "string": "x", "boolean": True}

TASK_SERVER = """
import asyncio, pathlib, sys
from fastmcp import FastMCP
from fastmcp_tasks import TasksExtension
server = FastMCP("tasks")
server.add_extension(TasksExtension())
@server.tool(task=True)
async def slow() -> str:
    open("runs", "a").write("x")
    while not pathlib.Path("go").exists():
        await asyncio.sleep(0.05)
    return "RESULT"
server.run("http", host="127.0.0.1", port=int(sys.argv[1]))
"""

NODE_CLIENT = """
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
const client = new Client({ name: "check", version: "1" }, { versionNegotiation: { mode: "auto" } });
await client.connect(new StdioClientTransport({ command: process.argv[2], args: ["mcp", "--yes"] }));
await client.listTools();
console.log((await client.callTool({ name: "shell", arguments: { command: "echo $((6*7))" } })).content[0].text);
await client.close();
"""


class Client(Case):
    def serve(self, start):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        start(str(port))

        def is_up():
            with socket.socket() as attempt:
                return attempt.connect_ex(("127.0.0.1", port)) == 0

        until(is_up)
        return {"url": f"http://127.0.0.1:{port}/mcp"}

    def test_the_reference_servers(self):
        program = str(TOOLS / "mcp-server-everything")
        over_http = self.serve(lambda port: self.start(program, "streamableHttp", PORT=port, **LOOPBACK))
        files = {"command": str(TOOLS / "mcp-server-filesystem"), "args": ["."]}
        calls = [
            ("mcp__e__echo", {"message": "hi"}),
            ("mcp__e__get-tiny-image", {}),
            ("call_mcp_tool", {"name": "mcp__f__list_allowed_directories"}),
            ("mcp__e__simulate-research-query", {"topic": "TOPIC"}),
            ("mcp__e__trigger-long-running-operation", {"duration": 3, "steps": 3}),
        ]
        for server in ({"command": program, "args": ["stdio"]}, over_http):
            self.configure(calls, mcpServers={"e": server, "f": files}, promote_after=2)
            model = self.play()
            self.assertEqual(model.results()[0], "Echo: hi")
            self.assertIn("data:image/png;base64,", json.dumps(model.messages))
            self.assertIn(str(self.work), model.results()[2])
            self.assertIn("1/3", model.results()[4])
            self.assertEqual([end["status"] for end in model.ends()], ["completed"] * 2)
            self.assertIn("TOPIC", "".join(end["result"]["content"] for end in model.ends()))

    def test_a_task_outlives_a_kill(self):
        server = self.serve(lambda port: self.start(sys.executable, "-c", TASK_SERVER, port))
        self.configure([("mcp__t__slow", {})], mcpServers={"t": server})
        agent = self.start(PROGRAM, "run", "--yes", "Go.")
        until(lambda: self.model.results() and (self.work / "runs").exists())
        agent.kill()
        (self.work / "go").touch()
        self.assertEqual([end["result"]["content"] for end in self.play("--continue").ends()], ["RESULT"])
        self.assertEqual((self.work / "runs").read_text(), "x")

    def test_the_conformance_suite(self):
        older = ["initialize", "tools_call", "sse-retry"]
        newer = ["tools_call", "request-metadata", "http-standard-headers", "http-custom-headers"]
        newer += ["http-invalid-tool-headers", "sep-2322-client-request-state"]
        command = f"{sys.executable} {Path(__file__).resolve()} conform"
        for name, version in [(one, "2025-11-25") for one in older] + [(one, "2026-07-28") for one in newer]:
            with self.subTest(scenario=name, version=version):
                words = ["client", "--command", command, "--scenario", name, "--spec-version", version]
                self.output(TOOLS / "conformance", *words, WHILST_PROGRAM=PROGRAM, **LOOPBACK)


def conform(url):
    """The client that the suite starts: it makes the calls that the scenario names, or else calls every tool."""
    named = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")).get("toolCalls", [])

    def plan(request):
        offered = [one["function"] for one in request["tools"] if one["function"]["name"].startswith("mcp__")]
        return [("mcp__s__" + one["name"], one["arguments"]) for one in named] or [
            (one["name"], {k: SAMPLES.get(v.get("type")) for k, v in one["parameters"]["properties"].items()})
            for one in offered
        ]

    case = Case()
    case.setUp()
    case.configure(plan, mcpServers={"s": {"url": url}})
    print(case.play().results())
    case.doCleanups()


class Server(Case):
    def test_the_python_sdk_in_both_eras(self):
        import mcp

        async def use(mode):
            server = mcp.StdioServerParameters(command=PROGRAM, args=["mcp", "--yes"], env=self.env, cwd=self.work)
            async with mcp.Client(server, mode=mode) as client:
                await client.list_tools()
                job = json.loads((await client.call_tool("shell", JOB)).content[0].text)
            async with mcp.Client(server, mode=mode) as client:
                return (await client.call_tool("wait_background_jobs", {"job_ids": [job["job_id"]]})).content[0].text

        for mode in ("auto", "legacy"):
            self.assertEqual(json.loads(asyncio.run(use(mode)))["jobs"][0]["result"]["content"], "RESULT\n")

    def test_the_typescript_sdk(self):
        (PEERS / "client.mjs").write_text(NODE_CLIENT)
        self.assertEqual(self.output("node", PEERS / "client.mjs", PROGRAM).strip(), "42")

    def test_fastmcp_gets_a_job_as_a_task(self):
        import fastmcp
        import fastmcp_tasks  # noqa: F401

        async def use():
            link = fastmcp.client.StdioTransport(PROGRAM, ["mcp", "--yes"], self.env, str(self.work), keep_alive=False)
            async with fastmcp.Client(link) as client:
                return (await client.call_tool("shell", JOB)).content[0].text

        self.assertEqual(json.loads(asyncio.run(use()))["result"]["content"], "RESULT\n")


class Editor(Case):
    def test_acpx_sees_only_what_the_schema_allows(self):
        import jsonschema

        todos = {"todos": [{"content": "Build", "status": "pending"}]}
        self.configure([("todo_write", todos), ("write_file", {"path": "a", "content": "b"}), ("shell", JOB)])
        said = self.output(TOOLS / "acpx", "--agent", f"{PROGRAM} acp", "--approve-all", "--format", "json", "exec", "Go.")
        schema = json.loads((PEERS / "node_modules/@agentclientprotocol/sdk/schema/v1/schema.json").read_text())
        kinds = {"session/update": "SessionNotification", "session/request_permission": "RequestPermissionRequest"}
        for message in map(json.loads, said.splitlines()):
            kind = "NewSessionResponse" if "sessionId" in message.get("result", {}) else kinds.get(message.get("method"))
            if kind:
                wanted = {"$defs": schema["$defs"], "$ref": f"#/$defs/{kind}"}
                jsonschema.validate(message.get("params") or message["result"], wanted)
        for words in ('"diff"', '"plan"', "request_permission", "in_progress", "RESULT\\n", "end_turn"):
            self.assertIn(words, said)


if __name__ == "__main__":
    if sys.argv[1:2] == ["conform"]:
        conform(sys.argv[2])
    else:
        unittest.main(verbosity=2)
