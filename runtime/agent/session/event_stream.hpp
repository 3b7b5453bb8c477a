#pragma once

#include <whilst/session.hpp>

namespace whilst {

/// The events that a session's front end has yet to take.
struct session_events {
    explicit session_events(const asio::any_io_executor& executor) : changed(executor) {}

    void push(session_event event) {
        if (std::holds_alternative<events::waiting>(event.what)) is_waiting_for_jobs = true;
        if (std::holds_alternative<events::request>(event.what) && event.subagent.empty()) {
            is_waiting_for_jobs = false;
            ++requests;
        }
        waiting.push_back(std::move(event));
        changed.notify_all();
    }

    std::vector<session_event> waiting;
    condition changed;
    bool is_waiting_for_jobs = false;
    bool is_closing = false;
    std::uint64_t requests = 0;
};

/// Turns what one agent does into events.
class event_stream : public observer {
public:
    event_stream(std::shared_ptr<session_events> queue, std::string subagent)
        : queue_(std::move(queue)), subagent_(std::move(subagent)) {}

    void on_request() override { add(events::request{}); }
    void on_text(std::string_view piece) override { add(events::text{std::string(piece)}); }
    void on_text_discarded() override { add(events::text_discarded{}); }
    void on_reply(const message& reply, const token_usage& usage) override { add(events::reply{reply, usage}); }
    void on_tool_call(const tool_call& call) override { add(events::call{call}); }
    void on_tool_result(const tool_call& call, const message& result) override { add(events::result{call, result}); }
    void on_change(const tool_call& call, std::string_view diff) override {
        add(events::change{call.id, std::string(diff)});
    }
    void on_job_started(const job_record& job) override { add(events::job_started{job}); }
    void on_job_dequeued(const job_record& job) override { add(events::job_dequeued{job}); }
    void on_reasoning(std::string_view piece) override { add(events::reasoning{std::string(piece)}); }
    void on_job_ended(const job_record& job) override { add(events::job_ended{job}); }
    void on_events(const json::array& delivered) override { add(events::delivered{delivered}); }
    void on_waiting(std::size_t jobs) override { add(events::waiting{jobs}); }
    void on_notice(std::string_view line) override { add(events::notice{std::string(line)}); }

    void on_closing() override {
        queue_->is_closing = true;
        queue_->changed.notify_all();
    }

    awaitable<void> until_ready() override {
        while (!queue_->waiting.empty()) co_await queue_->changed.wait();
    }

    std::shared_ptr<observer> for_subagent(const std::string& id) override {
        return std::make_shared<event_stream>(queue_, id);
    }

private:
    void add(auto event) { queue_->push({subagent_, std::move(event)}); }

    std::shared_ptr<session_events> queue_;
    std::string subagent_;
};

}  // namespace whilst
