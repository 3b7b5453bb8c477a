#include "runtime/agent/session/session_link.hpp"

#include <boost/json/serialize.hpp>

#include <set>

namespace whilst {
namespace {

constexpr std::size_t most_kept_bytes = std::size_t{1} << 20U;

std::size_t size_of(const message& said) {
    std::size_t bytes = said.text.size() + json::serialize(said.state.data).size();
    for (const tool_call& call : said.calls) bytes += call.arguments.size();
    return bytes;
}

/// Roughly the memory that an event takes: its own, and that of the members which may be long.
std::size_t size_of(const session_event& event) {
    std::size_t bytes = sizeof event;
    const auto add_members = [&bytes](const auto& one) {
        if constexpr (requires { one.piece; }) bytes += one.piece.size();
        if constexpr (requires { one.text.size(); }) bytes += one.text.size();
        if constexpr (requires { one.task.size(); }) bytes += one.task.size();
        if constexpr (requires { one.diff; }) bytes += one.diff.size();
        if constexpr (requires { one.line; }) bytes += one.line.size();
        if constexpr (requires { one.made; }) bytes += one.made.arguments.size();
        if constexpr (requires { one.call.arguments; }) bytes += one.call.arguments.size();
        if constexpr (requires { one.message.calls; }) bytes += size_of(one.message);
        if constexpr (requires { one.events; }) bytes += json::serialize(one.events).size();
        if constexpr (requires { one.job; }) bytes += json::serialize(to_json(one.job)).size();
    };
    std::visit(add_members, event.what);
    return bytes;
}

/// Turns what one agent does into events.
class event_source : public observer {
public:
    event_source(std::shared_ptr<session_link> link, std::string subagent)
        : link_(std::move(link)), subagent_(std::move(subagent)) {}

    void on_delegated(std::string_view task, std::string_view call_id) override {
        add(events::delegated{std::string(task), std::string(call_id)});
    }
    void on_request() override {
        has_streamed_ = false;
        job_calls_.clear();
        if (subagent_.empty()) link_->machine.on(session_machine::event::request);
        add(events::request{});
    }
    void on_text(std::string_view piece) override {
        if (piece.empty()) return;
        has_streamed_ = true;
        add(events::text{std::string(piece)});
    }
    void on_text_discarded() override {
        if (std::exchange(has_streamed_, false)) add(events::text_discarded{});
    }
    void on_reply(const message& reply, const token_usage& usage) override {
        if (!has_streamed_) on_text(reply.text);
        has_streamed_ = false;
        add(events::reply{reply, usage});
    }
    void on_tool_result(const tool_call& call, const message& result) override {
        const bool has_made_job = job_calls_.erase(call.id) > 0;
        add(events::result{call, result, has_made_job && !result.is_error});
    }

    void on_job_started(const job_record& job) override {
        job_calls_.insert(job.spec.source_tool_call_id);
        add(events::job_started{job});
    }
    void on_waiting(std::size_t jobs) override {
        if (subagent_.empty()) link_->machine.on(session_machine::event::waiting_for_jobs);
        add(events::waiting{jobs});
    }
    void on_closing() override {
        link_->is_closing = link_->is_closing || subagent_.empty();
        link_->changed.notify_all();
    }
    void on_reasoning(std::string_view piece) override { add(events::reasoning{std::string(piece)}); }
    void on_tool_call(const tool_call& call) override { add(events::call{call}); }
    void on_result_held(const tool_call& call, bool is_error) override { add(events::result_held{call.id, is_error}); }
    void on_change(const tool_call& call, std::string_view diff) override {
        add(events::change{call.id, std::string(diff)});
    }
    void on_job_dequeued(const job_record& job) override { add(events::job_dequeued{job}); }
    void on_job_ended(const job_record& job) override { add(events::job_ended{job}); }
    void on_events(const json::array& delivered) override { add(events::delivered{delivered}); }
    void on_notice(std::string_view line) override { add(events::notice{std::string(line)}); }

    awaitable<void> until_ready() override {
        while (link_->has_events()) co_await link_->changed.wait();
    }

    std::shared_ptr<observer> for_subagent(const std::string& id) override {
        return std::make_shared<event_source>(link_, id);
    }

private:
    void add(auto event) { link_->push({subagent_, std::move(event)}); }

    std::shared_ptr<session_link> link_;
    std::string subagent_;
    std::set<std::string> job_calls_;  ///< The calls of this reply that have made jobs.
    bool has_streamed_ = false;
};

/// Adds a piece of text or reasoning to the event before it, if that is of the same kind.
template <typename Piece>
bool join(session_event& last, const session_event& next) {
    auto* start = std::get_if<Piece>(&last.what);
    const auto* rest = std::get_if<Piece>(&next.what);
    if (start == nullptr || rest == nullptr || last.subagent != next.subagent) return false;
    start->piece += rest->piece;
    return true;
}

}  // namespace

agent_options session_link::connect(const std::shared_ptr<session_link>& self, agent_options given) {
    given.observer = std::make_shared<event_source>(self, "");
    if (!given.approver) given.approver = std::bind_front(&session_link::ask, self);
    return given;
}

void session_link::push(session_event event) {
    if (view_ == viewer::attached) {
        ready_.push_back(std::move(event));
    } else if (view_ == viewer::detached) {
        keep(std::move(event));
    }
    changed.notify_all();
}

std::vector<session_event> session_link::take() {
    changed.notify_all();
    return std::exchange(ready_, {});
}

void session_link::keep(session_event event) {
    // Providers repeat call ids, so the answer to a question that has closed could be taken for a later one's.
    if (std::holds_alternative<events::question>(event.what) ||
        std::holds_alternative<events::question_closed>(event.what))
        return;
    kept_bytes_ += size_of(event);
    if (!kept_.empty() && (join<events::text>(kept_.back(), event) || join<events::reasoning>(kept_.back(), event))) {
        kept_bytes_ -= sizeof event;
    } else {
        kept_.push_back(std::move(event));
    }
    for (; kept_bytes_ > most_kept_bytes; kept_.pop_front(), ++dropped_) kept_bytes_ -= size_of(kept_.front());
}

void session_link::detach() {
    view_ = viewer::detached;
    for (session_event& event : take()) keep(std::move(event));
}

std::size_t session_link::attach() {
    if (std::exchange(view_, viewer::attached) == viewer::attached) return 0;
    for (session_event& event : std::exchange(kept_, {})) push(std::move(event));
    kept_bytes_ = 0;
    if (question_ && !answer_) push(*question_);
    return std::exchange(dropped_, 0);
}

void session_link::abandon() {
    view_ = viewer::gone;
    take();
}

void session_link::answer(commands::answer command) {
    if (question_ && !answer_ && std::get<events::question>(question_->what).request.call_id == command.call_id)
        answer_ = std::move(command.given);
}

awaitable<approval> session_link::ask(const std::shared_ptr<session_link>& self, const approval_request& request) {
    const std::string subagent = request.asker.empty() ? "" : request.agent_id;
    self->question_ = session_event{subagent, events::question{request}};
    self->answer_.reset();
    self->push(*self->question_);
    std::function<void()> close = [&] {
        self->question_.reset();
        self->push({subagent, events::question_closed{request.call_id}});
    };
    co_await finally(self->changed.until([&self] { return self->answer_ || self->view_ == viewer::gone; }),
                     std::move(close));
    const approval refusal{.reason = "this call needs approval, and nobody can be asked"};
    co_return self->answer_.value_or(refusal);
}

}  // namespace whilst
