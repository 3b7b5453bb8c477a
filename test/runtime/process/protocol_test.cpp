#include "runtime/process/protocol.hpp"

#include "store/base/ids.hpp"
#include "test/support/loop.hpp"

#include <doctest/doctest.h>

#include <array>

namespace whilst::test {
namespace {

namespace msg = keeper::msg;

template <typename Message>
Message round_trip(const Message& sent) {
    std::string bytes = keeper::encode(sent);
    Message received = std::get<Message>(keeper::decode(bytes).value());
    CHECK(bytes.empty());
    return received;
}

std::string frame_of(std::string_view text, std::string_view payload = {}) {
    const std::array sizes{static_cast<std::uint32_t>(text.size()), static_cast<std::uint32_t>(payload.size())};
    return std::string(reinterpret_cast<const char*>(sizes.data()), sizeof sizes).append(text).append(payload);
}

keeper::message decoded(std::string_view text, std::string_view payload = {}) {
    std::string bytes = frame_of(text, payload);
    return keeper::decode(bytes).value();
}

TEST_CASE("orders reach a keeper whole, even those that are not text") {
    const std::string binary("\0\xff\n", 3);
    const job_record job{.spec = {.command = "echo \xff", .timeout = duration(5), .id = store::random_uuid()},
                         .handle = "bg_0001",
                         .executor = "process",
                         .log_path = "/state/log"};
    const auto start = round_trip(msg::start{{"/work", 321}, job, {3, 4}, "exec \xff", "/state", 9, 8, {"k\xfe"}});
    CHECK(start.setting.folder == "/work");
    CHECK(start.setting.descriptor_limit == 321);
    CHECK(to_json(start.job) == to_json(job));
    CHECK(start.script == "exec \xff");
    CHECK(start.state_folder == "/state");
    CHECK(start.max_log_bytes == 9);
    CHECK(start.stall_after_ms == 8);
    CHECK(start.secrets == std::vector<std::string>{"k\xfe"});
    CHECK(start.limits.max_queued == 4);

    CHECK_FALSE(round_trip(msg::prepare{"/work"}).descriptor_limit);
    CHECK(to_json(round_trip(msg::promote{job}).job) == to_json(job));
    CHECK(round_trip(msg::type{binary}).payload == binary);
    CHECK(round_trip(msg::read{0, 7}).offset == 0);
    CHECK(round_trip(msg::read{0, 7}).limit == 7);
    CHECK_FALSE(round_trip(msg::read{std::nullopt, 7}).offset);
    for (const canceller who : {canceller::model, canceller::user, canceller::shutdown}) {
        CHECK(round_trip(msg::cancel{who}).by == who);
    }
    round_trip(msg::own{});
    round_trip(msg::release{});
    round_trip(msg::forget{});
}

TEST_CASE("a keeper's answers arrive whole") {
    const auto hello = round_trip(msg::hello{.stopping = true});
    CHECK(std::tie(hello.format, hello.stopping) == std::tuple(keeper::format, true));
    const auto refusal = round_trip(msg::refused{"code", "why"});
    CHECK(refusal.code + refusal.message == "codewhy");
    const auto reply = round_trip(msg::reply{1, 2, "\xff"});
    CHECK(std::tie(reply.offset, reply.total, reply.payload) == std::tuple(1U, 2U, "\xff"));
    const auto news = round_trip(msg::notice{1, "Sure?", 3});
    CHECK(std::tie(news.what, news.text, news.number) == std::tuple(1, "Sure?", 3));

    const job_end end{.status = job_status::cancelled,
                      .signal = 15,
                      .content = "so far",
                      .output_bytes = 100,
                      .gap = {10, 20},
                      .ended_at = 5,
                      .cancelled_by = canceller::model};
    const auto ended = round_trip(msg::ended{end, "sleep", "full"});
    CHECK(to_json(ended.end) == to_json(end));
    CHECK(ended.storage_problem == "full");
    CHECK(ended.left_running == "sleep");
}

TEST_CASE("messages come out one at a time, however their bytes arrive") {
    std::string received;
    std::vector<std::string> typed;
    for (const char byte : keeper::encode(msg::type{"one"}) + keeper::encode(msg::type{"two"})) {
        received += byte;
        if (const auto next = keeper::decode(received)) typed.push_back(std::get<msg::type>(*next).payload);
    }
    CHECK(typed == std::vector<std::string>{"one", "two"});
    CHECK(received.empty());
}

TEST_CASE("what a keeper of format 2 says is understood, and what a later one adds is skipped") {
    CHECK(std::get<msg::hello>(
              decoded(R"({"type":"hello","format":2,"pid":7,"born_by":8,"stopping":false,"queued":true})"))
              .queued);
    CHECK(std::get<msg::started>(decoded(R"({"type":"started","pid":7,"born_by":8,"at":9})")).at == 9);
    CHECK_FALSE(std::get<msg::reply>(decoded(R"({"type":"reply"})")).total);
    CHECK(std::holds_alternative<msg::unknown>(decoded(R"({"type":"begun"})", "payload")));
    CHECK(std::holds_alternative<msg::own>(decoded(R"({"type":"own","secret":"x"})")));
}

TEST_CASE("nonsense from a peer is an error") {
    for (const char* text : {"", "[]", "{}", R"({"type":7})", R"({"type":"read"})", R"({"type":"read","limit":-1})",
                             R"({"type":"cancel","by":"fate"})", R"({"type":"ended","end":7})"}) {
        CHECK_MESSAGE(error_from([&] { decoded(text); }).code() == "damaged_file", text);
    }
    std::string huge(8, '\xff');
    CHECK(error_from([&] { keeper::decode(huge); }).code() == "damaged_file");
}

}  // namespace
}  // namespace whilst::test
