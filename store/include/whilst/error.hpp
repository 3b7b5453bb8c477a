#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace whilst {

/// A failure with a stable `code` for programs and a message for people. docs/tools.md lists the codes that tools give.
/// A tool that throws one gives the model `Error [code]: message`.
class error : public std::runtime_error {
public:
    error(std::string code, const std::string& message) : std::runtime_error(message), code_(std::move(code)) {}

    const std::string& code() const noexcept { return code_; }

private:
    std::string code_;
};

}  // namespace whilst
