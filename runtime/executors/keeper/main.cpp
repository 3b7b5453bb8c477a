#include "runtime/executors/slurm/keeper/roles.hpp"
#include "runtime/process/keeper/launcher.hpp"
#include "runtime/process/protocol.hpp"

#include <cstdio>

#include <sys/stat.h>

int main(int argc, char** argv) try {
    using namespace whilst;
    const std::vector<std::string> words(argv + 1, argv + argc);
    if (words.size() == 1 && words[0] == "node") return slurm::run_on_node();
    if (words.size() == 2 && words[0] == "follow") return slurm::follow_jobs(words[1]);
    if (words.size() == 4 && words[0] == "submit") return slurm::submit_when_due(words[1], words[2], words[3]);
    struct stat given {};
    if (::fstat(keeper::launcher_socket, &given) == 0 && S_ISSOCK(given.st_mode)) return keeper::run_launcher();
    std::fputs("whilst-keeper is started by whilst, not by hand\n", stderr);
    return 2;
} catch (const std::exception& failure) {
    std::fprintf(stderr, "whilst-keeper: %s\n", failure.what());
    return 1;
}
