#include "runtime/agent/subagent.hpp"

#include "store/base/paths.hpp"
#include "store/records/job_store.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

constexpr std::size_t longest_logged_text = 2000;

/// Passes everything on, and writes the gist to a job's log.
class logging_observer final : public observer {
public:
    logging_observer(std::shared_ptr<observer> next, job_output& log) : next_(std::move(next)), log_(log) {}

    void on_request() override { next_->on_request(); }
    void on_text(std::string_view piece) override { next_->on_text(piece); }
    void on_text_discarded() override { next_->on_text_discarded(); }
    void on_notice(std::string_view line) override { next_->on_notice(line); }
    void on_reasoning(std::string_view piece) override { next_->on_reasoning(piece); }
    void on_job_started(const job_record& job) override { next_->on_job_started(job); }
    void on_job_dequeued(const job_record& job) override { next_->on_job_dequeued(job); }
    void on_events(const json::array& events) override { next_->on_events(events); }
    void on_waiting(std::size_t jobs) override { next_->on_waiting(jobs); }
    awaitable<void> until_ready() override { return next_->until_ready(); }

    void on_reply(const message& reply, const token_usage& usage) override {
        if (!reply.text.empty()) log_.write(reply.text + '\n');
        next_->on_reply(reply, usage);
    }

    void on_tool_call(const tool_call& call) override {
        log_.write(fmt::format("> {} {}\n", call.name, text::keep_ends(call.arguments, longest_logged_text)));
        next_->on_tool_call(call);
    }

    void on_job_ended(const job_record& job) override {
        log_.write(fmt::format("{} {}\n", job.handle, to_string(job.status())));
        next_->on_job_ended(job);
    }
    void on_result_held(const tool_call& call, bool is_error) override { next_->on_result_held(call, is_error); }
    void on_change(const tool_call& call, std::string_view diff) override { next_->on_change(call, diff); }

    void on_tool_result(const tool_call& call, const message& result) override {
        log_.write(text::keep_ends(result.text, longest_logged_text) + (result.text.ends_with('\n') ? "" : "\n"));
        next_->on_tool_result(call, result);
    }

private:
    std::shared_ptr<observer> next_;
    job_output& log_;
};

agent_options options_for_subagent(const agent_loop& parent, subagent_spec spec, const std::string& id) {
    if (!parent.is_root()) throw error(errc::invalid_arguments, "a subagent cannot start another");
    agent_options options = parent.options();
    options.tools = std::move(spec.tools);
    options.prompt = std::move(spec.prompt);
    options.briefings = std::move(spec.briefings);
    options.max_turns = spec.max_turns;
    options.wait_for_jobs = true;
    options.observer = options.observer->for_subagent(id);
    // A subagent works in its parent's folder, and within its parent's turn.
    options.folder.clear();
    options.checkpoints = nullptr;
    return options;
}

// A close alone would spare the jobs that an earlier process started, and nobody would be left to hear of their ends.
awaitable<void> dismiss(agent_loop& child) {
    if (child.is_leaving()) co_return co_await child.close(close_mode::cancel);
    co_await finally(child.jobs().async_cancel_all(), child.close(close_mode::cancel));
    if (child.has_left_input())
        child.tell_user(child.name() + " has ended without reading a message that was sent to it");
}

awaitable<std::string> run_to_last_text(std::shared_ptr<agent_loop> child, std::string task) {
    run_result result;
    co_await finally(assign(result, child->run(std::move(task))), dismiss(*child));
    co_return std::move(result.text);
}

}  // namespace

awaitable<std::string> run_subagent(agent_loop& parent, subagent_spec spec, open_call call) {
    std::string task = spec.task;
    agent_options options = options_for_subagent(parent, std::move(spec), call.job_id);
    // A job's end is delivered through its conversation's log, and this one has none.
    for (tool& one : options.tools) {
        one.can_become_job = false;
        one.jobs.only_submits = nullptr;
    }
    history past(call.job_id, std::nullopt, options.secrets);
    options.observer->on_delegated(task, call.call.id);
    // Several may be at work, so a question has to say which asks.
    const std::string name = fmt::format("a subagent ({})", text::head(task.substr(0, task.find('\n')), 60));
    auto child = std::make_shared<agent_loop>(parent.home(), std::move(options), std::move(past), &parent, name);
    std::string answer;
    co_await alongside(assign(answer, run_to_last_text(child, std::move(task))), parent.pass_halt_to(*child));
    co_return answer;
}

awaitable<std::string> run_subagent_job(agent_loop& parent, subagent_spec spec, job_output& log) {
    const job_record& job = log.job();
    std::string task = spec.task;
    agent_options options = options_for_subagent(parent, std::move(spec), job.id());
    options.observer = std::make_shared<logging_observer>(options.observer, log);

    // The parent may have been continued in another folder, where the subagent's relative paths would name other files.
    std::error_code missing;
    if (lies_in(job.spec.folder, parent.home().jobs().storage().workspace) &&
        std::filesystem::is_directory(job.spec.folder, missing))
        options.folder = job.spec.folder;
    const storage& place = parent.options().storage;
    store::conversation_log stored(place.files, place.jobs().subagents_folder(), job.id());
    const bool is_resumed = place.files->status(stored.name()).has_value();
    history past(job.id(), std::move(stored), options.secrets);
    if (is_resumed) past.lock();
    std::exception_ptr damage;
    try {
        co_await past.load();
    } catch (const error&) {
        damage = std::current_exception();
    }
    if (damage) {
        co_await parent.cancel_jobs_of(job);
        std::rethrow_exception(damage);
    }
    // Not any message will do: a kill may have come between an update and the task.
    if (!past.summary().first_prompt.empty()) task.clear();

    const std::string name = job.spec.name.empty() ? job.handle : fmt::format("{} ({})", job.handle, job.spec.name);
    const auto child = std::make_shared<agent_loop>(parent.home(), std::move(options), std::move(past), &parent, name);
    const std::string answer = co_await run_to_last_text(child, std::move(task));
    // The subagent may have answered just before a crash.
    co_return answer.empty() ? child->past().messages().back()->text : answer;
}

}  // namespace whilst
