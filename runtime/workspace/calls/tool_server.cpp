#include "runtime/workspace/calls/pipeline.hpp"
#include "store/base/ids.hpp"

#include <whilst/tool_server.hpp>

#include <boost/json/serialize.hpp>

#include <list>

namespace whilst {

class tool_server::impl final : public guest {
public:
    impl(const workspace& home, agent_options given)
        : guest(home, std::move(given), history("", std::nullopt, {})),
          tools(options().tools),
          naming_(home.get_executor(), 1) {
        note_log_writers(*this, tools);
    }

    awaitable<void> until_needed(std::span<const std::string> /*watched*/) override { return until_cancelled(); }

    // No message can end a client's wait, so it must end by itself.
    awaitable<bool> until_worth_waking(std::span<const std::string> /*watched*/) override {
        co_await options().clock->sleep(brief_wait);
        co_return true;
    }

    // A service may be another process's, whose notices go to its owner alone, so the record is what tells.
    awaitable<void> until_ready(const job_record& service) override {
        const auto is_ready = [&] { return jobs().find(service.id()).value_or(service).ready; };
        while (!is_ready()) co_await options().clock->sleep(std::chrono::milliseconds(100));
    }

    std::vector<job_record> undelivered_jobs() override { return {undelivered_.begin(), undelivered_.end()}; }

    awaitable<std::string> delegate(subagent_spec /*spec*/, open_call /*call*/) override {
        throw error(errc::invalid_arguments, "there is no model here for a subagent");
    }

    awaitable<reply> serve(const std::string& name, const json::object& arguments) {
        const open_call made{{store::random_uuid(), name, json::serialize(arguments)}, store::random_uuid()};
        pipeline call(*this, tools, made);
        // A client may send `after: ["build"]`, or cancel a job and submit it anew, without waiting for an answer.
        if (!call.job_name().empty() || call.reads_names()) {
            auto order = naming_.request();
            co_await on_failure(take_in_order(call, order), settle_name(call, made.job_id));
        } else {
            co_await admit(call);
        }
        if (!call.has_result()) co_await call.execute();
        history_entry entry = call.to_entry();
        note_deliveries(entry);
        sandbox().check();
        release_logs(log_growth());
        reply given{std::move(entry.message.text), entry.message.is_error, std::move(entry.started)};
        co_return given;
    }

    using guest::leave;

    const tool_set tools;

private:
    void on_job_end(const job_record& /*job*/) override { release_logs(log_growth()); }

    // A client need never ask about its jobs, so only the latest are kept in mind.
    void note_deliveries(const history_entry& result) {
        constexpr std::size_t most_undelivered = 1000;
        if (result.started) undelivered_.push_back(*result.started);
        if (undelivered_.size() > most_undelivered) undelivered_.pop_front();
        for (const job_record& ended : result.ends)
            undelivered_.remove_if([&](const job_record& one) { return one.id() == ended.id(); });
    }

    // A wait looks its names up as it begins, and must not hold up the calls that follow.
    awaitable<void> take_in_order(pipeline& call, semaphore::permit& order) {
        co_await order.wait();
        co_await admit(call);
        if (!call.has_result() && call.called()->jobs.part != job_traits::role::waits) co_await call.execute();
    }

    // Cancelling a call does not stop its job's launch, and until that is over the name means the job before.
    awaitable<void> settle_name(pipeline& call, std::string job_id) {
        co_await call.clear_unused_name();
        if (!call.job_name().empty()) co_await jobs().async_recover(std::move(job_id));
    }

    awaitable<void> admit(pipeline& call) {
        co_await shared().engine->recovery.prepare();
        const auto part = call.called() == nullptr ? job_traits::role::none : call.called()->jobs.part;
        const bool is_about_jobs = part != job_traits::role::none && part != job_traits::role::schedules;
        if (is_about_jobs || call.reads_names() || call.waits_for_handle()) co_await shared().engine->scope.refresh();
        reply_scope names(scope());
        co_await call.admit(names, false);
    }

    semaphore naming_;
    std::list<job_record> undelivered_;
};

tool_server::tool_server(const asio::any_io_executor& executor, agent_options options) {
    const workspace home(executor, take_workspace_options(options));
    state_ = std::make_shared<impl>(home, std::move(options));
    state_->owns_home = true;
}

tool_server::tool_server(const workspace& home, agent_options options)
    : state_(std::make_shared<impl>(home, std::move(options))) {}

std::span<const tool_spec> tool_server::tools() const {
    return state_->tools.specs();
}

supervisor& tool_server::jobs() {
    return state_->jobs();
}

awaitable<tool_server::reply> tool_server::serve(state self, std::string name, json::object arguments) {
    co_return co_await self->serve(name, arguments);
}

awaitable<void> tool_server::leave(state self) {
    co_await ignore_cancellation();
    co_await self->leave(close_mode::keep_jobs);
}

}  // namespace whilst
