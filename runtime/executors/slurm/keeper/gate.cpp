#include "runtime/executors/slurm/cluster_files.hpp"
#include "runtime/executors/slurm/keeper/controller.hpp"
#include "runtime/executors/slurm/keeper/roles.hpp"
#include "runtime/jobs/queue/admission.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

namespace whilst::slurm {

int submit_when_due(const std::string& state_folder, const std::string& id, const std::string& submission) {
    const cluster_files files(state_folder, id);
    const job_record job = files.records.load(id).value();
    // The child shares the lock, so it is held from before we return.
    const auto waiting = files.lock("waiting");
    if (const pid_t child = ::fork(); child != 0) ::_exit(child < 0 ? 1 : 0);
    const store::descriptor nowhere(::open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(nowhere.get(), stream);

    admission ticket(files.records, job);
    admission::state state = admission::state::waiting;
    while ((state = ticket.advance()) == admission::state::waiting && files.read("claim").empty()) {
        pollfd woken{ticket.signal(), POLLIN};
        ::poll(&woken, 1, static_cast<int>(ticket.retry_after().value_or(std::chrono::seconds(5)).count()));
    }
    if (!files.read("claim").empty()) return 0;
    int status = 1;
    if (state == admission::state::admitted && start_bash(submission) > 0) ::wait(&status);
    if (status == 0) {
        files.write("sent", std::to_string(unix_time()));
    } else if (files.claim("host")) {
        const job_end failure{.status = job_status::failed,
                              .content = files.read("out"),
                              .error_code = to_string(errc::shell_start_failed)};
        files.conclude(job, state == admission::state::skipped ? ticket.skipped_end() : failure);
    }
    return 0;
}

}  // namespace whilst::slurm
