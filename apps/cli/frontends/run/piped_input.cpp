#include "apps/cli/frontends/run/piped_input.hpp"

#include "apps/cli/terminal/input.hpp"
#include "runtime/linux/system.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

#include <sys/stat.h>

namespace whilst::cli {
namespace {

constexpr std::size_t piped_limit_mib = 8;
constexpr auto pipe_patience = std::chrono::seconds(3);

mode_t kind_of_file(int descriptor) {
    struct stat facts {};
    return ::fstat(descriptor, &facts) == 0 ? facts.st_mode & S_IFMT : 0;
}

}  // namespace

awaitable<std::string> piped_input::read_first() {
    const mode_t kind = kind_of_file(descriptor_);
    is_open_ = kind == S_IFIFO || kind == S_IFREG || kind == S_IFSOCK;
    if (is_open_) co_await alongside(read_until_silent(), explain_long_read());
    std::string text = take_text();
    if (!text.empty()) screen_.note(fmt::format("{} bytes from stdin follow the prompt", text.size()));
    if (is_open_) screen_.warn("stdin is silent, so the run begins; what it brings later is sent as a message");
    co_return text;
}

awaitable<std::string> piped_input::read_all() {
    while (append_if_ready(bytes_, descriptor_, "the prompt", piped_limit_mib))
        co_await until_ready(descriptor_, ready_to::read);
    co_return take_text();
}

awaitable<void> piped_input::explain_long_read() {
    co_await timer_->sleep(pipe_patience);
    screen_.note("waiting for the end of stdin; if it is not meant for whilst, add </dev/null");
}

awaitable<void> piped_input::read_until_silent() {
    while ((is_open_ = append_if_ready(bytes_, descriptor_, "stdin", piped_limit_mib))) {
        const std::size_t first =
            co_await first_of(until_ready(descriptor_, ready_to::read), timer_->sleep(pipe_patience));
        if (first == 0) continue;
        if (kind_of_file(descriptor_) == S_IFSOCK || os::may_ancestor_write_to(descriptor_)) co_return;
        co_await until_ready(descriptor_, ready_to::read);
    }
}

// A writer that buffers may fall silent inside a character.
std::string piped_input::take_text() {
    const std::string whole = as_text(is_open_ ? text::whole_characters(bytes_) : bytes_, "stdin");
    return text::spelled_utf8(whole.substr(std::min(std::exchange(taken_, whole.size()), whole.size())));
}

awaitable<void> piped_input::feed(session& current) {
    while (is_open_) {
        co_await first_of(until_ready(descriptor_, ready_to::read), current.async_wait_until_idle());
        if (!is_ready(descriptor_, ready_to::read)) {
            // Input that has brought something is meant for whilst, and leaving would cut it short and break its
            // writer.
            if (text::is_blank(bytes_)) break;
            screen_.note("waiting for the rest of stdin; the run ends when that is closed");
            co_await until_ready(descriptor_, ready_to::read);
        }
        std::string text;
        try {
            co_await read_until_silent();
            text = take_text();
        } catch (const error& refusal) {
            // The run has begun, so this is a failure and not a mistake in its configuration.
            throw std::runtime_error(refusal.what());
        } catch (const std::exception&) {
            screen_.warn("the run ended whilst more of stdin was being read, and that was not sent");
            throw;
        }
        if (trimmed(text).empty()) continue;
        const session_command message = commands::send{text};
        co_await current.async_submit(message);
        screen_.note(fmt::format("{} more bytes from stdin were sent as a message", text.size()));
    }
    if (is_open_) screen_.warn("stdin is still open; whatever it brings now is not read");
    current.submit(commands::finish{});
}

}  // namespace whilst::cli
