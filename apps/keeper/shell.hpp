#pragma once

#include <whilst/job.hpp>
#include <whilst/store/descriptor.hpp>

#include <string>

#include <sys/types.h>

namespace whilst::keeper {

struct shell {
    pid_t pid = 0;
    /// Its stdout and stderr: a pipe, or a pseudo-terminal that also takes its input. It does not block.
    store::descriptor output;
    /// The command's side of a pseudo-terminal, held so that ours never reports a hang-up.
    store::descriptor terminal;
    /// A filter's stdout, which is then not in `output`. It does not block.
    store::descriptor answer;
};

/// Starts bash in `workspace`, in a process group of its own. Throws `shell_start_failed`.
shell start_shell(const job_spec& spec, const std::string& workspace);

}  // namespace whilst::keeper
