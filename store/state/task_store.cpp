#include "store/state/task_store.hpp"

#include "store/base/fields.hpp"
#include "store/base/shared_file.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>

#include <algorithm>
#include <array>
#include <set>

namespace whilst::store {
namespace {

constexpr int tasks_format = 1;
// More than a full graph needs, even if JSON must escape every byte of it.
constexpr std::size_t largest_tasks_file = std::size_t{16} << 20U;
constexpr std::array<std::string_view, 3> task_status_names{"pending", "in_progress", "completed"};

std::string_view status_name(const task& one) {
    return task_status_names.at(static_cast<std::size_t>(one.status));
}

template <typename Tasks>
auto& task_in(Tasks& tasks, std::string_view id) {
    const auto found = std::ranges::find(tasks, id, &task::id);
    if (found == tasks.end()) throw error(errc::task_not_found, "there is no task " + std::string(text::head(id, 100)));
    return *found;
}

task decode_task(const boost::json::object& stored) {
    const auto* status = std::ranges::find(task_status_names, field<std::string>(stored, "status"));
    if (status == task_status_names.end()) throw error(errc::damaged_file, "a task has an unknown status");
    return {field<std::string>(stored, "id"),
            field<std::string>(stored, "subject"),
            field<std::string>(stored, "description"),
            static_cast<task_status>(status - task_status_names.begin()),
            optional_field<std::string>(stored, "owner").value_or(""),
            field<std::vector<std::string>>(stored, "blocked_by")};
}

task_graph decode_graph(const boost::json::object& stored) {
    check_format(stored, tasks_format);
    task_graph graph{.last_number = field<std::uint64_t>(stored, "last")};
    const auto* listed = stored.if_contains("tasks");
    if (listed == nullptr || !listed->is_array()) throw error(errc::damaged_file, "it has no list of tasks");
    std::set<std::string> older;
    for (const auto& entry : listed->get_array()) {
        const task& one = graph.tasks.emplace_back(decode_task(entry.as_object()));
        const bool ordered = std::ranges::all_of(one.blocked_by, [&](const auto& id) { return older.contains(id); });
        if (!ordered) throw error(errc::damaged_file, one.id + " is blocked by a task that does not come before it");
        if (!older.insert(one.id).second) throw error(errc::damaged_file, one.id + " is there twice");
    }
    return graph;
}

void forget_oldest_completed(std::vector<task>& tasks, std::vector<std::string>& new_blockers) {
    const auto oldest = std::ranges::find(tasks, task_status::completed, &task::status);
    if (oldest == tasks.end()) {
        throw error(errc::task_capacity, std::to_string(tasks.size()) + " tasks are open; complete one first");
    }
    const std::string id = oldest->id;
    tasks.erase(oldest);
    for (auto& one : tasks) std::erase(one.blocked_by, id);
    std::erase(new_blockers, id);
}

}  // namespace

boost::json::object to_json(const task& one) {
    return {{"id", one.id},
            {"subject", one.subject},
            {"description", one.description},
            {"status", status_name(one)},
            {"owner", one.owner.empty() ? boost::json::value() : boost::json::value(one.owner)},
            {"blocked_by", boost::json::array(one.blocked_by.begin(), one.blocked_by.end())}};
}

const task& task_graph::find(std::string_view id) const {
    return task_in(tasks, id);
}

std::vector<std::string> task_graph::open_blockers(const task& one) const {
    auto open = one.blocked_by;
    std::erase_if(open, [this](const auto& id) { return find(id).status == task_status::completed; });
    return open;
}

const task& task_graph::create(std::string subject, std::string description, std::vector<std::string> blocked_by) {
    require_words("subject", subject);
    require_within("subject", subject, longest_subject);
    require_within("description", description, longest_description);
    if (blocked_by.size() > most_blockers) {
        throw error(errc::invalid_arguments,
                    "blocked_by must have at most " + std::to_string(most_blockers) + " items");
    }
    task added{.subject = std::move(subject), .description = std::move(description)};
    for (auto& id : blocked_by) {
        if (std::ranges::count(added.blocked_by, find(id).id) == 0) added.blocked_by.push_back(std::move(id));
    }
    if (tasks.size() >= most_tasks) forget_oldest_completed(tasks, added.blocked_by);
    added.id = "task_" + std::to_string(++last_number);
    return tasks.emplace_back(std::move(added));
}

const task& task_graph::claim(std::string_view id, const std::string& owner) {
    task& one = task_in(tasks, id);
    if (one.status != task_status::pending) {
        throw error(errc::task_invalid_state, one.id + " is already " + std::string(status_name(one)) +
                                                  ", claimed by " + (one.owner == owner ? "this" : "another") +
                                                  " conversation");
    }
    std::string blockers;
    for (const auto& blocker : open_blockers(one)) blockers.append(blockers.empty() ? "" : ", ").append(blocker);
    if (!blockers.empty()) throw error(errc::task_blocked, one.id + " waits for " + blockers);
    one.status = task_status::in_progress;
    one.owner = owner;
    return one;
}

const task& task_graph::complete(std::string_view id, const std::string& owner) {
    task& one = task_in(tasks, id);
    if (one.status == task_status::pending)
        throw error(errc::task_invalid_state, one.id + " is pending; claim it first");
    if (one.status == task_status::completed) throw error(errc::task_invalid_state, one.id + " is already completed");
    if (one.owner != owner) {
        throw error(errc::task_invalid_state,
                    one.id + " can be completed only by its owner, conversation " + one.owner);
    }
    one.status = task_status::completed;
    return one;
}

task_store::task_store(std::shared_ptr<file_system> files, const path& state_folder)
    : files_(std::move(files)), name_(state_folder / "tasks.json") {}

task_graph task_store::load() const {
    try {
        const auto stored = read_file(*files_, name_, largest_tasks_file);
        return stored ? decode_graph(parse_object(*stored)) : task_graph{};
    } catch (const std::exception&) {
        blame(name_);
    }
}

bool task_store::try_change(const std::function<void(task_graph&)>& change) const {
    const auto lock = try_lock_file(*files_, name_.parent_path() / "tasks.lock");
    if (!lock) return false;
    task_graph graph = load();
    change(graph);
    boost::json::object stored{{"format", tasks_format}, {"last", graph.last_number}};
    auto& listed = stored["tasks"].emplace_array();
    for (const auto& one : graph.tasks) listed.emplace_back(to_json(one));
    replace_durably(*files_, name_, boost::json::serialize(stored) + "\n");
    return true;
}

}  // namespace whilst::store
