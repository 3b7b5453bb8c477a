#pragma once

#include "store/base/files.hpp"

#include <functional>

namespace whilst::store {

/// What the index says of one handle. Its views last only as long as the call that it is given to.
struct index_row {
    enum class holds : char { nothing = '-', workspace_job = 'w', conversation_job = 'c' };

    std::uint64_t number = 0;
    holds record = holds::nothing;
    bool is_name_cleared = false;  ///< A later submission with this name was refused.
    std::string_view id{};
    std::string_view name{};

    std::string job_id() const { return std::string(record == holds::nothing ? "" : id); }
};

/// What a full block of rows holds, so that a search can pass it by. It lasts as long as an `index_row`.
struct block_summary {
    std::size_t workspace_jobs = 0;
    std::string_view name_hashes{};

    /// False only if no row has this name, in any case.
    bool may_have(std::string_view name) const;
};

/// Leads from a handle or a name to a job without reading the other jobs' records: `jobs.index`.
///
/// A handle's row is a line of fixed length at an offset that follows from its number, so writing one needs no lock and
/// cannot tear. Only rows with a name need be synced. One that a power cut took, or that an earlier release never
/// wrote, reads as missing, and can be filled in from the records. The rows form a ring, which bounds the file.
///
/// Each block of 128 rows is followed by its summary, which fills one sector. That is written only once the rows are
/// all there and synced, so it can be missing but cannot vouch for a row that is lost. Whoever changes a row
/// voids the summary afterwards, and whoever writes a summary checks the rows afterwards, so that needs no lock either.
class job_index {
public:
    using row_visitor = std::function<bool(const index_row&)>;
    using block_filter = std::function<bool(const block_summary&)>;

    static constexpr std::uint64_t most_rows = std::uint64_t{1} << 18U;

    job_index(std::shared_ptr<file_system> files, const path& state_folder)
        : files_(std::move(files)), name_(state_folder / "jobs.index") {}

    /// All of these throw `storage_error`.
    void write(const index_row& row) const;
    /// Leaves the row as it is if another process has written it, or a later one in its place.
    void fill_in(const index_row& row) const;
    /// Makes the rows that this object has written durable.
    void sync() const;
    /// These change one mark in a row that exists. The first is synced, since the records do not hold it.
    void clear_name(std::uint64_t number) const;
    void forget_record(std::uint64_t number) const;

    /// The numbers from `last` down to `first` whose rows are missing. The full blocks among them get their summaries.
    std::vector<std::uint64_t> survey(std::uint64_t last, std::uint64_t first) const;

    /// The id in one row, which is empty if that holds no record. Nothing if the row is missing.
    std::optional<std::string> id_at(std::uint64_t number) const;
    /// Gives `visit` each row that is there, from `last` down to `first`, until it gives false.
    /// A whole block is left out if it has a summary that `skips` is true of.
    void each_row(std::uint64_t last, std::uint64_t first, const row_visitor& visit,
                  const block_filter& skips = {}) const;

private:
    file& writable() const;
    /// Writes within one row.
    void change(std::uint64_t number, std::size_t column, std::string_view bytes) const;

    std::shared_ptr<file_system> files_;
    path name_;
    /// Kept open, so that a host that is short of descriptors fails where that can be put right: at the start.
    mutable std::unique_ptr<file> written_;
    mutable bool has_unsynced_rows_ = false;
    mutable bool has_synced_name_ = false;
};

}  // namespace whilst::store
