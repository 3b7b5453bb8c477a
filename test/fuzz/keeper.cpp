#include "runtime/process/protocol.hpp"
#include "test/fuzz/fuzz.hpp"

#include <whilst/error.hpp>

#include <array>

namespace whilst::test {
namespace {

std::optional<keeper::message> try_decode(std::string& received) {
    try {
        return keeper::decode(received);
    } catch (const error&) {
        return std::nullopt;
    }
}

void read_all(std::string received) {
    while (const auto next = try_decode(received)) {
        std::string sent = keeper::encode(*next);
        const auto again = try_decode(sent);
        expect(again && again->index() == next->index() && sent.empty(), "what was understood can be sent on");
    }
}

}  // namespace

// The input is tried as a stream, and as the text of one message, since few mutations would get its length right.
void fuzz(std::string_view /*name*/, std::string_view bytes) {
    read_all(std::string(bytes));
    const std::array<std::uint32_t, 2> sizes{static_cast<std::uint32_t>(bytes.size()), 0};
    read_all(std::string(reinterpret_cast<const char*>(sizes.data()), sizeof sizes).append(bytes));
}

}  // namespace whilst::test
