#include "test/support/faulty_file_system.hpp"

#include "store/base/files.hpp"

#include <whilst/error.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

namespace whilst::test {
namespace {

constexpr std::size_t sector_size = faulty_file_system::sector;

/// What lies past the end of a version reads as zeros.
std::string sector_of(const std::string& version, std::size_t number) {
    std::string bytes = version.substr(std::min(version.size(), number * sector_size), sector_size);
    bytes.resize(sector_size);
    return bytes;
}

std::string mixture_of(const std::vector<std::string>& versions, std::minstd_rand& random) {
    const auto any = [&]() -> const std::string& { return versions[random() % versions.size()]; };
    const std::size_t size = any().size();
    std::string bytes;
    while (bytes.size() < size) bytes += sector_of(any(), bytes.size() / sector_size);
    bytes.resize(size);
    return bytes;
}

}  // namespace

class faulty_file_system::open_file : public store::file {
public:
    open_file(faulty_file_system& files, std::size_t place, store::path name, bool writable)
        : files_(files), place_(place), name_(std::move(name)), writable_(writable) {}
    open_file(const open_file&) = delete;
    open_file& operator=(const open_file&) = delete;
    ~open_file() override { open_file::unlock(); }

    std::string read(std::uint64_t offset, std::size_t size) override {
        files_.attempt("read", name_);
        return bytes().substr(std::min<std::size_t>(offset, bytes().size()), size);
    }

    void write(std::uint64_t offset, std::string_view more) override {
        const bool struck_before = files_.struck_;
        if (!files_.strikes(need::bytes)) return overwrite(offset, more);
        const fault kind = files_.plan_.value().kind;
        if (!struck_before && (kind == fault::short_write || kind == fault::death)) {
            overwrite(offset, more.substr(0, more.size() * 2 / 3));
        }
        files_.fail("write", name_);
    }

    void truncate(std::uint64_t size) override {
        files_.attempt("shorten", name_);
        next_version().resize(size);
    }

    std::uint64_t size() override {
        files_.attempt("examine", name_);
        return bytes().size();
    }

    void sync() override {
        const bool fails = files_.strikes(need::room);
        node& stored = self();
        if (fails) {
            for (std::size_t i = 0; !files_.plan_.value().lasting && i * sector < bytes().size(); ++i) {
                if (sector_of(bytes(), i) != sector_of(stored.versions.front(), i)) stored.given_up.insert(i);
            }
            files_.fail("sync", name_);
        }
        std::string durable = bytes();
        for (const std::size_t i : stored.given_up) {
            if (i * sector < durable.size()) durable.replace(i * sector, sector, sector_of(stored.versions.front(), i));
        }
        durable.resize(bytes().size());
        stored.versions = durable == bytes() ? std::vector{durable} : std::vector{durable, bytes()};
    }

    bool has_its_name() override { return files_.find(name_.native()) == place_; }

    bool try_lock() override {
        files_.attempt("lock", name_);
        holds_lock_ = holds_lock_ || !std::exchange(self().locked, true);
        return holds_lock_;
    }

    void unlock() override {
        if (std::exchange(holds_lock_, false)) self().locked = false;
    }

private:
    node& self() { return files_.nodes_[place_]; }
    const std::string& bytes() { return self().versions.back(); }

    std::string& next_version() {
        if (!writable_) throw std::logic_error(name_.native() + " is open only for reading");
        return self().versions.emplace_back(std::string(bytes()));
    }

    void overwrite(std::size_t offset, std::string_view more) {
        std::string& next = next_version();
        next.resize(std::max(next.size(), offset + more.size()));
        next.replace(offset, more.size(), more);
        for (std::size_t i = offset / sector; i * sector < offset + more.size(); ++i) self().given_up.erase(i);
    }

    faulty_file_system& files_;
    std::size_t place_;
    store::path name_;
    bool writable_;
    bool holds_lock_ = false;
};

void faulty_file_system::entry_change::apply(entries& to) const {
    to.erase(removed);
    if (!added.empty()) to[added] = target;
}

faulty_file_system::faulty_file_system(const std::vector<store::path>& folders) {
    for (const auto& folder : folders) {
        store::path so_far;
        for (const auto& part : folder) {
            so_far /= part;
            if (!find(so_far.native())) put(so_far, {});
        }
    }
}

void faulty_file_system::arm(fault_plan plan) {
    plan_ = plan;
    needs_.clear();
    struck_ = false;
}

bool faulty_file_system::strikes(need what) {
    const std::size_t number = needs_.size();
    needs_.push_back(what);
    if (!plan_ || (number != plan_->at && !(struck_ && plan_->lasting))) return false;
    if (plan_->kind == fault::no_space && what == need::nothing) return false;
    if (plan_->kind == fault::short_write && what < (struck_ ? need::room : need::bytes)) return false;
    struck_ = true;
    return true;
}

void faulty_file_system::fail(std::string_view action, const store::path& name) const {
    const char* cause = plan_.value().kind < fault::io_error ? "No space left on device" : "Input/output error";
    throw error("storage_error", "cannot " + std::string(action) + " " + name.native() + ": " + cause);
}

void faulty_file_system::attempt(std::string_view action, const store::path& name, need what) {
    if (strikes(what)) fail(action, name);
}

faulty_file_system::pointer faulty_file_system::after_kill() const {
    auto next = std::make_shared<faulty_file_system>();
    next->nodes_ = nodes_;
    next->made_since_boot_ = made_since_boot_;
    for (node& one : next->nodes_) one.locked = false;
    return next;
}

faulty_file_system::pointer faulty_file_system::after_power_cut(unsigned seed) const {
    auto next = after_kill();
    std::minstd_rand random(seed * 2'654'435'761U);
    for (node& one : next->nodes_) {
        if (seed != 0 && one.versions.size() > 1) one.versions.front() = mixture_of(one.versions, random);
        one.versions.resize(1);
        one.given_up.clear();
        if (one.changes.empty()) continue;
        for (const auto& made : std::exchange(one.changes, {})) {
            if (seed != 0 && random() % 3 != 0) made.apply(one.durable_children);
        }
        one.children = one.durable_children;
    }
    next->made_since_boot_ = next->nodes_.size();
    return next;
}

std::optional<std::size_t> faulty_file_system::find(std::string_view name) const {
    std::size_t place = 0;
    while (name.size() > 1) {
        const auto part = name.substr(1, name.find('/', 1) - 1);
        const auto found = nodes_[place].children.find(part);
        if (found == nodes_[place].children.end()) return std::nullopt;
        place = found->second;
        name.remove_prefix(part.size() + 1);
    }
    return place;
}

void faulty_file_system::change(const store::path& folder, entry_change made) {
    node& changed = nodes_[find(folder.native()).value()];
    made.apply(changed.children);
    changed.changes.push_back(std::move(made));
}

std::optional<std::size_t> faulty_file_system::add(const store::path& name) {
    if (!find(name.parent_path().native())) return std::nullopt;
    nodes_.emplace_back();
    change(name.parent_path(), {.added = name.filename(), .target = nodes_.size() - 1});
    return nodes_.size() - 1;
}

std::optional<std::string> faulty_file_system::peek(const store::path& name) const {
    const auto place = find(name.native());
    return place ? std::optional(nodes_[*place].versions.back()) : std::nullopt;
}

void faulty_file_system::put(const store::path& name, std::string bytes) {
    nodes_.emplace_back().versions = {std::move(bytes)};
    node& folder = nodes_[find(name.parent_path().native()).value()];
    folder.children[name.filename()] = folder.durable_children[name.filename()] = nodes_.size() - 1;
}

std::unique_ptr<store::file> faulty_file_system::open(const store::path& name, store::open_mode mode) {
    auto place = find(name.native());
    const bool creates = !place && mode == store::open_mode::create;
    attempt("open", name, creates ? need::room : need::nothing);
    if (creates) place = add(name);
    return place ? std::make_unique<open_file>(*this, *place, name, mode != store::open_mode::read) : nullptr;
}

std::optional<store::file_status> faulty_file_system::status(const store::path& name) {
    attempt("examine", name);
    const auto place = find(name.native());
    if (!place) return std::nullopt;
    return store::file_status{nodes_[*place].versions.back().size(), static_cast<std::int64_t>(*place),
                              *place < made_since_boot_, nodes_[*place].is_private};
}

void faulty_file_system::rename(const store::path& from, const store::path& to) {
    attempt("replace", to, need::room);
    if (from.parent_path() != to.parent_path()) throw std::logic_error("renaming between folders is not modelled");
    change(to.parent_path(), {from.filename(), to.filename(), find(from.native()).value()});
}

void faulty_file_system::remove_folder(const store::path& name) {
    attempt("remove", name);
    const auto place = find(name.native());
    if (place && nodes_[*place].children.empty()) change(name.parent_path(), {.removed = name.filename()});
}

void faulty_file_system::remove(const store::path& name) {
    attempt("remove", name);
    if (find(name.native())) change(name.parent_path(), {.removed = name.filename()});
}

bool faulty_file_system::make_folder(const store::path& name) {
    const bool exists = find(name.native()).has_value();
    attempt("create", name, exists ? need::nothing : need::room);
    if (!exists && !add(name)) throw error("storage_error", "cannot create " + name.native() + ": it has no parent");
    return !exists;
}

void faulty_file_system::sync_folder(const store::path& name) {
    attempt("sync", name, need::room);
    const auto place = find(name.native());
    if (!place) throw error("storage_error", "cannot sync " + name.native() + ": it is missing");
    nodes_[*place].durable_children = nodes_[*place].children;
    nodes_[*place].changes.clear();
}

std::vector<std::string> faulty_file_system::list(const store::path& folder) {
    attempt("list", folder);
    std::vector<std::string> names;
    if (const auto place = find(folder.native())) {
        for (const auto& [name, child] : nodes_[*place].children) names.push_back(name);
    }
    return names;
}

std::string faulty_file_system::identity(const store::path& folder) {
    const auto place = find(folder.native());
    return place ? "node " + std::to_string(*place) : "";
}

std::vector<faulty_file_system::pointer> aftermaths(const faulty_file_system& files, const fault_plan& plan) {
    const auto seed = static_cast<unsigned>(plan.at) * 2;
    return {files.after_kill(), files.after_power_cut(), files.after_power_cut(seed + 1),
            files.after_power_cut(seed + 2)};
}

std::size_t for_every_fault(const faulty_file_system& start,
                            const std::function<void(const faulty_file_system::pointer&, const fault_plan&)>& trial) {
    const auto play = [&](const fault_plan& plan) {
        INFO("fault ", static_cast<int>(plan.kind), ", lasting ", plan.lasting, ", at operation ", plan.at);
        auto files = start.after_kill();
        files->arm(plan);
        trial(files, plan);
        return files;
    };
    const auto sound = play({.at = std::numeric_limits<std::size_t>::max()});
    const auto needs = sound->needs();
    for (std::size_t at = 0; at < needs.size(); ++at) {
        play({fault::death, true, at});
        for (const bool lasting : {false, true}) {
            play({fault::io_error, lasting, at});
            if (needs[at] == faulty_file_system::need::bytes) play({fault::short_write, lasting, at});
        }
        // Once, a full disk would differ from an I/O error only in its message.
        if (needs[at] != faulty_file_system::need::nothing) play({fault::no_space, true, at});
    }
    return needs.size();
}

}  // namespace whilst::test
