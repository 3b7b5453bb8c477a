#include "apps/cli/commands/commands.hpp"

#include <fmt/format.h>

namespace whilst::cli {
namespace {

constexpr std::size_t log_piece = std::size_t{256} * 1024;
constexpr duration follow_interval = std::chrono::milliseconds(50);

/// Prints slices in order: as they are to a file or a pipe, and as plain lines to a terminal.
class log_printer {
public:
    log_printer(host& program, const job_record& job) : program_(program), job_(job) {}

    std::uint64_t offset() const { return offset_; }
    bool has_reader() const { return !program_.out().failure(); }

    awaitable<void> add(output_slice slice) {
        if (slice.offset > offset_) {
            co_await flush();
            program_.screen().warn(fmt::format("{} bytes were dropped here: the log keeps only its start and its end",
                                               slice.offset - offset_));
        }
        offset_ = std::max(offset_, slice.next_offset());
        if (!program_.out().is_terminal()) {
            co_await program_.print(std::move(slice.bytes));
            co_return;
        }
        held_ += slice.bytes;
        // An unfinished line is shown when output pauses, unless it is being redrawn.
        const bool paused = slice.bytes.empty() && held_.find('\r') == std::string::npos;
        co_await show(paused || held_.size() > 2 * log_piece ? text::whole_characters(held_).size()
                                                             : held_.rfind('\n') + 1);
    }

    awaitable<void> flush() {
        if (mid_line_ || !held_.empty()) held_ += '\n';
        co_await show(held_.size());
    }

private:
    awaitable<void> show(std::size_t size) {
        std::string shown = text::printable(text::plain(std::string_view(held_).substr(0, size), job_.output_source()));
        held_.erase(0, size);
        if (!shown.empty()) mid_line_ = shown.back() != '\n';
        co_await program_.print(std::move(shown));
    }

    host& program_;
    const job_record& job_;
    std::uint64_t offset_ = 0;
    std::string held_;
    bool mid_line_ = false;
};

// The keeper is asked, and not the file, whose middle moves whenever the cap is reached.
awaitable<void> print_running(log_printer& printer, supervisor& jobs, job_record& job, bool follow) {
    const auto timer = real_clock();
    std::optional<std::uint64_t> written_at_first;
    while (!job.end && printer.has_reader()) {
        auto slice = co_await jobs.async_read(job.id(), printer.offset(), log_piece);
        if (!written_at_first) written_at_first = slice.total;
        const bool paused = slice.bytes.empty();
        co_await printer.add(std::move(slice));
        if (!follow && (paused || printer.offset() >= *written_at_first)) co_return;
        if (paused) co_await first_of(assign(job, jobs.async_wait(job.id())), timer->sleep(follow_interval));
    }
}

/// Gives what is amiss with the log, if anything.
awaitable<std::string> print_ended(log_printer& printer, supervisor& jobs, const job_record& job) {
    const std::uint64_t total = job.end.value().output_bytes;
    while (printer.offset() < total && printer.has_reader()) {
        auto slice = co_await jobs.async_read(job.id(), printer.offset(), log_piece);
        if (slice.is_expired) {
            co_return fmt::format("the log of {0} has expired or was removed; whilst jobs show {0} has its result",
                                  job.handle);
        }
        if (slice.bytes.empty() && slice.offset < total) {
            co_return fmt::format("the log of {} lacks its last {} bytes", job.handle, total - slice.offset);
        }
        co_await printer.add(std::move(slice));
    }
    co_return std::string();
}

}  // namespace

awaitable<int> print_job_logs(host& program, supervisor& jobs, job_record job, bool follow) {
    log_printer printer(program, job);
    co_await print_running(printer, jobs, job, follow);
    std::string problem;
    if (job.end) problem = co_await print_ended(printer, jobs, job);
    co_await printer.flush();
    if (!problem.empty()) throw error(errc::storage_error, problem);
    co_return exit_status::done;
}

}  // namespace whilst::cli
