#include "apps/cli/frontends/run/prompt.hpp"

#include "apps/cli/exit_status.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/readiness.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <sys/stat.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

constexpr std::size_t prompt_limit_mib = 8;
constexpr auto pipe_patience = std::chrono::seconds(3);

bool has_piped_stdin() {
    struct stat facts {};
    if (::fstat(STDIN_FILENO, &facts) < 0) return false;
    return S_ISFIFO(facts.st_mode) || S_ISREG(facts.st_mode) || S_ISSOCK(facts.st_mode);
}

awaitable<void> explain_long_read(console& screen) {
    const auto timer = real_clock();
    co_await timer->sleep(pipe_patience);
    screen.entry(tone::quiet, "whilst:", "reading stdin to its end");
}

awaitable<std::string> read_piped_data(console& screen) {
    if (!is_ready(STDIN_FILENO, ready_to::read)) {
        const auto timer = real_clock();
        const std::size_t first =
            co_await first_of(until_ready(STDIN_FILENO, ready_to::read), timer->sleep(pipe_patience));
        if (first == 1) {
            screen.entry(tone::urgent, "whilst:",
                         "stdin is a pipe that was silent for 3 s, so it is left alone. To wait for it, give - as the "
                         "prompt; to skip this pause, add </dev/null.");
            co_return "";
        }
    }
    std::string data;
    co_await alongside(assign(data, async_read_text(STDIN_FILENO, "stdin", prompt_limit_mib)),
                       explain_long_read(screen));
    if (!data.empty()) {
        screen.entry(tone::quiet, "whilst:", fmt::format("{} bytes from stdin follow the prompt", data.size()));
    }
    co_return data;
}

}  // namespace

awaitable<std::string> gather_prompt(const invocation& asked, console& screen) {
    std::string prompt = asked.text;
    if (asked.text == "-") {
        if (asked.json_input) throw usage_error("stdin cannot hold both the prompt (-) and --input-format jsonl");
        prompt = co_await async_read_text(STDIN_FILENO, "the prompt", prompt_limit_mib);
    } else if (!trimmed(prompt).empty() && !asked.json_input && has_piped_stdin()) {
        const std::string data = co_await read_piped_data(screen);
        if (!data.empty()) prompt += "\n\n" + data;
    }
    if (!trimmed(prompt).empty()) co_return text::spelled_utf8(prompt);
    if (asked.conversation.empty() && !asked.json_input) {
        throw usage_error("there is no prompt: give one in quotes, or give - and send it to stdin");
    }
    co_return "";
}

}  // namespace whilst::cli
