#include "runtime/conversation/inbox.hpp"

#include "runtime/conversation/event_kinds.hpp"
#include "runtime/jobs/logged_ends.hpp"
#include "runtime/linux/system.hpp"
#include "store/base/fields.hpp"
#include "store/base/ids.hpp"

#include <boost/asio/redirect_error.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst {

BOOST_DESCRIBE_ENUM(urgency, immediate, deferred, interrupt)
BOOST_DESCRIBE_STRUCT(picture, (), (media_type, file))
BOOST_DESCRIBE_STRUCT(inbox_item, (), (id, at, kind, text, when, pictures, fields, quiet))

namespace {

constexpr std::size_t most_posted_files = 1024;
constexpr std::size_t most_delivered_files = 128;

std::string bell_address(const store::inbox_folder& folder) {
    return "whilst/" + store::derived_uuid(folder.folder().native()) + "/inbox";
}

std::optional<inbox_item> load_item(const store::inbox_folder& folder, const std::string& name) {
    const auto stored = folder.load(name);
    if (!stored) return std::nullopt;
    try {
        return store::from_object<inbox_item>(*stored);
    } catch (const error&) {
        store::blame(folder.file_of(name));
    }
}

/// An item that has gone is no reason for a request either.
bool is_quiet_item(const store::inbox_folder& folder, const std::string& name) {
    return load_item(folder, name).value_or(inbox_item{.quiet = true}).quiet;
}

}  // namespace

std::int64_t inbox_time() {
    return std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string message_id_for(const std::string& key) {
    return store::derived_uuid("message/" + key);
}

inbox_item make_inbox_item(user_message message, std::vector<picture> pictures) {
    if (message.text.empty()) throw error(errc::invalid_arguments, "a message cannot be empty");
    return {.id = message.key.empty() ? store::random_uuid() : message_id_for(message.key),
            .at = inbox_time(),
            .text = std::move(message.text),
            .when = message.when,
            .pictures = std::move(pictures)};
}

inbox_item make_inbox_item(host_event event) {
    if (event.kind.empty() || is_reserved_event_kind(event.kind))
        throw error(errc::invalid_arguments, "an event needs a kind, and one that is not a job's");
    if (json::serialize(event.fields).size() > text::result_limit)
        throw error(errc::invalid_arguments, fmt::format("an event's fields may take {} bytes", text::result_limit));
    return {.id = event.id.empty() ? store::random_uuid() : text::valid_utf8(event.id),
            .at = inbox_time(),
            .kind = std::move(event.kind),
            .fields = std::move(event.fields),
            .quiet = event.quiet};
}

void post_to_inbox(const storage& place, const std::string& conversation_id, const inbox_item& item,
                   std::span<const std::string> secrets) {
    const store::inbox_folder folder(place.files, place.state_folder(), conversation_id);
    if (folder.names().size() >= most_posted_files)
        throw error(errc::inbox_full, fmt::format("{} messages and events are already waiting", most_posted_files));
    folder.put(store::derived_uuid(item.id), store::to_object(item), store::durability::synced, secrets);
    os::connect_to(bell_address(folder));
}

bool has_waiting_input(const store::inbox_folder& folder) {
    return std::ranges::any_of(folder.names(), [&folder](const std::string& name) {
        try {
            return !is_quiet_item(folder, name);
        } catch (const error& failure) {
            // An item that is only out of reach may be a message. One that is damaged can never be read.
            return failure.code() == errc::storage_error;
        }
    });
}

awaitable<std::size_t> expire_lost_inboxes(const storage& place, duration max_age) {
    std::size_t removed = 0;
    const auto ids = place.files->list(place.state_folder() / "inbox");
    for (const std::string& id : ids) {
        co_await yield();
        if (!store::is_uuid(id) || is_conversation_stored(place, id)) continue;
        const store::inbox_folder folder(place.files, place.state_folder(), id);
        for (const std::string& name : folder.names()) {
            const auto file = place.files->status(folder.file_of(name));
            if (!file || duration(unix_time() - file->modified_at()) < max_age) continue;
            folder.remove(name);
            ++removed;
        }
        folder.remove_if_empty();
    }
    co_return removed;
}

inbox::inbox(const asio::any_io_executor& executor, storage place, history& past, std::vector<std::string> secrets)
    : place_(std::move(place)),
      history_(past),
      secrets_(std::move(secrets)),
      folder_(place_.files, place_.state_folder(), past.id()),
      bell_(executor) {}

void inbox::store(const inbox_item& item) {
    if (!history_.is_stored()) return;
    if (!history_.system_prompt()) place_.make_state_folder();
    history_.create_log();
    const std::string name = store::derived_uuid(item.id);
    folder_.put(name, store::to_object(item), store::durability::lazy, secrets_);
    seen_[name] = item.id;
}

void inbox::discard(const std::string& id) {
    const std::string name = store::derived_uuid(id);
    if (seen_.contains(name)) folder_.remove(name);
    seen_.erase(name);
}

bool inbox::has_unseen() {
    if (!history_.is_stored() || is_closed_) return false;
    if (!bell_.is_open()) {
        if (auto listener = os::listen_on(bell_address(folder_), 1)) bell_.assign(listener.release());
    }
    return !std::ranges::all_of(folder_.names(), [this](const std::string& name) { return seen_.contains(name); });
}

std::vector<inbox_item> inbox::collect(const problem_handler& on_problem) {
    std::vector<inbox_item> fresh;
    std::map<std::string, std::string> seen_now;
    for (const std::string& name : folder_.names()) {
        if (seen_.contains(name)) continue;
        try {
            auto item = load_item(folder_, name);
            if (item) seen_now[name] = item->id;
            if (item && !history_.has_delivered(item->id)) fresh.push_back(std::move(*item));
        } catch (const error& failure) {
            if (failure.code() == errc::storage_error) throw;
            seen_now[name];
            on_problem(failure.what());
        }
    }
    seen_.merge(seen_now);
    std::ranges::sort(fresh, {}, &inbox_item::at);
    return fresh;
}

awaitable<void> inbox::until_posted() {
    if (!bell_.is_open()) co_return co_await until_cancelled();
    boost::system::error_code rung_for_another;
    co_await bell_.async_wait(asio::posix::descriptor_base::wait_read,
                              asio::redirect_error(asio::use_awaitable, rung_for_another));
    // Closing the socket drops its callers with no need of a descriptor. `has_unseen` listens again before it looks.
    if (!rung_for_another) bell_.close();
    co_await throw_if_cancelled();
}

bool inbox::is_cluttered() const {
    const auto is_delivered = [this](const auto& one) { return history_.has_delivered(one.second); };
    return seen_.size() > most_delivered_files &&
           static_cast<std::size_t>(std::ranges::count_if(seen_, is_delivered)) > most_delivered_files;
}

void inbox::clear_delivered() {
    std::erase_if(seen_, [this](const auto& one) {
        if (!history_.has_delivered(one.second)) return false;
        folder_.remove(one.first);
        return true;
    });
}

bool inbox::close() {
    is_closed_ = true;
    bell_.close();
    if (!history_.is_stored()) return false;
    // Quiet events alone are no conversation to go on with.
    const auto names = history_.is_blank() ? folder_.names() : std::vector<std::string>();
    if (std::ranges::all_of(names, std::bind_front(is_quiet_item, std::cref(folder_)))) {
        for (const std::string& name : names) folder_.remove(name);
    }
    folder_.remove_if_empty();
    return !folder_.names().empty();
}

}  // namespace whilst
