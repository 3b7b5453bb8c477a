#include "runtime/executors/slurm/keeper/cluster.hpp"
#include "runtime/linux/system.hpp"
#include "runtime/process/keeper/launcher.hpp"
#include "runtime/process/protocol.hpp"
#include "store/base/descriptor.hpp"

#include <array>
#include <cstdio>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

// The host's child is only a stand-in for the launcher. It exits with the launcher, or as soon as the launcher says
// that it is staying on for its jobs. Either way the host can reap its child when it closes, and has no zombie later.
int main(int argc, char** argv) {
    using namespace whilst;
    try {
        const std::vector<std::string> words(argv + 1, argv + argc);
        if (words.size() == 1 && words[0] == "node") return keeper::run_on_node();
        if (words.size() == 4 && words[0] == "submit") return keeper::submit_when_due(words[1], words[2], words[3]);
    } catch (const std::exception& failure) {
        std::fprintf(stderr, "whilst-keeper: %s\n", failure.what());
        return 1;
    }
    struct stat given {};
    if (::fstat(keeper::launcher_socket, &given) < 0 || !S_ISSOCK(given.st_mode)) {
        std::fputs("whilst-keeper is started by whilst, not by hand\n", stderr);
        return 2;
    }
    os::close_descriptors_from(keeper::launcher_socket + 1);

    std::array<int, 2> staying{};
    if (::chdir("/") < 0 || ::pipe2(staying.data(), O_CLOEXEC) < 0) return 1;
    const pid_t launcher = ::fork();
    if (launcher < 0) return 1;
    if (launcher == 0) {
        ::close(staying[0]);
        keeper::run_launcher(store::descriptor(keeper::launcher_socket), store::descriptor(staying[1]));
        return 0;
    }
    ::close(keeper::launcher_socket);
    ::close(staying[1]);
    char byte = 0;
    if (::read(staying[0], &byte, 1) == 0) ::waitpid(launcher, nullptr, 0);
    return 0;
}
