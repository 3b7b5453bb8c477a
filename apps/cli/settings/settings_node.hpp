#pragma once

#include "apps/cli/settings/configuration.hpp"

#include <whilst/job.hpp>

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace whilst::cli {

/// A value in a settings file, which knows its place. One that is missing or null is empty.
class settings_node {
public:
    /// The value of a top-level key.
    settings_node(const settings_file& file, std::string_view key)
        : settings_node(file, std::string(key), file.root.if_contains(key)) {}

    settings_node(const settings_file& file, std::string path, const json::value* value)
        : file_(&file), path_(std::move(path)), value_(value != nullptr && !value->is_null() ? value : nullptr) {}

    void require_keys_among(std::initializer_list<std::string_view> keys) const {
        for (const auto& member : members()) {
            const std::string_view key = member.key();
            if (std::ranges::count(keys, key) > 0) continue;
            (*this)[key].reject(fmt::format("unknown key; the keys are {}", fmt::join(keys, ", ")));
        }
    }

    settings_node operator[](std::string_view key) const {
        return {*file_, fmt::format("{}.{}", path_, key), members().if_contains(key)};
    }

    std::vector<std::string> keys() const {
        std::vector<std::string> names;
        for (const auto& member : members()) names.emplace_back(member.key());
        return names;
    }

    std::vector<settings_node> items() const {
        std::vector<settings_node> found;
        if (value_ == nullptr) return found;
        if (!value_->is_array()) reject("must be a list, in [ ]");
        for (const auto& item : value_->get_array()) {
            found.emplace_back(*file_, fmt::format("{}[{}]", path_, found.size()), &item);
        }
        return found;
    }

    std::string text() const {
        if (value_ == nullptr) return {};
        if (!value_->is_string()) reject("must be a string");
        return std::string(value_->get_string());
    }

    /// A number or a string, as it would be typed after a flag.
    std::string number_text() const {
        if (value_ == nullptr || is_text()) return text();
        if (!value_->is_number()) reject("must be a number");
        return value_->is_double() ? fmt::format("{}", value_->get_double()) : json::serialize(*value_);
    }

    duration seconds() const { return setting{.value = number_text(), .source = source()}.seconds(); }

    bool is_given() const { return value_ != nullptr; }
    bool is_text() const { return value_ != nullptr && value_->is_string(); }
    bool is(const json::value& wanted) const { return value_ != nullptr && *value_ == wanted; }
    std::string source() const { return fmt::format("{}: {}", file_->locate(path_), path_); }
    [[noreturn]] void reject(std::string_view cause) const { file_->reject(path_, cause); }

private:
    const json::object& members() const {
        static const json::object none;
        if (value_ != nullptr && !value_->is_object()) reject("must be an object");
        return value_ != nullptr ? value_->get_object() : none;
    }

    const settings_file* file_;
    std::string path_;
    const json::value* value_;
};

}  // namespace whilst::cli
