#pragma once

#include <whilst/supervisor.hpp>
#include <whilst/tool.hpp>

#include <functional>
#include <map>

namespace whilst::test {

/// Lets a test call a tool with no agent. It has no jobs: asking for them throws.
class fake_context : public tool_context {
public:
    explicit fake_context(std::filesystem::path workspace) : place{workspace, workspace / "state"} {
        place = place.resolved();
    }

    whilst::storage place;
    std::map<std::string, std::string> pins;

    std::function<bool(std::string_view)> readable = [](std::string_view) { return true; };
    std::vector<std::string> known_secrets;
    std::shared_ptr<whilst::clock> time = real_clock();
    json::object notes;
    std::vector<std::string> writes;

    const whilst::storage& storage() const override { return place; }
    const std::string& conversation_id() const override { return conversation_id_; }
    bool may_read(std::string_view path) const override { return readable(path); }
    std::span<const std::string> secrets() const override { return known_secrets; }

    whilst::clock& clock() const override { return *time; }
    const json::value* recall(std::string_view key) const override { return notes.if_contains(key); }
    void remember(std::string key, json::value value) override { notes[key] = std::move(value); }
    void pin(std::string key, std::string text, unsigned /*remind_after*/) override { pins[key] = std::move(text); }
    void report_write(std::string path) override { writes.push_back(std::move(path)); }

    awaitable<tool_result> submit(job_spec spec) override;
    awaitable<tool_result> run_command(job_spec spec, std::optional<duration> promote_after) override;
    bool has_dependent_calls() const override { return false; }

    awaitable<std::string> delegate(subagent_spec spec) override;
    awaitable<bool> pause(duration /*longest*/, std::span<const std::string> /*watched*/) override {
        co_await yield();
        co_return true;
    }
    supervisor& jobs() override;
    awaitable<std::string> filter_output(const job_record& job, std::string output) override;
    std::vector<std::string> stale_files(const job_record& /*job*/) const override { return writes; }

private:
    std::string conversation_id_ = "fake";
};

}  // namespace whilst::test
