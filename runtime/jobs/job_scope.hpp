#pragma once

#include <whilst/supervisor.hpp>

#include <unordered_map>

namespace whilst {

enum class letter_case : bool { same, any };

/// What a name was last given to.
struct named_job {
    std::string id{};      ///< Empty if that submission made no job, or its record has gone.
    std::string handle{};  ///< Of the last job that had the name, if that is known.
};

class name_table {
public:
    void set(const std::string& name, const named_job& job);
    std::optional<named_job> find(std::string_view name, letter_case how) const;

private:
    std::map<std::string, named_job, std::less<>> as_written_;
    std::map<std::string, named_job, std::less<>> in_lower_case_;
};

/// Where a job's name, handle or id is looked up: among one conversation's jobs, or the workspace's.
class job_scope {
public:
    virtual ~job_scope() = default;

    /// The id of the job that `reference` means. Throws `invalid_arguments`, or `background_job_not_found`, also for a
    /// name whose latest submission was refused.
    std::string resolve(std::string_view reference) const;

    /// The latest submission that had the name, in the same case if there is one.
    std::optional<named_job> find_name(std::string_view name) const;
    virtual job_page latest(std::size_t most) const = 0;

    /// The steps of `resolve`. Each gives nothing if it knows of no such job.
    virtual std::optional<std::string> by_id_or_handle(const std::string& key) const = 0;
    virtual std::optional<named_job> by_name(std::string_view name, letter_case how) const = 0;
    /// For messages: "this conversation".
    virtual std::string_view title() const = 0;
};

/// The jobs that a conversation's log has shown to start.
class conversation_scope final : public job_scope {
public:
    void add(const job_record& job);
    void clear_name(const std::string& name) {
        names_.set(name, {.handle = find_name(name).value_or(named_job{}).handle});
    }

    job_page latest(std::size_t most) const override;
    std::size_t size() const { return ids_.size(); }

private:
    std::optional<std::string> by_id_or_handle(const std::string& key) const override;
    std::optional<named_job> by_name(std::string_view name, letter_case how) const override {
        return names_.find(name, how);
    }
    std::string_view title() const override { return "this conversation"; }

    std::vector<std::string> ids_;
    std::unordered_map<std::string, std::size_t> positions_;  ///< In `ids_`, by id and by handle.
    name_table names_;
};

/// `reference` without the blanks round it and, unless it is a name, in lower case. Throws `invalid_arguments`.
std::string checked_job_reference(std::string_view reference);

}  // namespace whilst
