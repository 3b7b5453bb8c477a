#include "store/base/strings.hpp"

#include <whilst/error.hpp>

std::string whilst::to_string(errc code) {
    std::string_view names = errc_names;
    for (int skipped = 0; skipped < static_cast<int>(code); ++skipped) text::take_field(names, ',');
    return std::string(text::strip(text::take_field(names, ',')));
}
