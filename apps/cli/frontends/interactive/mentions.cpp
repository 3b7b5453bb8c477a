#include "apps/cli/frontends/interactive/mentions.hpp"

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/terminal/console.hpp"
#include "apps/cli/terminal/exit_status.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "store/base/descriptor.hpp"
#include "store/base/paths.hpp"
#include "store/base/strings.hpp"

#include <whilst/tools/files.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fcntl.h>

namespace whilst::cli {
namespace {

using std::filesystem::path;

path mentioned_path(std::string_view name, const path& workspace) {
    const std::string bare = boost::replace_all_copy(std::string(name), "\\ ", " ");
    return bare.starts_with("~/") ? folders_of_user().home / bare.substr(2) : workspace / bare;
}

/// The name of each folder among them ends in `/`.
std::set<std::string> names_in(const path& folder) {
    constexpr std::size_t most_names = 5000;
    std::set<std::string> names;
    std::error_code gone;
    for (const path& entry : entries_of(folder, most_names))
        names.insert(text::valid_utf8(entry.filename().native()) + (is_directory(entry, gone) ? "/" : ""));
    return names;
}

std::string content_of(const path& file, const agent_options& agent) {
    const path real = canonical(file);
    const auto rule_on = [&agent](const path& one) {
        return tools::rule_on_reading(agent.policy, relative_if_inside(one, agent.storage.workspace));
    };
    const ruling ruled = rule_on(real);
    if (ruled.permission == permission::deny) throw usage_error("it is " + ruled.reason);
    if (is_directory(real)) {
        std::set<std::string> names = names_in(real);
        std::erase_if(names, [&](const std::string& inner) {
            return rule_on(real / inner.substr(0, inner.find('/'))).permission == permission::deny;
        });
        return fmt::to_string(fmt::join(names, "\n"));
    }
    if (!is_regular_file(real)) throw usage_error("it is not an ordinary file");
    const store::descriptor opened(::open(real.c_str(), O_RDONLY | O_CLOEXEC));
    if (!opened) throw usage_error("it cannot be read");
    return read_text(opened.get(), "it", 1);
}

}  // namespace

std::string_view last_word(std::string_view text) {
    std::size_t start = text.find_last_of(" \t\n");
    while (start != std::string_view::npos && start > 0 && text[start - 1] == '\\')
        start = text.find_last_of(" \t\n", start - 1);
    return text.substr(start + 1);
}

std::vector<std::string> complete_mention(std::string_view word, const path& workspace) {
    const std::string_view folder = word.substr(0, std::max<std::size_t>(word.rfind('/') + 1, 1));
    const std::string_view typed = word.substr(folder.size());
    std::vector<std::string> found;
    for (std::string name : names_in(mentioned_path(folder.substr(1), workspace))) {
        boost::replace_all(name, " ", "\\ ");
        if (name.starts_with(typed) && (!typed.empty() || !name.starts_with('.')))
            found.push_back(std::string(folder) + name);
    }
    return found;
}

std::vector<host_event> attach_mentions(std::string_view message, const agent_options& agent,
                                        const problem_handler& on_notice) {
    constexpr std::size_t most_mentions = 16;
    std::vector<std::string_view> words;
    while (!message.empty()) {
        std::string_view word = last_word(message);
        message.remove_suffix(std::min(word.size() + 1, message.size()));
        word.remove_prefix(std::min(word.find_first_not_of("([\"'"), word.size()));
        if (word.starts_with('@') && words.size() < most_mentions && std::ranges::count(words, word.substr(1)) == 0)
            words.insert(words.begin(), word.substr(1));
    }
    std::vector<host_event> attached;
    for (std::string_view name : words) {
        std::error_code missing;
        const auto is_there = [&] { return exists(mentioned_path(name, agent.storage.workspace), missing); };
        if (!is_there()) name = name.substr(0, name.find_last_not_of(".,;:!?)]'\"") + 1);
        // A place in the file may follow, as in `@main.c:12`.
        if (!is_there()) name = name.substr(0, name.find(':', name.find_last_not_of(":-0123456789") + 1));
        if (!is_there() && name.find_first_of("./") != std::string_view::npos)
            on_notice(fmt::format("there is no file {}", excerpt(name)));
        if (name.empty() || !is_there()) continue;
        try {
            const path file = mentioned_path(name, agent.storage.workspace);
            const std::string whole = text::mask(content_of(file, agent), agent.secrets);
            std::string_view start = text::head_lines(whole, text::result_limit);
            while (json::serialize(start).size() + name.size() + 200 > text::result_limit)
                start = text::head_lines(start, start.size() * 9 / 10);
            json::object fields{{"path", boost::replace_all_copy(std::string(name), "\\ ", " ")}, {"content", start}};
            if (start.size() < whole.size()) fields["note"] = "This is only the start. Use read_file for the rest.";
            attached.push_back({.kind = "mentioned_file", .fields = std::move(fields), .quiet = true});
            on_notice(fmt::format("brought {}{} ({})", start.size() < whole.size() ? "the start of " : "", name,
                                  text::counted(start.size(), "byte")));
        } catch (const std::exception& failure) {
            on_notice(fmt::format("did not bring {}: {}", name, failure.what()));
        }
    }
    return attached;
}

}  // namespace whilst::cli
