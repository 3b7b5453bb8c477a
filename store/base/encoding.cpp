#include "store/base/encoding.hpp"

#include <whilst/error.hpp>

#include <boost/endian/conversion.hpp>
#include <utf8.h>

#include <iterator>

namespace whilst::text {
namespace {

bool is_utf16(encoding kind) {
    return kind == encoding::utf16_little || kind == encoding::utf16_big;
}

char16_t unit_at(std::string_view bytes, std::size_t at, encoding kind) {
    const auto* const unit = reinterpret_cast<const unsigned char*>(bytes.data() + at);
    return kind == encoding::utf16_big ? boost::endian::load_big_u16(unit) : boost::endian::load_little_u16(unit);
}

}  // namespace

encoding encoding_of(std::string_view first_bytes) {
    // UTF-32 starts as UTF-16 with a NUL would.
    if (first_bytes.starts_with(std::string_view("\xFF\xFE\0\0", 4))) return encoding::unmarked;
    for (const encoding kind : {encoding::utf8, encoding::utf16_little, encoding::utf16_big}) {
        if (first_bytes.starts_with(mark_of(kind))) return kind;
    }
    return encoding::unmarked;
}

std::string_view mark_of(encoding kind) {
    switch (kind) {
        case encoding::utf8: return "\xEF\xBB\xBF";
        case encoding::utf16_little: return "\xFF\xFE";
        case encoding::utf16_big: return "\xFE\xFF";
        default: return "";
    }
}

std::string decode(std::string_view bytes, encoding kind, std::string_view name) {
    if (!is_utf16(kind)) return std::string(bytes);
    const auto broken = [&] {
        return error(errc::file_error, std::string(name) + " starts with UTF-16's mark, but is not valid UTF-16");
    };
    if (bytes.size() % 2 != 0) throw broken();
    std::u16string units(bytes.size() / 2, 0);
    for (std::size_t i = 0; i < units.size(); ++i) units[i] = unit_at(bytes, 2 * i, kind);
    std::string text;
    try {
        utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
    } catch (const utf8::exception&) {
        throw broken();
    }
    return text;
}

std::string_view decodable_start(std::string_view bytes, encoding kind) {
    if (!is_utf16(kind)) return bytes;
    const std::size_t size = bytes.size() - bytes.size() % 2;
    const bool ends_inside_pair = size > 0 && (unit_at(bytes, size - 2, kind) & 0xFC00U) == 0xD800U;
    return bytes.substr(0, ends_inside_pair ? size - 2 : size);
}

std::string decode_file(std::string_view bytes, std::string_view name) {
    const encoding kind = encoding_of(bytes);
    return decode(bytes.substr(mark_of(kind).size()), kind, name);
}

std::string encode_file(std::string_view text, encoding kind) {
    std::string bytes(mark_of(kind));
    if (!is_utf16(kind)) return bytes.append(text);
    std::u16string units;
    utf8::utf8to16(text.begin(), text.end(), std::back_inserter(units));
    for (const char16_t unit : units) {
        const auto high = static_cast<char>(unit >> 8U);
        const auto low = static_cast<char>(unit);
        bytes += kind == encoding::utf16_big ? high : low;
        bytes += kind == encoding::utf16_big ? low : high;
    }
    return bytes;
}

}  // namespace whilst::text
