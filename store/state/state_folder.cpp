#include "store/state/state_folder.hpp"

#include "store/base/fields.hpp"
#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/upgrade/old_entries.hpp"

#include <whilst/text.hpp>

#include <boost/json/serialize.hpp>

namespace whilst::store {
namespace {

constexpr int binding_format = 1;
constexpr std::size_t largest_binding = std::size_t{64} * 1024;

// The name is for people; the id tells workspaces apart.
path folder_named(const path& home, const path& workspace, const std::string& id) {
    const std::string name = workspace.filename();
    return home / (std::string(text::head(name, 40)) + "-" + id);
}

path default_folder(const path& home, const path& workspace) {
    return folder_named(home, workspace, derived_uuid(workspace.native()));
}

path hint_file(const path& home, const std::string& key) {
    return home / "index" / derived_uuid(key);
}

// The hints come first: one that leads to a binding which does not agree is ignored.
void bind(file_system& files, const path& folder, const binding& to, durability how) {
    const path home = folder.parent_path();
    if (!to.identity.empty()) publish_file(files, hint_file(home, to.identity), folder.filename().native(), how);
    if (how == durability::synced) publish_file(files, hint_file(home, to.workspace), folder.filename().native(), how);
    const boost::json::object stored{{"format", binding_format},
                                     {"path", to.workspace.native()},
                                     {"identity", to.identity},
                                     {"predates_binding", to.predates_binding},
                                     {"former_identity", to.former_identity}};
    publish_file(files, folder / "workspace.json", boost::json::serialize(stored) + '\n', how);
}

struct bound_folder {
    path folder;
    binding to;
};

std::optional<bound_folder> bound(file_system& files, const path& folder) {
    auto to = binding_of(files, folder);
    if (!to) return std::nullopt;
    return bound_folder{folder, std::move(*to)};
}

std::optional<bound_folder> follow_hint(file_system& files, const path& home, const std::string& key) {
    const auto name = read_file(files, hint_file(home, key), largest_binding);
    const bool is_name = name && !name->empty() && name->find_first_of(std::string_view("/\0", 2)) == std::string::npos;
    return is_name ? bound(files, home / *name) : std::nullopt;
}

std::optional<bound_folder> bound_to_path(file_system& files, const path& home, const path& workspace) {
    auto found = follow_hint(files, home, workspace);
    if (!found || found->to.workspace != workspace) found = bound(files, default_folder(home, workspace));
    return found && found->to.workspace == workspace ? found : std::nullopt;
}

// A folder that `make_state_folder` is making at this moment has nothing but its binding's draft.
bool has_state(file_system& files, const path& folder) {
    return files.status(folder / "conversations") || files.status(folder / "handles.json");
}

bool has_unbound_state(file_system& files, const path& home, const path& workspace) {
    const path usual = default_folder(home, workspace);
    return has_state(files, usual) && !binding_of(files, usual);
}

// A snapshot or a second mount has the same identity, but leaves the original where it was.
std::optional<bound_folder> left_by_rename(file_system& files, const path& home, const std::string& identity) {
    const auto found = identity.empty() ? std::nullopt : follow_hint(files, home, identity);
    const bool has_moved = found && found->to.identity == identity && files.identity(found->to.workspace) != identity;
    return has_moved ? found : std::nullopt;
}

}  // namespace

std::optional<binding> binding_of(file_system& files, const path& folder) {
    const path name = folder / "workspace.json";
    try {
        const auto text = read_file(files, name, largest_binding);
        // A first binding is not synced, and a power cut may leave it blank.
        if (!text || text->find_first_not_of('\0') == std::string::npos) return std::nullopt;
        const auto stored = parse_object(*text);
        check_format(stored, binding_format);
        return binding{field<std::string>(stored, "path"), field<std::string>(stored, "identity"),
                       field<bool>(stored, "predates_binding"),
                       optional_field<std::string>(stored, "former_identity").value_or("")};
    } catch (const std::exception&) {
        blame(name.native() + " (remove it, and the folder is bound again)");
    }
}

path find_state_folder(file_system& files, const path& home, const path& workspace) {
    const std::string identity = files.identity(workspace);
    auto found = bound_to_path(files, home, workspace);
    if (found && found->to.identity == identity) return found->folder;
    // A workspace that has been moved back to where format 1 knew it has its oldest state there.
    const bool awaits_import =
        !found && files.status(workspace / upgrade::format_1_folder) && has_unbound_state(files, home, workspace);
    if (auto renamed = left_by_rename(files, home, identity); renamed && !awaits_import) found = std::move(renamed);
    if (!found) {
        path usual = default_folder(home, workspace);
        // In this order: a process that is making this workspace's state at this moment binds it first.
        const bool is_used = has_state(files, usual);
        const auto holder = binding_of(files, usual);
        if (holder ? holder->workspace == workspace && holder->identity == identity : !is_used) return usual;
        const bool is_taken = holder.has_value();
        // Named by the identity, so that two processes which get here together agree.
        const path fresh = folder_named(home, workspace, derived_uuid(workspace.native() + '\n' + identity));
        found = {is_taken ? fresh : usual, {.predates_binding = !is_taken}};
        const auto other = is_taken ? binding_of(files, fresh) : std::nullopt;
        if (other && other->workspace != workspace) found->folder = folder_named(home, workspace, random_uuid());
    }
    bind(files, found->folder, {workspace, identity, found->to.predates_binding, found->to.identity},
         durability::synced);
    return found->folder;
}

void take_state_along(file_system& files, const path& folder, const path& workspace) {
    const path found = find_state_folder(files, folder.parent_path(), workspace);
    if (found == folder || has_state(files, found)) return;
    const auto holder = binding_of(files, folder);
    const binding to{workspace, files.identity(workspace), holder && holder->predates_binding};
    const auto changed_at = [&](const char* name) {
        return files.status(folder / name).value_or(file_status{}).modified_ns;
    };
    const bool is_used_since =
        std::max(changed_at("conversations"), changed_at("handles.json")) > changed_at("workspace.json");
    if (holder && (holder->former_identity != to.identity || is_used_since)) return;
    make_state_folder(files, folder, to);
    bind(files, folder, to, durability::synced);
}

path nearest_with_state(file_system& files, const path& home, const path& workspace) {
    for (path folder = workspace;; folder = folder.parent_path()) {
        auto found = bound_to_path(files, home, folder);
        if (!found) found = left_by_rename(files, home, files.identity(folder));
        if (found ? has_state(files, found->folder) : has_unbound_state(files, home, folder)) return folder;
        if (!folder.has_relative_path()) return {};
    }
}

// The folder has its default name, by which it is found even if a power cut takes the binding.
void make_state_folder(file_system& files, const path& folder, const binding& to) {
    if (binding_of(files, folder)) return;
    // Those who store something sync the folders up to the home, and no further.
    const path home = folder.parent_path();
    if (const path top = make_folders(files, home); top != home) sync_folders(files, home.parent_path(), top);
    bind(files, folder, to, durability::lazy);
}

}  // namespace whilst::store
