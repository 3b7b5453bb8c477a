#include "apps/cli/assembly/stdio_rpc.hpp"

#include "apps/cli/terminal/input.hpp"
#include "store/base/strings.hpp"

#include <boost/json/serialize.hpp>

#include <unistd.h>

namespace whilst::cli {

void post_on_stdout(host& program, const json::value& message) {
    program.out().write_always(json::serialize(message) + '\n');
}

awaitable<int> serve_stdin(host& program, rpc::peer& other) {
    rpc::line_splitter lines;
    const std::function<void(std::string_view)> on_line = [&other](std::string_view line) {
        try {
            other.receive(rpc::parse_message(text::without_utf8_mark(line)));
        } catch (const rpc::failure& junk) {
            other.refuse(junk);
        }
    };
    const std::function<void()> on_oversized = [&other] {
        other.refuse(rpc::failure(rpc::invalid_request, "a message may take 16 MiB"));
    };
    for (;;) {
        co_await program.out().room();
        co_await until_ready(STDIN_FILENO, ready_to::read);
        const auto bytes = read_if_ready(STDIN_FILENO, "stdin");
        if (bytes) lines.feed(bytes->empty() ? "\n" : *bytes, on_line, on_oversized);
        if (bytes && bytes->empty()) break;
    }
    const auto time = real_clock();
    co_await first_of(other.until_idle(), time->sleep(std::chrono::seconds(1)));
    co_return exit_status::done;
}

}  // namespace whilst::cli
