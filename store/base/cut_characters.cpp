#include "store/base/cut_characters.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>

#include <charconv>

namespace whilst {
namespace {

constexpr unsigned leading_half = 0xD800;
constexpr unsigned trailing_half = 0xDC00;
constexpr std::size_t escaped_half_size = 6;
constexpr std::size_t raw_half_size = 3;

unsigned escaped_unit(std::string_view text) {
    unsigned unit = 0;
    if (text.size() < escaped_half_size || !text.starts_with("\\u")) return 0;
    std::from_chars(text.data() + 2, text.data() + escaped_half_size, unit, 16);
    return unit;
}

unsigned raw_unit(std::string_view text) {
    if (text.size() < raw_half_size || text[0] != '\xED') return 0;
    return 0xD000U | (static_cast<unsigned char>(text[1]) & 0x3FU) << 6U |
           (static_cast<unsigned char>(text[2]) & 0x3FU);
}

bool is_half(unsigned unit, unsigned half) {
    return (unit & 0xFC00U) == half;
}

char continuation(unsigned bits) {
    return static_cast<char>(0x80U | (bits & 0x3FU));
}

/// Turns each escape of a surrogate into three bytes, which a lenient parser accepts unpaired.
std::string with_raw_surrogates(std::string_view json_text) {
    std::string out;
    std::string_view rest = json_text;
    for (std::size_t at = 0; (at = rest.find('\\')) != std::string_view::npos;) {
        out += rest.substr(0, at);
        rest.remove_prefix(at);
        const unsigned unit = escaped_unit(rest);
        const bool is_surrogate = is_half(unit, leading_half) || is_half(unit, trailing_half);
        const auto taken = rest.substr(0, is_surrogate ? escaped_half_size : 2);
        out += is_surrogate ? std::string{'\xED', continuation(unit >> 6U), continuation(unit)} : std::string(taken);
        rest.remove_prefix(taken.size());
    }
    return out.append(rest);
}

json::value parse_cut(std::string_view text, boost::system::error_code& failure, json::storage_ptr storage,
                      std::size_t most_depth) {
    return json::parse(with_raw_surrogates(text), failure, std::move(storage),
                       {.max_depth = most_depth, .allow_invalid_utf8 = true});
}

}  // namespace

json::value parse_payload(std::string_view text, boost::system::error_code& failure, json::storage_ptr storage) {
    auto payload = json::parse(text, failure, storage, {.max_depth = payload_depth_limit});
    if (!failure) return payload;
    return parse_cut(text, failure, std::move(storage), payload_depth_limit);
}

json::value parse_mended(std::string_view text, boost::system::error_code& failure, std::size_t most_depth) {
    json::value message = json::parse(text, failure, {}, {.max_depth = most_depth});
    if (failure) mend_strings(message = parse_cut(text, failure, {}, most_depth));
    return message;
}

std::string mended(std::string_view joined) {
    std::string out;
    for (std::size_t at = 0; (at = joined.find('\xED')) != std::string_view::npos;) {
        out += joined.substr(0, at);
        joined.remove_prefix(at);
        const unsigned first = raw_unit(joined);
        const unsigned second = first == 0 ? 0 : raw_unit(joined.substr(raw_half_size));
        if (is_half(first, leading_half) && is_half(second, trailing_half)) {
            const unsigned point = 0x10000U + ((first & 0x3FFU) << 10U | (second & 0x3FFU));
            out += {static_cast<char>(0xF0U | point >> 18U), continuation(point >> 12U), continuation(point >> 6U),
                    continuation(point)};
            joined.remove_prefix(2 * raw_half_size);
        } else {
            out += joined.front();
            joined.remove_prefix(1);
        }
    }
    return text::valid_utf8(out.append(joined));
}

void mend_strings(boost::json::value& value) {
    if (auto* members = value.if_object()) {
        boost::json::object whole;
        for (auto& member : *members) {
            mend_strings(member.value());
            whole[mended(member.key())] = std::move(member.value());
        }
        *members = std::move(whole);
    } else if (auto* items = value.if_array()) {
        for (auto& item : *items) mend_strings(item);
    } else if (value.is_string() && !text::is_utf8(value.get_string())) {
        value = mended(value.get_string());
    }
}

void text_relay::add(std::string_view piece) {
    std::string_view ready = text::whole_characters(held_ += piece);
    const std::size_t last = ready.size() - std::min(ready.size(), raw_half_size);
    if (is_half(raw_unit(ready.substr(last)), leading_half)) ready.remove_suffix(raw_half_size);
    if (to_ && !ready.empty()) to_(mended(ready));
    held_.erase(0, ready.size());
}

void text_relay::finish() {
    if (to_ && !held_.empty()) to_(mended(held_));
    held_.clear();
}

}  // namespace whilst
