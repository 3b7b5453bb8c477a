#include <whilst/error.hpp>
#include <whilst/store/conversation_log.hpp>
#include <whilst/store/fields.hpp>
#include <whilst/store/files.hpp>
#include <whilst/store/ids.hpp>

#include <boost/json/serialize.hpp>

#include <algorithm>
#include <limits>
#include <tuple>

namespace whilst::store {
namespace {

constexpr int conversation_format = 1;
constexpr std::string_view conversation_header = R"({"format":1,"type":"conversation"})"
                                                 "\n";
constexpr std::size_t replay_chunk = std::size_t{256} * 1024;
constexpr std::size_t longest_entry = std::size_t{512} << 20;
constexpr std::size_t smallest_sector = 512;

path conversations_folder(const path& state_folder) {
    return state_folder / "conversations";
}

void check_header(const boost::json::object& header) {
    check_format(header, conversation_format);
    if (field<std::string>(header, "type") != "conversation")
        throw error(errc::damaged_file, "it is not a conversation");
}

// A power cut loses whole sectors. A stray zero is damage, and what follows it may have been acted on.
void check_hole(file& source, std::uint64_t start) {
    if (source.read(start, smallest_sector - start % smallest_sector).find_first_not_of('\0') != std::string::npos) {
        throw error(errc::damaged_file, "it holds a zero byte");
    }
}

}  // namespace

conversation_log::conversation_log(std::shared_ptr<file_system> files, const path& state_folder, const std::string& id)
    : files_(std::move(files)),
      name_(conversations_folder(state_folder) / (id + ".jsonl")),
      unsynced_folders_(state_folder.parent_path()) {
    if (!is_uuid(id)) throw error(errc::conversation_not_found, "there is no conversation " + id);
}

std::unique_ptr<file> conversation_log::open_existing(open_mode mode) {
    auto opened = files_->open(name_, mode);
    if (!opened) throw error(errc::conversation_not_found, "there is no conversation " + name_.stem().native());
    return opened;
}

void conversation_log::resume(const entry_handler& on_entry) {
    auto opened = open_existing(open_mode::update);
    if (!opened->try_lock()) {
        throw error(errc::conversation_busy, "conversation " + name_.stem().native() + " is in use by a running agent");
    }
    replay(*opened, on_entry);
    torn_ = size_ < opened->size();
    // The last writer may have died before its sync.
    unsynced_ = true;
    file_ = std::move(opened);
}

void conversation_log::read(const entry_handler& on_entry) {
    replay(*open_existing(open_mode::read), on_entry);
}

bool conversation_log::is_held() {
    return open_existing(open_mode::read)->is_locked();
}

bool conversation_log::read_more(const entry_handler& on_entry) {
    return replay_from_here(*open_existing(open_mode::read), on_entry, size_);
}

void conversation_log::replay(file& source, const entry_handler& on_entry) {
    size_ = 0;
    next_line_ = 1;
    replay_from_here(source, on_entry, std::numeric_limits<std::uint64_t>::max());
}

bool conversation_log::replay_from_here(file& source, const entry_handler& on_entry, std::uint64_t pause_after) {
    std::size_t& number = next_line_;
    std::string line;
    try {
        for (std::string chunk; !(chunk = source.read(size_ + line.size(), replay_chunk)).empty();) {
            const std::size_t hole = chunk.find('\0');
            std::string_view rest = std::string_view(chunk).substr(0, hole);
            for (std::size_t end = 0; (end = rest.find('\n')) != std::string::npos; rest.remove_prefix(end + 1)) {
                const auto entry = parse_object(line.append(rest.substr(0, end)));
                number == 1 ? check_header(entry) : on_entry(entry);
                size_ += line.size() + 1;
                line.clear();
                ++number;
            }
            if (line.append(rest).size() > longest_entry) throw error(errc::damaged_file, "the line is too long");
            if (hole != std::string::npos) {
                check_hole(source, size_ + line.size());
                break;
            }
            if (size_ > pause_after) return true;
        }
        if (number == 1 && !conversation_header.starts_with(line)) throw error(errc::damaged_file, "it has no header");
    } catch (const std::exception&) {
        blame(name_.native() + ", line " + std::to_string(number));
    }
    return false;
}

void conversation_log::create() {
    unsynced_folders_ = std::min(unsynced_folders_, make_folders(*files_, name_.parent_path()));
    auto opened = files_->open(name_, open_mode::create);
    if (!opened || !opened->try_lock()) throw error(errc::storage_error, "cannot create " + name_.native());
    if (opened->size() > 0) throw error(errc::storage_error, name_.native() + " exists already");
    file_ = std::move(opened);
}

// Somebody has deleted the file. Our descriptor still has it.
void conversation_log::restore() {
    auto deleted = std::move(file_);
    try {
        unsynced_folders_ = name_.parent_path().parent_path().parent_path();
        create();
        synced_size_ = 0;
        copy_bytes(*deleted, 0, *file_, 0, size_);
    } catch (const error& failure) {
        unusable_ = failure.what();
        throw;
    }
}

// Whole lines past a hole were never acknowledged, but they are someone's words: keep a copy.
void conversation_log::drop_torn_end() {
    const std::string end = file_->read(size_, std::min<std::uint64_t>(file_->size() - size_, longest_entry));
    if (end.find('\0') != std::string::npos && end.find('\n') != std::string::npos) {
        if (!replace_file(*files_, name_.native() + ".torn", end))
            throw error(errc::storage_error, "cannot keep a copy");
        files_->sync_folder(name_.parent_path());
    }
    file_->truncate(size_);
    // Or a power cut could splice the old end into the lines that replace it.
    sync_file();
    torn_ = false;
}

void conversation_log::append(std::span<const boost::json::object> entries) {
    if (!unusable_.empty()) throw error(errc::storage_error, unusable_);
    if (!file_) create();
    if (torn_) drop_torn_end();

    std::string lines(size_ == 0 ? conversation_header : "");
    for (const auto& entry : entries) lines.append(boost::json::serialize(entry)) += '\n';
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
    if (!files_->status(name_)) restore();
    sync_file();
    if (!unsynced_folders_.empty()) sync_folders(*files_, name_.parent_path(), unsynced_folders_);
    unsynced_folders_.clear();
    unsynced_ = false;
}

void conversation_log::close() {
    file_.reset();
    unusable_ = "the conversation is closed";
}

std::vector<conversation_file> conversation_log::list(file_system& files, const path& state_folder) {
    const path folder = conversations_folder(state_folder);
    std::vector<conversation_file> found;
    for (const path name : files.list(folder)) {
        if (name.extension() != ".jsonl" || !is_uuid(name.stem().native())) continue;
        if (const auto status = files.status(folder / name)) found.push_back({name.stem(), status->modified_ns});
    }
    std::ranges::sort(found, std::greater{}, [](const auto& one) { return std::tie(one.modified_ns, one.id); });
    return found;
}

}  // namespace whilst::store
