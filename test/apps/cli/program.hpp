#pragma once

#include "store/base/descriptor.hpp"
#include "test/support/scratch.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace whilst::test {

/// What one of the program's standard streams is connected to.
enum class wiring { file, terminal, broken_pipe, stalled_pipe, fed_pipe, full_disk, closed };

/// The real `whilst`, run as a child in a session, a workspace and an environment of its own.
class program {
public:
    program();
    program(const program&) = delete;
    program& operator=(const program&) = delete;
    ~program();

    void start(std::vector<std::string> arguments);
    bool has_exited();
    /// Negative for death by a signal.
    int status() const { return status_.value(); }
    void signal(int number);

    /// What it has written so far to streams that are files, and to the terminal.
    std::string out() const { return home.read("stdout"); }
    std::string err() const { return home.read("stderr"); }
    const std::string& screen();
    void type(std::string_view keys);
    /// For a stdin that is a `fed_pipe`.
    void feed(std::string_view bytes);
    void end_input() { feeder_ = {}; }
    void resize(unsigned short rows, unsigned short columns) const;
    /// The terminal's modes and status flags, as a shell that shares it would see them.
    std::vector<unsigned> terminal_flags() const;

    scratch workspace;
    scratch home;  ///< Also its temporary folder, `tmp`.
    std::map<std::string, std::string> environment;
    std::string input;  ///< For a stdin that is a file.
    wiring stdin_from = wiring::file;
    wiring stdout_to = wiring::file;
    wiring stderr_to = wiring::file;

private:
    store::descriptor open_stream(wiring kind, const char* name);

    store::descriptor keyboard_;
    store::descriptor terminal_;
    store::descriptor feeder_;
    std::vector<store::descriptor> idle_readers_;
    std::string screen_;
    pid_t child_ = 0;
    std::optional<int> status_;
};

}  // namespace whilst::test
