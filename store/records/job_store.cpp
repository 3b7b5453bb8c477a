#include "store/records/job_store.hpp"

#include "store/base/ids.hpp"
#include "store/records/job_json.hpp"
#include "store/records/output_log.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>

namespace whilst::store {
namespace {

constexpr json_file record_file{.format = job_format, .largest = std::size_t{256} << 20U, .may_be_unsynced = true};
constexpr const char* growth_file = "expiry.growth";
constexpr std::uint64_t growth_unit = std::uint64_t{64} << 10U;

const std::string& checked_id(const std::string& id) {
    if (!is_uuid(id)) throw error(errc::invalid_arguments, "a job id must be a UUID in lower case");
    return id;
}

}  // namespace

std::optional<job_record> load_record(file_system& files, const path& name) {
    return record_file.load(files, name, [&name](const json::object& stored) {
        job_record record = parse_job_record(stored);
        if (record.id() != name.stem()) throw error(errc::damaged_file, "it holds another job, " + record.id());
        if (!parse_handle(record.handle)) throw error(errc::damaged_file, "its handle is malformed");
        return record;
    });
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
    if (log) return log;
    make_folders(*files_, logs_folder());
    return create_file(*files_, name);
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
    if (!try_replace_file(*files_, name, text, how)) {
        make_folders(*files_, records_folder());
        replace_file(*files_, name, text, how);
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
        remove_record(record.id());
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
    return !try_to([&] { write(record, durability::lazy); });
}

void job_store::remove(const std::string& id) const {
    remove_record(id);
    remove_log(id);
}

void job_store::remove_record(const std::string& id) const {
    files_->remove(record_path(id));
    files_->remove(draft_of(record_path(id)));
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
