#pragma once

#include <whilst/job_executor.hpp>
#include <whilst/storage.hpp>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace whilst {

struct process_options {
    /// The most output kept on disk for one command: its start and its end.
    std::uint64_t max_log_bytes = std::uint64_t{64} << 20;
    /// How long output may end in a question before that is reported. Silence is reported after four times as long.
    duration stall_after = std::chrono::seconds(45);
    /// Commands inherit the host's environment, less these variables and any that holds a secret.
    std::vector<std::string> hidden_variables = {"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN",
                                                 "DEEPSEEK_API_KEY"};
    /// The limit on open descriptors that commands get, for a host that has raised its own.
    std::optional<std::uint64_t> descriptor_limit{};
    /// A keeper program to run in place of the one inside the library, where running from memory is forbidden.
    std::filesystem::path keeper{};
};

/// Runs each command in bash under a keeper process, which outlives the host if need be.
/// `secrets` are kept out of the commands' environment and records.
std::shared_ptr<durable_executor> make_process_executor(const asio::any_io_executor& executor, const storage& place,
                                                        process_options options = {},
                                                        std::vector<std::string> secrets = {},
                                                        std::shared_ptr<clock> timer = real_clock());

}  // namespace whilst
