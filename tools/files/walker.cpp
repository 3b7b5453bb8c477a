#include "tools/files/walker.hpp"

#include "runtime/linux/system.hpp"
#include "tools/files/line_reader.hpp"
#include "tools/files/listing.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <fcntl.h>

namespace whilst::tools::files {
namespace {

os::folder_stream open_folder(const location& folder) {
    os::folder_stream stream(open_exactly(folder, O_RDONLY | O_DIRECTORY));
    if (!stream) fail_to("list", folder);
    return stream;
}

unsigned char type_of(int folder, const dirent& entry) {
    file_facts facts{};
    if (entry.d_type != DT_UNKNOWN || ::fstatat(folder, entry.d_name, &facts, AT_SYMLINK_NOFOLLOW) < 0) {
        return entry.d_type;
    }
    return IFTODT(facts.st_mode);
}

bool is_regular(const location& where) {
    const auto facts = examine(where);
    return facts && S_ISREG(facts->st_mode);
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
            levels_.pop_back();
            continue;
        }
        auto entry = current.entries.extract(current.entries.begin());
        current.last_taken = entry.key();
        const bool is_folder = entry.mapped() == DT_DIR;
        if (is_folder) entry.key().pop_back();
        auto where = current.folder / entry.key();
        if (where.absolute == context_.storage().state_home) continue;
        bool is_left_out = current.scope.covers(where.absolute.native(), is_folder);
        if (is_left_out) is_left_out = !co_await current.scope.is_tracked(where.absolute.native());
        if (is_left_out) {
            ++ignored_;
        } else if (is_folder) {
            co_await enter(std::move(where), current.scope);
        } else if (auto found = admit(std::move(where), entry.mapped() == DT_LNK)) {
            co_return found;
        }
    }
    co_return std::nullopt;
}

awaitable<void> walker::begin() {
    // Fails now, and as the call's own error, if the start is no folder that can be listed.
    open_folder(start_);
    ignore_scope scope(pace_, std::bind_front(&walker::skip, this));
    const std::filesystem::path root = root_of(context_.storage(), start_);
    const auto around = start_.is_log ? std::nullopt : git::repository_around(root);
    std::filesystem::path folder = around ? around->root : root;
    for (const auto& name : start_.absolute.lexically_relative(folder)) {
        if (name == ".") break;
        scope = co_await scope.enter(folder);
        folder /= name;
        if (!scope.covers(folder.native(), true)) continue;
        // Whoever names an ignored folder, or works in one that git knows nothing of, wants what is in it.
        const bool is_tracked = co_await scope.is_tracked(folder.native());
        if (!is_tracked || !lies_in(root, folder)) scope.lift();
    }
    co_await enter(start_, scope);
}

awaitable<void> walker::enter(location folder, const ignore_scope& outer) {
    ignore_scope scope = co_await outer.enter(folder.absolute);
    levels_.push_back({.folder = std::move(folder), .scope = std::move(scope)});
}

awaitable<void> walker::read_batch(level& current) {
    current.has_more = false;
    try {
        std::string above = (current.folder / "x").relative;
        above.pop_back();
        auto stream = open_folder(current.folder);
        while (const dirent* entry = stream.next()) {
            if (pace_.due()) co_await pace_.rest();
            const auto type = type_of(stream.number(), *entry);
            if (std::string_view(entry->d_name) == ".git" || (type != DT_REG && type != DT_DIR && type != DT_LNK))
                continue;
            auto name = std::string(entry->d_name).append(type == DT_DIR ? "/" : "");
            if (name <= current.last_taken || (current.has_more && name > current.entries.rbegin()->first)) continue;
            // What is not wanted must not fill the batch, or a large folder would be read many times over.
            if (!wanted_(above + entry->d_name, type == DT_DIR)) continue;
            current.entries.emplace(std::move(name), type);
            if (current.entries.size() <= batch_) continue;
            current.entries.erase(std::prev(current.entries.end()));
            current.has_more = true;
        }
    } catch (const error& cause) {
        skip(cause);
    }
}

std::optional<found_file> walker::admit(location file, bool is_link) {
    if (!context_.may_read(file.relative)) {
        ++withheld_;
        return std::nullopt;
    }
    if (!is_link) return found_file{file.relative, std::move(file)};
    ++links_passed_;
    try {
        auto target = locate(context_.storage(), file.absolute.native());
        const bool hidden = has_component(target.relative, ".git") || target.is_log;
        if (hidden || !is_regular(target) || !context_.may_read(target.relative)) return std::nullopt;
        --links_passed_;
        return found_file{std::move(file.relative), std::move(target)};
    } catch (const error&) {
        return std::nullopt;  // It loops or leads outside.
    }
}

void walker::skip(const error& cause) {
    if (skipped_++ == 0) first_skipped_ = displayable(text::tail(cause.what(), 150));
}

std::string walker::skipped() const {
    const auto unread = fmt::format("[{} could not be read. The first: {}]\n", skipped_, first_skipped_);
    return (skipped_ == 0 ? "" : unread) + withheld_note(withheld_);
}

std::string walker::ignored() const {
    std::string note;
    if (ignored_ > 0) note += fmt::format(" Git ignores {} of the files and folders here.", ignored_);
    if (links_passed_ > 0) note += fmt::format(" Links that were not followed: {}.", links_passed_);
    return note.empty() ? note : note + " To search one, give it as path.";
}

}  // namespace whilst::tools::files
