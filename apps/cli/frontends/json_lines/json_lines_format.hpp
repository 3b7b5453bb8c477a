#pragma once

#include <whilst/agent.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

/// The lines of docs/json-lines.md, with no input or output.
namespace whilst::cli {

/// One line of valid UTF-8 and its newline, with `secrets` masked in every string.
std::string json_line(const json::object& fields, std::span<const std::string> secrets = {});

/// Masks text that arrives in pieces, which may part a secret or a character.
class piecewise_mask {
public:
    /// What can be shown now. An end that may be the start of a secret is held back.
    std::string pass(std::string_view piece, std::span<const std::string> secrets);
    /// What was held back.
    std::string finish() { return std::exchange(held_, {}); }

private:
    std::string held_;
};

/// What the last line says.
struct run_outcome {
    int status = 0;
    std::string text;
    std::optional<std::string> conversation_id;
    token_usage usage;
    json::value error;

    /// Keeps the first failure only, which is the cause of any other.
    void fail(const std::exception& failure);
    json::object to_line() const;
};

json::object usage_fields(const token_usage& usage);

struct user_line {
    std::string text;
    urgency when = urgency::immediate;
};

inline constexpr std::size_t longest_line_mib = 8;

/// Nothing for a blank line. Throws `whilst::error` with the cause for a bad one.
std::optional<user_line> parse_user_line(std::string_view line);

}  // namespace whilst::cli
