#include "store/upgrade/workspace_import.hpp"

#include "store/base/ids.hpp"
#include "store/base/shared_file.hpp"
#include "store/conversations/conversation_log.hpp"
#include "store/state/state_folder.hpp"
#include "store/upgrade/old_entries.hpp"

namespace whilst::store {
namespace {

constexpr std::uint64_t import_piece = std::uint64_t{256} * 1024;

}  // namespace

workspace_import::workspace_import(std::shared_ptr<file_system> files, const path& workspace, const path& state_folder,
                                   problem_handler on_problem)
    : files_(std::move(files)),
      root_(workspace / upgrade::format_1_folder),
      state_folder_(state_folder),
      origin_(files_, root_),
      target_(files_, state_folder),
      on_problem_(std::move(on_problem)) {}

bool workspace_import::is_needed() const {
    if (!files_->status(root_) && !files_->status(state_folder_ / "ends")) return false;
    const auto bound = binding_of(*files_, state_folder_);
    return bound && bound->predates_binding;
}

bool workspace_import::try_begin(const std::string& only_id) {
    lock_ = try_lock_file(*files_, state_folder_ / "import.lock");
    if (!lock_) return false;
    // git gives a checked-out folder the usual mode.
    is_own_folder_ = files_->status(root_).value_or(file_status{.is_private = true}).is_private;
    is_for_one_job_ = !only_id.empty();
    if (is_for_one_job_) {
        waiting_ = {only_id};
        return true;
    }
    for (const path& folder : {origin_.records_folder(), origin_.logs_folder(), state_folder_ / "ends"}) {
        try {
            for (const std::string& name : files_->list(folder)) {
                const std::string id = name.substr(0, name.find('.'));
                const std::string ending = name.substr(id.size());
                if (is_uuid(id) && (ending == ".json" || ending == ".log" || ending == ".json.tmp")) {
                    waiting_.insert(id);
                } else if (is_own_folder_) {
                    on_problem_(stray_file_problem(folder / name));
                }
            }
        } catch (const error& failure) {
            if (is_own_folder_) on_problem_(failure.what());
        }
    }
    return true;
}

bool workspace_import::step() {
    if (copying_) {
        copy_more();
    } else if (!waiting_.empty()) {
        begin_job(waiting_.extract(waiting_.begin()).value());
    } else if (!copied_.empty() && !std::exchange(is_synced_, true)) {
        for (const path& folder : {target_.logs_folder(), target_.records_folder()}) {
            if (files_->status(folder)) sync_folders(*files_, folder, state_folder_);
        }
    } else {
        const bool is_last = copied_.empty();
        // This fails if the original is damaged, or the workspace is read-only. The copy stands, and is not made again.
        try_to([&] { is_last ? remove_folders() : remove_originals(copied_.extract(copied_.begin()).value()); });
        return !is_last;
    }
    return true;
}

void workspace_import::begin_job(const std::string& id) {
    log_copy copy{id};
    bool is_running = false;
    std::uint64_t log_size = 0;
    try {
        // In this order: a keeper that lets go between the two has written its end.
        is_running = origin_.is_claimed(id);
        copy.record = newest_record(id);
        if (!(is_own_folder_ || (copy.record && has_conversation_of(*copy.record))) || is_taken(id)) return;
        copy.from = files_->open(origin_.log_path(id), open_mode::read);
        if (copy.from) log_size = copy.from->size();
    } catch (const error& failure) {
        if (is_own_folder_ && is_for_one_job_) throw;
        if (is_own_folder_) on_problem_(failure.what());
        return;
    }
    if (is_running && !(copy.record && copy.record->end)) {
        if (copy.record && !target_.load(id)) copy_record(*copy.record);
        return;
    }
    copying_ = std::move(copy);
    const auto earlier = files_->status(target_.log_path(id));
    if (!copying_->from || (earlier && earlier->size == log_size)) return;
    make_folders(*files_, target_.logs_folder());
    copying_->draft = create_file(*files_, draft_of(target_.log_path(id)));
    copying_->draft->truncate(0);
}

// A keeper with no agent to tell left a spare of its end in the state folder.
std::optional<job_record> workspace_import::newest_record(const std::string& id) const {
    const auto spare = load_record(*files_, state_folder_ / "ends" / (id + ".json"));
    return spare ? spare : origin_.load(id);
}

bool workspace_import::has_conversation_of(const job_record& job) const {
    const std::string& id = job.spec.conversation_id;
    return is_uuid(id) && files_->status(conversation_log(files_, state_folder_, id).name());
}

// A command can write in the workspace, so nothing from there may replace a later job's files.
bool workspace_import::is_taken(const std::string& id) const {
    if (const auto stored = target_.load(id)) return stored->executor != upgrade::format_1_executor;
    const auto log = files_->status(target_.log_path(id));
    return log && log->size != files_->status(origin_.log_path(id)).value_or(*log).size;
}

void workspace_import::copy_more() {
    log_copy& copy = *copying_;
    if (copy.draft) {
        const std::string piece = copy.from->read(copy.done, import_piece);
        copy.draft->write(copy.done, piece);
        copy.done += piece.size();
        if (piece.size() == import_piece) return;
        copy.draft->sync();
        files_->rename(draft_of(target_.log_path(copy.id)), target_.log_path(copy.id));
    }
    if (copy.record) copy_record(*copy.record);
    copied_.insert(copy.id);
    copying_.reset();
}

// The import's lock stands in for the job's claim, which would make an empty log for a job whose log has expired.
void workspace_import::copy_record(const job_record& record) const {
    target_.update({}, record, durability::whole);
}

void workspace_import::remove_originals(const std::string& id) const {
    origin_.remove_log(id);
    files_->remove(draft_of(origin_.record_path(id)));
    const path spare = state_folder_ / "ends" / (id + ".json");
    files_->remove(draft_of(spare));
    files_->remove(spare);
    // This throws for a damaged record, for which its spare stood in.
    if (origin_.load(id)) files_->remove(origin_.record_path(id));
}

void workspace_import::remove_folders() const {
    files_->remove_folder(state_folder_ / "ends");
    if (!is_own_folder_) return;
    files_->remove_folder(origin_.records_folder());
    files_->remove_folder(origin_.logs_folder());
    const path ignore = root_ / ".gitignore";
    if (files_->list(root_).size() == 1 && read_file(*files_, ignore, 4096) == "*\n") files_->remove(ignore);
    files_->remove_folder(root_);
}

}  // namespace whilst::store
