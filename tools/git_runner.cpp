#include "tools/git_runner.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

namespace whilst::tools {
namespace {

constexpr std::string_view git_preamble = R"bash(
export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1 GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=none
export GIT_CONFIG_COUNT=${GIT_CONFIG_COUNT:-0}
setting() { export "GIT_CONFIG_KEY_$GIT_CONFIG_COUNT=$1" "GIT_CONFIG_VALUE_$GIT_CONFIG_COUNT=$2"; ((++GIT_CONFIG_COUNT)); }
setting core.fsmonitor false
setting core.hooksPath /dev/null
while IFS= read -rd '' key; do setting "$key" ''; done < <(git config -z --name-only --get-regexp '^filter\.')
)bash";

}  // namespace

awaitable<std::string> git_runner::run(std::string script) const {
    helper_spec spec{.script = std::string(git_preamble) + script, .timeout = timeout};
    std::optional<helper_result> ran;
    try {
        helper_spec inside = spec;
        if (sandbox != nullptr) inside.sandbox = sandbox->rules_for_helper(jobs.storage().workspace, write);
        ran = co_await jobs.processes().async_run(std::move(inside));
    } catch (const error& failure) {
        if (failure.code() != errc::sandbox_unavailable) throw;
    }
    if (!ran) ran = co_await jobs.processes().async_run(std::move(spec));
    if (ran->succeeded()) co_return std::move(ran->output);
    throw error(errc::shell_failed,
                "git has " + std::string(to_string(ran->status)) + ": " + std::string(text::tail(ran->errors, 500)));
}

}  // namespace whilst::tools
