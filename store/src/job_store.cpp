#include <whilst/error.hpp>
#include <whilst/store/files.hpp>
#include <whilst/store/ids.hpp>
#include <whilst/store/job_store.hpp>
#include <whilst/store/output_log.hpp>

#include <boost/json/serialize.hpp>

namespace whilst::store {
namespace {

constexpr std::size_t largest_record = std::size_t{256} << 20;

const std::string& checked_id(const std::string& id) {
    if (!is_uuid(id)) throw error(errc::invalid_arguments, "a job id must be a UUID in lower case");
    return id;
}

[[noreturn]] void fail_for_missing(const path& folder) {
    throw error(errc::storage_error, folder.native() + " was removed whilst it was being written to");
}

std::string stored_text(const job_record& record) {
    return json::serialize(to_json(record)) + '\n';
}

}  // namespace

job_store::job_store(std::shared_ptr<file_system> files, const path& workspace, path state_folder)
    : files_(std::move(files)), root_(workspace / ".whilst"), state_folder_(std::move(state_folder)) {}

path job_store::record_path(const std::string& id) const {
    return records_folder() / (checked_id(id) + ".json");
}

path job_store::log_path(const std::string& id) const {
    return logs_folder() / (checked_id(id) + ".log");
}

// The subfolders come last, so that finding one proves that the steps before it were completed.
void job_store::make_layout() {
    files_->make_folder(root_);
    const auto ignore = files_->open(root_ / ".gitignore", open_mode::create);
    if (!ignore) fail_for_missing(root_);
    // Even if it looks whole: whoever wrote it may not have lived to sync it.
    if (ignore->size() <= 2) {
        ignore->write(0, "*\n");
        ignore->sync();
    }
    files_->sync_folder(root_.parent_path());
    files_->make_folder(records_folder());
    files_->sync_folder(root_);
    files_->make_folder(logs_folder());
}

std::shared_ptr<file> job_store::open_log(const std::string& id) {
    const path name = log_path(id);
    auto log = files_->open(name, open_mode::create);
    if (!log) {
        make_layout();
        log = files_->open(name, open_mode::create);
    }
    if (!log) fail_for_missing(logs_folder());
    return log;
}

std::optional<job_claim> job_store::try_claim(const std::string& id) {
    job_claim claim{open_log(id)};
    if (!claim.log->try_lock()) return std::nullopt;
    return claim;
}

bool job_store::is_claimed(const std::string& id) {
    const auto log = files_->open(log_path(id), open_mode::read);
    return log && log->is_locked();
}

void job_store::draft(const path& name, std::string_view text) {
    if (write_draft(*files_, name, text)) return;
    make_layout();
    if (!write_draft(*files_, name, text)) fail_for_missing(records_folder());
}

void job_store::create(const job_claim& /*claim*/, const job_record& record) {
    const path name = record_path(record.id());
    if (files_->status(name)) throw error(errc::storage_error, "there is already a job with the id " + record.id());
    try {
        draft(name, stored_text(record));
        files_->rename(draft_of(name), name);
        sync();
    } catch (const error&) {
        remove(record.id());
        throw;
    }
}

job_record job_store::finish(const job_claim& /*claim*/, job_record record, spent_file* recycled) {
    const path name = record_path(record.id());
    try {
        if (auto stored = load_file(name, record.id()); stored && stored->end) return std::move(*stored);
    } catch (const error& failure) {
        if (failure.code() != errc::damaged_file) throw;
        files_->rename(name, name.native() + ".damaged");
    }
    const std::string text = stored_text(record);
    if (recycled == nullptr || !recycled->rewrite_as(draft_of(name), text)) draft(name, text);
    if (recycled != nullptr && files_->exchange(draft_of(name), name)) {
        *recycled = spent_file(files_, draft_of(name));
    } else {
        files_->rename(draft_of(name), name);
    }
    return record;
}

void job_store::sync() {
    files_->sync_folder(records_folder());
}

void job_store::remove(const std::string& id) {
    files_->remove(record_path(id));
    files_->remove(draft_of(record_path(id)));
    remove_log(id);
    if (!state_folder_.empty()) files_->remove(spare_path(id));
}

void job_store::remove_log(const std::string& id) {
    files_->remove(log_path(id));
}

path job_store::spare_path(const std::string& id) const {
    return state_folder_ / "ends" / (checked_id(id) + ".json");
}

void job_store::keep_spare(const job_record& record) {
    if (state_folder_.empty()) return;
    const path name = spare_path(record.id());
    files_->make_folder(name.parent_path());
    if (!replace_file(*files_, name, stored_text(record))) fail_for_missing(name.parent_path());
    sync_folders(*files_, name.parent_path(), state_folder_);
}

std::optional<job_record> job_store::load_spare(const std::string& id) const {
    return state_folder_.empty() ? std::nullopt : load_file(spare_path(id), id);
}

void job_store::retire_spare(const std::string& id) {
    const auto spare = load_spare(id);
    if (!spare) return;
    if (const auto stored = load_current(id); !stored || !stored->end) {
        const auto claim = try_claim(id);
        if (!claim) return;
        finish(*claim, *spare);
        sync();
    }
    files_->remove(spare_path(id));
}

std::optional<job_record> job_store::load(const std::string& id) const {
    auto record = load_current(id);
    if (record && record->end) return record;
    auto spare = load_spare(id);
    return spare ? spare : record;
}

// Whilst we were held up inside `open`, the file may have been replaced and reused for another job. Its replacement is
// a terminal record, whose file is never reused, so a second look settles it.
std::optional<job_record> job_store::load_current(const std::string& id) const {
    try {
        return load_file(record_path(id), id);
    } catch (const error&) {
        return load_file(record_path(id), id);
    }
}

std::optional<job_record> job_store::load_file(const path& name, const std::string& id) const {
    try {
        const auto text = read_file(*files_, name, largest_record);
        if (!text) return std::nullopt;
        job_record record = parse_job_record(parse_object(*text));
        if (record.id() != id) throw error(errc::damaged_file, "it holds another job, " + record.id());
        if (!parse_handle(record.handle)) throw error(errc::damaged_file, "its handle is malformed");
        return record;
    } catch (const std::exception&) {
        blame(name);
    }
}

job_record job_store::settle(const job_record& known, std::span<const std::string> secrets) {
    const auto stored = load(known.id());
    job_record record = stored.value_or(known);
    if (record.end) return record;
    const auto claim = try_claim(record.id());
    if (!claim) return record;

    job_end& end = record.end.emplace(job_end{.status = job_status::interrupted, .ended_at = unix_time()});
    end.output_bytes = claim->log->size();
    const auto read = [&](auto offset, auto limit) {
        return read_log(*claim->log, {}, end.output_bytes, offset, limit);
    };
    end.content = summarise_output(read, record.output_file(), secrets);
    if (!stored) end.content += "[the job's record was deleted, so how it ended is unknown; it may have finished]\n";
    record = finish(*claim, record);
    sync();
    return record;
}

output_slice job_store::read_output(const job_record& record, std::optional<std::uint64_t> offset,
                                    std::size_t limit) const {
    const job_end& end = record.end.value();
    const auto log = files_->open(log_path(record.id()), open_mode::read);
    if (!log) return {{}, end.output_bytes, end.output_bytes};
    return read_log(*log, end.gap, end.output_bytes, offset, limit);
}

}  // namespace whilst::store
