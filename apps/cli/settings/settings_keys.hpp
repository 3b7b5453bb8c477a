#pragma once

#include "apps/cli/settings/configuration.hpp"

#include <whilst/http_model.hpp>

/// What the keys of a settings file mean.
namespace whilst::cli {

struct setting_flag {
    const char* name;
    const char* value;
    const char* help;
};

/// The settings that have one value. In a file, the key of `--max-jobs` is `max_jobs`.
inline constexpr std::array setting_flags{
    setting_flag{"--api", "chat|anthropic|responses", "The provider's format [by the key and the address]"},
    setting_flag{"--base-url", "URL", "The model's API [OPENAI_BASE_URL, ANTHROPIC_BASE_URL]"},
    setting_flag{"--model", "NAME", "The model [OPENAI_MODEL, ANTHROPIC_MODEL]"},
    setting_flag{"--fallback-model", "NAME", "The model that takes over after three overloads in a row"},
    setting_flag{"--mode", "plan|ask|auto", "Look only; ask first; or work unasked in a sandbox [ask; for mcp, auto]"},
    setting_flag{"--effort", "LEVEL", "How hard the model reasons, such as low, medium or high"},
    setting_flag{"--cache-lifetime", "auto|5m|1h", "How long the provider's cache keeps the prompt [auto]"},
    setting_flag{"--max-retries", "N", "Retries of one model request [10]"},
    setting_flag{"--idle-timeout", "SECONDS", "How long a model request may make no progress [300]"},
    setting_flag{"--progress-timeout", "SECONDS", "How long a reply may bring only keep-alives [1800]"},
    setting_flag{"--context-tokens", "N", "The window that compaction keeps within; 0 is no limit [the provider's]"},
    setting_flag{"--max-jobs", "N", "Jobs running at once; 0 is no limit [32]"},
    setting_flag{"--max-queued", "N", "Jobs waiting for their turn [1000]"},
    setting_flag{"--job-timeout", "SECONDS", "A job's deadline when its call gives none [86400]"},
    setting_flag{"--promote-after", "SECONDS", "When a slow foreground command becomes a job [30]"},
    setting_flag{"--stall-after", "SECONDS", "When a job that seems to wait for an answer is reported [45]"},
    setting_flag{"--max-log-bytes", "N", "Most output kept on disk for one command [67108864]"},
    setting_flag{"--max-turns", "N", "Model requests for one prompt [200]"},
    setting_flag{"--event-format", "json|xml", "How the model is told of a job's end [json]"},
};

/// The file's plain values, under the names of the flags or variables that they stand for. Throws `usage_error` for a
/// key that is unknown or has a value of the wrong type.
layer layer_of(const settings_file& file);

/// The file's `api`, or nothing.
std::string api_named_in(const settings_file& file);

/// The file's `headers`, with names in lower case.
named_values headers_of(const settings_file& file);

/// The file's `prices`, by model.
std::map<std::string, token_prices> prices_of(const settings_file& file);

/// The part of a header's value that looks like a credential. Empty if none does.
std::string credential_in(std::string_view name, std::string_view value);

}  // namespace whilst::cli
