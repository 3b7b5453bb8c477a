#include "input.hpp"

#include "exit_status.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <system_error>

#include <poll.h>
#include <unistd.h>

namespace whilst::cli {

std::string read_text(int descriptor, std::string_view name, std::size_t limit_mib) {
    std::string text;
    std::array<char, 16384> piece{};
    while (const auto size = ::read(descriptor, piece.data(), piece.size())) {
        if (size > 0) {
            text.append(piece.data(), static_cast<std::size_t>(size));
        } else if (errno == EAGAIN || errno == EINTR) {
            pollfd readable{.fd = descriptor, .events = POLLIN};
            ::poll(&readable, 1, -1);
        } else {
            throw usage_error(fmt::format("cannot read {}: {}", name, std::generic_category().message(errno)));
        }
        if (text.size() > limit_mib << 20U) throw usage_error(fmt::format("{} is over {} MiB", name, limit_mib));
    }
    if (text.find('\0') != std::string::npos) {
        throw usage_error(fmt::format("{} is UTF-16 or binary: save it as UTF-8", name));
    }
    constexpr std::string_view byte_order_mark = "\uFEFF";
    if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
    return text;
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
