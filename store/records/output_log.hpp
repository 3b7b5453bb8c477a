#pragma once

#include "store/base/file_system.hpp"

#include <whilst/job.hpp>
#include <whilst/text.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace whilst::store {

/// A command's output, within a cap on disk and a small bound in memory.
///
/// The file is always readable text: the output's start, then, once the cap has been reached, a line that counts what
/// was left out, then the latest output. A ring would copy less, but a crash would leave it out of order.
/// A disk that fails costs output and nothing else: appending never throws.
class output_log {
public:
    static constexpr std::uint64_t smallest_cap = 1024;

    /// `open` is called when the output outgrows memory, so a short command touches no file.
    output_log(std::uint64_t cap, std::function<std::shared_ptr<file>()> open);

    /// Keeps the output in the file from now on, with what there is so far.
    void spill();
    bool has_file() const { return file_ != nullptr; }
    void append(std::string_view bytes);

    /// Up to `limit` bytes from `offset`, or the latest ones.
    output_slice read(std::optional<std::uint64_t> offset, std::size_t limit) const;
    std::string_view latest() const { return recent_; }

    /// Fills in `end`'s content and sizes. `source` names the file, for the content to point to.
    void summarise(job_end& end, text::output_source source, std::span<const std::string> secrets);

private:
    void store(std::string_view bytes);
    void make_room();
    void abandon_file();
    void retry_tail();
    std::uint64_t recent_offset() const { return total_ - recent_.size(); }

    std::uint64_t cap_;
    std::function<std::shared_ptr<file>()> open_;
    std::shared_ptr<file> file_;
    std::uint64_t file_size_ = 0;
    bool abandoned_ = false;
    log_gap gap_;
    std::uint64_t total_ = 0;
    std::string recent_;
    std::string unsaved_start_;  ///< Kept only if there is no file to hold it.
};

/// Reads from a log file that holds `total` bytes of output, less `gap`. A slice never spans the gap.
output_slice read_log(file& log, log_gap gap, std::uint64_t total, std::optional<std::uint64_t> offset,
                      std::size_t limit);

/// Plain, masked text within `text::result_limit`, from the slices that `read` gives of `total` bytes of output.
using slice_reader = std::function<output_slice(std::optional<std::uint64_t> offset, std::size_t limit)>;
std::string summarise_output(const slice_reader& read, text::output_source source,
                             std::span<const std::string> secrets);

/// Fills in `end`'s content and size for a job whose runner left only its log.
void summarise_log(file& log, job_end& end, text::output_source source, std::span<const std::string> secrets);

}  // namespace whilst::store
