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
    text::line_splitter lines(rpc::largest_message);
    for (;;) {
        co_await program.out().room();
        co_await until_ready(STDIN_FILENO, ready_to::read);
        const auto bytes = read_if_ready(STDIN_FILENO, "stdin");
        if (!bytes) continue;
        for (const auto& line : lines.feed(bytes->empty() ? "\n" : *bytes)) {
            try {
                if (line.is_oversized) throw rpc::failure(rpc::invalid_request, "a message may take 16 MiB");
                other.receive(rpc::parse_message(text::without_utf8_mark(line.text)));
            } catch (const rpc::failure& junk) {
                other.refuse(junk);
            }
        }
        if (bytes->empty()) break;
    }
    const auto time = real_clock();
    co_await first_of(other.until_idle(), time->sleep(std::chrono::seconds(1)));
    co_return exit_status::done;
}

}  // namespace whilst::cli
