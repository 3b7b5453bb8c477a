#include "store/base/paths.hpp"
#include "test/tools/checkpoints/undo_rig.hpp"
#include "tools/checkpoints/steps/step_reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <random>

namespace whilst::test {
namespace {

namespace fs = std::filesystem;

/// Random changes, among so few names that they often meet.
class tree_shaker {
public:
    tree_shaker(const scratch& folder, unsigned seed) : folder_(folder), random_(seed) {}

    std::size_t below(std::size_t limit) { return random_() % limit; }
    /// Each is unlike any other, in length too, since an ignored file is judged by its size and a coarse time.
    std::string content() { return std::string(++contents_, 'x'); }

    std::string path() {
        constexpr std::array parts{"a", "b", "c", "hidden"};
        std::string made = parts[below(parts.size())];
        for (std::size_t depth = below(3); depth > 0; --depth) made.append("/").append(parts[below(parts.size())]);
        return made;
    }

    void shake() {
        for (std::size_t count = 1 + below(4); count > 0; --count) change_one();
    }

private:
    /// Makes room for `name`, with no link on the way to it.
    fs::path cleared(const std::string& name) {
        fs::path at = folder_.path();
        for (const auto& part : fs::path(name).parent_path()) {
            at /= part;
            if (!is_directory(symlink_status(at))) fs::remove(at);
            create_directory(at);
        }
        fs::remove_all(at = folder_.path() / name);
        return at;
    }

    void change_one() {
        const file_tree now = read_tree(folder_.path());
        const std::string name = path();
        const auto [old, facts] =
            now.empty() ? file_tree::value_type()
                        : *std::next(now.begin(), std::ssize(now) - 1 - static_cast<long>(below(now.size())));
        const bool has_old = !old.empty() && old != ".gitignore";
        constexpr std::array modes{0700, 0750, 0755, 0777};
        const auto mode = static_cast<fs::perms>(modes[below(modes.size())]);
        switch (below(10)) {
            case 0: create_directory(cleared(name)); break;
            case 1: create_symlink(path() + content(), cleared(name)); break;
            case 2:
                if (has_old) fs::remove_all(folder_.path() / old);
                break;
            case 3:
                if (has_old && !facts.starts_with("link")) permissions(folder_.path() / old, mode);
                break;
            case 4:
                if (has_old && !lies_in_as_written(name, old) && !lies_in_as_written(old, name))
                    fs::rename(folder_.path() / old, cleared(name));
                break;
            case 5:
                if (has_old && facts.starts_with("file")) folder_.write(old, content());
                break;
            case 6:
                if (below(3) == 0) folder_.write(".gitignore", (below(2) == 0 ? "hidden\n#" : "#") + content());
                break;
            default: folder_.write(cleared(name), content());
        }
    }

    const scratch& folder_;
    std::mt19937 random_;
    std::size_t contents_ = 0;
};

std::string state_in(const file_tree& tree, const std::string& path) {
    return tree.contains(path) ? tree.at(path) : "";
}

std::set<std::string> differing(const file_tree& one, const file_tree& other) {
    std::set<std::string> paths;
    for (const file_tree* tree : {&one, &other}) {
        for (const auto& [path, state] : *tree) {
            if (state_in(one, path) != state_in(other, path)) paths.insert(path);
        }
    }
    return paths;
}

bool are_related(const std::string& one, const std::string& other) {
    return lies_in_as_written(one, other) || lies_in_as_written(other, one);
}

/// The reference: every version of the whole tree, and who made each from the one before.
struct random_history : undo_rig {
    struct version {
        file_tree tree;
        int conversation = -1;  ///< Or the user.
        std::string step{};     ///< A turn's prompt, or `undo` and a number.
        bool is_late = false;   ///< A job made it, after the model had stopped.
    };

    explicit random_history(unsigned seed) : shaker(workspace, seed) {
        sh("rm -r a b untracked .env .gitattributes .git/index; echo hidden >.gitignore");
        for (int i = 0; i < 3; ++i) shaker.shake();
        versions.push_back({tree()});
    }

    void change_as(int who, const std::string& step, bool is_late = true) {
        shaker.shake();
        versions.push_back({tree(), who, step, is_late});
    }

    void take_turn(int who) {
        undoable_conversation& taker = *both[who];
        const std::string prompt = fmt::format("turn {}", ++turns);
        const bool has_job = shaker.below(4) == 0;
        taker.will_act([&] { change_as(who, prompt, false); });
        if (has_job) taker.will_start_job();
        taker.play(prompt);
        if (!has_job) return;
        change_as(who, prompt);
        if (shaker.below(2) == 0) {
            // The job outlasts a later turn, which writes a file of its own.
            const std::string later = fmt::format("turn {}", ++turns);
            taker.will_write("written", shaker.content()).will_stop_after([&] {
                versions.push_back({tree(), who, later});
                change_as(who, prompt);
            });
            taker.play(later);
            change_as(who, prompt);
        }
        taker.end_job(taker.jobs->jobs.size() - 1);
        has_loose_end[who] = has_loose_end[who] || shaker.below(2) == 0;
        if (!has_loose_end[who]) taker.play("");
        let_time_pass();
    }

    /// The versions that those steps made, and those of any later turn of the conversation.
    std::vector<std::size_t> versions_of(int who, const tools::undo_plan& plan) const {
        const auto undos = std::ranges::count_if(plan.steps, &tools::undo_step::is_undo);
        const std::string oldest =
            plan.steps.back().is_undo ? fmt::format("undo {}", undos_by[who] - undos + 1) : plan.steps.back().prompt;
        std::vector<std::size_t> made;
        std::set<std::string> earlier;
        for (std::size_t i = 1; i < versions.size(); ++i) {
            if (versions[i].conversation != who) continue;
            if (made.empty() && versions[i].step != oldest) earlier.insert(versions[i].step);
            if (!earlier.contains(versions[i].step)) made.push_back(i);
        }
        return made;
    }

    std::string describe() const {
        std::string lines;
        for (std::size_t i = 1; i < versions.size(); ++i) {
            lines += fmt::format("{} {}:", versions[i].conversation, versions[i].step);
            for (const std::string& path : differing(versions[i - 1].tree, versions[i].tree))
                lines += fmt::format(" {}=[{:.8}]", path, state_in(versions[i].tree, path));
            lines += '\n';
        }
        return lines;
    }

    struct expectation {
        std::map<std::string, std::string> wanted;   ///< Each path that the steps changed, as it was before them.
        std::map<std::string, std::string> left_as;  ///< And as they left it.
        std::set<std::string> disturbed;             ///< By others since, or perhaps ignored.
    };

    expectation expect(const std::vector<std::size_t>& made, const file_tree& now) const {
        expectation found;
        for (std::size_t i = made.at(0); i < versions.size(); ++i) {
            const bool is_ours = std::ranges::count(made, i) > 0;
            for (const std::string& path : differing(versions[i - 1].tree, versions[i].tree)) {
                if (is_ours) found.wanted.try_emplace(path, state_in(versions[i - 1].tree, path));
                if (is_ours) found.left_as[path] = state_in(versions[i].tree, path);
                // The reference does not work out which rules were in force, so any of these may have been ignored.
                if (!is_ours || has_component(path, "hidden")) found.disturbed.insert(path);
            }
        }
        for (const auto& [path, state] : now) {
            if (has_component(path, "hidden")) found.disturbed.insert(path);
        }
        return found;
    }

    void check_undo(int who, const tools::undo_plan& done, const file_tree& now) {
        INFO("undoing ", done.steps.size(), " of conversation ", who, " after:\n", describe());
        const expectation expected = expect(versions_of(who, done), now);
        const auto& wanted = expected.wanted;
        const auto& disturbed = expected.disturbed;
        std::vector<std::string> named = done.unsaved;
        std::vector<std::string> stranded;
        for (const auto& [path, why] : done.left) {
            named.push_back(path);
            if (why == tools::undo_obstacle::moved_in) stranded.push_back(path);
        }
        for (std::string& path : named) path = path.substr(0, path.find_last_not_of('/') + 1);
        const auto any_related = [](const auto& paths, const std::string& path) {
            return std::ranges::any_of(paths, [&](const std::string& other) { return are_related(other, path); });
        };
        for (const auto& each : wanted) {
            INFO(each.first, " is `", state_in(now, each.first), "` and was `", each.second, "`");
            if (state_in(now, each.first) == each.second) {
                ++restored;
                continue;
            }
            // What the steps themselves put back is no longer their change.
            if (expected.left_as.at(each.first) == each.second && disturbed.contains(each.first)) continue;
            // A folder has to be there for whatever is restored in it.
            const bool is_needed =
                state_in(now, each.first).starts_with("folder") && any_related(disturbed, each.first);
            REQUIRE((any_related(named, each.first) || is_needed));
            REQUIRE((any_related(disturbed, each.first) || any_related(done.unsaved, each.first) ||
                     any_related(stranded, each.first)));
        }
        // Nothing else is touched, but for what a job may have removed, which no time can tell from the user's
        // removals.
        for (const std::string& path : differing(versions.back().tree, now)) {
            INFO(path);
            const bool is_folder =
                state_in(now, path).starts_with("folder") || state_in(versions.back().tree, path).starts_with("folder");
            REQUIRE((wanted.contains(path) || done.doubtful.contains(path) ||
                     (is_folder && !state_in(now, path).empty()) || (is_folder && has_loose_end[who])));
        }
    }

    /// No undo may pass over an undo, or a turn that plainly edited a file, and none may stop short whilst one is left.
    void check_steps(int who, std::size_t asked, const tools::undo_plan& plan) const {
        const std::vector<std::size_t> made = plan.steps.empty() ? std::vector<std::size_t>() : versions_of(who, plan);
        for (std::size_t i = 1; i < versions.size(); ++i) {
            const version& one = versions[i];
            if (one.conversation != who || std::ranges::count(versions, one.step, &version::step) > 1) continue;
            const auto is_edit = [&](const std::string& path) {
                return !has_component(path, "hidden") && state_in(one.tree, path).starts_with("file") &&
                       state_in(versions[i - 1].tree, path).starts_with("file");
            };
            const bool is_undo = one.step.starts_with("undo");
            if (!is_undo && std::ranges::none_of(differing(versions[i - 1].tree, one.tree), is_edit)) continue;
            INFO(one.step, " of conversation ", who, " after:\n", describe());
            if (std::ranges::count(made, i) == 0) {
                REQUIRE((plan.steps.size() == asked && i < made.at(0)));
            } else if (!is_undo) {
                REQUIRE(std::ranges::count(plan.steps, one.step, &tools::undo_step::prompt) == 1);
            }
        }
    }

    /// Without a yes, a file stays as it is unless the model, or an undo of its own conversation, made it so.
    void check_doubts(int who, const file_tree& now) const {
        for (const std::string& path : differing(versions.back().tree, now)) {
            const std::string state = state_in(versions.back().tree, path);
            bool is_own = !state.starts_with("file");
            for (std::size_t i = 1; i < versions.size(); ++i) {
                const bool made_it =
                    state_in(versions[i].tree, path) == state && state_in(versions[i - 1].tree, path) != state;
                is_own = is_own || (made_it && versions[i].conversation == who && !versions[i].is_late);
            }
            INFO(path, " in conversation ", who, " after:\n", describe());
            REQUIRE(is_own);
        }
    }

    void undo_some(int who) {
        const std::size_t asked = 1 + shaker.below(3);
        const bool says_yes = shaker.below(4) != 0;
        const tools::undo_plan done = both[who]->undo(asked, says_yes);
        check_steps(who, asked, done);
        if (!says_yes) check_doubts(who, tree());
        const file_tree now = tree();
        REQUIRE(done.failures.empty());
        if (says_yes && !done.steps.empty()) check_undo(who, done, now);
        REQUIRE(done.is_empty() == (now == versions.back().tree));
        if (done.is_empty()) return;
        const file_tree before = versions.back().tree;
        versions.push_back({now, who, fmt::format("undo {}", ++undos_by[who])});
        if (shaker.below(3) != 0) return;
        both[who]->undo(1, true);
        REQUIRE(tree() == before);
        versions.push_back({before, who, fmt::format("undo {}", ++undos_by[who])});
    }

    static std::string bytes_in(const std::string& state) { return state.substr(state.starts_with("link") ? 5 : 9); }

    std::set<std::string> contents_in_reach() {
        std::set<std::string> in_reach;
        for (const auto& [path, state] : versions.back().tree) in_reach.insert(bytes_in(state));
        for (undoable_conversation* one : both) {
            tools::checkpointing::snapshot_store saved(one->worker->jobs().storage());
            tools::checkpointing::histories known(one->worker->jobs(), saved);
            const auto readers = run(readers_for(known, one->worker->conversation_id(), 1));
            run(readers.at(0)->read(1000));
            for (const auto& claim : readers.at(0)->work().claims) {
                if (claim.from.has_copy() && claim.can_be_undone())
                    in_reach.insert(run(saved.contents.read_whole(claim.from.content, known.pace())));
            }
        }
        return in_reach;
    }

    /// Whatever a step or an undo took away is still in the tree or in a step that can be undone.
    void check_nothing_is_out_of_reach() {
        const std::set<std::string> in_reach = contents_in_reach();
        for (std::size_t i = 1; i < versions.size(); ++i) {
            // A job's changes are seen only at the moments at which the model starts and stops.
            const bool has_own_start = versions[i].step != versions[i - 1].step && versions[i].conversation >= 0;
            const bool is_undo = versions[i].step.starts_with("undo");
            if (!has_own_start || (!is_undo && std::ranges::count(versions, versions[i].step, &version::step) > 1))
                continue;
            for (const auto& each : versions[i - 1].tree) {
                const bool may_be_ignored = !is_undo && has_component(each.first, "hidden");
                if (each.second.starts_with("folder") || may_be_ignored) continue;
                const auto has_it = [&](const auto& other) { return bytes_in(other.second) == bytes_in(each.second); };
                INFO(each.first, " before ", versions[i].step);
                if (std::ranges::none_of(versions[i].tree, has_it)) REQUIRE(in_reach.contains(bytes_in(each.second)));
            }
        }
    }

    tree_shaker shaker;
    undoable_conversation theirs{*this, options};
    std::array<undoable_conversation*, 2> both{&ours, &theirs};
    std::vector<version> versions;
    std::array<long, 2> undos_by{};
    std::array<bool, 2> has_loose_end{};
    int turns = 0;
    std::size_t restored = 0;
};

TEST_CASE("after random steps and undos, every path is as it was or is named, and nothing is out of reach") {
    const unsigned seeds = std::stoul(variable_or("WHILST_UNDO_SEEDS", "25"));
    std::size_t restored = 0;
    for (unsigned seed = std::stoul(variable_or("WHILST_SEED", "0")); seed < seeds; ++seed) {
        CAPTURE(seed);
        random_history played(seed);
        for (int move = 0; move < 16; ++move) {
            CAPTURE(move);
            const auto who = static_cast<int>(played.shaker.below(2));
            const std::size_t choice = played.shaker.below(10);
            if (choice < 5) played.take_turn(who);
            if (choice == 5) played.change_as(-1, "");
            if (choice > 5) played.undo_some(who);
        }
        played.check_nothing_is_out_of_reach();
        restored += played.restored;
    }
    CHECK(restored > 10 * seeds);
}

}  // namespace
}  // namespace whilst::test
