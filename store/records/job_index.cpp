#include "store/records/job_index.hpp"

#include "store/base/files.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <boost/crc.hpp>

#include <charconv>
#include <map>

namespace whilst::store {
namespace {

// The columns of a row. Its length divides a sector's.
constexpr std::size_t record_column = 21;
constexpr std::size_t cleared_column = 22;
constexpr std::size_t id_column = 24;
constexpr std::size_t id_length = 36;
constexpr std::size_t name_column = 61;
constexpr std::size_t row_length = 128;
// The columns of a summary: the number of its block's last row, the count of the workspace's jobs, and the hashes.
constexpr std::size_t count_column = 21;
constexpr std::size_t hashes_column = 25;
constexpr std::size_t hash_length = 3;
constexpr std::size_t summary_length = smallest_sector;
constexpr std::uint64_t block_rows = 128;

std::uint64_t offset_of_row(std::uint64_t number) {
    const std::uint64_t position = (number - 1) % job_index::most_rows;
    return position * row_length + position / block_rows * summary_length;
}

std::uint64_t last_in_block(std::uint64_t number) {
    return (number + block_rows - 1) / block_rows * block_rows;
}

std::uint64_t offset_of_summary(std::uint64_t number) {
    return offset_of_row(last_in_block(number)) + row_length;
}

std::string hash_of_name(std::string_view name) {
    const std::string lower = text::lower_case(name);
    boost::crc_32_type sum;
    sum.process_bytes(lower.data(), lower.size());
    std::string hash;
    for (std::uint32_t bits = sum.checksum(); hash.size() < hash_length; bits /= 64)
        hash += static_cast<char>('0' + bits % 64);
    return hash;
}

/// Whether `line` is whole, and is not left from an earlier turn of the ring.
bool is_line_of(std::string_view line, std::size_t length, std::uint64_t number) {
    std::uint64_t stored = 0;
    if (line.size() == length && line.back() == '\n') std::from_chars(line.data(), line.data() + record_column, stored);
    return stored == number;
}

std::optional<block_summary> parse_summary_line(std::string_view line, std::uint64_t last) {
    if (!is_line_of(line, summary_length, last)) return std::nullopt;
    block_summary summary{.name_hashes = line.substr(hashes_column, block_rows * hash_length)};
    std::from_chars(line.data() + count_column, line.data() + hashes_column, summary.workspace_jobs);
    return summary;
}

std::optional<index_row> parse_row(std::string_view line, std::uint64_t number) {
    if (!is_line_of(line, row_length, number)) return std::nullopt;
    index_row row{.number = number};
    row.record = static_cast<index_row::holds>(line[record_column]);
    row.is_name_cleared = line[cleared_column] != ' ';
    row.id = line.substr(id_column, id_length);
    row.name = line.substr(name_column, line.find(' ', name_column) - name_column);
    return row;
}

}  // namespace

bool block_summary::may_have(std::string_view name) const {
    return name_hashes.find(hash_of_name(name)) != std::string_view::npos;
}

file& job_index::writable() const {
    if (!written_ || !files_->status(name_)) {
        written_ = create_file(*files_, name_);
        has_synced_name_ = false;
    }
    has_unsynced_rows_ = true;
    return *written_;
}

void job_index::write(const index_row& row) const {
    std::string line = std::to_string(row.number);
    line.resize(record_column, ' ');
    line += {static_cast<char>(row.record), row.is_name_cleared ? 'x' : ' ', ' '};
    line.append(row.id).resize(name_column, ' ');
    line.append(row.name).resize(row_length - 1, ' ');
    writable().write(offset_of_row(row.number), line + '\n');
}

void job_index::sync() const {
    if (!has_unsynced_rows_) return;
    writable().sync();
    if (!has_synced_name_) files_->sync_folder(name_.parent_path());
    has_synced_name_ = true;
    has_unsynced_rows_ = false;
}

void job_index::clear_name(std::uint64_t number) const {
    writable().write(offset_of_row(number) + cleared_column, "x");
    sync();
}

void job_index::forget_record(std::uint64_t number) const {
    if (!id_at(number)) return;
    writable().write(offset_of_summary(number), " ");
    writable().write(offset_of_row(number) + record_column, "-");
}

void job_index::summarise(std::uint64_t last, std::uint64_t first) const {
    struct tally {
        std::size_t workspace_jobs = 0;
        std::string name_hashes;
    };
    std::map<std::uint64_t, tally> blocks;
    const auto count = [&](std::uint64_t number, const index_row* row) {
        tally& block = blocks[last_in_block(number)];
        if (row != nullptr) block.name_hashes += hash_of_name(row->name);
        if (row != nullptr && row->record == index_row::holds::workspace_job) ++block.workspace_jobs;
        return true;
    };
    each_row(last - last % block_rows, last_in_block(first) - block_rows + 1, count,
             [](const block_summary&) { return true; });
    std::erase_if(blocks, [](const auto& one) { return one.second.name_hashes.size() < block_rows * hash_length; });
    if (!blocks.empty()) writable().sync();
    for (const auto& [number, block] : blocks) {
        std::string line = std::to_string(number);
        line.resize(count_column, ' ');
        line.append(std::to_string(block.workspace_jobs)).resize(hashes_column, ' ');
        line.append(block.name_hashes).resize(summary_length - 1, ' ');
        writable().write(offset_of_summary(number), line + '\n');
    }
}

std::optional<std::string> job_index::id_at(std::uint64_t number) const {
    std::optional<std::string> id;
    each_row(number, number, [&](std::uint64_t, const index_row* row) {
        if (row != nullptr) id = row->job_id();
        return false;
    });
    return id;
}

void job_index::each_row(std::uint64_t last, std::uint64_t first, const row_visitor& visit,
                         const block_filter& skips) const {
    const auto opened = files_->open(name_, open_mode::read);
    first = std::max(first, last > most_rows ? last - most_rows + 1 : 1);
    while (last >= first) {
        const std::uint64_t count = std::min(last - first + 1, (last - 1) % block_rows + 1);
        const std::string line =
            opened && skips && count == block_rows ? opened->read(offset_of_summary(last), summary_length) : "";
        if (const auto summary = parse_summary_line(line, last); summary && skips(*summary)) {
            last -= count;
            continue;
        }
        std::string rows = opened ? opened->read(offset_of_row(last - count + 1), count * row_length) : "";
        rows.resize(count * row_length);
        for (std::uint64_t left = count; left > 0; --left, --last) {
            const auto row = parse_row(std::string_view(rows).substr((left - 1) * row_length, row_length), last);
            if (!visit(last, row ? &*row : nullptr)) return;
        }
    }
}

}  // namespace whilst::store
