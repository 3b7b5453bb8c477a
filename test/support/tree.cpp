#include "test/support/tree.hpp"

#include "runtime/linux/system.hpp"

#include <whilst/rules.hpp>

#include <fmt/format.h>

#include <fstream>
#include <sstream>

namespace whilst::test {

file_tree read_tree(const std::filesystem::path& root) {
    file_tree found;
    for (std::filesystem::recursive_directory_iterator each(root); each != end(each); ++each) {
        const std::string path = each->path().lexically_relative(root);
        const auto status = each->symlink_status();
        const auto mode = static_cast<unsigned>(status.permissions());
        if (path == ".git") {
            each.disable_recursion_pending();
        } else if (is_symlink(status)) {
            found[path] = "link " + read_symlink(each->path()).native();
        } else if (is_regular_file(status)) {
            std::ostringstream bytes;
            bytes << std::ifstream(each->path()).rdbuf();
            found[path] = fmt::format("file {:o} {}", mode, bytes.str());
        } else {
            found[path] = fmt::format("{} {:o}", is_directory(status) ? "folder" : "special", mode);
        }
    }
    return found;
}

std::string run_bash(const std::filesystem::path& folder, const std::string& script) {
    const std::string command = fmt::format(
        "cd {} && env -i PATH=\"$PATH\" GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_NAME=t GIT_COMMITTER_NAME=t "
        "EMAIL=t@example.org "
        "bash -ec {} 2>&1",
        shell_word(folder.native()), shell_word("umask 022; " + script));
    FILE* pipe = ::popen(command.c_str(), "re");
    if (pipe == nullptr) throw std::runtime_error("cannot start bash");
    std::string output = os::read_rest(::fileno(pipe));
    if (::pclose(pipe) != 0) throw std::runtime_error(script + " failed: " + output);
    return output;
}

}  // namespace whilst::test
