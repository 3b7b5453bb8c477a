#include "test/apps/cli/second_terminal.hpp"
#include "test/tools/mcp/scripted_mcp.hpp"

#include <sys/resource.h>

namespace whilst::test {
namespace {

/// A connection to `whilst mcp`, which reads what is typed on its terminal.
struct mcp_connection : program {
    mcp_connection(second_terminal& place, std::vector<std::string> flags) : events(place.events) {
        environment["HOME"] = place.home.path();
        stdin_from = wiring::terminal;
        flags.insert(flags.begin(), {"mcp", "-C", place.workspace.path()});
        start(std::move(flags));
    }

    void send(const json::value& message) { type(json::serialize(message) + '\n'); }

    int begin(std::string_view method, json::object params) {
        if (!meta.empty()) params["_meta"] = meta;
        send({{"jsonrpc", "2.0"}, {"id", ++last_id}, {"method", method}, {"params", params}});
        return last_id;
    }

    /// Null until it has come.
    json::value answer_to(int id) {
        screen();
        std::istringstream lines(out());
        for (std::string line; std::getline(lines, line) && !lines.eof();) {
            if (json::value message = json::parse(line); field(message, "id") == id) return message;
        }
        return nullptr;
    }

    /// Gives the result, or the error's code.
    json::value finish(int id) {
        events.until([&] { return !answer_to(id).is_null(); });
        const json::value answer = answer_to(id);
        return answer.as_object().contains("error") ? answer.at("error").at("code") : answer.at("result");
    }

    json::value ask(std::string_view method, json::object params = {}) {
        return finish(begin(method, std::move(params)));
    }

    std::string use(std::string_view tool, const json::object& arguments = {}) {
        return text_of(ask("tools/call", {{"name", tool}, {"arguments", arguments}}));
    }

    /// Runs a job with a name to its end.
    void run_named(std::string_view name, std::string_view command) {
        use("shell", {{"command", command}, {"name", name}});
        use("wait_background_jobs", {{"job_ids", json::array(1, json::value(name))}});
    }

    void be_modern(bool takes_tasks) {
        meta[mcp_version_key] = modern_mcp;
        json::object& offered = meta[mcp_capabilities_key].emplace_object();
        if (takes_tasks) offered["extensions"].emplace_object()[mcp_tasks_extension].emplace_object();
    }

    void hang_up() {
        type("\x04");
        events.until([this] { return has_exited(); });
        CHECK(status() == 0);
    }

    static std::string text_of(const json::value& result) {
        return result.at("content").at(0).at("text").as_string().c_str();
    }

    loop& events;
    json::object meta;
    int last_id = 0;
};

struct served_tools : second_terminal {
    mcp_connection& connect(std::vector<std::string> flags = {"--yes"}) {
        return connections.emplace_back(*this, std::move(flags));
    }

    void set(const json::object& settings) { home.write(".config/whilst/settings.json", json::serialize(settings)); }

    void set_hook(std::string_view event, std::string_view command) {
        json::object settings;
        json::object& group =
            settings["hooks"].emplace_object()[event].emplace_array().emplace_back(json::object()).as_object();
        group["hooks"].emplace_array().push_back({{"type", "command"}, {"command", command}});
        set(settings);
    }

    std::list<mcp_connection> connections;
};

json::object background(std::string_view command) {
    return {{"name", "shell"}, {"arguments", {{"command", command}, {"run_in_background", true}}}};
}

TEST_CASE_FIXTURE(served_tools, "whilst mcp agrees on a legacy revision, or is discovered") {
    mcp_connection& client = connect();
    const json::value found = client.ask("server/discover");
    CHECK(found.at("supportedVersions").at(0) == modern_mcp);
    CHECK(found.at("capabilities").at("extensions").at(mcp_tasks_extension).is_object());
    CHECK(found.at("resultType") == "complete");
    CHECK(found.at("cacheScope") == "private");
    const json::value old = client.ask("initialize", {{"protocolVersion", "2025-06-18"}});
    CHECK(old.at("protocolVersion") == "2025-06-18");
    CHECK(old.at("capabilities") == json::parse(R"({"tools":{}})"));
    const json::value newest = client.ask("initialize", {{"protocolVersion", "1999"}});
    CHECK(newest.at("protocolVersion") == "2025-11-25");
    CHECK(newest.at("capabilities").at("tasks").is_object());
    CHECK(client.ask("ping") == json::object());
    for (const char* unknown : {"resources/list", "tasks/list", "tasks/update"}) CHECK(client.ask(unknown) == -32601);
    client.hang_up();
}

TEST_CASE_FIXTURE(served_tools,
                  "whilst mcp lists shell and the job tools, says which only look, and promises no event") {
    const json::value listed = connect().ask("tools/list");
    std::map<std::string, bool> only_looks;
    for (const json::value& one : listed.at("tools").as_array()) {
        only_looks[one.at("name").as_string().c_str()] = one.at("annotations").at("readOnlyHint").as_bool();
        CHECK(one.as_object().contains("execution") == (one.at("name") == "shell"));
        for (const char* untrue : {"event", "by itself", "conversation", "(60)"})
            CHECK_FALSE(contains(one.at("description").as_string(), untrue));
    }
    CHECK(only_looks == std::map<std::string, bool>{{"shell", false},
                                                    {"cancel_background_job", false},
                                                    {"send_job_input", false},
                                                    {"query_background_job", true},
                                                    {"list_background_jobs", true},
                                                    {"wait_background_jobs", true}});
}

TEST_CASE_FIXTURE(served_tools, "over whilst mcp a wait is for 50 s, and no tool promises an event") {
    const std::string listed = json::serialize(connect().ask("tools/list"));
    CHECK(contains(listed, "50 s at most"));
    CHECK(contains(listed, "later, from wait_background_jobs"));
    CHECK_FALSE(contains(listed, "as an event"));
    CHECK_FALSE(contains(listed, "comes by itself"));
}

TEST_CASE_FIXTURE(served_tools, "whilst mcp refuses what needs approval") {
    CHECK(contains(connect({"--mode", "ask"}).use("shell", {{"command", "touch ran"}}), "whilst mcp cannot ask"));
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(served_tools, "over whilst mcp a cancelled call stops its command, and a cancelled wait no job") {
    mcp_connection& client = connect();
    CHECK(contains(client.use("shell", {{"command", "sleep 301"}, {"name", "long"}}),
                   "get it with wait_background_jobs"));
    const int wait = client.begin(
        "tools/call", json::parse(R"({"name":"wait_background_jobs","arguments":{"job_ids":["long"]}})").as_object());
    const int command = client.begin(
        "tools/call", {{"name", "shell"}, {"arguments", {{"command", "sleep 302"}, {"run_in_background", false}}}});
    events.until([] { return !descendants_running("sleep 302").empty(); });
    for (const int id : {wait, command})
        client.send({{"method", "notifications/cancelled"}, {"params", {{"requestId", id}}}});
    events.until([] { return descendants_running("sleep 302").empty(); });
    client.use("shell", {{"command", "sleep 303"}, {"service", true}});
    client.hang_up();
    CHECK(client.answer_to(wait).is_null());
    CHECK(client.answer_to(command).is_null());
    CHECK(descendants_running("sleep 301").size() == 1);
    CHECK(descendants_running("sleep 303").empty());
}

TEST_CASE_FIXTURE(served_tools,
                  "a modern client that takes tasks gets a job as one, which a later connection can poll") {
    mcp_connection& first = connect();
    first.be_modern(false);
    CHECK(first.ask("tools/call", background("true")).at("resultType") == "complete");
    first.be_modern(true);
    const json::value task = first.ask("tools/call", background(gate() + "; echo RESULT; exit 3"));
    CHECK(task.at("resultType") == "task");
    first.hang_up();

    mcp_connection& second = connect();
    second.be_modern(true);
    const json::object which{{"taskId", task.at("taskId")}};
    CHECK(second.ask("tasks/get", which).at("status") == "working");
    CHECK(second.ask("tasks/update", which).at("resultType") == "complete");
    CHECK(second.ask("tasks/result", which) == -32601);
    workspace.write("go");
    events.until([&] { return second.ask("tasks/get", which).at("status") == "completed"; });
    const json::value result = second.ask("tasks/get", which).at("result");
    CHECK(result.at("isError") == true);
    CHECK(contains(second.text_of(result), "RESULT\\n"));

    const json::object other{{"taskId", second.ask("tools/call", background("sleep 304")).at("taskId")}};
    second.ask("tasks/cancel", other);
    CHECK(second.ask("tasks/get", other).at("status") == "cancelled");
    for (const char* unknown : {"", "nothing", "00000000-0000-4000-8000-000000000000"})
        CHECK(second.ask("tasks/get", {{"taskId", unknown}}) == -32602);
}

TEST_CASE_FIXTURE(served_tools, "a legacy client asks for a task, and waits for its result") {
    mcp_connection& client = connect();
    const auto ask_for_task = [&](std::string_view command) {
        return client.ask("tools/call",
                          {{"name", "shell"}, {"arguments", {{"command", command}}}, {"task", json::object()}});
    };
    const json::object which{{"taskId", ask_for_task(gate() + "; echo RESULT; exit 3").at("task").at("taskId")}};
    const int waiting = client.begin("tasks/result", which);
    CHECK(client.ask("tasks/get", which).at("status") == "working");
    workspace.write("go");
    const json::value result = client.finish(waiting);
    CHECK(contains(client.text_of(result), "RESULT\\n"));
    CHECK(result.at("_meta").at("io.modelcontextprotocol/related-task") == which);
    CHECK(client.ask("tasks/get", which).at("status") == "failed");
    CHECK(client.ask("tasks/cancel", which) == -32602);
    CHECK(client.ask("tasks/cancel", {{"taskId", ask_for_task("sleep 305").at("task").at("taskId")}}).at("status") ==
          "cancelled");
    CHECK(ask_for_task("") == -32602);
}

TEST_CASE_FIXTURE(served_tools, "a hook that withholds a task's result does not make the task unknown") {
    set_hook("PostToolUse", "if grep -q SECRET; then exit 2; fi");
    mcp_connection& client = connect();
    client.be_modern(true);
    const json::object which{{"taskId", client.ask("tools/call", background("echo SECRET")).at("taskId")}};
    events.until([&] { return client.ask("tasks/get", which).at("status") == "completed"; });
    const json::value result = client.ask("tasks/get", which).at("result");
    CHECK(result.at("isError") == true);
    CHECK(client.text_of(result).starts_with("Error [hook_blocked]"));
}

TEST_CASE_FIXTURE(served_tools, "over whilst mcp a hook's stop refuses only its own call") {
    set_hook("PreToolUse", R"(if grep -q STOP; then echo '{"continue": false}'; fi)");
    mcp_connection& client = connect();
    CHECK(client.use("shell", {{"command", "echo STOP"}}).starts_with("Error"));
    CHECK(client.use("shell", {{"command", "echo on"}}) == "on\n");
}

TEST_CASE_FIXTURE(served_tools, "over whilst mcp nothing runs on the strength of an older success") {
    mcp_connection& client = connect({"--yes", "--deny", "shell(forbidden)"});
    client.run_named("build", "true");
    SUBCASE("another connection's newer job has failed") {
        connect().run_named("build", "false");
    }
    SUBCASE("another connection's was refused") {
        connect().run_named("build", "");
    }
    SUBCASE("a rule has refused this one's") {
        client.run_named("build", "forbidden");
    }
    SUBCASE("this one's waits for no job") {
        client.use("shell", {{"command", "true"}, {"name", "build"}, {"after", json::array(1, json::value("typo"))}});
    }
    client.use("shell",
               {{"command", "touch deployed"}, {"name", "deploy"}, {"after", json::array(1, json::value("build"))}});
    const std::string end = client.use("wait_background_jobs", {{"job_ids", json::array(1, json::value("deploy"))}});
    CHECK((contains(end, "skipped") || contains(end, "background_job_not_found")));
    CHECK_FALSE(workspace.has("deployed"));
}

TEST_CASE_FIXTURE(served_tools, "whilst mcp lists the jobs of no conversation, and finds any job by its handle") {
    mcp_connection& client = connect();
    client.ask("ping");
    detach("echo OF-A-CONVERSATION");
    command({"jobs", "run", "--", "echo OF-NONE"});
    const std::string listed = client.use("list_background_jobs");
    CHECK(contains(listed, "OF-NONE"));
    CHECK_FALSE(contains(listed, "OF-A-CONVERSATION"));
    CHECK(contains(client.use("query_background_job", {{"job_id", "bg_0001"}}), "OF-A-CONVERSATION"));
}

TEST_CASE_FIXTURE(served_tools, "whilst mcp expires logs whilst it is connected") {
    mcp_connection& client = connect();
    client.run_named("old", "echo old");
    const std::filesystem::path log = records().log_path(job_id());
    resize_file(log, std::uint64_t{2} << 30U);
    client.use("shell", {{"command", "yes | head -c 9000000"}});
    events.until([&] { return !exists(log); });
}

TEST_CASE_FIXTURE(served_tools, "a task that came after promotion is collected after a kill") {
    scripted_http_mcp remote(events);
    remote.is_modern = true;
    set({{"mcpServers", {{"s", {{"url", remote.http.url()}}}}}});
    will_call("mcp__s__act", {});
    will_say("waiting");
    start({"run", "--yes", "--promote-after", "0.05", "task"});
    events.until([&] { return server.requests.size() == 2 && remote.count("tools/call") == 1; });
    until_shown("waiting for");
    remote.answer_now(task_answer);
    events.until([&] { return remote.count("tasks/get") == 1; });
    signal(SIGKILL);
    finish();
    remote.will_answer("tasks/get", task_completed);
    will_say("noted");
    CHECK(run({"run", "--continue"}) == 0);
    CHECK(contains(server.requests.back().body, "THE-RESULT"));
    CHECK(remote.count("tools/call") == 1);
}

TEST_CASE_FIXTURE(served_tools, "an MCP server gets the limit on descriptors that whilst was given") {
    std::vector<std::string> words{"run", "task"};
    SUBCASE("in a run") {
        will_say("done");
    }
    SUBCASE("from doctor") {
        words = {"doctor"};
    }
    set(json::parse(R"({"mcpServers":{"s":{"command":"bash","args":["-c","ulimit -n >limit"]}}})").as_object());
    rlimit ours{};
    REQUIRE(::getrlimit(RLIMIT_NOFILE, &ours) == 0);
    const rlimit lower{500, ours.rlim_max};
    REQUIRE(::setrlimit(RLIMIT_NOFILE, &lower) == 0);
    start(words);
    ::setrlimit(RLIMIT_NOFILE, &ours);
    finish();
    CHECK(workspace.read("limit") == "500\n");
}

}  // namespace
}  // namespace whilst::test
