#pragma once

#include <filesystem>
#include <string>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace whilst::bench {

/// A FIFO on which any number of commands sleep until it is opened.
class gate {
public:
    explicit gate(const std::filesystem::path& folder) : fifo_(folder / "gate"), arrivals_(folder / "arrivals") {
        ::mkfifo(fifo_.c_str(), 0600);
    }

    std::string command() const { return "echo >>'" + arrivals_.native() + "'; exec cat '" + fifo_.native() + "'"; }

    /// How many commands have come.
    std::size_t waiting() const { return exists(arrivals_) ? file_size(arrivals_) : 0; }

    /// Frees those who are waiting at this moment, so a slow starter needs it done again.
    void open() const { ::close(::open(fifo_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC)); }

private:
    std::filesystem::path fifo_;
    std::filesystem::path arrivals_;
};

}  // namespace whilst::bench
