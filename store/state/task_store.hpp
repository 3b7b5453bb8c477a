#pragma once

#include "store/base/fields.hpp"
#include "store/base/file_system.hpp"

#include <boost/json/object.hpp>

#include <functional>

namespace whilst::store {

enum class task_status { pending, in_progress, completed };

struct task {
    std::string id;  ///< Such as `task_1`. Never reused.
    std::string subject;
    std::string description;
    task_status status = task_status::pending;
    std::optional<std::string> owner;  ///< Who claimed it.
    /// Each is older than this task, so there can be no cycle.
    std::vector<std::string> blocked_by;
};

/// A workspace's tasks, oldest first, and the rules for changing them. A refused change alters nothing.
struct task_graph {
    static constexpr std::size_t most_tasks = 500;
    static constexpr std::size_t most_blockers = 50;
    static constexpr std::size_t longest_subject = 400;
    static constexpr std::size_t longest_description = 4000;

    std::vector<task> tasks;
    std::uint64_t last = 0;  ///< The highest number that a task has had.

    /// Throws `task_not_found`, as do the others.
    const task& find(std::string_view id) const;
    /// Those of its blockers that are not completed.
    std::vector<std::string> open_blockers(const task& one) const;

    /// A full graph forgets its oldest completed task. Throws `invalid_arguments`, or `task_capacity` if all are open.
    const task& create(std::string subject, std::string description, std::vector<std::string> blocked_by);
    /// Throws `task_invalid_state` or `task_blocked`.
    const task& claim(std::string_view id, const std::string& owner);
    /// Throws `task_invalid_state`.
    const task& complete(std::string_view id, const std::string& owner);
};

BOOST_DESCRIBE_ENUM(task_status, pending, in_progress, completed)
BOOST_DESCRIBE_STRUCT(task, (), (id, subject, description, status, owner, blocked_by))
BOOST_DESCRIBE_STRUCT(task_graph, (), (last, tasks))

/// Keeps a graph that several processes share. A damaged or newer file fails every operation, and is left as it is.
class task_store {
public:
    task_store(std::shared_ptr<file_system> files, const path& state_folder);

    task_graph load() const;
    /// Loads, changes and durably stores the graph, under a lock. False, at once, if another holds the lock.
    [[nodiscard]] bool try_change(const std::function<void(task_graph&)>& change) const;

private:
    std::shared_ptr<file_system> files_;
    path name_;
};

}  // namespace whilst::store
