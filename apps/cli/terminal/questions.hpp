#pragma once

#include <span>
#include <string>
#include <string_view>

/// Questions on stdin and stdout, for before the loop runs: they block. Each throws `usage_error` at the end of input.
namespace whilst::cli {

/// The answer, trimmed, or `usual` if it is empty.
std::string ask_line(std::string_view question, std::string_view usual = {});

/// As `ask_line`, but what is typed is not shown.
std::string ask_secret(std::string_view question);

bool ask_yes_or_no(std::string_view question, bool usual);

}  // namespace whilst::cli
