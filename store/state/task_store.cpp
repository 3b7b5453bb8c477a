#include "store/state/task_store.hpp"

#include "store/base/fields.hpp"
#include "store/base/shared_file.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/join.hpp>

#include <algorithm>
#include <set>

namespace whilst::store {

namespace {

// More than a full graph needs, even if JSON must escape every byte of it.
constexpr json_file tasks_file{.largest = std::size_t{16} << 20U};

template <typename Tasks>
auto& task_in(Tasks& tasks, std::string_view id) {
    const auto found = std::ranges::find(tasks, id, &task::id);
    if (found == tasks.end()) throw error(errc::task_not_found, "there is no task " + std::string(text::head(id, 100)));
    return *found;
}

task_graph decode_graph(const boost::json::object& stored) {
    auto graph = from_object<task_graph>(stored);
    std::set<std::string> older;
    for (const task& one : graph.tasks) {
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
    added.id = "task_" + std::to_string(++last);
    return tasks.emplace_back(std::move(added));
}

const task& task_graph::claim(std::string_view id, const std::string& owner) {
    task& one = task_in(tasks, id);
    if (one.status != task_status::pending) {
        throw error(errc::task_invalid_state, one.id + " is already " +
                                                  boost::describe::enum_to_string(one.status, "") + ", claimed by " +
                                                  (one.owner == owner ? "this" : "another") + " conversation");
    }
    if (const auto open = open_blockers(one); !open.empty())
        throw error(errc::task_blocked, one.id + " waits for " + boost::join(open, ", "));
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
                    one.id + " can be completed only by its owner, conversation " + one.owner.value_or(""));
    }
    one.status = task_status::completed;
    return one;
}

task_store::task_store(std::shared_ptr<file_system> files, const path& state_folder)
    : files_(std::move(files)), name_(state_folder / "tasks.json") {}

task_graph task_store::load() const {
    return tasks_file.load(*files_, name_, decode_graph).value_or(task_graph{});
}

bool task_store::try_change(const std::function<void(task_graph&)>& change) const {
    const auto lock = try_lock_file(*files_, name_.parent_path() / "tasks.lock");
    if (!lock) return false;
    task_graph graph = load();
    change(graph);
    replace_durably(*files_, name_, tasks_file.encode(to_object(graph)));
    return true;
}

}  // namespace whilst::store
