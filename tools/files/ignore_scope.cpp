#include "tools/files/ignore_scope.hpp"

#include "runtime/git/config.hpp"
#include "store/base/strings.hpp"

namespace whilst::tools::files {
namespace {

std::size_t prefix_of(const std::filesystem::path& folder) {
    return (folder / "").native().size();
}

}  // namespace

ignore_scope::ignore_scope(pacer& pace, problem_handler on_problem)
    : pace_(&pace), on_problem_(std::move(on_problem)) {}

awaitable<ignore_scope> ignore_scope::enter(const std::filesystem::path& folder) const {
    ignore_scope inner = *this;
    inner.is_covered_ = covers(folder.native(), true);
    if (auto found = git::repository_at(folder)) {
        inner.lift();
        const git::settings settings = git::settings_of(*found);
        inner.tree_ = std::make_shared<working_tree>(working_tree{*found, settings.ignores_case});
        co_await inner.add_rules(settings.excludes_file, folder);
        co_await inner.add_rules(found->shared_folder / "info/exclude", folder);
    }
    // Git does not read a .gitignore that is a link.
    std::error_code missing;
    const auto own = folder / ".gitignore";
    if (is_regular_file(symlink_status(own, missing))) co_await inner.add_rules(own, folder);
    co_return inner;
}

awaitable<void> ignore_scope::add_rules(std::filesystem::path file, const std::filesystem::path& folder) {
    ignore_rules rules(tree_ && tree_->ignores_case);
    try {
        const std::string content = git::read_file(file);
        if (content.empty()) co_return;
        // To git, a lone carriage return ends no line.
        for (std::string_view rest = content; !rest.empty();) {
            const std::string_view line = text::take_field(rest, '\n');
            rules.add(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
            if (pace_->due()) co_await pace_->rest();
        }
    } catch (const error& cause) {
        on_problem_(cause);
    }
    innermost_ = std::make_shared<const rules_file>(rules_file{prefix_of(folder), std::move(rules), innermost_});
}

bool ignore_scope::covers(std::string_view path, bool is_folder) const {
    if (is_covered_) return true;
    for (const rules_file* file = innermost_.get(); file != nullptr; file = file->outer.get()) {
        if (const auto verdict = file->rules.ignores(path.substr(file->prefix), is_folder)) return *verdict;
    }
    return false;
}

awaitable<bool> ignore_scope::is_tracked(std::string_view path) const {
    if (!tree_) co_return false;
    try {
        if (!tree_->index) co_await tree_->index.emplace().load(tree_->repository, *pace_);
    } catch (const error& cause) {
        on_problem_(cause);
    }
    co_return tree_->index->tracks(path.substr(prefix_of(tree_->repository.root)));
}

void ignore_scope::lift() {
    innermost_.reset();
    is_covered_ = false;
}

}  // namespace whilst::tools::files
