#pragma once

#include "runtime/process/keeper/instant.hpp"
#include "store/records/output_log.hpp"

namespace whilst::keeper {

/// Decides when a running job has news: a line that was asked for, a question, a long silence, or a service that is
/// not ready. It does no I/O and reads no clock. A quiet job wakes the keeper twice at most.
class output_watch {
public:
    using sink = std::function<void(const job_notice&)>;

    /// `log` must be given the same output as `on_output`.
    output_watch(const job_spec& spec, duration stall_after, const store::output_log& log,
                 std::span<const std::string> secrets, sink tell);

    void on_output(std::string_view bytes, instant now);
    void on_input(instant now);
    /// Silence counts from here.
    void on_start(instant now) { started_ = last_output_ = now; }
    void advance(instant now);
    instant next_wake() const;

    /// Tells again what a new owner may have missed.
    void replay() const;

private:
    bool wants_lines() const;
    instant overdue_at() const;
    void end_stall();
    void match_line();
    std::string latest_text() const;

    std::vector<std::string> wanted_;
    std::size_t match_limit_;
    bool has_terminal_;
    duration stall_after_;
    const store::output_log& log_;
    std::span<const std::string> secrets_;
    sink tell_;

    std::string line_;
    bool line_checked_ = true;  ///< As it stands, unfinished.
    bool line_matched_ = false;
    std::vector<job_notice> matches_;
    std::size_t matches_told_ = 0;  ///< The rest wait for the rate limit.
    instant next_match_at_;

    instant last_output_;
    std::optional<std::size_t> lines_since_input_;
    bool prompt_checked_ = true;
    int prompts_ = 0;
    std::optional<job_notice> prompt_;
    std::optional<job_notice> silence_;

    bool is_service_;
    instant started_;
    std::optional<job_notice> not_ready_;
};

/// Whether plain `output` ends in something that waits for an answer.
bool ends_in_question(std::string_view output);

}  // namespace whilst::keeper
