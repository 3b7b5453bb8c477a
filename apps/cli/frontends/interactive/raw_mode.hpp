#pragma once

namespace whilst::cli {

/// Has a terminal report each key and bracket each paste, until it is destroyed or a signal kills the process.
/// Ctrl-C arrives as a key. There may be only one at a time.
class raw_mode {
public:
    /// Borrows `terminal`, which is non-blocking.
    explicit raw_mode(int terminal);
    raw_mode(const raw_mode&) = delete;
    raw_mode& operator=(const raw_mode&) = delete;
    ~raw_mode();

    void enter() const;
    static void leave();

private:
    int terminal_;
};

}  // namespace whilst::cli
