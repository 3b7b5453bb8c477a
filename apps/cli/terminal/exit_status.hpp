#pragma once

#include <whilst/error.hpp>

#include <string>

namespace whilst::cli {

/// A mistake in what the user typed or configured.
inline error usage_error(const std::string& message) {
    return {errc::invalid_configuration, message};
}

namespace exit_status {

inline constexpr int done = 0;
inline constexpr int failed = 1;
inline constexpr int usage = 2;
inline constexpr int unapproved = 3;

inline int after_signal(int number) {
    return 128 + number;
}

inline int of(const std::exception& failure) {
    const std::string code = code_of(failure);
    const bool is_usage = code == errc::invalid_configuration || code == errc::conversation_not_found ||
                          code == errc::conversation_busy || code == errc::invalid_arguments ||
                          code == errc::background_job_not_found;
    return is_usage ? usage : failed;
}

}  // namespace exit_status
}  // namespace whilst::cli
