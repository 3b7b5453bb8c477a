#include "store/records/job_index.hpp"

#include "store/base/files.hpp"

#include <whilst/error.hpp>

#include <charconv>

namespace whilst::store {
namespace {

// The columns of a row. Its length divides a sector's.
constexpr std::size_t record_column = 21;
constexpr std::size_t cleared_column = 22;
constexpr std::size_t id_column = 24;
constexpr std::size_t id_length = 36;
constexpr std::size_t name_column = 61;
constexpr std::size_t row_length = 128;
constexpr std::uint64_t rows_read_together = 512;

std::uint64_t offset_of_row(std::uint64_t number) {
    return (number - 1) % job_index::most_rows * row_length;
}

std::optional<index_row> parse_row(std::string_view line, std::uint64_t number) {
    index_row row;
    if (line.size() != row_length || line.back() != '\n') return std::nullopt;
    std::from_chars(line.data(), line.data() + record_column, row.number);
    if (row.number != number) return std::nullopt;
    row.record = static_cast<index_row::holds>(line[record_column]);
    row.is_name_cleared = line[cleared_column] != ' ';
    row.id = line.substr(id_column, id_length);
    row.name = line.substr(name_column, line.find(' ', name_column) - name_column);
    return row;
}

}  // namespace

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
    if (id_at(number)) writable().write(offset_of_row(number) + record_column, "-");
}

std::optional<std::string> job_index::id_at(std::uint64_t number) const {
    std::optional<std::string> id;
    each_row(number, number, [&](std::uint64_t, const index_row* row) {
        if (row != nullptr) id = row->job_id();
        return false;
    });
    return id;
}

void job_index::each_row(std::uint64_t last, std::uint64_t first,
                         const std::function<bool(std::uint64_t, const index_row*)>& visit) const {
    const auto opened = files_->open(name_, open_mode::read);
    first = std::max(first, last > most_rows ? last - most_rows + 1 : 1);
    while (last >= first) {
        const std::uint64_t count = std::min({rows_read_together, last - first + 1, (last - 1) % most_rows + 1});
        std::string rows = opened ? opened->read(offset_of_row(last - count + 1), count * row_length) : "";
        rows.resize(count * row_length);
        for (std::uint64_t left = count; left > 0; --left, --last) {
            const auto row = parse_row(std::string_view(rows).substr((left - 1) * row_length, row_length), last);
            if (!visit(last, row ? &*row : nullptr)) return;
        }
    }
}

}  // namespace whilst::store
