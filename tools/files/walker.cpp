#include "files/walker.hpp"

#include "files/line_reader.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <dirent.h>
#include <fcntl.h>

namespace whilst::tools::files {
namespace {

constexpr std::size_t largest_ignore_file = std::size_t{1} << 20U;

using folder_stream = std::unique_ptr<DIR, int (*)(DIR*)>;

folder_stream open_folder(const location& folder) {
    auto opened = open_exactly(folder, O_RDONLY | O_DIRECTORY);
    folder_stream stream(::fdopendir(opened.get()), ::closedir);
    if (!stream) fail_to("list", folder);
    opened.release();
    return stream;
}

unsigned char type_of(DIR* folder, const dirent& entry) {
    file_facts facts{};
    if (entry.d_type != DT_UNKNOWN || ::fstatat(::dirfd(folder), entry.d_name, &facts, AT_SYMLINK_NOFOLLOW) < 0) {
        return entry.d_type;
    }
    return IFTODT(facts.st_mode);
}

bool is_regular(const location& place) {
    const auto facts = examine(place);
    return facts && S_ISREG(facts->st_mode);
}

bool is_never_searched(std::string_view name) {
    return name == "." || name == ".." || name == ".git";
}

}  // namespace

walker::walker(const tool_context& context, pacer& pace, location start, filter wanted, std::size_t batch)
    : context_(context), pace_(pace), start_(std::move(start)), wanted_(std::move(wanted)), batch_(batch) {}

awaitable<std::optional<found_file>> walker::next() {
    if (!std::exchange(begun_, true)) co_await begin();
    while (!levels_.empty()) {
        if (pace_.due()) co_await pace_.rest();
        auto& current = levels_.back();
        if (current.entries.empty() && current.has_more) co_await read_batch(current);
        if (current.entries.empty()) {
            rules_.truncate(current.outer_rules);
            levels_.pop_back();
            continue;
        }
        auto entry = current.entries.extract(current.entries.begin());
        current.last_taken = entry.key();
        const bool is_folder = entry.mapped() == DT_DIR;
        if (is_folder) entry.key().pop_back();
        auto place = current.folder / entry.key();
        if (place.absolute == context_.storage().state_home || !is_searched(place.relative, is_folder)) continue;
        if (is_folder) {
            co_await enter(std::move(place));
        } else if (auto found = admit(std::move(place), entry.mapped() == DT_LNK)) {
            co_return found;
        }
    }
    co_return std::nullopt;
}

awaitable<void> walker::begin() {
    // Fails now, and as the call's own error, if the start is no folder that can be listed.
    open_folder(start_);
    location above{context_.workspace()};
    const std::filesystem::path way(start_.is_log ? "" : start_.relative);
    for (const auto& name : way) {
        co_await read_rules(above);
        above = above / name.native();
        // Whoever names an ignored folder wants what is in it.
        if (rules_.ignores(above.relative, true)) rules_.truncate(0);
    }
    co_await enter(start_);
}

awaitable<void> walker::enter(location folder) {
    levels_.push_back({.folder = std::move(folder), .outer_rules = rules_.size()});
    co_await read_rules(levels_.back().folder);
}

awaitable<void> walker::read_rules(const location& folder) {
    static constexpr std::array weakest_first{".git/info/exclude", ".gitignore"};
    for (const char* name : weakest_first) {
        try {
            const auto place = folder / name;
            if (!is_regular(place)) continue;
            const input_file file(place);
            if (file.size() > largest_ignore_file)
                throw error(errc::invalid_arguments, place.name() + " is over 1 MiB");
            line_reader lines(file, {});
            while (const auto line = lines.next()) {
                rules_.add(folder.relative, without_ending(line->text));
                if (pace_.due()) co_await pace_.rest();
            }
        } catch (const error& cause) {
            // A folder that cannot be entered is reported once, when it is listed.
            if (::access(folder.absolute.c_str(), X_OK) == 0) skip(cause);
        }
    }
}

awaitable<void> walker::read_batch(level& current) {
    current.has_more = false;
    try {
        const auto stream = open_folder(current.folder);
        while (const dirent* entry = ::readdir(stream.get())) {
            if (pace_.due()) co_await pace_.rest();
            const auto type = type_of(stream.get(), *entry);
            if (is_never_searched(entry->d_name) || (type != DT_REG && type != DT_DIR && type != DT_LNK)) continue;
            auto name = std::string(entry->d_name).append(type == DT_DIR ? "/" : "");
            if (name > current.last_taken) current.entries.emplace(std::move(name), type);
            if (current.entries.size() <= batch_) continue;
            current.entries.erase(std::prev(current.entries.end()));
            current.has_more = true;
        }
    } catch (const error& cause) {
        skip(cause);
    }
}

bool walker::is_searched(std::string_view path, bool is_folder) const {
    return wanted_(path, is_folder) && !rules_.ignores(path, is_folder) && (is_folder || context_.may_read(path));
}

std::optional<found_file> walker::admit(location file, bool is_link) const {
    if (!is_link) return found_file{file.relative, std::move(file)};
    try {
        auto target = locate(context_.storage(), file.absolute.native());
        const bool hidden = has_component(target.relative, ".git") || target.is_log;
        if (hidden || !is_regular(target) || !context_.may_read(target.relative)) return std::nullopt;
        return found_file{std::move(file.relative), std::move(target)};
    } catch (const error&) {
        return std::nullopt;  // It loops or leads outside.
    }
}

void walker::skip(const error& cause) {
    if (skipped_++ == 0) first_skipped_ = displayable(text::tail(cause.what(), 150));
}

std::string walker::skipped() const {
    return skipped_ == 0 ? "" : fmt::format("[{} could not be read. The first: {}]\n", skipped_, first_skipped_);
}

}  // namespace whilst::tools::files
