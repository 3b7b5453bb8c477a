#include "runtime/executors/slurm/cluster_files.hpp"
#include "runtime/executors/slurm/keeper/cluster.hpp"
#include "runtime/jobs/queue/admission.hpp"

#include <whilst/error.hpp>

#include <array>

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

namespace whilst::keeper {
namespace {

bool succeeds_in_bash(const std::string& script) {
    const pid_t child = ::fork();
    if (child == 0) {
        const std::array<const char*, 4> words{"bash", "-c", script.c_str(), nullptr};
        ::execvp("bash", const_cast<char* const*>(words.data()));
        ::_exit(1);
    }
    int status = 1;
    return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

void wait_and_submit(const cluster_files& files, const job_record& job, const std::string& submission) {
    admission turn(files.records, job);
    admission::state state = admission::state::waiting;
    while ((state = turn.advance()) == admission::state::waiting && !files.read("claim")) {
        pollfd woken{turn.signal(), POLLIN};
        ::poll(&woken, 1, static_cast<int>(turn.retry_after().value_or(std::chrono::seconds(5)).count()));
    }
    if (files.read("claim")) return;
    if (state == admission::state::admitted && succeeds_in_bash(submission))
        return files.write("sent", std::to_string(unix_time()));
    job_end end{.status = job_status::failed,
                .content = files.read("out").value_or(""),
                .error_code = errc::shell_start_failed};
    if (files.claim("host")) files.end_unstarted(job, state == admission::state::skipped ? turn.skipped_end() : end);
}

}  // namespace

int submit_when_due(const std::string& state_folder, const std::string& id, const std::string& submission) {
    const cluster_files files(store::native_file_system(), state_folder, id);
    const job_record job = files.records.load(id).value();
    // The child shares the lock, so it is held from before we return.
    auto waiting = files.lock("waiting");
    if (const pid_t child = ::fork(); child != 0) ::_exit(child < 0 ? 1 : 0);
    const store::descriptor nowhere(::open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nowhere.get(), stream);
    wait_and_submit(files, job, submission);
    return 0;
}

}  // namespace whilst::keeper
