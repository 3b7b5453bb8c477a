#pragma once

#include "runtime/workspace/guest.hpp"

namespace whilst {

/// The runtime's side of `tool_context`, for one call.
class call_context final : public tool_context {
public:
    using line_filter = std::function<awaitable<std::string>(std::string, std::string)>;

    /// The references must outlive it.
    call_context(guest& by, const tool& called, const open_call& call, bool has_dependents, line_filter filter)
        : guest_(by),
          tool_(called),
          call_(call),
          has_dependents_(has_dependents),
          filter_(std::move(filter)),
          storage_(by.jobs().storage()) {}

    const std::string& conversation_id() const override { return guest_.root().past().id(); }
    const whilst::storage& storage() const override { return storage_; }
    bool may_read(std::string_view path) const override;
    std::span<const std::string> secrets() const override { return guest_.options().secrets; }
    whilst::clock& clock() const override { return *guest_.options().clock; }

    const json::value* recall(std::string_view key) const override { return own().recall(key); }
    void remember(std::string key, json::value value) override { own().remember(key, std::move(value)); }
    void report_write(std::string path) override;
    void pin(std::string key, std::string text, unsigned remind_after) override { own().pin(key, text, remind_after); }

    void tell(std::string key, std::string text) override;
    awaitable<tool_result> submit(job_spec spec) override;
    awaitable<tool_result> run_command(job_spec spec, std::optional<duration> promote_after) override;
    bool has_dependent_calls() const override { return has_dependents_; }
    awaitable<std::string> delegate(subagent_spec spec) override { return guest_.delegate(std::move(spec), call_); }
    awaitable<bool> pause(duration longest, std::span<const std::string> watched) override;
    awaitable<void> until_ready(const job_record& service) override { return guest_.until_ready(service); }

    supervisor& jobs() override { return guest_.jobs(); }
    std::vector<job_record> undelivered_jobs() const override { return guest_.undelivered_jobs(); }
    awaitable<std::string> filter_output(const job_record& job, std::string output) override {
        return guest_.filter_output(job, std::move(output));
    }
    bool is_filtered() const override { return guest_.has_hooks(hook_event::post_tool_use); }
    awaitable<std::string> filter_line(std::string line, std::string file) override {
        return filter_(std::move(line), std::move(file));
    }
    std::vector<std::string> stale_files(const job_record& job) const override { return own().stale_files(job); }
    std::string superseded_by(const job_record& job) const override { return own().superseded_by(job); }

    /// For the job that the call may become.
    void set_arguments(json::object arguments) { arguments_ = std::move(arguments); }
    void confine(confined how) { confined_ = how; }
    /// Whether the supervisor has been given a job, and so has dealt with its name.
    bool has_submitted() const { return has_submitted_; }
    bool was_promoted() const { return promoted_; }

private:
    history& own() const { return guest_.past(); }
    job_spec as_this_call(job_spec spec) const;
    awaitable<job_record> start(job_spec spec, std::optional<foreground_options> how);

    guest& guest_;
    const tool& tool_;
    const open_call& call_;
    bool has_dependents_;
    line_filter filter_;
    const whilst::storage& storage_;
    json::object arguments_;
    bool has_submitted_ = false;
    bool promoted_ = false;
    confined confined_ = confined::no;
};

/// A job's call's one result. A promoted command's has its `output` so far.
tool_result placeholder_for(const job_record& job, const supervisor& jobs,
                            const std::optional<std::string>& output = std::nullopt);

}  // namespace whilst
