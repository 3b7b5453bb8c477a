#include "tools/git_runner.hpp"

#include "runtime/sandbox/sandbox_rules.hpp"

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
        if (sandbox != nullptr && sandbox->obstacle().empty()) {
            helper_spec inside = spec;
            sandbox_rules rules = *sandbox->rules_for(confined::to_look, commands.storage().workspace);
            rules.write.insert(rules.write.end(), write.begin(), write.end());
            // These scripts are ours, and a checkpoint must have hidden files too.
            std::erase_if(rules.hide, [](const std::string& path) { return !path.starts_with("/dev"); });
            inside.sandbox = std::make_shared<const sandbox_rules>(std::move(rules));
            ran = co_await commands.processes().async_run(std::move(inside));
        }
    } catch (const error& failure) {
        if (failure.code() != errc::sandbox_unavailable) throw;
    }
    if (!ran) ran = co_await commands.processes().async_run(std::move(spec));
    if (ran->succeeded()) co_return std::move(ran->output);
    throw error(errc::shell_failed,
                "git has " + std::string(to_string(ran->status)) + ": " + std::string(text::tail(ran->errors, 500)));
}

}  // namespace whilst::tools
