#include "runtime/policy/rules/rule_patterns.hpp"
#include "runtime/policy/rules/tool_matching.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>
#include <whilst/rules.hpp>
#include <whilst/text.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>

namespace whilst {
namespace {

constexpr std::size_t longest_rule = 4096;

/// What rules need to know of a tool.
struct tool_traits {
    std::string name;
    whilst::effect effect = effect::none;
    subject_kind kind = subject_kind::opaque;  ///< Never `by_effect`.
    bool reveals_content = false;
    bool guards_others = false;
};

subject_kind resolve_kind(subject_kind declared, effect does) {
    if (declared != subject_kind::by_effect) return declared;
    return does == effect::reads || does == effect::writes ? subject_kind::path : subject_kind::opaque;
}

tool_traits traits_of(const tool& one) {
    return {one.spec.name, one.effect, resolve_kind(one.subject_kind, one.effect), one.reveals_content,
            one.guards_others};
}

/// The traits of the tool that acts, with the kind of this action's subject. A tool that is not listed declares none.
tool_traits traits_of(const action& attempt, std::span<const tool_traits> tools) {
    const auto found = std::ranges::find(tools, attempt.tool_name, &tool_traits::name);
    tool_traits actor = found != tools.end() ? *found : tool_traits{attempt.tool_name, attempt.effect};
    // An action with another effect than its tool's, as when the tool asks to read a file, has another subject too.
    const bool is_own_subject = found != tools.end() && found->effect == attempt.effect;
    if (!is_own_subject || attempt.subject_kind != subject_kind::by_effect) {
        actor.kind = resolve_kind(attempt.subject_kind, attempt.effect);
    }
    return actor;
}

std::vector<tool_traits> traits_of(std::span<const tool> tools) {
    std::vector<tool_traits> all;
    for (const tool& one : tools) all.push_back(traits_of(one));
    return all;
}

struct parsed_rule {
    rule given;
    tool_traits tool;
    std::string pattern;  ///< Empty covers every call.
    std::optional<command_pattern> command;
    std::optional<path_pattern> path;

    bool is_guard() const { return given.permission != permission::allow; }
};

/// A guard in the syntax of some other tool would match nothing, and seem to hold.
void refuse_other_syntax(const std::string& pattern, subject_kind kind) {
    // Most patterns are plain names, as the built-in ones are, and need no expression compiled at every start.
    if (std::ranges::all_of(pattern, boost::is_alnum(std::locale::classic()) || boost::is_any_of("./_-"))) return;
    const auto refuse_if = [&](const char* form, const char* cause) {
        if (RE2::PartialMatch(pattern, form)) throw error(errc::invalid_configuration, cause);
    };
    refuse_if("[\u201c\u201d\u2018\u2019]", "it has typographic quotes");
    if (kind == subject_kind::command) {
        refuse_if(R"(^("[^"]*[ *][^"]*"|'[^']*[ *][^']*')$)", "leave out the quotes round the pattern");
        refuse_if(R"((^| )\{[^ }]*,[^ }]*\})", "a command's pattern has no {a,b}; give each a rule of its own");
        refuse_if(R"(\w.* \w+ \.\*$|\w\.\*$)", "a pattern is no regular expression; * alone stands for anything");
    } else if (kind == subject_kind::path) {
        refuse_if(R"(^["'].*["']$)", "leave out the quotes round the pattern");
        refuse_if(R"(^\$[A-Z{].*/)", "variables are not expanded; write the path itself");
        refuse_if(R"(^[^{]*[,|] ?\*)", "write {a,b} for either, or give each a rule of its own");
        refuse_if(R"(\w\\\*\*)", "folders are parted by /");
    }
}

/// Another agent's guard that is no pattern of ours is matched as text.
void parse_command_pattern(parsed_rule& parsed) {
    try {
        parsed.command.emplace(parsed.pattern);
    } catch (const error&) {
        if (!parsed.given.is_foreign || !parsed.is_guard()) throw;
        if (parsed.pattern.ends_with(":*")) parsed.pattern.erase(parsed.pattern.size() - 2, 1);
        parsed.pattern = '*' + parsed.pattern + '*';
    }
}

parsed_rule parse_rule(const rule& given, std::span<const tool> tools, const reachable_folders& reach) {
    const auto malformed = [](const char* cause) { return error(errc::invalid_configuration, cause); };
    if (given.text.size() > longest_rule) throw malformed("it is longer than 4096 bytes");
    const std::string written(text::strip(boost::replace_all_copy(given.text, "\u00a0", " ")));
    const auto open = written.find('(');
    if (written.starts_with(late_tool_prefix)) {
        if (open != std::string::npos) throw malformed("an MCP tool takes no pattern; give its name alone");
        return {given, {written, effect::executes}};
    }
    const tool& named = tool_named(text::strip(written.substr(0, open)), tools);
    parsed_rule parsed{given, traits_of(named)};
    if (open == std::string::npos) return parsed;

    if (!written.ends_with(')')) throw malformed("it must end with the parenthesis that closes its pattern");
    parsed.pattern = text::strip(written.substr(open + 1, written.size() - open - 2));
    if (parsed.pattern.empty()) throw malformed("the pattern is empty; the tool's name alone covers every call");
    const bool takes_path = parsed.tool.kind == subject_kind::path;
    const bool covers_all = !named.subject || (parsed.is_guard() && !takes_path);
    if (parsed.pattern == "*" && covers_all) return {given, parsed.tool};
    if (!named.subject) throw malformed("this tool takes no pattern; give its name alone");
    if (parsed.is_guard() && !given.is_foreign) refuse_other_syntax(parsed.pattern, parsed.tool.kind);
    if (parsed.tool.kind == subject_kind::command) {
        parse_command_pattern(parsed);
    } else if (takes_path) {
        parsed.path.emplace(parsed.pattern, reach, parsed.is_guard());
        if (!parsed.path->is_in_reach() && !given.is_foreign) {
            throw malformed("the path is outside the workspace, where no file tool can go anyway");
        }
    }
    return parsed;
}

bool is_simple_word(std::string_view text, std::string_view also) {
    const auto is_simple = [also](char byte) {
        return (byte >= 'a' && byte <= 'z') || also.find(byte) != std::string_view::npos;
    };
    return !text.empty() && text.size() < 100 && text.front() != '-' && std::ranges::all_of(text, is_simple);
}

/// The program and what looks like its subcommand. Empty if no such pattern would do.
std::string pattern_allowing(const shell_syntax::command& one) {
    std::string start = one.words.front().text;
    if (!is_simple_word(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-") || evaluates_arguments(one)) return {};
    if (one.words.size() > 1 && is_simple_word(one.words[1].text, "-")) start += ' ' + one.words[1].text;
    return start + " *";
}

std::vector<std::string> rules_for_parts(const std::string& tool_name, const shell_syntax::script& read) {
    constexpr std::size_t most_parts = 8;
    if (!read.is_plain || read.commands.empty() || read.commands.size() > most_parts) return {tool_name};
    std::vector<std::string> rules;
    for (const auto& part : read.commands) {
        const auto pattern = pattern_allowing(part);
        if (pattern.empty()) return {tool_name};
        auto text = fmt::format("{}({})", tool_name, pattern);
        if (std::ranges::count(rules, text) == 0) rules.push_back(std::move(text));
    }
    return rules;
}

/// Matches one action against rules. Its command is read at most once, and only if a rule needs that.
class rule_match {
public:
    rule_match(const action& attempt, tool_traits actor) : attempt_(attempt), actor_(std::move(actor)) {}

    /// A guard may reach past its own tool to the others that could do the same.
    bool concerns(const parsed_rule& one) const {
        // A tool that writes asks whether it may read, for its preview. Its own rules have no say in that.
        if (one.tool.name == actor_.name && one.tool.effect == attempt_.effect) return true;
        if (may_name_late_tool(one.tool.name))
            return (one.is_guard() ? may_cover_tool : covers_tool)(one.tool.name, actor_.name, attempt_.remote);
        // An action of no tool's, such as a command's read of a file, is judged as the tool that stands for its kind.
        if (actor_.name.empty()) return one.tool.guards_others && one.tool.effect == attempt_.effect;
        if (!one.is_guard() || !one.tool.guards_others) return false;
        if (one.tool.kind == subject_kind::command) {
            return actor_.kind == subject_kind::command || actor_.kind == subject_kind::keystrokes;
        }
        if (one.tool.kind != subject_kind::path || actor_.kind != subject_kind::path) return false;
        const bool reveals = one.tool.effect == effect::reads && actor_.reveals_content;
        if (one.path) return one.tool.effect == attempt_.effect || reveals;
        return reveals && actor_.effect == effect::reads && one.given.permission == permission::deny;
    }

    /// The ruling of one rule, if it matches. Allow rules for commands are left to `judge_parts`.
    std::optional<ruling> apply(const parsed_rule& one) {
        if (one.command) return one.is_guard() ? guard_command(one, *one.command) : std::nullopt;
        if (one.path && one.is_guard() && actor_.name.empty() && attempt_.subject.empty()) {
            return doubt_about(one, "it could be any file, and so could");
        }
        const bool matches = one.path ? one.path->matches(attempt_.subject)
                                      : one.pattern.empty() || matches_wildcards(one.pattern, subject_line());
        return matches ? std::optional(ruling_of(one, "")) : std::nullopt;
    }

    /// Allows the command if each of its parts has one of these allow rules.
    std::optional<ruling> judge_parts(std::span<const parsed_rule* const> rules) {
        if (rules.empty() || script().commands.empty()) return std::nullopt;
        std::vector<std::string_view> given;
        for (const parsed_rule* one : rules) given.push_back(one->given.text);
        const std::string allowed = fmt::format("{:.500}", fmt::to_string(fmt::join(given, ", ")));
        if (!script().is_plain) {
            return ruling{permission::ask,
                          "no pattern covers a redirection to a file, a substitution, a subshell, a loop or "
                          "NAME=value; the rules allow " +
                              allowed};
        }
        shell_syntax::script refused;
        for (const auto& part : script().commands) {
            const auto line = shell_syntax::line_of(part.words);
            const auto allows = [&](const parsed_rule* one) { return one->command->allows(part, line); };
            if (std::ranges::none_of(rules, allows)) refused.commands.push_back(part);
        }
        if (refused.commands.empty()) return ruling{permission::allow, "each part is allowed by a rule", true};
        std::string part = shell_syntax::line_of(refused.commands.front().words).text;
        std::ranges::replace(part, '\0', ' ');
        return ruling{.reason = fmt::format("no rule allows `{}`; the rules allow {}", text::head(part, 200), allowed),
                      .missing_rules = rules_for_parts(attempt_.tool_name, refused)};
    }

private:
    static ruling ruling_of(const parsed_rule& one, std::string_view preamble) {
        const char* verb = one.given.permission == permission::deny ? "denied" : "covered";
        const auto source = one.given.source.empty() ? "" : fmt::format(" ({})", one.given.source);
        return {one.given.permission, fmt::format("{}{} by the rule {}{}", preamble, verb, one.given.text, source),
                true};
    }

    std::optional<ruling> guard_command(const parsed_rule& one, const command_pattern& pattern) {
        if (!reach_) reach_ = shell_syntax::reach_of(script());
        const auto& lines = reach_->lines;
        if (std::ranges::any_of(lines, [&](const auto& line) { return pattern.matches(line); })) {
            return ruling_of(one, "");
        }
        if (!reach_->is_whole)
            return ruling_of(one, "the command is too long or too deeply nested to check, so it is ");
        if (std::ranges::none_of(lines, [&](const auto& line) { return pattern.may_match(line); })) return std::nullopt;
        return doubt_about(one, "an expansion, piped input or another order of options could make it");
    }

    static ruling doubt_about(const parsed_rule& one, std::string_view cause) {
        return {permission::ask, fmt::format("{} match the rule {}", cause, one.given.text), true,
                one.given.permission == permission::deny};
    }

    /// Typed text ends with Enter, which a pattern leaves out.
    std::string_view subject_line() const {
        return std::string_view(attempt_.subject).substr(0, attempt_.subject.find_last_not_of("\r\n") + 1);
    }

    const shell_syntax::script& script() {
        if (!script_) {
            std::string source = attempt_.subject;
            // To a terminal, a carriage return is Enter.
            if (actor_.kind == subject_kind::keystrokes) std::ranges::replace(source, '\r', '\n');
            script_ = shell_syntax::read_script(source);
        }
        return *script_;
    }

    const action& attempt_;
    tool_traits actor_;
    std::optional<shell_syntax::script> script_;
    std::optional<shell_syntax::reach> reach_;
};

ruling judge_by_rules(std::span<const parsed_rule> rules, rule_match& match, const action& attempt, bool with_foreign) {
    std::optional<ruling> strictest;
    std::vector<const parsed_rule*> allowed_parts;
    for (const parsed_rule& one : rules) {
        if ((one.given.is_foreign && !with_foreign) || !match.concerns(one)) continue;
        if (one.command && !one.is_guard()) allowed_parts.push_back(&one);
        auto said = match.apply(one);
        const auto rank = [](const ruling& made) { return std::pair(made.permission, made.may_be_denied); };
        if (said && (!strictest || rank(*said) > rank(*strictest))) strictest = std::move(said);
    }
    if (strictest) return *strictest;
    return match.judge_parts(allowed_parts).value_or(default_policy(attempt));
}

}  // namespace

policy make_rule_policy(std::span<const rule> rules, std::span<const tool> tools,
                        const std::filesystem::path& workspace, std::span<const std::filesystem::path> added_folders) {
    std::error_code ignored;
    reachable_folders reach{canonical(workspace, ignored)};
    for (const auto& folder : added_folders) reach.added.push_back(canonical(folder, ignored));
    auto parsed = std::make_shared<std::vector<parsed_rule>>();
    for (const rule& given : rules) {
        try {
            parsed->push_back(parse_rule(given, tools, reach));
        } catch (const error& failure) {
            throw error(errc::invalid_configuration,
                        fmt::format("{}{}the rule \"{:.200}\": {}", given.source, given.source.empty() ? "" : ": ",
                                    given.text, failure.what()));
        }
    }
    return [parsed, known = traits_of(tools)](const action& attempt) {
        rule_match match(attempt, traits_of(attempt, known));
        ruling said = judge_by_rules(*parsed, match, attempt, true);
        if (said.permission == permission::allow && attempt.effect == effect::executes) {
            said.is_foreign = judge_by_rules(*parsed, match, attempt, false).permission != permission::allow;
        }
        return said;
    };
}

std::string tool_standing_for(effect does, std::span<const tool> tools) {
    const auto found =
        std::ranges::find_if(tools, [does](const tool& one) { return one.effect == does && one.guards_others; });
    return found == tools.end() ? "" : found->spec.name;
}

std::vector<std::string> rules_allowing(const action& attempt, std::span<const tool> tools) {
    const subject_kind kind = traits_of(attempt, traits_of(tools)).kind;
    if (kind == subject_kind::path && !attempt.subject.empty()) {
        return {fmt::format("{}({})", attempt.tool_name, literal_path_pattern(attempt.subject))};
    }
    return rules_for_parts(attempt.tool_name,
                           shell_syntax::read_script(kind == subject_kind::command ? attempt.subject : ""));
}

}  // namespace whilst
