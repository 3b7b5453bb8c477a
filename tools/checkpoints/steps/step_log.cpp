#include "tools/checkpoints/steps/step_log.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/strings.hpp"
#include "tools/checkpoints/snapshots/snapshot_store.hpp"

#include <whilst/text.hpp>

namespace whilst::tools::checkpointing {
namespace {

constexpr int log_format = 1;
constexpr std::size_t largest_log = std::size_t{256} << 20U;
constexpr std::size_t largest_news = 20'000;
constexpr std::array<std::string_view, std::variant_size_v<log_entry>> entry_types{
    "turn", "work", "command", "write", "job", "rest", "undo", "resumed", "undone", "imported", "damaged"};

std::string lines_of(std::span<const log_entry> entries) {
    std::string lines;
    for (const log_entry& one : entries) {
        boost::json::object stored{{"type", entry_types[one.index()]}, {"format", log_format}};
        std::visit([&stored](const auto& fields) { store::add_fields(stored, fields); }, one);
        lines += boost::json::serialize(stored) + '\n';
    }
    return lines;
}

log_entry parse_entry(std::string_view line) {
    try {
        const boost::json::object stored = store::parse_object(line);
        store::check_format(stored, log_format);
        const auto* type = std::ranges::find(entry_types, store::field<std::string>(stored, "type"));
        if (type == entry_types.end()) return line_damaged{};
        const auto decode = [&stored](auto index) -> log_entry {
            return store::from_object<std::variant_alternative_t<index, log_entry>>(stored);
        };
        return boost::mp11::mp_with_index<entry_types.size()>(type - entry_types.begin(), decode);
    } catch (const error& failure) {
        if (failure.code() != errc::damaged_file) throw;
        return line_damaged{};
    }
}

store::path logs_folder(const store::path& state_folder) {
    return undo_folder(state_folder) / "steps";
}

}  // namespace

std::int64_t time_of(const log_entry& entry) {
    return std::visit([](const auto& fields) { return fields.at; }, entry);
}

step_log::step_log(store::file_system& files, const store::path& state_folder, const std::string& conversation)
    : files_(files), name_(logs_folder(state_folder) / (conversation + ".jsonl")) {}

std::vector<std::string> step_log::list(store::file_system& files, const store::path& state_folder) {
    std::vector<std::string> ids;
    for (const std::string& name : files.list(logs_folder(state_folder))) {
        if (auto id = store::id_in_name(name, ".jsonl")) ids.push_back(std::move(*id));
    }
    return ids;
}

bool step_log::try_lock() {
    if (held_) return true;
    store::make_folders(files_, name_.parent_path());
    auto file = store::create_file(files_, name_);
    // Expiry may have replaced the file between the opening and the locking.
    if (!file->try_lock() || !file->has_its_name()) return false;
    is_new_ = is_new_ || file->size() == 0;
    held_ = std::move(file);
    return true;
}

bool step_log::is_held() const {
    const auto file = held_ ? nullptr : files_.open(name_, store::open_mode::read);
    return file && file->is_locked();
}

void step_log::append(std::span<const log_entry> entries) {
    const std::uint64_t size = held_->size();
    // A kill may have left half a line.
    const bool is_torn = size > 0 && held_->read(size - 1, 1) != "\n";
    try {
        held_->write(size, (is_torn ? "\n" : "") + lines_of(entries));
    } catch (const error&) {
        try_to([&] { held_->truncate(size); });
        throw;
    }
}

void step_log::sync() {
    held_->sync();
    if (is_new_) store::sync_folders(files_, name_.parent_path(), name_.parent_path().parent_path().parent_path());
    is_new_ = false;
}

void step_log::rewrite(std::span<const log_entry> kept) {
    if (kept.empty()) {
        files_.remove(news_name());
        files_.remove(name_);
    } else {
        store::replace_file(files_, name_, lines_of(kept));
    }
    // The packs that the dropped entries needed go next.
    files_.sync_folder(name_.parent_path());
    unlock();
}

awaitable<std::vector<log_entry>> step_log::read(pacer& pace) const {
    std::vector<log_entry> entries;
    try {
        const std::string bytes = store::read_file(files_, name_, largest_log).value_or("");
        for (std::string_view rest = bytes; !rest.empty();) {
            entries.push_back(parse_entry(text::take_field(rest, '\n')));
            if (pace.due()) co_await pace.rest();
        }
        // Its writer may still be at work on a last line that has no end.
        if (!bytes.empty() && !bytes.ends_with('\n') && std::holds_alternative<line_damaged>(entries.back()))
            entries.pop_back();
    } catch (const error&) {
        store::blame(name_);
    }
    co_return entries;
}

std::string step_log::news() const {
    const std::string text = store::read_file(files_, news_name(), largest_news).value_or("");
    return text::valid_utf8(text.substr(0, text.find('\0')));
}

void step_log::set_news(std::string_view text) {
    store::replace_file(files_, news_name(), text::head(text, largest_news), store::durability::lazy);
}

}  // namespace whilst::tools::checkpointing
