#include "tools/checkpoints/undo/restorer.hpp"

#include "runtime/linux/system.hpp"
#include "tools/checkpoints/snapshots/hasher.hpp"
#include "tools/checkpoints/steps/step_reader.hpp"
#include "tools/checkpoints/undo/draft.hpp"

#include <boost/range/adaptor/reversed.hpp>
#include <fmt/format.h>

#include <fcntl.h>
#include <sys/stat.h>

namespace whilst::tools::checkpointing {
namespace {

void change_mode(const spot& at, std::uint32_t mode) {
    const store::descriptor held(::openat(at.folder, at.name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (!held || ::chmod(os::path_of_descriptor(held.get()).c_str(), mode) < 0)
        fail_on_file("set the mode of", at.path);
}

}  // namespace

restorer::restorer(live_tree& tree, packs& contents, kept_files& kept, pacer& pace, undo_plan& report)
    : tree_(tree), contents_(contents), kept_(kept), pace_(pace), report_(report) {}

awaitable<bool> restorer::is_sound(object copy, digest hash) {
    hasher read;
    const byte_sink add = [&read](std::string_view bytes) { read.add(bytes); };
    try {
        co_await contents_.read(copy, pace_, add);
    } catch (const error& failure) {
        if (failure.code() != errc::damaged_file) throw;
    }
    co_return read.finish() == hash;
}

awaitable<void> restorer::save(operations& planned, const std::map<digest, object>& known) {
    for (auto& each : planned) {
        entry& going = each.second.from;
        if (!going.has_hash()) continue;
        if (const auto copy = known.find(going.hash); copy != known.end()) {
            const bool will_do = co_await is_sound(copy->second, going.hash);
            if (will_do) going.content = copy->second;
        }
        if (going.has_copy()) continue;
        const entry saved = co_await tree_.read(each.first, pace_, &contents_);
        if (saved.hash != going.hash) {
            throw error(errc::file_changed,
                        text::spelled_utf8(each.first) + " is being changed, so nothing was undone");
        }
        going = saved;
    }
}

awaitable<void> restorer::apply(const operations& planned) {
    for (const auto& [path, one] : planned) {
        if (one.to.what == kind::file && !one.to.has_copy()) ++wanted_whole_[one.to.stamp()];
    }
    for (const auto& each : planned) co_await attempt(&restorer::open_up, each.second);
    const auto inside_out = boost::adaptors::reverse(planned);
    for (const auto& each : inside_out) co_await attempt(&restorer::clear, each.second);
    for (const auto& each : planned) co_await attempt(&restorer::make, each.second);
    // Last, and from the inside out, since a folder's mode may shut us out.
    for (const auto& each : inside_out) co_await attempt(&restorer::set_mode, each.second);

    if (shortage_) throw error(*shortage_);
    const auto was_given_up = [this](const std::string& path) {
        return report_.left.contains(path) && given_up_.contains(path);
    };
    std::erase_if(report_.restored, was_given_up);
    std::erase_if(report_.removed, was_given_up);
}

awaitable<void> restorer::attempt(phase work, const operation& one) {
    if (pace_.due()) co_await pace_.rest();
    const bool is_given_up = !given_up_.empty() && given_up_.contains(shown_path(one));
    if (is_given_up) co_return;
    try {
        co_await (this->*work)(one);
    } catch (const error& failure) {
        if (failure.code() == errc::storage_error && !shortage_) shortage_ = failure;
        has_found_damage_ = has_found_damage_ || failure.code() == errc::damaged_file;
        given_up_.insert(shown_path(one));
        const bool has_changed = failure.code() == errc::file_changed;
        report_.left[shown_path(one)] = has_changed ? undo_obstacle::changed_since : undo_obstacle::failed;
        if (!has_changed) report_.failures.emplace_back(failure.what());
    }
}

void restorer::require_unchanged(const spot& at, const entry& expected) const {
    const auto now = at.folder < 0 ? entry{} : examine(at.folder, at.name.c_str());
    if (!now) fail_on_file("examine", at.path);
    if (now->what != expected.what || now->stamp() != expected.stamp()) throw error(errc::file_changed, at.path);
}

bool restorer::must_keep(const operation& one) const {
    return one.from.what == kind::file && (!one.from.has_hash() || wanted_whole_.contains(one.from.stamp()));
}

awaitable<void> restorer::open_up(const operation& one) {
    if (one.from.is_folder() && (one.from.mode & S_IRWXU) != S_IRWXU)
        change_mode(tree_.find(one.path), one.from.mode | S_IRWXU);
    co_return;
}

awaitable<void> restorer::clear(const operation& one) {
    const bool is_replaced_at_once = one.to.exists() && one.from.is_folder() == one.to.is_folder();
    if (!one.from.exists() || (is_replaced_at_once && !must_keep(one))) co_return;
    const spot at = tree_.find(one.path);
    require_unchanged(at, one.from);
    if (must_keep(one)) co_return co_await kept_.take_from(at, one.from, pace_);
    if (::unlinkat(at.folder, at.name.c_str(), one.from.is_folder() ? AT_REMOVEDIR : 0) < 0)
        fail_on_file("remove", one.path);
}

awaitable<void> restorer::make(const operation& one) {
    if (!one.to.exists() || (one.to.is_folder() && one.from.is_folder())) co_return;
    const spot at = tree_.find(one.path);
    if (at.folder < 0) fail_on_file("write", one.path);
    const bool was_cleared = must_keep(one) || one.from.is_folder() != one.to.is_folder();
    const entry expected = was_cleared ? entry{} : one.from;
    require_unchanged(at, expected);
    if (one.to.is_folder()) {
        if (::mkdirat(at.folder, at.name.c_str(), S_IRWXU) < 0) fail_on_file("make", one.path);
        std::ignore = ::fchownat(at.folder, at.name.c_str(), one.to.owner, one.to.group, AT_SYMLINK_NOFOLLOW);
        co_return;
    }
    if (!one.to.has_copy()) {
        co_await kept_.put_at(at, one.to, --wanted_whole_[one.to.stamp()] > 0, pace_);
        co_return change_mode(at, one.to.mode);
    }
    // A file that differs only in its mode keeps its times and its other names.
    if (expected.what == kind::file && one.to.what == kind::file && expected.hash == one.to.hash)
        co_return change_mode(at, one.to.mode);

    draft next(at);
    hasher hash;
    std::string target;
    const byte_sink take = [&](std::string_view bytes) {
        hash.add(bytes);
        if (one.to.what == kind::link) target += bytes;
        if (one.to.what == kind::file) next.write(bytes);
    };
    if (one.to.what == kind::file) next.make_file();
    co_await contents_.read(one.to.content, pace_, take);
    if (hash.finish() != one.to.hash)
        throw error(errc::damaged_file, fmt::format("the copy of {} is damaged", text::spelled_utf8(one.path)));
    if (one.to.what == kind::link) next.make_link(target);
    next.finish_as(one.to);
    require_unchanged(at, expected);
    next.publish();
}

awaitable<void> restorer::set_mode(const operation& one) {
    if (!one.to.is_folder()) co_return;
    const entry now = tree_.look(one.path);
    if (now.is_folder() && now.mode != one.to.mode) change_mode(tree_.find(one.path), one.to.mode);
}

}  // namespace whilst::tools::checkpointing
