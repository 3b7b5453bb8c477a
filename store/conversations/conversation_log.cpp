#include "store/conversations/conversation_log.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/upgrade/old_entries.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include <algorithm>
#include <tuple>

namespace whilst::store {
namespace {

constexpr int conversation_format = 3;
constexpr std::string_view conversation_header = R"({"format":3,"type":"conversation"})"
                                                 "\n";
constexpr std::size_t replay_chunk = std::size_t{64} * 1024;
constexpr std::size_t longest_entry = std::size_t{512} << 20;

path conversations_folder(const path& state_folder) {
    return state_folder / "conversations";
}

/// Whether `start` is the header of this format or an earlier one, or what a crash left of it.
bool begins_header(std::string start) {
    return conversation_header.starts_with(upgrade::conversation_start(std::move(start), conversation_header));
}

void check_header(const boost::json::object& header) {
    check_format(header, conversation_format);
    if (field<std::string>(header, "type") != "conversation")
        throw error(errc::damaged_file, "it is not a conversation");
}

// A zero that does not fill its sector is damage, and what follows it may have been acted on.
void check_hole(file& source, std::uint64_t start) {
    if (source.read(start, smallest_sector - start % smallest_sector).find_first_not_of('\0') != std::string::npos) {
        throw error(errc::damaged_file, "it holds a zero byte");
    }
}

}  // namespace

conversation_log::conversation_log(std::shared_ptr<file_system> files, const path& state_folder, const std::string& id)
    : files_(std::move(files)),
      name_(conversations_folder(state_folder) / (id + ".jsonl")),
      unsynced_folders_(state_folder.parent_path().parent_path()) {
    if (!is_uuid(id)) throw error(errc::conversation_not_found, "there is no conversation " + id);
}

file& conversation_log::existing() {
    if (!file_) file_ = files_->open(name_, open_mode::read);
    if (!file_) throw error(errc::conversation_not_found, "there is no conversation " + name_.stem().native());
    return *file_;
}

void conversation_log::lock() {
    auto opened = files_->open(name_, open_mode::update);
    const std::string id = name_.stem();
    if (!opened) throw error(errc::conversation_not_found, "there is no conversation " + id);
    if (!opened->try_lock())
        throw error(errc::conversation_busy, "conversation " + id + " is in use by a running agent");
    file_ = std::move(opened);
    is_unread_ = true;
    // The last writer may have died before its sync.
    unsynced_ = true;
}

bool conversation_log::is_held() {
    return existing().is_locked();
}

bool conversation_log::read_more(const entry_handler& on_entry) {
    file& source = existing();
    try {
        if (!line_) line_.reset(new partial_line{{{}, stored_json_options()}});  // NOLINT(*-make-unique): cannot move
        const std::string chunk = source.read(size_ + line_->size, replay_chunk);
        const std::size_t hole = chunk.find('\0');
        std::string_view rest = std::string_view(chunk).substr(0, hole);
        for (std::size_t end = 0; (end = rest.find('\n')) != std::string::npos; rest.remove_prefix(end + 1)) {
            feed(rest.substr(0, end));
            take_line(on_entry);
        }
        feed(rest);
        if (hole == std::string::npos && !chunk.empty()) return true;
        end_replay(hole != std::string::npos);
        return false;
    } catch (const std::exception&) {
        line_.reset();
        blame(name_.native() + ", line " + std::to_string(line_number_));
    }
}

void conversation_log::feed(std::string_view piece) {
    if (!line_->flaw) line_->parser.write(piece.data(), piece.size(), line_->flaw);
    line_->size += piece.size();
    if (line_->size > longest_entry) throw error(errc::damaged_file, "the line is too long");
}

void conversation_log::take_line(const entry_handler& on_entry) {
    if (!line_->flaw) line_->parser.finish(line_->flaw);
    const auto entry = checked_object(line_->flaw ? boost::json::value() : line_->parser.release(), line_->flaw);
    const auto upgraded = upgrade::conversation_entry(entry);
    line_number_ == 1 ? check_header(entry) : on_entry(upgraded ? *upgraded : entry);
    size_ += std::exchange(line_->size, 0) + 1;
    line_->parser.reset();
    ++line_number_;
}

void conversation_log::end_replay(bool at_hole) {
    if (at_hole) check_hole(*file_, size_ + line_->size);
    const std::string start = file_->read(0, std::min<std::uint64_t>(size_ + line_->size, conversation_header.size()));
    if (size_ == 0 && !begins_header(start)) throw error(errc::damaged_file, "it has no header");
    has_old_header_ = size_ > 0 && start != conversation_header && begins_header(start);
    torn_ = size_ < file_->size();
    is_unread_ = false;
    line_.reset();
}

std::optional<boost::json::object> conversation_log::last_entry() {
    const std::uint64_t size = existing().size();
    std::string end = file_->read(size - std::min<std::uint64_t>(size, replay_chunk), replay_chunk);
    if (!end.ends_with('\n') || !begins_header(file_->read(0, conversation_header.size()))) return std::nullopt;
    end.pop_back();
    boost::system::error_code flaw;
    auto last = boost::json::parse(std::string_view(end).substr(end.rfind('\n') + 1), flaw);
    return last.is_object() ? std::optional(std::move(last.get_object())) : std::nullopt;
}

void conversation_log::create() {
    unsynced_folders_ = std::min(unsynced_folders_, make_folders(*files_, name_.parent_path()));
    auto opened = files_->open(name_, open_mode::create);
    if (!opened || !opened->try_lock()) throw error(errc::storage_error, "cannot create " + name_.native());
    if (opened->size() > 0) throw error(errc::storage_error, name_.native() + " exists already");
    is_ours_ = true;
    file_ = std::move(opened);
}

// Whole lines past a hole were never acknowledged, but they are someone's words: keep a copy.
void conversation_log::drop_torn_end() {
    const std::string end = file_->read(size_, std::min<std::uint64_t>(file_->size() - size_, longest_entry));
    if (end.find('\0') != std::string::npos && end.find('\n') != std::string::npos) {
        replace_file(*files_, name_.native() + ".torn", end);
        files_->sync_folder(name_.parent_path());
    }
    file_->truncate(size_);
    // Without this sync, a power cut could splice the old end into the lines that replace it.
    sync_file();
    torn_ = false;
}

void conversation_log::append(std::span<const boost::json::object> entries) {
    if (!unusable_.empty()) throw error(errc::storage_error, unusable_);
    if (is_unread_) throw error(errc::storage_error, name_.native() + " has not been read to its end");
    if (!file_) create();
    if (torn_) drop_torn_end();
    if (has_old_header_) file_->write(0, conversation_header);
    has_old_header_ = false;

    std::string lines(size_ == 0 ? conversation_header : "");
    for (const auto& entry : entries) lines.append(text::valid_utf8(boost::json::serialize(entry))) += '\n';
    torn_ = unsynced_ = true;
    file_->write(size_, lines);
    torn_ = false;
    size_ += lines.size();
}

void conversation_log::sync_file() {
    try {
        file_->sync();
        synced_size_ = size_;
    } catch (const error& failure) {
        // Linux may give up on the pages of a failed sync, yet go on serving them. Writing them again lets the next
        // writer's sync cover them. Ours would prove nothing if they have gone from memory too.
        unusable_ = failure.what();
        copy_bytes(*file_, synced_size_, *file_, synced_size_, size_ - synced_size_);
        throw;
    }
}

void conversation_log::sync() {
    if (!unusable_.empty()) throw error(errc::storage_error, unusable_);
    if (!unsynced_) return;
    if (!files_->status(name_)) throw error(errc::storage_error, name_.native() + " has been deleted");
    sync_file();
    if (!unsynced_folders_.empty()) sync_folders(*files_, name_.parent_path(), unsynced_folders_);
    unsynced_folders_.clear();
    unsynced_ = false;
}

void conversation_log::close(bool keeps_empty_file) {
    if (!keeps_empty_file && is_ours_ && size_ <= conversation_header.size()) files_->remove(name_);
    is_ours_ = false;
    file_.reset();
    unusable_ = "the conversation is closed";
}

std::vector<conversation_file> conversation_log::list(file_system& files, const path& state_folder) {
    const path folder = conversations_folder(state_folder);
    std::vector<conversation_file> found;
    for (const path name : files.list(folder)) {
        if (name.extension() != ".jsonl" || !is_uuid(name.stem().native())) continue;
        if (const auto status = files.status(folder / name))
            found.push_back({name.stem(), status->modified_ns, status->size > conversation_header.size()});
    }
    std::ranges::sort(found, std::greater{}, [](const auto& one) { return std::tie(one.modified_ns, one.id); });
    return found;
}

}  // namespace whilst::store
