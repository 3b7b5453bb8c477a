#include "frontends/run/run.hpp"

#include "config/assembly.hpp"
#include "config/governance.hpp"
#include "frontends/json_lines/json_lines_input.hpp"
#include "host.hpp"
#include "terminal/approval.hpp"
#include "terminal/input.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <unistd.h>

namespace whilst::cli {
namespace {

awaitable<int> read_prompt(const invocation& asked, std::string& prompt) {
    constexpr std::size_t limit_mib = 8;
    prompt = asked.text;
    if (asked.text == "-") {
        if (asked.json_input) throw usage_error("stdin cannot hold both the prompt (-) and --input-format jsonl");
        prompt = co_await async_read_text(STDIN_FILENO, "the prompt", limit_mib);
    }
    prompt = trimmed(prompt).empty() ? "" : text::valid_utf8(prompt);
    if (prompt.empty() && asked.conversation.empty() && !asked.json_input) {
        throw usage_error("there is no prompt: give one in quotes, or give - and send it to stdin");
    }
    co_return exit_status::done;
}

awaitable<int> perform_with_approval(host& program, agent_options options, std::string prompt, bool json_input,
                                     bool allows_something) {
    terminal_approver person(program.screen(), options.policy);
    if (!options.approver) options.approver = std::bind_front(&terminal_approver::ask, &person);
    const auto input = json_input ? std::make_unique<json_lines_input>(program, options) : nullptr;
    const int status =
        co_await program.perform(std::move(options), std::move(prompt), workspace_life::lasting, input.get());
    if (status != exit_status::done || person.unasked() == 0 || allows_something) co_return status;
    program.report(
        error(errc::approval_needed, fmt::format("{} call{} needed approval, with no terminal to ask on. Pass {}.",
                                                 person.unasked(), person.unasked() == 1 ? "" : "s", person.remedy())));
    co_return exit_status::unapproved;
}

awaitable<int> prepare_and_perform(host& program, const invocation& asked) {
    const auto settings = configuration::load(asked.flags, asked.workspace);
    auto options = assemble_agent(settings, asked.workspace);
    const auto governed = govern(options, settings, asked);
    auto model = choose_model(settings);
    if (!governed.warning.empty()) program.screen().entry(tone::urgent, "whilst:", governed.warning);
    std::string prompt;
    const int status = co_await program.interruptibly(read_prompt(asked, prompt));
    if (status != exit_status::done) co_return status;

    options.conversation = asked.conversation;
    options.wait_for_jobs = !asked.detach;
    if (asked.yes) options.approver = approve_everything;
    options.model = make_http_model(program.executor(), std::move(model));
    co_return co_await perform_with_approval(program, std::move(options), std::move(prompt), asked.json_input,
                                             governed.allows_something);
}

}  // namespace

int run_task(const invocation& asked) {
    host program;
    if (asked.json_output) program.use_json_lines();
    return program.run(prepare_and_perform(program, asked));
}

}  // namespace whilst::cli
