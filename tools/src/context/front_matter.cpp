#include "context/front_matter.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

namespace whilst::tools {
namespace {

[[noreturn]] void reject_skill(const std::string& cause) {
    throw error("skill_invalid", cause);
}

/// Takes the next line from `rest`, and says whether it is `---`.
bool take_fence(std::string_view& rest) {
    const auto line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    return line.substr(0, line.find_last_not_of(" \t") + 1) == "---";
}

/// People write `description: Use when: ...`, which YAML forbids. As a folded block it means what they meant.
std::string with_description_folded(std::string yaml) {
    constexpr std::string_view key = "\ndescription:";
    const auto found = yaml.find(key);
    if (found == std::string::npos) return yaml;
    const auto value = yaml.find_first_not_of(" \t", found + key.size());
    if (value == std::string::npos || std::string_view("\n\"'|>[{&*!#").find(yaml[value]) != std::string_view::npos) {
        return yaml;
    }
    return yaml.insert(value, " >\n ");
}

YAML::Node load_front_matter(const std::string& yaml) {
    try {
        return YAML::Load(yaml);
    } catch (const YAML::DeepRecursion&) {
        reject_skill("its front matter is nested too deeply");
    } catch (const YAML::Exception& failure) {
        try {
            return YAML::Load(with_description_folded(yaml));
        } catch (const YAML::Exception&) {
            reject_skill(fmt::format("line {} of SKILL.md is not YAML: {}", failure.mark.line + 1, failure.msg));
        }
    }
}

// Aliases are never expanded: only the top level is looked at.
std::string description_in(const YAML::Node& fields) {
    if (!fields.IsMap()) reject_skill("its front matter is not a list of `key: value` lines");
    const YAML::Node description = fields["description"];
    if (!description || !description.IsScalar() ||
        description.Scalar().find_first_not_of(" \t\n") == std::string::npos) {
        reject_skill("its front matter needs a description, as text");
    }
    return description.Scalar();
}

}  // namespace

skill_text parse_skill(std::string_view text) {
    std::string_view rest = text.substr(std::min(text.size(), text.find_first_not_of(" \t\n")));
    if (!take_fence(rest)) reject_skill("SKILL.md does not start with front matter, between two lines of ---");
    while (!rest.empty() && text.size() - rest.size() < front_matter_limit) {
        const std::size_t end = text.size() - rest.size();
        // The opening line is YAML too, and keeping it keeps the line numbers.
        if (take_fence(rest)) return {description_in(load_front_matter(std::string(text.substr(0, end)))), rest};
    }
    reject_skill(fmt::format("its front matter has no closing --- within {} bytes", front_matter_limit));
}

}  // namespace whilst::tools
