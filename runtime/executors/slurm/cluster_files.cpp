#include "runtime/executors/slurm/cluster_files.hpp"

#include "store/base/ids.hpp"

#include <sys/stat.h>
#include <unistd.h>

namespace whilst::slurm {

std::string cluster_files::read(std::string_view kind) const {
    return store::read_file(*files_, name(kind), std::size_t{16} << 20U).value_or("");
}

void cluster_files::write(std::string_view kind, std::string_view bytes, store::durability how) const {
    store::replace_file(*files_, name(kind), bytes, how, name(store::random_uuid()));
}

std::unique_ptr<store::file> cluster_files::lock(std::string_view kind) const {
    auto file = files_->open(name(kind), store::open_mode::create);
    if (!file || !file->try_lock()) throw error(errc::storage_error, "cannot lock " + name(kind).native());
    return file;
}

bool cluster_files::is_locked(std::string_view kind) const {
    const auto file = files_->open(name(kind), store::open_mode::read);
    return file && file->is_locked();
}

bool cluster_files::claim(std::string_view who) const {
    const std::string mine = store::random_uuid();
    write(mine, who, store::durability::whole);
    // On NFS, a link that was made can be reported as failed. The count tells.
    const int cause = ::link(name(mine).c_str(), name("claim").c_str()) == 0 ? 0 : errno;
    struct stat facts {};
    const bool has_won = cause == 0 || (::stat(name(mine).c_str(), &facts) == 0 && facts.st_nlink == 2);
    files_->remove(name(mine));
    if (!has_won && cause != EEXIST)
        throw error(errc::storage_error,
                    "cannot make " + name("claim").native() + ": " + std::generic_category().message(cause));
    if (has_won) store::sync_folders(*files_, folder_, folder_);
    return has_won;
}

job_record cluster_files::conclude(job_record job, job_end end) const {
    job.conclude(std::move(end));
    job = records.update({}, job, store::durability::synced);
    clear_up();
    return job;
}

void cluster_files::clear_up() const {
    for (const char* kind : {"batch", "submitting", "waiting", "sent", "news", "cancel", "lost", "out"})
        files_->remove(name(kind));
}

}  // namespace whilst::slurm
