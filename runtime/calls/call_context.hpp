#pragma once

#include "agent/services.hpp"

namespace whilst {

/// The runtime's side of `tool_context`, for one call.
class call_context final : public tool_context {
public:
    call_context(const agent_services& services, const tool& called, const open_call& call, bool has_dependents)
        : services_(services), tool_(called), call_(call), has_dependents_(has_dependents) {}

    const std::filesystem::path& workspace() const override { return services_.options.storage.workspace; }
    const std::string& conversation_id() const override { return services_.root.id(); }
    const whilst::storage& storage() const override { return services_.options.storage; }
    bool may_read(std::string_view path) const override;
    std::span<const std::string> secrets() const override { return services_.options.secrets; }

    const json::value* recall(std::string_view key) const override { return services_.history.recall(key); }
    void remember(std::string key, json::value value) override { services_.history.remember(key, std::move(value)); }
    void report_write(std::string path) override { services_.root.record_write(path); }
    void pin(std::string key, std::string text, unsigned remind_after) override {
        services_.history.pin(key, text, remind_after);
    }

    awaitable<tool_result> submit(job_spec spec) override;
    awaitable<tool_result> run_command(job_spec spec, std::optional<duration> promote_after) override;
    bool has_dependent_calls() const override { return has_dependents_; }

    awaitable<std::string> delegate(subagent_spec spec) override { return run_subagent(services_, std::move(spec)); }
    awaitable<void> pause(duration longest, std::span<const std::string> watched) override;

    supervisor& jobs() override { return services_.jobs; }
    std::vector<std::string> job_ids() const override { return services_.history.job_ids(); }
    job_record find_job(std::string_view id_or_handle) override;
    awaitable<std::string> screen(const job_record& job, std::string output) override {
        return services_.screen(job, std::move(output));
    }
    std::vector<std::string> stale_files(const job_record& job) const override {
        return services_.history.stale_files(job);
    }

    bool was_promoted() const { return promoted_; }

private:
    job_spec as_this_call(job_spec spec) const;

    const agent_services& services_;
    const tool& tool_;
    const open_call& call_;
    bool has_dependents_;
    bool promoted_ = false;
};

}  // namespace whilst
