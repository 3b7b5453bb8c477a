#pragma once

#include <whilst/error.hpp>

#include <boost/describe.hpp>
#include <boost/json.hpp>
#include <boost/mp11.hpp>

#include <algorithm>
#include <vector>

/// Typed access to stored JSON, in which Boost.Describe lists a format's fields once for both directions.
///
/// Boost.JSON's own conversion refuses an object with more or fewer members than the struct, which would make every
/// new field a new format, and its errors do not name the field. Here a flaw is a `damaged_file` that does. Null and
/// absent are alike. A type with a `to_json` and a `from_json` has the form that those give it.
namespace whilst::store {

template <typename T>
concept described = boost::describe::has_describe_members<T>::value;
template <described T>
using members_of = boost::describe::describe_members<T, boost::describe::mod_public>;

/// The members that are not written whilst they have their usual values, and that keep those if they are absent.
using optional_members = std::initializer_list<std::string_view>;

template <typename T>
boost::json::value to_value(const T& given);
template <typename T>
T from_value(const boost::json::value* stored, std::string_view name);

/// Members that `stored` has already are replaced.
template <described T>
void add_fields(boost::json::object& stored, const T& given, optional_members optional = {}) {
    const T usual{};
    stored.reserve(stored.size() + boost::mp11::mp_size<members_of<T>>::value);
    boost::mp11::mp_for_each<members_of<T>>([&](auto member) {
        auto value = to_value(given.*member.pointer);
        const bool is_left_out =
            std::ranges::count(optional, member.name) > 0 && value == to_value(usual.*member.pointer);
        if (!is_left_out) stored.insert_or_assign(member.name, std::move(value));
    });
}

template <described T>
boost::json::object to_object(const T& given) {
    boost::json::object stored;
    add_fields(stored, given);
    return stored;
}

/// Members that `T` does not have are ignored, and a `std::optional` may always be absent.
template <described T>
T from_object(const boost::json::object& stored, optional_members optional = {}) {
    T read{};
    boost::mp11::mp_for_each<members_of<T>>([&](auto member) {
        auto& into = read.*member.pointer;
        const auto* found = stored.if_contains(member.name);
        if ((found != nullptr && !found->is_null()) || std::ranges::count(optional, member.name) == 0)
            into = from_value<std::remove_reference_t<decltype(into)>>(found, member.name);
    });
    return read;
}

template <typename T>
boost::json::value to_value(const T& given) {
    if constexpr (boost::mp11::mp_similar<T, std::optional<int>>::value) {
        return given ? to_value(*given) : boost::json::value();
    } else if constexpr (boost::mp11::mp_similar<T, std::vector<int>>::value) {
        boost::json::array items;
        for (const auto& item : given) items.push_back(to_value(item));
        return items;
    } else if constexpr (requires { to_json(given); }) {
        return to_json(given);
    } else if constexpr (described<T>) {
        return to_object(given);
    } else {
        return boost::json::value_from(given);
    }
}

template <typename T>
T from_value(const boost::json::value* stored, std::string_view name) {
    const bool is_absent = stored == nullptr || stored->is_null();
    const auto checked = [name](const auto& found) -> decltype(*found) {
        if (!found) throw error(errc::damaged_file, "its \"" + std::string(name) + "\" has the wrong type");
        return *found;
    };
    T read{};
    if constexpr (boost::mp11::mp_similar<T, std::optional<int>>::value) {
        if (!is_absent) read = from_value<typename T::value_type>(stored, name);
    } else if (is_absent) {
        throw error(errc::damaged_file, "it has no \"" + std::string(name) + "\"");
    } else if constexpr (boost::mp11::mp_similar<T, std::vector<int>>::value) {
        for (const auto& item : checked(stored->if_array()))
            read.push_back(from_value<typename T::value_type>(&item, name));
    } else if constexpr (requires { from_json(stored->get_object(), read); }) {
        from_json(checked(stored->if_object()), read);
    } else if constexpr (described<T>) {
        read = from_object<T>(checked(stored->if_object()));
    } else {
        auto converted = boost::json::try_value_to<T>(*stored);
        checked(converted);
        read = std::move(*converted);
    }
    return read;
}

template <typename T>
T field(const boost::json::object& from, std::string_view name) {
    return from_value<T>(from.if_contains(name), name);
}

template <typename T>
std::optional<T> optional_field(const boost::json::object& from, std::string_view name) {
    return field<std::optional<T>>(from, name);
}

}  // namespace whilst::store
