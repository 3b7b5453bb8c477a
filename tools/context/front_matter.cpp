#include "tools/context/front_matter.hpp"

#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>
#include <re2/re2.h>
#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

namespace whilst::tools {
namespace {

[[noreturn]] void reject_skill(const std::string& cause) {
    throw error(errc::skill_invalid, cause);
}

/// Takes the next line from `rest`, and says whether it is `---`.
bool take_fence(std::string_view& rest) {
    const auto line = text::take_field(rest, '\n');
    return line.substr(0, line.find_last_not_of(" \t") + 1) == "---";
}

/// The description's own lines, or nothing if there are none.
std::string description_lines(const std::string& yaml) {
    const auto start = yaml.find("\ndescription:");
    if (start == std::string::npos) return {};
    auto end = yaml.find('\n', start + 1);
    while (end != std::string::npos && (yaml[end + 1] == ' ' || yaml[end + 1] == '\n')) end = yaml.find('\n', end + 1);
    return yaml.substr(start + 1, end - start);
}

bool has_text_description(const YAML::Node& fields) {
    return fields.IsMap() && fields["description"] && fields["description"].IsScalar();
}

// People write `description: Use when: ...` or `hint: [a] [b]`, which YAML forbids. Only the description matters, and
// as a folded block it means what they meant.
YAML::Node load_front_matter(const std::string& yaml) {
    try {
        return YAML::Load(yaml);
    } catch (const YAML::DeepRecursion&) {
        reject_skill("its front matter is nested too deeply");
    } catch (const YAML::Exception& failure) {
        const std::string lines = description_lines(yaml);
        const std::string value = lines.substr(lines.find(':') + 1);
        const std::size_t first = std::min(value.find_first_not_of(" \t"), value.size());
        const bool is_left_open = first < value.size() &&
                                  std::string_view("[{\"'").find(value[first]) != std::string::npos &&
                                  value.find_first_of("]}\"'", first + 1) == std::string::npos;
        for (const std::string& attempt : {lines, is_left_open ? "" : "description: >\n " + value.substr(first)}) {
            try {
                if (const auto fields = YAML::Load(attempt); !lines.empty() && has_text_description(fields))
                    return fields;
            } catch (const YAML::Exception&) {
                // The first failure is the one to report.
            }
        }
        reject_skill(fmt::format("line {} of SKILL.md is not YAML: {}", failure.mark.line + 1, failure.msg));
    }
}

// Aliases are never expanded: only the top level is looked at.
std::string description_in(const YAML::Node& fields) {
    if (!fields.IsMap()) reject_skill("its front matter is not a list of `key: value` lines");
    const YAML::Node description = fields["description"];
    if (!description || !description.IsScalar() || text::is_blank(description.Scalar())) {
        reject_skill("its front matter needs a description, as text");
    }
    return description.Scalar();
}

// These two are found by their lines, so that they hold even where the rest is not YAML.
skill_text skill_with(const std::string& front_matter, std::string_view body) {
    static const RE2 for_user_only(R"((?im)^disable-model-invocation:\s*["']?(?:true|yes))");
    static const RE2 guard(R"((?m)^(hooks|disallowed-tools):)");
    skill_text skill{description_in(load_front_matter(front_matter)), body,
                     RE2::PartialMatch(front_matter, for_user_only)};
    RE2::PartialMatch(front_matter, guard, &skill.guard);
    return skill;
}

}  // namespace

skill_text parse_skill(std::string_view text) {
    std::string_view rest = text.substr(std::min(text.size(), text.find_first_not_of(" \t\n")));
    if (!take_fence(rest)) reject_skill("SKILL.md does not start with front matter, between two lines of ---");
    while (!rest.empty() && text.size() - rest.size() < front_matter_limit) {
        const std::size_t end = text.size() - rest.size();
        // The opening line is YAML too, and keeping it keeps the line numbers.
        if (take_fence(rest)) return skill_with(std::string(text.substr(0, end)), rest);
    }
    reject_skill(fmt::format("its front matter has no closing --- within {} bytes", front_matter_limit));
}

}  // namespace whilst::tools
