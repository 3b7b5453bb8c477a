#include "apps/cli/terminal/input.hpp"

#include "apps/cli/exit_status.hpp"
#include "apps/cli/terminal/readiness.hpp"
#include "store/base/encoding.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <system_error>

#include <poll.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

// False at the end of the text.
bool add_what_is_ready(std::string& text, int descriptor, std::string_view name, std::size_t limit_mib) {
    const auto piece = read_if_ready(descriptor, name);
    if (!piece) return true;
    text += *piece;
    if (text.size() > limit_mib << 20U) throw usage_error(fmt::format("{} is over {} MiB", name, limit_mib));
    return !piece->empty();
}

std::string as_text(std::string_view bytes, std::string_view name) {
    try {
        std::string decoded = text::decode_file(bytes, name);
        if (decoded.find('\0') == std::string::npos) return decoded;
    } catch (const error& failure) {
        throw usage_error(failure.what());
    }
    throw usage_error(fmt::format("{} is binary, or UTF-16 without its mark: save it as UTF-8", name));
}

}  // namespace

std::string read_text(int descriptor, std::string_view name, std::size_t limit_mib) {
    std::string text;
    pollfd readable{.fd = descriptor, .events = POLLIN};
    while (add_what_is_ready(text, descriptor, name, limit_mib)) ::poll(&readable, 1, -1);
    return as_text(text, name);
}

awaitable<std::string> async_read_text(int descriptor, std::string_view name, std::size_t limit_mib) {
    std::string text;
    while (add_what_is_ready(text, descriptor, name, limit_mib)) co_await until_ready(descriptor, ready_to::read);
    co_return as_text(text, name);
}

std::optional<std::string> read_if_ready(int descriptor, std::string_view name) {
    if (!is_ready(descriptor, ready_to::read)) return std::nullopt;
    std::array<char, 16384> piece{};
    const auto size = ::read(descriptor, piece.data(), piece.size());
    if (size >= 0) return std::string(piece.data(), static_cast<std::size_t>(size));
    if (errno == EAGAIN || errno == EINTR) return std::nullopt;
    throw usage_error(fmt::format("cannot read {}: {}", name, std::generic_category().message(errno)));
}

std::string_view without_byte_order_mark(std::string_view text) {
    constexpr std::string_view mark = "\uFEFF";
    return text.starts_with(mark) ? text.substr(mark.size()) : text;
}

std::string_view trimmed(std::string_view text) {
    constexpr std::array<std::string_view, 5> spaces{" ", "\t", "\r", "\n", "\u00A0"};
    for (std::size_t before = 0; before != text.size();) {
        before = text.size();
        for (const auto space : spaces) {
            if (text.starts_with(space)) text.remove_prefix(space.size());
            if (text.ends_with(space)) text.remove_suffix(space.size());
        }
    }
    return text;
}

std::string typed_id(std::string_view text) {
    return boost::algorithm::to_lower_copy(std::string(trimmed(text)), std::locale::classic());
}

}  // namespace whilst::cli
