#include "apps/cli/frontends/interactive/chat_log.hpp"
#include "apps/cli/frontends/interactive/input_area.hpp"
#include "bench/benchmarks.hpp"
#include "bench/rig.hpp"
#include "store/base/descriptor.hpp"

#include <fcntl.h>

namespace whilst::bench {
namespace {

constexpr std::string_view sample_markdown =
    "Some **bold** words and `code`, in a paragraph that is long enough to be wrapped at least once on the screen.\n\n"
    "- one item\n- another\n\n```\nint main() {}\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n";

/// The terminal's parts, drawing to nowhere.
struct stage {
    /// One frame for each piece, which is the most that a slow model can cause.
    void stream(std::size_t bytes) {
        for (std::size_t at = 0; at < bytes; at += 16) {
            chat.show({"", events::text{std::string(sample_markdown.substr(at % sample_markdown.size(), 16))}});
            screen.show();
        }
    }

    asio::io_context context{1};
    store::descriptor nowhere{::open("/dev/null", O_WRONLY | O_CLOEXEC)};
    cli::live_screen screen{context.get_executor(), nowhere.get()};
    cli::chat_log chat{screen};
    cli::input_area input{context.get_executor(), screen, {}};
};

double microseconds_a_byte(std::size_t bytes) {
    stage fresh;
    const stopwatch drawing;
    fresh.stream(bytes);
    return drawing.milliseconds() * 1000 / static_cast<double>(bytes);
}

/// The longest that a key waits for the loop and is drawn, whilst a reply comes in reads of 16 KiB.
double slowest_key() {
    stage busy;
    busy.screen.show();
    std::string flood;
    while (flood.size() < 16384) flood += sample_markdown;
    double slowest = 0;
    for (int i = 0; i < 200; ++i) {
        const stopwatch waiting;
        busy.chat.show({"", events::text{flood}});
        busy.input.feed("x");
        slowest = std::max(slowest, waiting.milliseconds());
    }
    return slowest;
}

}  // namespace

report terminal_drawing() {
    row length{"Drawing a byte of a 1 MB reply", "µs", {}, "of 100 KB", {}, goal::ratio_at_most, 1.5};
    row typing{"The slowest key during a flood of text", "ms", {}, "", {}, goal::value_at_most, 16};
    for (int round = 0; round < rounds; ++round) {
        length.measured.add(microseconds_a_byte(1'000'000));
        length.reference.add(microseconds_a_byte(100'000));
        typing.measured.add(slowest_key());
    }
    return {length, typing};
}

}  // namespace whilst::bench
