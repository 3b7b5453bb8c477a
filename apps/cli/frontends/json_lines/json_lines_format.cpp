#include "apps/cli/frontends/json_lines/json_lines_format.hpp"

#include "apps/cli/terminal/input.hpp"
#include "store/base/fields.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <cmath>

namespace whilst::cli {
namespace {

json::value fit_to_send(const json::value& value, std::span<const std::string> secrets) {
    const auto clean = [secrets](std::string_view raw) { return text::mask(text::valid_utf8(raw), secrets); };
    if (const auto* string = value.if_string()) return json::string(clean(*string));
    if (const auto* fields = value.if_object()) {
        json::object cleaned;
        for (const auto& field : *fields) cleaned[clean(field.key())] = fit_to_send(field.value(), secrets);
        return cleaned;
    }
    if (const auto* items = value.if_array()) {
        json::array cleaned;
        for (const auto& item : *items) cleaned.push_back(fit_to_send(item, secrets));
        return cleaned;
    }
    // A model can write 1e999, which has no spelling once it is a double.
    if (value.is_double() && !std::isfinite(value.get_double())) return nullptr;
    return value;
}

// JSON allows C1 controls and Unicode's separators raw, but terminals obey the first and readers split at both.
std::string escape_controls(std::string_view rest) {
    std::string line;
    line.reserve(rest.size() + 1);
    while (!rest.empty()) {
        std::size_t taken = 1;
        if (rest.starts_with('\xC2') && static_cast<unsigned char>(rest[1]) < 0xA0) {
            line += fmt::format("\\u{:04x}", static_cast<unsigned char>(rest[1]));
            taken = 2;
        } else if (rest.starts_with("\u2028") || rest.starts_with("\u2029")) {
            line += rest.starts_with("\u2028") ? "\\u2028" : "\\u2029";
            taken = 3;
        } else {
            line += rest.front();
        }
        rest.remove_prefix(taken);
    }
    return line;
}

[[noreturn]] void refuse_line(const std::string& cause) {
    throw error(errc::invalid_arguments, cause);
}

std::string short_quote(const json::value& value) {
    constexpr std::size_t longest = 200;
    const auto written = json::serialize(value);
    // Cutting it could leave half a key, which would not be masked.
    return written.size() <= longest ? written : fmt::format("of {} bytes", written.size());
}

urgency urgency_named(const json::value* name) {
    if (name == nullptr || name->is_null() || *name == "immediate") return urgency::immediate;
    if (*name == "deferred") return urgency::deferred;
    if (*name == "interrupt") return urgency::interrupt;
    refuse_line(fmt::format("unknown urgency {}: it is immediate, deferred or interrupt", short_quote(*name)));
}

user_line user_line_from(const json::object& fields) {
    const auto* type = fields.if_contains("type");
    if (type == nullptr) refuse_line(R"(there is no type: add "type":"user")");
    if (*type != "user") refuse_line(fmt::format(R"(unknown type {}: the only one is "user")", short_quote(*type)));
    for (const auto& field : fields) {
        if (field.key() == "type" || field.key() == "text" || field.key() == "urgency") continue;
        refuse_line(fmt::format("unknown field {}: a line has type, text and urgency", short_quote(field.key())));
    }
    const auto* said = fields.if_contains("text");
    if (said == nullptr || !said->is_string() || trimmed(said->get_string()).empty()) {
        refuse_line("text must be a string that is not blank");
    }
    const urgency when = urgency_named(fields.if_contains("urgency"));
    return {.text = std::string(said->get_string()), .when = when};
}

}  // namespace

std::string json_line(const json::object& fields, std::span<const std::string> secrets) {
    return escape_controls(json::serialize(fit_to_send(fields, secrets))) + '\n';
}

std::string piecewise_mask::pass(std::string_view piece, std::span<const std::string> secrets) {
    held_ = text::mask(std::move(held_.append(piece)), secrets);
    std::size_t doubtful = 0;
    for (const std::string_view secret : secrets) {
        for (std::size_t size = std::min(secret.size(), held_.size()); size > doubtful; --size) {
            if (!held_.ends_with(secret.substr(0, size))) continue;
            doubtful = size;
            break;
        }
    }
    std::string shown(text::whole_characters(std::string_view(held_).substr(0, held_.size() - doubtful)));
    held_.erase(0, shown.size());
    return shown;
}

void run_outcome::fail(const std::exception& failure) {
    if (!error.is_null()) return;
    const auto* known = dynamic_cast<const whilst::error*>(&failure);
    error = json::object{{"code", known != nullptr ? known->code() : "failed"}, {"message", failure.what()}};
}

json::object run_outcome::to_line() const {
    json::object line{{"type", "result"}, {"status", status}, {"text", text}};
    line["conversation_id"] = store::or_null(conversation_id);
    line["usage"] = usage_fields(usage);
    if (!error.is_null()) line["error"] = error;
    return line;
}

json::object usage_fields(const token_usage& usage) {
    return {{"input_tokens", usage.input},
            {"output_tokens", usage.output},
            {"cache_read_tokens", usage.cache_read},
            {"cache_write_tokens", usage.cache_write}};
}

std::optional<user_line> parse_user_line(std::string_view line) {
    if (line.size() > longest_line_mib << 20U) refuse_line(fmt::format("the line is over {} MiB", longest_line_mib));
    if (line.find('\0') != std::string_view::npos) refuse_line("the line is UTF-16 or binary: send UTF-8");
    // On any line, since files get joined.
    line = trimmed(without_byte_order_mark(line));
    if (line.empty()) return std::nullopt;

    boost::system::error_code malformed;
    const auto parsed = json::parse(text::valid_utf8(line), malformed);
    if (malformed) refuse_line("not JSON: " + malformed.message());
    if (!parsed.is_object()) refuse_line("not a JSON object");
    return user_line_from(parsed.get_object());
}

}  // namespace whilst::cli
