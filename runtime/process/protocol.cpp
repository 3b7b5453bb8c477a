#include "runtime/process/protocol.hpp"

#include "runtime/sandbox/sandbox_rules.hpp"
#include "store/base/fields.hpp"
#include "store/base/files.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/mp11/algorithm.hpp>

#include <array>
#include <cstring>

#include <sys/socket.h>

namespace whilst::keeper {
namespace {

// In the order of `message`.
constexpr std::array<std::string_view, std::variant_size_v<message>> message_types{
    "unknown", "prepare", "start", "own",     "cancel", "release", "forget", "promote",
    "read",    "type",    "hello", "refused", "reply",  "notice",  "ended",  "started"};

using frame_sizes = std::array<std::uint32_t, 2>;

/// One that a keeper of format 1 does not send.
template <typename Reference>
struct optional_flag {
    Reference value;
};

/// Gives `field` each member of a message with its name, for writing and reading alike.
template <typename Message, typename Field>
void each_field(Message& one, Field field) {
    using kind = std::remove_const_t<Message>;
    if constexpr (std::is_same_v<kind, msg::prepare>) {
        field("workspace", one.workspace);
        field("descriptor_limit", one.descriptor_limit);
        field("sandbox", one.sandbox);
    } else if constexpr (std::is_same_v<kind, sandbox_rules>) {
        field("write", one.write);
        field("hide", one.hide);
        field("reveal", one.reveal);
        field("read_only", one.read_only);
        field("sockets", one.sockets);
        field("temporary_folder", one.temporary_folder);
        field("hint", one.hint);
        field("landlock_level", one.landlock_level);
    } else if constexpr (std::is_same_v<kind, msg::start>) {
        each_field(one.setting, field);
        field("job", one.job);
        field("max_jobs", one.job.limits.max_jobs);
        field("max_queued", one.job.limits.max_queued);
        field("script", one.script);
        field("state_folder", one.state_folder);
        field("max_log_bytes", one.max_log_bytes);
        field("stall_after_ms", one.stall_after_ms);
        field("secrets", one.secrets);
        field("is_filter", one.is_filter);
    } else if constexpr (std::is_same_v<kind, msg::cancel>) {
        field("by", one.by);
    } else if constexpr (std::is_same_v<kind, msg::promote>) {
        field("job", one.job);
        field("max_jobs", one.job.limits.max_jobs);
        field("max_queued", one.job.limits.max_queued);
    } else if constexpr (std::is_same_v<kind, msg::read>) {
        field("offset", one.offset);
        field("limit", one.limit);
    } else if constexpr (std::is_same_v<kind, msg::hello>) {
        field("format", one.format);
        field("pid", one.pid);
        field("born_by", one.born_by);
        field("stopping", one.stopping);
        field("queued", optional_flag<decltype((one.queued))>{one.queued});
    } else if constexpr (std::is_same_v<kind, msg::started>) {
        field("pid", one.pid);
        field("born_by", one.born_by);
        field("at", one.at);
    } else if constexpr (std::is_same_v<kind, msg::refused>) {
        field("code", one.code);
        field("message", one.message);
    } else if constexpr (std::is_same_v<kind, msg::reply>) {
        field("offset", one.offset);
        field("total", one.total);
    } else if constexpr (std::is_same_v<kind, msg::notice>) {
        field("what", one.news.what);
        field("text", one.news.text);
        field("number", one.news.number);
    } else if constexpr (std::is_same_v<kind, msg::ended>) {
        field("end", one.end);
        field("left_running", one.end.left_running);
        field("storage_problem", one.end.storage_problem);
    }
}

struct field_writer {
    json::object& to;

    void operator()(const char* name, const auto& value) const { to[name] = json::value_from(value); }
    void operator()(const char* name, const std::optional<std::uint64_t>& value) const {
        to[name] = store::or_null(value);
    }
    void operator()(const char* name, optional_flag<const bool&> flag) const { to[name] = flag.value; }
    void operator()(const char* name, const std::optional<sandbox_rules>& rules) const {
        if (rules) each_field(*rules, field_writer{to[name].emplace_object()});
    }
    void operator()(const char* name, const job_record& value) const { to[name] = to_json(value); }
    void operator()(const char* name, const job_end& value) const { to[name] = to_json(value); }
    void operator()(const char* name, canceller value) const { to[name] = to_string(value); }
    void operator()(const char* name, job_notice::kind value) const { to[name] = static_cast<int>(value); }
};

struct field_reader {
    const json::object& from;

    template <typename T>
    void operator()(const char* name, T& value) const {
        value = store::field<T>(from, name);
    }
    void operator()(const char* name, std::optional<std::uint64_t>& value) const {
        value = store::optional_field<std::uint64_t>(from, name);
    }
    void operator()(const char* name, optional_flag<bool&> flag) const {
        flag.value = store::optional_field<bool>(from, name).value_or(false);
    }
    void operator()(const char* name, std::optional<sandbox_rules>& rules) const {
        if (from.contains(name)) each_field(rules.emplace(), field_reader{object(name)});
    }
    void operator()(const char* name, job_record& value) const { value = parse_job_record(object(name)); }
    void operator()(const char* name, job_end& value) const { value = parse_job_end(object(name)); }
    void operator()(const char* name, canceller& value) const {
        value = parse_canceller(store::field<std::string>(from, name));
    }
    void operator()(const char* name, job_notice::kind& value) const {
        value = static_cast<job_notice::kind>(store::field<std::uint8_t>(from, name));
    }

    const json::object& object(const char* name) const {
        const auto* found = from.if_contains(name);
        if (found == nullptr || !found->is_object()) throw error(errc::damaged_file, "a keeper message lacks a part");
        return found->get_object();
    }
};

}  // namespace

std::string encode(const message& sent) {
    json::object fields;
    fields["type"] = message_types.at(sent.index());
    std::string_view payload;
    const auto write = [&](const auto& one) {
        each_field(one, field_writer{fields});
        if constexpr (requires { one.payload; }) payload = one.payload;
    };
    std::visit(write, sent);
    const std::string text = json::serialize(fields);
    const frame_sizes sizes{static_cast<std::uint32_t>(text.size()), static_cast<std::uint32_t>(payload.size())};
    return std::string(reinterpret_cast<const char*>(sizes.data()), sizeof sizes).append(text).append(payload);
}

std::optional<message> decode(std::string& received) {
    constexpr std::size_t largest = std::size_t{256} << 20;
    frame_sizes sizes{};
    if (received.size() < sizeof sizes) return std::nullopt;
    std::memcpy(sizes.data(), received.data(), sizeof sizes);
    const std::size_t size = sizeof sizes + sizes[0] + sizes[1];
    if (size > largest) throw error(errc::damaged_file, "a keeper message is too large");
    if (received.size() < size) return std::nullopt;

    // A host's commands and secrets are bytes, which need not be text.
    auto options = store::stored_json_options();
    options.allow_invalid_utf8 = true;
    boost::system::error_code flaw;
    auto parsed = json::parse(std::string_view(received).substr(sizeof sizes, sizes[0]), flaw, {}, options);
    const json::object fields = store::checked_object(std::move(parsed), flaw);
    const auto* type = std::ranges::find(message_types, store::field<std::string>(fields, "type"));
    message next;
    const auto read = [&](auto index) {
        auto& one = next.emplace<index>();
        each_field(one, field_reader{fields});
        if constexpr (requires { one.payload; }) one.payload = received.substr(sizeof sizes + sizes[0], sizes[1]);
    };
    if (type != message_types.end()) {
        boost::mp11::mp_with_index<message_types.size()>(static_cast<std::size_t>(type - message_types.begin()), read);
    }
    received = received.substr(size);
    return next;
}

std::string start_failure(std::string_view action) {
    const std::string cause = errno == EAGAIN
                                  ? "there are too many processes (see `ulimit -u`, or the cgroup's pids.max)"
                                  : std::generic_category().message(errno);
    return "cannot " + std::string(action) + ": " + cause;
}

void check_start(bool succeeded, std::string_view action) {
    if (!succeeded) throw error(errc::shell_start_failed, start_failure(action));
}

bool stream::receive(int socket) {
    std::array<char, 4096> buffer;  // NOLINT(*-member-init): filled by recv
    for (int round = 0; round < 64; ++round) {
        const auto got = ::recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT);
        if (got <= 0) return got < 0 && errno == EAGAIN;
        received.append(buffer.data(), static_cast<std::size_t>(got));
        if (static_cast<std::size_t>(got) < buffer.size()) break;
    }
    return true;
}

void stream::flush(int socket) {
    if (unsent.empty()) return;
    const auto sent = ::send(socket, unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) unsent = unsent.substr(static_cast<std::size_t>(sent));
    if (sent < 0 && errno != EAGAIN) unsent.clear();
}

void stream::send(int socket, const message& sent) {
    unsent += encode(sent);
    flush(socket);
}

}  // namespace whilst::keeper
