#include "runtime/model/wire.hpp"
#include "test/support/agent_rig.hpp"

#include <whilst/tools/standard.hpp>

#include <boost/json.hpp>
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <sys/stat.h>

namespace whilst::test {
namespace {

struct prompt_rig : agent_rig {
    prompt_rig() { options.observer = notices; }

    /// Plays what is scripted, and gives the system prompt.
    std::string prompt() {
        std::string system;
        model->then([&](const model_request& request) -> awaitable<model_reply> {
            system = request.system;
            request_size = make_wire({}, parse_endpoint("http://127.0.0.1/v1"), "model")->encode(request).size();
            model_reply reply;
            reply.message.text = "done";
            co_return reply;
        });
        play();
        return system;
    }

    void skill(const std::string& name, std::string_view text) {
        workspace.write("skills/" + name + "/SKILL.md", text);
    }

    void link(const std::string& name, const std::filesystem::path& target) {
        create_directories((workspace.path() / name).parent_path());
        create_symlink(target, workspace.path() / name);
    }

    std::shared_ptr<notice_log> notices = std::make_shared<notice_log>();
    std::size_t request_size = 0;
};

TEST_CASE_FIXTURE(prompt_rig, "the first request in an empty workspace is at most 11,000 bytes") {
    CHECK_FALSE(contains(prompt(), "AGENTS.md"));
    CHECK(request_size <= 11'000);
    CHECK(notices->lines.empty());
}

TEST_CASE("each part can be left out") {
    agent_options options;
    tools::add_standard(options, {{}, false, false, false, false, false, false});
    CHECK(options.tools.size() == 11);
    CHECK(options.prompt.size() + options.briefings.size() == 4);
}

TEST_CASE_FIXTURE(prompt_rig, "skills work as people save them") {
    skill("windows", "\xEF\xBB\xBF---\r\nname: windows\r\ndescription: Cuts it\r\n--- \r\nOne.\r\nTwo.\r\n");
    skill("folded", "\n---\ndescription: >\n  Cuts\n  it\n---");
    skill("quoted", "---\ndescription: \"Cuts: \\\"it\\\"\"\n---\n");
    skill("colon", "---\ndescription: Use when: cutting\n  it\nname: colon\n---\n");
    workspace.write("skills/README.md");
    workspace.write("skills/shared/notes.txt");
    model->call({call("load", "load_skill", {{"name", "windows"}}), call("up", "load_skill", {{"name", ".."}}),
                 call("round", "load_skill", {{"name", "../skills/colon"}})});
    CHECK(prompt().ends_with(
        "\n- colon: Use when: cutting it\n- folded: Cuts it\n- quoted: Cuts: \"it\"\n- windows: Cuts it"));
    CHECK(result("load").ends_with("\n\nOne.\nTwo.\n"));
    CHECK(failed_with("up", "skill_not_found"));
    CHECK(failed_with("round", "skill_not_found"));
    CHECK(notices->lines == "");
}

TEST_CASE_FIXTURE(prompt_rig, "a skill is not denied in silence when its folder was too large to search") {
    for (int i = 0; i <= 5000; ++i) workspace.write("skills/" + std::to_string(i));
    model->call({call("load", "load_skill", {{"name", "any"}})});
    prompt();
    CHECK(contains(result("load"), "there is no skill any; skipped all but 5000 entries of"));
}

TEST_CASE_FIXTURE(prompt_rig, "broken skills are named and skipped") {
    std::string bomb = "---\na0: &a0 [x, x]\n";
    for (int i = 1; i < 60; ++i) bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    skill("bomb", bomb + "description: *a59\n---\n");
    skill("deep", "---\ndescription: " + std::string(4000, '[') + "\n---\n");
    skill("huge", "---\ndescription: d\n---\n" + std::string(300'000, 'x'));
    skill("bare", "No front matter.");
    skill("unclosed", "---\ndescription: d\n");
    skill("syntax", "---\ndescription: [d\n---\n");
    skill("good", "---\ndescription: Works\n---\n");
    create_directories(workspace.path() / "skills/pipe");
    REQUIRE(::mkfifo((workspace.path() / "skills/pipe/SKILL.md").c_str(), 0600) == 0);
    CHECK(prompt().ends_with("load_skill:\n- good: Works"));
    for (const std::string name : {"bomb", "deep", "huge", "bare", "unclosed", "syntax", "pipe"}) {
        CHECK_MESSAGE(contains(notices->lines, "skipped the skill " + name), name);
    }
}

TEST_CASE_FIXTURE(prompt_rig, "links bring in only the project's own Markdown") {
    use_processes();
    const std::string secret = "---\ndescription: hunter2\n---\nhunter2";
    link("AGENTS.md", workspace.write(".env", secret));
    link("skills/outside", state.write("outside/SKILL.md", secret).parent_path());
    link("skills/env/SKILL.md", workspace.write(".env.md", secret));
    link("skills/git/SKILL.md", workspace.write(".git/config", secret));
    link("skills/inside/SKILL.md", workspace.write("docs/skill.md", "---\ndescription: Works\n---\n"));
    model->call({call("outside", "load_skill", {{"name", "outside"}}), call("env", "load_skill", {{"name", "env"}})});
    const std::string system = prompt();
    CHECK_FALSE(contains(system, "hunter2"));
    CHECK(contains(system, "- inside: Works"));
    CHECK(contains(notices->lines, "skipped AGENTS.md"));
    CHECK(failed_with("outside", "path_escape"));
    CHECK(failed_with("env", "permission_denied"));
}

TEST_CASE_FIXTURE(prompt_rig, "instructions come from the root down, and those below when they are first needed") {
    workspace.write(".git/HEAD", "ref: refs/heads/trunk\n");
    use_processes();
    workspace.write("CLAUDE.md", "ROOT\n@docs/more.md\n");
    workspace.write("docs/more.md", "MORE\n@../CLAUDE.md\n");
    workspace.write("pkg/AGENTS.md", "PACKAGE");
    workspace.write("pkg/CLAUDE.md", "UNUSED");
    workspace.write("pkg/api/AGENTS.md", "BELOW");
    options.storage.workspace /= "pkg";
    for (int i = 0; i < 2; ++i) model->call({call("", "glob", {{"pattern", "*.c"}, {"path", "api"}})});
    const std::string system = prompt();
    CHECK(system.find("ROOT") < system.find("MORE"));
    CHECK(system.find("MORE") < system.find("PACKAGE"));
    CHECK(contains(system, "branch trunk"));
    CHECK_FALSE(contains(system, "UNUSED"));
    REQUIRE(user_texts().size() == 2);
    CHECK(contains(user_texts().back(), "BELOW"));
}

TEST_CASE_FIXTURE(prompt_rig, "a change of instructions is appended once") {
    workspace.write("AGENTS.md", "OLD");
    const std::string system = prompt();
    workspace.write("AGENTS.md", "NEW");
    restart(close_mode::cancel);
    CHECK(prompt() == system);
    play();
    REQUIRE(user_texts().size() == 4);
    CHECK(contains(user_texts().at(1), "NEW"));
}

TEST_CASE_FIXTURE(prompt_rig, "a loaded skill arrives whole and survives compaction") {
    const std::string body(70'000, 'b');
    workspace.write(".claude/skills/long/SKILL.md", "---\ndescription: d\n---\n" + body);
    model->call({call("load", "load_skill", {{"name", "long"}})}).say(std::string(100'000, 'x'));
    play();
    CHECK(result("load").ends_with(body));
    play();
    REQUIRE(finish(start(worker().async_compact())));
    play();
    CHECK(contains(user_texts().front(), body));
}

TEST_CASE_FIXTURE(prompt_rig, "each section keeps to its budget and says what it left out") {
    workspace.write("AGENTS.md", "Indent with three spaces.\n" + std::string(100'000, 'x'));
    for (int i = 10; i < 30; ++i) skill(std::to_string(i), "---\ndescription: " + std::string(900, 'd') + "\n---\n");
    const std::string system = prompt();
    CHECK(contains(system, "Indent with three spaces.\n[AGENTS.md has 100026 bytes"));
    CHECK(contains(system, "12 more, starting with 18"));
    CHECK(contains(notices->lines, "12 more"));
}

TEST_CASE_FIXTURE(prompt_rig, "a memory reaches the next conversation, without the model's key") {
    options.secrets = {"sk-0123456789abcdef"};
    model->call({call("save", "save_memory",
                      {{"name", "ports"}, {"description", "Our\nports"}, {"body", "8123 sk-0123456789abcdef"}})});
    play();
    const auto folder = options.storage.resolved().state_folder();
    CHECK_FALSE(contains(state.read(folder / "memory/ports.json"), "sk-0123456789abcdef"));
    state.write(folder / "memory/torn.json", "{");
    restart(close_mode::cancel);
    options.conversation.clear();
    model->call({call("read", "read_memory", {{"name", "ports"}}), call("none", "read_memory", {{"name", "x"}})});
    CHECK(contains(prompt(), "\n- ports: Our ports\n"));
    CHECK(result("read").starts_with("8123"));
    CHECK(failed_with("none", "memory_not_found"));
    CHECK(contains(notices->lines, "torn.json"));
}

}  // namespace
}  // namespace whilst::test
