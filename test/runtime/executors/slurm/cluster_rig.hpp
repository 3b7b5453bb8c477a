#pragma once

#include "runtime/executors/slurm/cluster_files.hpp"
#include "test/support/loop.hpp"
#include "test/support/manual_clock.hpp"
#include "test/support/processes.hpp"
#include "test/support/scratch.hpp"

#include <whilst/slurm.hpp>

#include <fcntl.h>
#include <sys/wait.h>

namespace whilst::test {

/// The real disk, with a count of the host's uses of it.
class counted_disk : public store::file_system {
public:
    using path = store::path;

    std::unique_ptr<store::file> open(const path& name, store::open_mode mode) override {
        return use().open(name, mode);
    }
    std::optional<store::file_status> status(const path& name) override { return use().status(name); }
    void rename(const path& from, const path& to) override { use().rename(from, to); }
    void remove(const path& name) override { use().remove(name); }
    bool make_folder(const path& name) override { return use().make_folder(name); }
    void remove_folder(const path& name) override { use().remove_folder(name); }
    void sync_folder(const path& name) override { use().sync_folder(name); }
    std::vector<std::string> list(const path& folder) override { return use().list(folder); }

    std::size_t uses = 0;

private:
    store::file_system& use() {
        ++uses;
        return *real_;
    }

    std::shared_ptr<store::file_system> real_ = store::native_file_system();
};

/// Real keepers, and scripts in place of Slurm's programs. A job waits in `listing` until the test starts its node.
/// The host's clock moves only by hand.
struct cluster_rig : process_guard, loop {
    cluster_rig() {
        fake("sbatch", R"([[ -e refuse ]] && { echo invalid partition >&2; exit 1; }
            [[ $* == *--test-only* ]] && exit
            [[ $* =~ --job-name=([^ ]+) ]] && cp "${@: -1}" "${BASH_REMATCH[1]}"
            echo "${BASH_REMATCH[1]} PENDING Resources" >>listing
            while [[ -e hang ]]; do sleep 0.01; done)");
        fake("squeue", "[[ -e away ]] && { echo Connection refused >&2; exit 1; }; echo a warning >&2; cat listing");
        fake("scancel", "[[ ! -e away ]]");
        slurm.write("listing");
        ::setenv("PATH", (slurm.path().native() + ':' + old_path).c_str(), 1);
        options.storage = storage{workspace.path(), state.path(), disk}.resolved();
        options.on_notice = [this](const job_record& /*job*/, const job_notice& notice) { notices.push_back(notice); };
    }

    ~cluster_rig() {
        leave();
        ::setenv("PATH", old_path.c_str(), 1);
    }

    /// It notes its arguments in `<name>.calls`.
    void fake(const std::string& name, const std::string& body) const {
        const std::string start = "#!/bin/bash\ncd \"${0%/*}\"; echo \"$*\" >>" + name + ".calls\n";
        permissions(slurm.write(name, start + body), std::filesystem::perms::owner_all);
    }

    std::ptrdiff_t calls_of(const std::string& name) const {
        return std::ranges::count(slurm.read(name + ".calls"), '\n');
    }

    supervisor& host() {
        if (host_) return *host_;
        options.executors["farm"] = make_slurm_executor(executor(), options);
        return host_.emplace(executor(), options);
    }

    void leave() {
        if (host_) run(host_->async_close(close_mode::detach));
        host_.reset();
    }

    job_record submit(job_spec spec) {
        spec.on = "farm";
        return run(host().async_submit(std::move(spec)));
    }

    job_end end_of(const job_record& job) { return run(host().async_wait(job.id())).end.value(); }

    /// As `whilst jobs` does, with no agent alive, once the last answer of `squeue` is old.
    job_record look_at(const job_record& job) {
        leave();
        std::filesystem::remove(options.storage.state_folder() / "cluster/queue");
        return run(host().async_find(job.id()));
    }

    slurm::cluster_files files_of(const job_record& job) const { return {options.storage.state_folder(), job.id()}; }
    job_record stored(const job_record& job) const { return files_of(job).records.load(job.id()).value(); }

    /// Runs Slurm's copy of the batch script, and gives the keeper's process.
    pid_t start_node(const job_record& job) {
        const std::string script = slurm.path() / ("whilst-" + job.id());
        until([&] { return contains(slurm.read("listing"), job.id()); });
        const pid_t node = ::fork();
        if (node != 0) return node;
        ::setenv("SLURMD_NODENAME", "n1", 1);
        ::setenv("SLURM_JOB_ID", "42", 1);
        ::execlp("sh", "sh", script.c_str(), nullptr);
        ::_exit(1);
    }

    /// Starts the node of a job that makes the file `begun`.
    pid_t begin(const job_record& job) {
        const pid_t node = start_node(job);
        until([&] { return workspace.has("begun"); });
        return node;
    }

    void until_gone(pid_t process) {
        until([&] { return state_of(process) == 'Z'; });
    }

    void list_as(const job_record& job, const std::string& fate) const {
        slurm.write("listing", "whilst-" + job.id() + ' ' + fate + " None\n");
    }

    scratch workspace;
    scratch state;
    scratch slurm;
    std::string old_path = std::getenv("PATH");
    std::shared_ptr<counted_disk> disk = std::make_shared<counted_disk>();
    std::shared_ptr<manual_clock> time = std::make_shared<manual_clock>(executor());
    supervisor_options options{.clock = time};
    std::vector<job_notice> notices;

private:
    std::optional<supervisor> host_;
};

}  // namespace whilst::test
