#include "runtime/agent/subagent.hpp"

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
    awaitable<void> until_ready() override { return next_->until_ready(); }

    void on_reply(const message& reply, const token_usage& usage) override {
        if (!reply.text.empty()) log_.write(reply.text + '\n');
        next_->on_reply(reply, usage);
    }

    void on_tool_call(const tool_call& call) override {
        log_.write(fmt::format("> {} {}\n", call.name, text::keep_ends(call.arguments, longest_logged_text)));
        next_->on_tool_call(call);
    }

    void on_change(const tool_call& call, std::string_view diff) override { next_->on_change(call, diff); }

    void on_tool_result(const tool_call& call, const message& result) override {
        log_.write(text::keep_ends(result.text, longest_logged_text) + (result.text.ends_with('\n') ? "" : "\n"));
        next_->on_tool_result(call, result);
    }

private:
    std::shared_ptr<observer> next_;
    job_output& log_;
};

agent_options options_for_subagent(const agent_options& parent, const subagent_spec& spec, const std::string& id) {
    agent_options options = parent;
    options.tools = spec.tools;
    for (auto& one : options.tools) {
        one.can_become_job = false;
        one.only_submits = nullptr;
    }
    options.prompt = spec.prompt;
    options.briefings = spec.briefings;
    options.max_turns = spec.max_turns;
    options.observer = parent.observer->for_subagent(id);
    return options;
}

}  // namespace

awaitable<std::string> run_subagent(subagent_parent parent, subagent_spec spec, std::string id) {
    const agent_options options = options_for_subagent(parent.options, spec, id);
    agent_loop child(options, parent.shared, history(std::move(id), std::nullopt, parent.shared.secrets), parent.usage,
                     &parent.loop);
    child.set_name("a subagent");
    run_result result = co_await child.run(std::move(spec.task));
    co_return std::move(result.text);
}

awaitable<std::string> run_subagent_job(subagent_parent parent, job_record job, job_output& log) {
    const tool* maker = parent.loop.tools().snapshot()->find(job.spec.tool_name);
    if (maker == nullptr || !maker->subagent) {
        throw error(errc::background_execution_error,
                    fmt::format("the tool {} is no longer offered", job.spec.tool_name));
    }
    agent_options options = options_for_subagent(parent.options, *maker->subagent, job.id());
    options.observer = std::make_shared<logging_observer>(options.observer, log);

    const storage& place = parent.shared.place;
    store::conversation_log stored(place.files, place.jobs().subagents_folder(), job.id());
    const bool is_resumed = place.files->status(stored.name()).has_value();
    history past(job.id(), std::move(stored), parent.shared.secrets);
    if (is_resumed) past.lock();
    co_await past.load();
    // Not any message will do: a kill may have come between an update and the task.
    const bool has_begun = !past.summary().first_prompt.empty();

    agent_loop child(options, parent.shared, std::move(past), parent.usage, &parent.loop);
    child.set_name(job.spec.name.empty() ? job.handle : fmt::format("{} ({})", job.handle, job.spec.name));
    std::string task = has_begun ? "" : job.spec.command;
    run_result result = co_await child.run(std::move(task));
    // It may have answered just before the crash.
    if (result.text.empty()) result.text = child.own_history().messages().back()->text;
    co_return std::move(result.text);
}

}  // namespace whilst
