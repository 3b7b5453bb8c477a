#include "apps/cli/settings/mode_settings.hpp"

#include "store/base/files.hpp"

#include <whilst/agent.hpp>

namespace whilst::cli {

mode mode_of_setting(const setting& given) {
    const auto chosen = parse_mode(given.value);
    if (!chosen) given.reject("plan, ask or auto");
    return *chosen;
}

std::string_view meaning_of(mode chosen) {
    switch (chosen) {
        case mode::plan: return "commands run unasked but can change nothing, and no file is written";
        case mode::ask: return "commands and changes ask first, and then run with all your rights";
        case mode::automatic: break;
    }
    return "commands and changes run unasked, in a sandbox; they can still read most of your files and reach localhost";
}

std::optional<mode> remembered_mode(const storage& place) {
    return parse_mode(store::read_file(*place.files, place.state_folder() / "mode", 4096).value_or(""));
}

void remember_mode(const storage& place, mode chosen) {
    place.make_state_folder();
    store::replace_file(*place.files, place.state_folder() / "mode", to_string(chosen), store::durability::whole);
}

briefing mode_briefing(bool says_yes) {
    return make_briefing("mode", [says_yes](const agent_options& agent) -> std::string {
        const mode now = agent.confinement->mode();
        if (now == mode::plan) {
            return "The mode is plan: look and read, then propose a plan. Commands run in a read-only sandbox, and no "
                   "file can be changed.";
        }
        if (now == mode::automatic && agent.confinement->obstacle().empty()) {
            return "The mode is auto: file changes and commands need no approval. Commands run in a sandbox that "
                   "writes only to the workspace and temporary folders, and has no network beyond localhost. One that "
                   "needs more, such as an install, takes unconfined: true, which asks the user.";
        }
        return says_yes
                   ? "The mode is ask, and commands and file changes are approved in advance."
                   : "The mode is ask: commands and file changes need the user's approval, unless a rule allows them.";
    });
}

}  // namespace whilst::cli
