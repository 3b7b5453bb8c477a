#include "store/records/output_log.hpp"

#include "store/base/files.hpp"

#include <whilst/error.hpp>

#include <algorithm>

namespace whilst::store {
namespace {

constexpr std::size_t kept_in_memory = std::size_t{32} * 1024;
// Far more than a result holds, because colour codes and progress bars shrink to little.
constexpr std::size_t summary_window = std::size_t{256} * 1024;
// A result this long may be cut when a heading is put before it, and must then have a file to name.
constexpr std::size_t near_result_limit = text::result_limit - 4000;

std::string gap_line(log_gap gap) {
    return gap.dropped == 0 ? "" : "\n[... " + std::to_string(gap.dropped) + " bytes left out ...]\n";
}

}  // namespace

output_slice read_log(file& log, log_gap gap, std::uint64_t total, std::optional<std::uint64_t> offset,
                      std::size_t limit) {
    const std::uint64_t tail_start = gap.dropped == 0 ? 0 : gap.at + gap.dropped;
    std::uint64_t from =
        offset ? std::min(*offset, total) : std::max(total - std::min<std::uint64_t>(limit, total), tail_start);
    if (gap.dropped > 0 && from < gap.at) {
        return {log.read(from, std::min<std::uint64_t>(limit, gap.at - from)), from, total};
    }
    from = std::max(from, tail_start);
    const std::uint64_t position = from - gap.dropped + gap_line(gap).size();
    return {log.read(position, std::min<std::uint64_t>(limit, total - from)), from, total};
}

std::string summarise_output(const slice_reader& read, text::output_source source,
                             std::span<const std::string> secrets) {
    const std::string_view name = source.file;
    const auto readable = [&](std::string_view bytes) { return text::mask(text::plain(bytes, source), secrets); };
    const output_slice first = read(0, 2 * summary_window);
    if (first.bytes.size() == first.total) return text::keep_ends(readable(first.bytes), text::result_limit, name);

    const std::string start = first.offset == 0 ? readable(text::head_lines(first.bytes, first.bytes.size() - 1)) : "";
    const output_slice last = read(std::nullopt, summary_window);
    const std::string finish = readable(text::tail_lines(last.bytes, std::max<std::size_t>(last.bytes.size(), 1) - 1));
    const std::string rest = name.empty() ? "the rest could not be saved" : "more is in " + std::string(name);
    const std::string marker = "\n[... " + std::to_string(first.total) + " bytes in all; " + rest + " ...]\n";
    const std::size_t half = (text::result_limit - marker.size()) / 2;
    return std::string(text::head_lines(start, half)).append(marker).append(text::tail_lines(finish, half));
}

void summarise_log(file& log, job_end& end, text::output_source source, std::span<const std::string> secrets) {
    end.output_bytes = log.size();
    const auto read = [&](auto from, auto most) { return read_log(log, {}, end.output_bytes, from, most); };
    end.content = summarise_output(read, source, secrets);
}

output_log::output_log(std::uint64_t cap, std::function<std::shared_ptr<file>()> open)
    : cap_(std::max(cap, smallest_cap)), open_(std::move(open)) {}

void output_log::spill() {
    if (file_ || abandoned_) return;
    try {
        file_ = open_();
        store(recent_);
    } catch (const error&) {
        abandon_file();
    }
}

void output_log::append(std::string_view bytes) {
    if (total_ + bytes.size() > kept_in_memory) spill();
    if (abandoned_ && gap_.at == 0 && recent_offset() == 0)
        unsaved_start_ = (recent_ + std::string(bytes)).substr(0, kept_in_memory);
    total_ += bytes.size();
    if (abandoned_) {
        gap_.dropped = total_ - gap_.at;
    } else if (file_) {
        if (try_to([&] { store(bytes); })) abandon_file();
    }

    if (bytes.size() >= kept_in_memory) {
        recent_.assign(bytes.substr(bytes.size() - kept_in_memory));
        return;
    }
    // Trimming only at twice the size keeps many small appends linear.
    if (recent_.size() + bytes.size() > 2 * kept_in_memory) recent_.erase(0, recent_.size() - kept_in_memory);
    recent_ += bytes;
}

void output_log::store(std::string_view bytes) {
    while (!bytes.empty()) {
        if (file_size_ == cap_) make_room();
        const auto piece = bytes.substr(0, cap_ - file_size_);
        file_->write(file_size_, piece);
        file_size_ += piece.size();
        bytes.remove_prefix(piece.size());
    }
}

// Keeps the first quarter and the last eighth, so each byte of a flood is copied about a fifth of a time.
void output_log::make_room() {
    const std::uint64_t kept = cap_ / 8;
    const std::uint64_t stored_output = file_size_ - gap_line(gap_).size();
    gap_.at = cap_ / 4;
    gap_.dropped += stored_output - gap_.at - kept;
    const std::string line = gap_line(gap_);
    file_->write(gap_.at, line);
    copy_bytes(*file_, file_size_ - kept, *file_, gap_.at + line.size(), kept);
    file_size_ = gap_.at + line.size() + kept;
    file_->truncate(file_size_);
}

void output_log::abandon_file() {
    if (gap_.dropped == 0) gap_.at = file_size_;
    gap_.dropped = total_ - gap_.at;
    abandoned_ = true;
}

// The disk may have recovered since it failed, and the end of the output matters most.
void output_log::retry_tail() {
    const std::uint64_t room = cap_ - std::min(cap_, gap_.at + gap_line(gap_).size());
    const std::size_t size = std::min({std::uint64_t{recent_.size()}, gap_.dropped, room});
    const log_gap narrower{gap_.at, gap_.dropped - size};
    try {
        file_->truncate(gap_.at);
        file_->write(gap_.at, gap_line(narrower) + recent_.substr(recent_.size() - size));
        gap_ = narrower;
    } catch (const error&) {
        // The gap as it stands says that the file has no tail.
    }
}

output_slice output_log::read(std::optional<std::uint64_t> offset, std::size_t limit) const {
    const std::uint64_t from = std::min(offset.value_or(total_ - std::min<std::uint64_t>(limit, total_)), total_);
    if (offset && from < recent_offset() && from < unsaved_start_.size())
        return {unsaved_start_.substr(from, limit), from, total_};
    if (file_ && from < recent_offset()) {
        try {
            auto slice = read_log(*file_, gap_, total_, offset, limit);
            if (slice.offset < recent_offset()) return slice;
        } catch (const error&) {
            // What is in memory still serves.
        }
    }
    const std::uint64_t start = std::max(from, recent_offset());
    return {recent_.substr(start - recent_offset(), limit), start, total_};
}

void output_log::summarise(job_end& end, text::output_source source, std::span<const std::string> secrets) {
    if (abandoned_ && file_) retry_tail();
    const auto reader = [this](auto offset, auto limit) { return read(offset, limit); };
    end.content = summarise_output(reader, source, secrets);
    const bool names_file = !source.file.empty() && end.content.find(source.file) != std::string::npos;
    if (names_file || end.content.size() > near_result_limit) {
        spill();
        if (!file_) end.content = summarise_output(reader, {source.has_terminal}, secrets);
    }
    end.output_bytes = total_;
    end.gap = gap_;
}

}  // namespace whilst::store
