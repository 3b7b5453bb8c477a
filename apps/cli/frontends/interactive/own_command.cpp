#include "apps/cli/frontends/interactive/own_command.hpp"

#include "apps/cli/commands/job_layout.hpp"
#include "apps/cli/exit_status.hpp"
#include "apps/cli/terminal/input.hpp"

#include <whilst/text.hpp>

namespace whilst::cli {

awaitable<void> run_own_command(agent& worker, chat_log& chat, std::string command) {
    constexpr std::size_t most_lines = 100;
    if (trimmed(command).empty()) throw usage_error("usage: !COMMAND");
    job_spec spec{.command = command, .timeout = std::chrono::hours(24)};
    const foreground_options in_place;
    const job_record ran = co_await worker.jobs().async_run(std::move(spec), in_place);
    const std::string& output = ran.end.value().content;
    const bool is_good = ran.status() == job_status::completed;
    chat.show_output(
        is_good ? output : output + (output.ends_with('\n') || output.empty() ? "" : "\n") + job_outcome(ran),
        most_lines);
    // JSON may double the size of both.
    json::object fields{{"command", text::keep_ends(command, 2000)},
                        {"outcome", job_outcome(ran)},
                        {"output", text::keep_ends(output, 12'000)}};
    worker.post({.kind = "user_ran_command", .fields = std::move(fields), .quiet = true});
}

}  // namespace whilst::cli
