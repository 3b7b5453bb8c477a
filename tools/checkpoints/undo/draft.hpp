#pragma once

#include "tools/checkpoints/snapshots/live_tree.hpp"

namespace whilst::tools::checkpointing {

/// The next version of a file or a link, which takes its place all at once. All drafts have one name, so whoever
/// finishes an undo that was killed can find what it left.
class draft {
public:
    static constexpr const char* name = ".whilst-undo.tmp";

    /// `at` must outlive it.
    explicit draft(const spot& at);
    draft(const draft&) = delete;
    draft& operator=(const draft&) = delete;
    ~draft();

    void make_link(const std::string& target);
    void make_file();
    /// A run of zeros stays a hole.
    void write(std::string_view bytes);
    /// A hole of a whole number of `packs::chunk`.
    void skip(std::uint64_t size) { size_ += size; }
    /// Gives the file its length, its mode, its owners if we may, and the attributes of any file that it is to replace.
    void finish_as(const entry& wanted);
    void date(std::int64_t modified_ns);
    void sync();
    void publish();

private:
    const spot& at_;
    store::descriptor file_;
    std::uint64_t size_ = 0;
    bool is_published_ = false;
};

}  // namespace whilst::tools::checkpointing
