#pragma once

#include <whilst/observer.hpp>
#include <whilst/text.hpp>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/json/serialize.hpp>

#include <string>
#include <utility>

namespace whilst::server {

/// What an agent does, as server-sent events. An observer cannot wait for the client, so they are queued, up to a
/// bound.
class event_stream : public observer {
public:
    explicit event_stream(const asio::any_io_executor& executor) : changed_(executor) {}

    void on_text(std::string_view piece) override { push("text", {{"text", piece}}); }
    void on_tool_call(const tool_call& call) override {
        push("tool_call", {{"id", call.id}, {"name", call.name}, {"arguments", call.arguments}});
    }
    void on_tool_result(const tool_call& call, const message& result) override {
        push("tool_result", {{"id", call.id}, {"text", result.text}, {"is_error", result.is_error}});
    }
    void on_job_started(const job_record& job) override { push("job_started", {{"job", job.handle}}); }
    void on_job_ended(const job_record& job) override {
        push("job_ended", {{"job", job.handle}, {"status", to_string(job.status())}});
    }
    void on_notice(std::string_view line) override { push("notice", {{"text", line}}); }

    void finish(std::string_view name, const json::object& fields) {
        push(name, fields);
        finished_ = true;
    }

    /// Ends when the last event has been written.
    awaitable<void> write_to(asio::ip::tcp::socket& client) {
        while (!finished_ || !unsent_.empty()) {
            while (unsent_.empty()) co_await changed_.wait();
            const std::string batch = std::exchange(unsent_, {});
            co_await asio::async_write(client, asio::buffer(batch), asio::use_awaitable);
        }
    }

    awaitable<void> until_overflow() {
        while (!overflowed_) co_await changed_.wait();
    }

private:
    static constexpr std::size_t most_unsent = 1 << 20;

    // JSON has no raw line break, so nothing that a model or a command says can start an event of its own.
    void push(std::string_view name, const json::object& fields) {
        overflowed_ = overflowed_ || unsent_.size() > most_unsent;
        if (!overflowed_) {
            unsent_ += "event: " + std::string(name) + "\ndata: " + text::valid_utf8(json::serialize(fields)) + "\n\n";
        }
        changed_.notify_all();
    }

    condition changed_;
    std::string unsent_;
    bool finished_ = false;
    bool overflowed_ = false;
};

}  // namespace whilst::server
