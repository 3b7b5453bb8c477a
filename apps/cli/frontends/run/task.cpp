#include "apps/cli/frontends/run/task.hpp"

#include "apps/cli/frontends/timeline.hpp"
#include "apps/cli/terminal/shutdown_report.hpp"

#include <whilst/text.hpp>
#include <whilst/workspace.hpp>

#include <csignal>

namespace whilst::cli {
namespace {

awaitable<void> close_when_signalled(host& program, session& current, shutdown_report& ending) {
    co_await program.until_signalled();
    program.screen().entry(tone::urgent, "whilst:", "stopping");
    // Ctrl-C is the user's own wish, which a later --continue must respect. SIGTERM is not.
    if (program.signal() == SIGINT) current.submit(commands::stop{.holds = true});
    co_await ending.close(close_mode::cancel);
}

// Going on with such a conversation would only fail again.
bool is_unreadable(const run_outcome& outcome) {
    const auto* failure = outcome.error.if_object();
    return failure != nullptr &&
           (failure->at("code") == errc::damaged_file || failure->at("code") == errc::newer_format);
}

awaitable<void> work_to_end(host& program, session& current, event_pump& events, task& work, int& status) {
    run_result result;
    if (!work.input_finishes) current.submit(commands::finish{});
    try {
        auto running = assign(result, current.async_run(std::move(work.prompt)));
        auto with_input = work.input ? alongside(std::move(running), work.input(current)) : std::move(running);
        co_await std::move(with_input);
        events.flush();
        program.print_answer(std::move(result.text));
    } catch (const std::exception& failure) {
        events.flush();
        status = program.report(failure, work.agent.secrets);
    }
}

}  // namespace

awaitable<int> perform(host& program, task work) {
    const storage place = work.agent.storage;
    co_await await_conversation_release(place, work.agent.conversation);
    session current(program.executor(), work.agent, {.ends_on_failure = true});
    co_await name_other_conversations(program.screen(), work.agent, current.agent().conversation_id());

    timeline progress(program.screen());
    json_lines_output* lines = program.lines();
    session_view& view =
        lines != nullptr ? lines->attach(work.agent.secrets, current.agent().conversation_id()) : progress;
    event_pump events(current, view, std::move(work.ask));
    shutdown_report ending(current.agent(), place);
    int status = exit_status::done;
    auto working =
        alongside(work_to_end(program, current, events, work, status), close_when_signalled(program, current, ending));
    co_await alongside(std::move(working), events.run());
    program.outcome().conversation_id = current.agent().conversation_id();
    program.outcome().usage = current.agent().usage();

    const bool may_go_on = program.signal() == 0 && !work.is_temporary;
    const bool failed = may_go_on && status != exit_status::done;
    const auto after_success = may_go_on && !work.agent.wait_for_jobs ? close_mode::detach : close_mode::cancel;
    co_await alongside(ending.close(failed ? close_mode::keep_jobs : after_success), events.run());
    events.flush();
    const bool can_retry = failed && !is_unreadable(program.outcome());
    if (!work.is_temporary) ending.say(program.screen(), work.command_to_go_on, can_retry, work.agent.secrets);
    co_return status;
}

}  // namespace whilst::cli
