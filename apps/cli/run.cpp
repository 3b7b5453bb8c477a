#include "run.hpp"

#include "approval.hpp"
#include "assembly.hpp"
#include "host.hpp"
#include "input.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <unistd.h>

namespace whilst::cli {
namespace {

std::string read_prompt(const invocation& asked) {
    constexpr std::size_t limit_mib = 8;
    const auto prompt = asked.text == "-" ? read_text(STDIN_FILENO, "the prompt", limit_mib) : asked.text;
    if (trimmed(prompt).empty()) {
        if (!asked.conversation.empty()) return {};
        throw usage_error("there is no prompt: give one in quotes, or give - and send it to stdin");
    }
    return text::valid_utf8(prompt);
}

awaitable<int> perform_with_approval(host& program, agent_options options, std::string prompt) {
    terminal_approver person(program.screen());
    if (!options.approver) options.approver = std::bind_front(&terminal_approver::ask, &person);
    const int status = co_await program.perform(std::move(options), std::move(prompt));
    if (status != exit_status::done || person.unasked() == 0) co_return status;
    program.screen().entry(
        tone::bad, "whilst:",
        fmt::format("{} call{} needed approval, with no terminal to ask on. Pass --yes to allow them.",
                    person.unasked(), person.unasked() == 1 ? "" : "s"));
    co_return exit_status::unapproved;
}

}  // namespace

int run_task(const invocation& asked) {
    const auto settings = configuration::load(asked.flags, asked.workspace);
    auto options = assemble_agent(settings, asked.workspace);
    auto model = choose_model(settings);
    // Before the host takes over signals, so that Ctrl-C ends a wait for stdin.
    auto prompt = read_prompt(asked);
    options.conversation = asked.conversation;
    options.wait_for_jobs = !asked.detach;
    if (asked.yes) options.approver = approve_everything;

    host program;
    options.model = make_http_model(program.executor(), std::move(model));
    return program.run(perform_with_approval(program, std::move(options), std::move(prompt)));
}

}  // namespace whilst::cli
