#include <whilst/error.hpp>

#include <algorithm>
#include <array>

std::string whilst::to_string(errc code) {
    static constexpr auto names = [] {
        std::array<std::string_view, std::ranges::count(errc_names, ',') + 1> all;
        std::string_view rest = errc_names;
        for (std::string_view& name : all) {
            rest.remove_prefix(rest.find_first_not_of(", "));
            name = rest.substr(0, rest.find(','));
            rest.remove_prefix(name.size());
        }
        return all;
    }();
    return std::string(names.at(static_cast<std::size_t>(code)));
}
