#include "git/git_script.hpp"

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

awaitable<job_end> run_git_script(supervisor& commands, std::string script, duration timeout) {
    job_spec spec{.command = std::string(git_preamble) + script, .timeout = timeout};
    spec.bash.input = "";
    const foreground_options in_place;
    job_record ran = co_await commands.async_run(std::move(spec), in_place);
    co_return std::move(ran.end.value());
}

}  // namespace whilst::tools
