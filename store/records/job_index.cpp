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

/// The number that a row or a summary starts with, which tells one turn of the ring from another. 0 unless it is whole.
std::uint64_t number_in(std::string_view line, std::size_t length) {
    std::uint64_t stored = 0;
    if (line.size() == length && line.back() == '\n') std::from_chars(line.data(), line.data() + record_column, stored);
    return stored;
}

std::optional<block_summary> parse_summary_line(std::string_view line, std::uint64_t last) {
    if (number_in(line, summary_length) != last) return std::nullopt;
    block_summary summary{.name_hashes = line.substr(hashes_column, block_rows * hash_length)};
    std::from_chars(line.data() + count_column, line.data() + hashes_column, summary.workspace_jobs);
    return summary;
}

std::optional<index_row> parse_row(std::string_view line, std::uint64_t number) {
    if (number_in(line, row_length) != number) return std::nullopt;
    index_row row{.number = number};
    row.record = static_cast<index_row::holds>(line[record_column]);
    row.is_name_cleared = line[cleared_column] != ' ';
    row.id = line.substr(id_column, id_length);
    row.name = line.substr(name_column, line.find(' ', name_column) - name_column);
    return row;
}

/// Gives `visit` the number and the line of each row from `last` down to `first`, until it gives false. A missing line
/// is blank, as all are with no `index`. A block is left out if it has a summary that `skips` is true of.
template <typename Visitor>
void each_line(file* index, std::uint64_t last, std::uint64_t first, const job_index::block_filter& skips,
               Visitor visit) {
    const auto read = [index](std::uint64_t offset, std::size_t length) {
        std::string bytes = index == nullptr ? "" : index->read(offset, length);
        bytes.resize(length);
        return bytes;
    };
    for (std::uint64_t count = 0; last >= first; last -= count) {
        count = std::min(last - first + 1, (last - 1) % block_rows + 1);
        const std::string line = skips && last % block_rows == 0 ? read(offset_of_summary(last), summary_length) : "";
        if (const auto summary = parse_summary_line(line, last); summary && skips(*summary)) continue;
        const std::string rows = read(offset_of_row(last - count + 1), count * row_length);
        for (std::uint64_t back = 0; back < count; ++back) {
            if (!visit(last - back, std::string_view(rows).substr((count - 1 - back) * row_length, row_length))) return;
        }
    }
}

/// Empty unless the block that ends at `last` has all its rows.
std::string summary_line_for(file& index, std::uint64_t last) {
    std::size_t workspace_jobs = 0;
    std::string hashes;
    each_line(&index, last, last - block_rows + 1, {}, [&](std::uint64_t number, std::string_view line) {
        const auto row = parse_row(line, number);
        if (row) hashes += hash_of_name(row->name);
        if (row && row->record == index_row::holds::workspace_job) ++workspace_jobs;
        return row.has_value();
    });
    if (hashes.size() < block_rows * hash_length) return {};
    std::string line = std::to_string(last);
    line.resize(count_column, ' ');
    line.append(std::to_string(workspace_jobs)).resize(hashes_column, ' ');
    line.append(hashes).resize(summary_length - 1, ' ');
    return line + '\n';
}

/// `blocks` are known by their last rows.
void write_summaries(file& index, const std::vector<std::uint64_t>& blocks) {
    std::map<std::uint64_t, std::string> lines;
    for (const std::uint64_t last : blocks) {
        if (std::string line = summary_line_for(index, last); !line.empty()) lines[last] = std::move(line);
    }
    if (!lines.empty()) index.sync();
    for (const auto& [last, line] : lines) {
        index.write(offset_of_summary(last), line);
        if (summary_line_for(index, last) != line) index.write(offset_of_summary(last), " ");
    }
}

}  // namespace

bool block_summary::may_have(std::string_view name) const {
    return name_hashes.find(hash_of_name(name)) != std::string_view::npos;
}

file& job_index::writable() const {
    if (!written_ || !written_->has_its_name()) {
        written_ = create_file(*files_, name_);
        has_synced_name_ = false;
    }
    has_unsynced_rows_ = true;
    return *written_;
}

void job_index::change(std::uint64_t number, std::size_t column, std::string_view bytes) const {
    file& index = writable();
    index.write(offset_of_row(number) + column, bytes);
    index.write(offset_of_summary(number), " ");
}

void job_index::write(const index_row& row) const {
    std::string line = std::to_string(row.number);
    line.resize(record_column, ' ');
    line += {static_cast<char>(row.record), row.is_name_cleared ? 'x' : ' ', ' '};
    line.append(row.id).resize(name_column, ' ');
    line.append(row.name).resize(row_length - 1, ' ');
    change(row.number, 0, line + '\n');
}

void job_index::fill_in(const index_row& row) const {
    if (number_in(writable().read(offset_of_row(row.number), row_length), row_length) < row.number) write(row);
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
    // Before as well, or a kill could leave the record counted for good.
    writable().write(offset_of_summary(number), " ");
    change(number, record_column, "-");
}

std::vector<std::uint64_t> job_index::survey(std::uint64_t last, std::uint64_t first) const {
    const auto index = files_->open(name_, open_mode::read);
    std::vector<std::uint64_t> missing;
    std::vector<std::uint64_t> unsummarised;
    const auto is_complete = [](const block_summary& /*block*/) { return true; };
    each_line(index.get(), last, first, is_complete, [&](std::uint64_t number, std::string_view line) {
        if (index && number % block_rows == 0) unsummarised.push_back(number);
        if (number_in(line, row_length) < number) missing.push_back(number);
        return true;
    });
    // If this fails, searches only take longer. With a descriptor of its own, it hides no failure from `sync`.
    try_to([&] {
        if (const auto updated = unsummarised.empty() ? nullptr : files_->open(name_, open_mode::update))
            write_summaries(*updated, unsummarised);
    });
    return missing;
}

std::optional<std::string> job_index::id_at(std::uint64_t number) const {
    std::optional<std::string> id;
    each_row(number, number, [&](const index_row& row) {
        id = row.job_id();
        return false;
    });
    return id;
}

void job_index::each_row(std::uint64_t last, std::uint64_t first, const row_visitor& visit,
                         const block_filter& skips) const {
    const auto index = files_->open(name_, open_mode::read);
    first = std::max(first, last > most_rows ? last - most_rows + 1 : 1);
    each_line(index.get(), last, first, skips, [&visit](std::uint64_t number, std::string_view line) {
        const auto row = parse_row(line, number);
        return !row || visit(*row);
    });
}

}  // namespace whilst::store
