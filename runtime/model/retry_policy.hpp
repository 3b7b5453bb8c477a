#pragma once

#include "runtime/model/failure.hpp"

#include <whilst/model.hpp>

#include <chrono>
#include <cstdint>
#include <random>
#include <string>

namespace whilst {

/// Whether the same request might succeed later.
bool is_transient(const model_failure& failure);

struct retry_step {
    enum class action { give_up, wait, fall_back };

    action next = action::give_up;
    std::chrono::milliseconds delay{};
    std::string remark;  ///< What to add to the failure's message on giving up. It may be empty.
};

/// Decides what follows each failure of one request. It does no I/O and reads no clock.
class retry_policy {
public:
    static constexpr std::chrono::milliseconds first_backoff{500};
    static constexpr std::chrono::milliseconds longest_backoff{32'000};
    static constexpr std::chrono::seconds longest_requested_wait{300};
    static constexpr unsigned overloads_before_fallback = 3;

    retry_policy(unsigned max_retries, std::uint_fast32_t seed, const breakage& earlier = {})
        : max_retries_(max_retries),
          jitter_(seed),
          failures_(earlier.failures),
          overloads_in_a_row_(earlier.overloads) {}

    retry_step after(const model_failure& failure, bool can_fall_back, std::chrono::system_clock::time_point now);
    unsigned failures() const { return failures_; }
    /// What the next request goes on from, if this one cannot be made again.
    breakage as_breakage(std::chrono::milliseconds delay) const { return {failures_, delay, overloads_in_a_row_}; }

private:
    retry_step give_up(std::string reason = {}) const;
    std::chrono::milliseconds backoff();

    unsigned max_retries_;
    std::minstd_rand jitter_;
    unsigned failures_;
    unsigned overloads_in_a_row_;
};

}  // namespace whilst
