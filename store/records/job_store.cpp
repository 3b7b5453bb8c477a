#include "store/records/job_store.hpp"

#include "store/base/ids.hpp"
#include "store/records/output_log.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>

namespace whilst::store {
namespace {

constexpr std::size_t largest_record = std::size_t{256} << 20;
constexpr const char* growth_file = "expiry.growth";
constexpr std::uint64_t growth_unit = std::uint64_t{64} << 10U;

const std::string& checked_id(const std::string& id) {
    if (!is_uuid(id)) throw error(errc::invalid_arguments, "a job id must be a UUID in lower case");
    return id;
}

[[noreturn]] void fail_for_missing(const path& folder) {
    throw error(errc::storage_error, folder.native() + " was removed whilst it was being written to");
}

}  // namespace

std::optional<job_record> load_record(file_system& files, const path& name) {
    try {
        const auto text = read_file(files, name, largest_record);
        if (!text || is_lost_write(files, name, *text)) return std::nullopt;
        job_record record = parse_job_record(parse_object(*text));
        if (record.id() != name.stem()) throw error(errc::damaged_file, "it holds another job, " + record.id());
        if (!parse_handle(record.handle)) throw error(errc::damaged_file, "its handle is malformed");
        return record;
    } catch (const std::exception&) {
        blame(name);
    }
}

path job_store::record_path(const std::string& id) const {
    return records_folder() / (checked_id(id) + ".json");
}

path job_store::log_path(const std::string& id) const {
    return logs_folder() / (checked_id(id) + ".log");
}

std::shared_ptr<file> job_store::open_log(const std::string& id) const {
    const path name = log_path(id);
    auto log = files_->open(name, open_mode::create);
    if (!log) {
        make_folders(*files_, logs_folder());
        log = files_->open(name, open_mode::create);
    }
    if (!log) fail_for_missing(logs_folder());
    return log;
}

std::optional<job_claim> job_store::try_claim(const std::string& id) const {
    job_claim claim{open_log(id)};
    if (!claim.log->try_lock()) return std::nullopt;
    return claim;
}

bool job_store::is_claimed(const std::string& id) const {
    const auto log = files_->open(log_path(id), open_mode::read);
    return log && log->is_locked();
}

void job_store::write(const job_record& record, durability how) const {
    const path name = record_path(record.id());
    const std::string text = text::valid_utf8(json::serialize(to_json(record))) + '\n';
    if (!replace_file(*files_, name, text, how)) {
        make_folders(*files_, records_folder());
        if (!replace_file(*files_, name, text, how)) fail_for_missing(records_folder());
    }
    if (how == durability::synced) sync_folders(*files_, records_folder(), folder_);
}

void job_store::create(const job_claim& claim, const job_record& record) const {
    if (files_->status(record_path(record.id()))) {
        throw error(errc::storage_error, "there is already a job with the id " + record.id());
    }
    try {
        write(record, record.spec.conversation_id.empty() ? durability::synced : durability::lazy);
    } catch (const error&) {
        files_->remove(record_path(record.id()));
        files_->remove(draft_of(record_path(record.id())));
        // A command that was being promoted runs on, and keeps its output.
        if (claim.log->size() == 0) remove_log(record.id());
        throw;
    }
}

job_record job_store::update(const job_claim& /*claim*/, job_record record, durability how) const {
    try {
        if (auto stored = load(record.id()); stored && stored->end) {
            // This may be a second try, after a sync that failed.
            if (how == durability::synced) sync_folders(*files_, records_folder(), folder_);
            return std::move(*stored);
        }
    } catch (const error& failure) {
        if (failure.code() != errc::damaged_file) throw;
        const path name = record_path(record.id());
        files_->rename(name, name.native() + ".damaged");
    }
    record.log_path = log_path(record.id());
    write(record, how);
    return record;
}

bool job_store::try_update(const job_claim& /*claim*/, const job_record& record) const {
    try {
        write(record, durability::lazy);
        return true;
    } catch (const error&) {
        return false;
    }
}

void job_store::remove(const std::string& id) const {
    files_->remove(record_path(id));
    files_->remove(draft_of(record_path(id)));
    remove_log(id);
}

void job_store::remove_log(const std::string& id) const {
    files_->remove(log_path(id));
}

std::uint64_t job_store::noted_growth() const {
    return files_->status(folder_ / growth_file).value_or(file_status{}).size * growth_unit;
}

// One byte stands for a unit, so that adding needs no lock. Two that add at once may count as one.
void job_store::note_growth(std::uint64_t bytes) const {
    constexpr std::uint64_t most_units = std::uint64_t{1} << 16U;
    const auto count = bytes < growth_unit ? nullptr : files_->open(folder_ / growth_file, open_mode::create);
    if (count) count->truncate(std::min(count->size() + bytes / growth_unit, most_units));
}

void job_store::forget_growth() const {
    files_->remove(folder_ / growth_file);
}

std::optional<job_record> job_store::load(const std::string& id) const {
    auto record = load_record(*files_, record_path(id));
    if (record) record->log_path = log_path(id);
    if (record && record->end) record->end->content = text::mask(std::move(record->end->content), secrets_);
    return record;
}

std::optional<output_slice> job_store::read_output(const job_record& record, std::optional<std::uint64_t> offset,
                                                   std::size_t limit) const {
    const job_end& end = record.end.value();
    const auto log = files_->open(log_path(record.id()), open_mode::read);
    if (!log) return std::nullopt;
    output_slice slice = read_log(*log, end.gap, end.output_bytes, offset, limit);
    slice.bytes = text::mask(std::move(slice.bytes), secrets_, text::masking::keep_length);
    return slice;
}

}  // namespace whilst::store
