#include "runtime/process/protocol.hpp"

#include "runtime/linux/system.hpp"
#include "store/base/files.hpp"
#include "store/records/job_json.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/mp11/algorithm.hpp>

#include <cstring>

namespace whilst::keeper {
namespace msg {

BOOST_DESCRIBE_STRUCT(prepare, (), (folder, descriptor_limit, sandbox))
BOOST_DESCRIBE_STRUCT(start, (), (setting, job, limits, script, state_folder, max_log_bytes, stall_after_ms, secrets))
BOOST_DESCRIBE_STRUCT(cancel, (), (by))
BOOST_DESCRIBE_STRUCT(promote, (), (job, limits))
BOOST_DESCRIBE_STRUCT(read, (), (offset, limit))
BOOST_DESCRIBE_STRUCT(hello, (), (format, stopping, queued))
BOOST_DESCRIBE_STRUCT(refused, (), (code, message))
BOOST_DESCRIBE_STRUCT(reply, (), (offset, total))
BOOST_DESCRIBE_STRUCT(notice, (), (what, text, number))
BOOST_DESCRIBE_STRUCT(ended, (), (end, left_running, storage_problem))
BOOST_DESCRIBE_STRUCT(started, (), (at))

}  // namespace msg

namespace {

// In the order of `message`.
constexpr std::array<std::string_view, std::variant_size_v<message>> message_types{
    "unknown", "prepare", "start", "descriptor", "own",   "cancel", "release", "forget", "promote",
    "read",    "type",    "hello", "refused",    "reply", "notice", "ended",   "started"};

using frame_sizes = std::array<std::uint32_t, 2>;

}  // namespace

std::string encode(const message& sent) {
    json::object fields;
    std::string_view payload;
    const auto write = [&]<typename Message>(const Message& one) {
        if constexpr (store::described<Message>) store::add_fields(fields, one);
        if constexpr (requires { one.payload; }) payload = one.payload;
    };
    std::visit(write, sent);
    fields["type"] = message_types.at(sent.index());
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
        using kind = std::variant_alternative_t<index, message>;
        if constexpr (store::described<kind>) one = store::from_object<kind>(fields);
        if constexpr (requires { one.payload; }) one.payload = received.substr(sizeof sizes + sizes[0], sizes[1]);
    };
    if (type != message_types.end()) {
        boost::mp11::mp_with_index<message_types.size()>(static_cast<std::size_t>(type - message_types.begin()), read);
    }
    received = received.substr(size);
    return next;
}

bool stream::receive(int socket) {
    constexpr std::size_t most_passed = 2;
    std::string piece;
    for (int round = 0; round < 64; ++round) {
        store::descriptor attached = os::receive_with_descriptor(socket, piece, MSG_DONTWAIT);
        if (piece.empty()) return errno == EAGAIN;
        received += piece;
        if (attached && passed.size() < most_passed) passed.push_back(std::move(attached));
        if (piece.size() < os::largest_piece) break;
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
