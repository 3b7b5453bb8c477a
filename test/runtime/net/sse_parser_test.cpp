#include "runtime/net/sse_parser.hpp"

#include <doctest/doctest.h>

#include <random>
#include <vector>

namespace whilst::test {
namespace {

using event_list = std::vector<std::string>;

/// Each event as `name|data`.
event_list events_in(std::string_view stream, std::size_t piece = std::string::npos) {
    sse_parser parser;
    event_list found;
    const auto note = [&](const std::optional<sse_event>& event) {
        if (event) found.push_back(std::string(event->name) + "|" + std::string(event->data));
    };
    while (!stream.empty()) {
        auto bytes = stream.substr(0, piece);
        stream.remove_prefix(bytes.size());
        while (!bytes.empty()) note(parser.next(bytes));
    }
    note(parser.finish());
    return found;
}

TEST_CASE("events are split on blank lines, with any line ending") {
    CHECK(events_in("data: a\n\ndata:b\r\n\r\ndata:  c\r\r") == event_list{"|a", "|b", "| c"});
    CHECK(events_in("event: x\ndata: a\ndata: b\n\ndata: c\n\n") == event_list{"x|a\nb", "|c"});
}

TEST_CASE("comments, other fields and a byte order mark make no event") {
    CHECK(events_in("\xEF\xBB\xBF"
                    "data: a\n\n: ping\n\n\nevent: x\nid: 1\nretry: 5\n\ndata: b\n\n") == event_list{"|a", "|b"});
}

TEST_CASE("the last event needs no closing blank line") {
    CHECK(events_in("data: a") == event_list{"|a"});
    CHECK(events_in("data: a\n") == event_list{"|a"});
}

TEST_CASE("a stream gives the same events however it is cut") {
    const std::vector<std::string> parts = {"data:", "event:", " ", "x", "汉", ":", "\n", "\n", "\r", "\r\n"};
    std::mt19937 random(1);  // NOLINT(cert-msc51-cpp)
    std::size_t seen = 0;
    for (int round = 0; round < 300; ++round) {
        std::string stream;
        for (int i = 0; i < 40; ++i) stream += parts[random() % parts.size()];
        const auto whole = events_in(stream);
        seen += whole.size();
        for (const std::size_t piece : {1, 2, 3, 7}) REQUIRE(events_in(stream, piece) == whole);
    }
    CHECK(seen > 100);
}

}  // namespace
}  // namespace whilst::test
