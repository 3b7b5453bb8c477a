#pragma once

#include "store/base/fields.hpp"

#include <boost/describe.hpp>
#include <boost/json/value_from.hpp>
#include <boost/mp11/algorithm.hpp>

#include <vector>

/// JSON for structs and enums that Boost.Describe lists, so that a format's fields are named once.
///
/// Boost.JSON's own conversion refuses an object with more or fewer members than the struct, which would make every new
/// field a new format, and its errors do not name the field. A type with a `tag_invoke` keeps its own conversion.
namespace whilst::store {

template <typename T>
concept described = boost::describe::has_describe_members<T>::value;

template <described T>
void for_each_member(auto visit) {
    boost::mp11::mp_for_each<boost::describe::describe_members<T, boost::describe::mod_public>>(visit);
}

template <typename T>
boost::json::value to_value(const T& given) {
    if constexpr (boost::mp11::mp_similar<T, std::optional<int>>::value) {
        return given ? to_value(*given) : boost::json::value();
    } else if constexpr (boost::mp11::mp_similar<T, std::vector<int>>::value) {
        boost::json::array items;
        for (const auto& item : given) items.push_back(to_value(item));
        return items;
    } else if constexpr (described<T>) {
        boost::json::object members;
        for_each_member<T>([&](auto member) { members[member.name] = to_value(given.*member.pointer); });
        return members;
    } else {
        return boost::json::value_from(given);
    }
}

template <typename T>
void read_value(const boost::json::value& from, T& into, std::string_view name) {
    const auto require = [name](bool holds) {
        if (!holds) throw error(errc::damaged_file, "its \"" + std::string(name) + "\" has the wrong type");
    };
    if constexpr (boost::mp11::mp_similar<T, std::optional<int>>::value) {
        if (!from.is_null()) read_value(from, into.emplace(), name);
    } else if (from.is_null()) {
        throw error(errc::damaged_file, "it has no \"" + std::string(name) + "\"");
    } else if constexpr (boost::mp11::mp_similar<T, std::vector<int>>::value) {
        require(from.is_array());
        for (const auto& item : from.get_array()) read_value(item, into.emplace_back(), name);
    } else if constexpr (described<T>) {
        require(from.is_object());
        for_each_member<T>([&](auto member) {
            const auto* found = from.get_object().if_contains(member.name);
            const boost::json::value null;
            read_value(found != nullptr ? *found : null, into.*member.pointer, member.name);
        });
    } else {
        auto converted = boost::json::try_value_to<T>(from);
        require(converted.has_value());
        into = std::move(*converted);
    }
}

template <described T>
boost::json::object to_object(const T& given) {
    return std::move(to_value(given).get_object());
}

/// Members that `T` does not have are ignored, and a `std::optional` may be absent. Throws `damaged_file`.
template <described T>
T from_object(const boost::json::value& stored) {
    T read{};
    read_value(stored, read, "content");
    return read;
}

}  // namespace whilst::store
