#include "context/prompt_text.hpp"

#include <whilst/agent.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/context.hpp>

#include <fmt/format.h>

namespace whilst::tools {
namespace {

constexpr std::size_t largest_instructions = 32'000;
constexpr std::size_t instructions_in_window = 8;

std::string instructions_for(const agent_options& agent) {
    const std::size_t budget = prompt_budget(agent, largest_instructions, instructions_in_window);
    std::optional<document> found;
    try {
        found = read_document(agent.storage, "AGENTS.md", budget, read_rule_of(agent));
    } catch (const error& failure) {
        agent.observer->on_notice(text::valid_utf8(fmt::format("skipped AGENTS.md: {}", failure.what())));
    }
    if (!found || one_line(found->text).empty()) return {};

    std::string shown(text::head(text::mask(std::move(found->text), agent.secrets), budget));
    if (found->size > budget) {
        // Half an instruction could mislead, and half a key would not be masked.
        shown.resize(std::min(shown.size(), shown.find_last_of(shown.find('\n') != std::string::npos ? "\n" : " ")));
        const auto cut = fmt::format("AGENTS.md has {} bytes, and the prompt has room for {}", found->size, budget);
        agent.observer->on_notice(cut);
        shown += fmt::format("\n[{}. Read the rest with read_file.]", cut);
    }
    return "The project's instructions, from AGENTS.md:\n" + shown;
}

}  // namespace

prompt_section instructions_section() {
    return instructions_for;
}

}  // namespace whilst::tools
