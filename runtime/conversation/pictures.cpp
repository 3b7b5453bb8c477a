#include "runtime/model/pictures.hpp"

#include "store/base/files.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {

picture store_picture(const storage& place, std::string_view bytes) {
    const std::string_view type = picture_type_of(bytes);
    if (type.empty()) throw error(errc::invalid_arguments, "a picture must be PNG, JPEG, GIF or WebP");
    if (bytes.size() > largest_picture)
        throw error(errc::invalid_arguments, "a picture may take 3.75 MB; scale it down");
    const auto folder = place.state_folder() / "pictures";
    const auto file = folder / fmt::format("{}.{}", store::derived_uuid(bytes), type.substr(type.find('/') + 1));
    place.make_state_folder();
    store::publish_file(*place.files, file, bytes, store::durability::lazy);
    return {std::string(type), file};
}

}  // namespace whilst
