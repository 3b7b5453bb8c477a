#pragma once

#include "runtime/workspace/guest.hpp"

namespace whilst {

/// The runtime's side of `tool_context`, for one call.
class call_context final : public tool_context {
public:
    using line_filter = std::function<awaitable<std::string>(std::string)>;

    call_context(whilst::workspace& shared, caller& by, const tool& called, const open_call& call, bool has_dependents,
                 line_filter filter)
        : shared_(shared),
          caller_(by),
          tool_(called),
          call_(call),
          has_dependents_(has_dependents),
          filter_(std::move(filter)) {}

    const std::filesystem::path& workspace() const override { return shared_.place.workspace; }
    const std::string& conversation_id() const override { return caller_.root_history().id(); }
    const whilst::storage& storage() const override { return shared_.place; }
    bool may_read(std::string_view path) const override;
    std::span<const std::string> secrets() const override { return shared_.secrets; }
    whilst::clock& clock() const override { return *shared_.timer; }

    const json::value* recall(std::string_view key) const override { return own().recall(key); }
    void remember(std::string key, json::value value) override { own().remember(key, std::move(value)); }
    void report_write(std::string path) override { caller_.root_history().record_write(path); }
    void pin(std::string key, std::string text, unsigned remind_after) override { own().pin(key, text, remind_after); }

    void tell(std::string key, std::string text) override;
    awaitable<tool_result> submit(job_spec spec) override;
    awaitable<tool_result> run_command(job_spec spec, std::optional<duration> promote_after) override;
    bool has_dependent_calls() const override { return has_dependents_; }
    awaitable<std::string> delegate(subagent_spec spec) override {
        return caller_.delegate(std::move(spec), call_.job_id);
    }
    awaitable<void> pause(duration longest, std::span<const std::string> watched) override;

    supervisor& jobs() override { return shared_.jobs; }
    std::vector<std::string> job_ids() const override { return own().job_ids(); }
    job_record find_job(std::string_view id_or_handle) override;
    awaitable<std::string> filter_output(const job_record& job, std::string output) override {
        return shared_.filter_output(job, std::move(output), conversation_id());
    }
    bool is_filtered() const override { return shared_.hooks.has_any(hook_event::post_tool_use); }
    awaitable<std::string> filter_line(std::string line) override { return filter_(std::move(line)); }
    std::vector<std::string> stale_files(const job_record& job) const override { return own().stale_files(job); }

    void confine(confined how) { confined_ = how; }
    bool was_promoted() const { return promoted_; }

private:
    history& own() const { return caller_.own_history(); }
    job_spec as_this_call(job_spec spec) const;

    whilst::workspace& shared_;
    caller& caller_;
    const tool& tool_;
    const open_call& call_;
    bool has_dependents_;
    line_filter filter_;
    bool promoted_ = false;
    confined confined_ = confined::no;
};

/// A job's call's one result. A promoted command's has its `output` so far.
tool_result placeholder_for(const job_record& job, const supervisor& jobs,
                            const std::optional<std::string>& output = std::nullopt);

}  // namespace whilst
