#include <whilst/error.hpp>
#include <whilst/pictures.hpp>
#include <whilst/store/files.hpp>
#include <whilst/store/ids.hpp>

#include <fmt/format.h>
#include <openssl/evp.h>

namespace whilst {

std::string_view picture_type_of(std::string_view bytes) {
    if (bytes.starts_with("\x89PNG\r\n")) return "image/png";
    if (bytes.starts_with("\xFF\xD8\xFF")) return "image/jpeg";
    if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
    return bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP" ? "image/webp" : "";
}

picture store_picture(const storage& place, std::string_view bytes) {
    const std::string_view type = picture_type_of(bytes);
    if (type.empty()) throw error(errc::invalid_arguments, "a picture must be PNG, JPEG, GIF or WebP");
    if (bytes.size() > largest_picture)
        throw error(errc::invalid_arguments, "a picture may take 3.75 MB; scale it down");
    const auto folder = place.state_folder() / "pictures";
    const auto file = folder / fmt::format("{}.{}", store::derived_uuid(bytes), type.substr(type.find('/') + 1));
    place.make_state_folder();
    place.files->make_folder(folder);
    std::ignore =
        store::replace_file(*place.files, file, bytes, store::durability::lazy, folder / store::random_uuid());
    return {std::string(type), file};
}

std::string to_base64(std::string_view bytes) {
    std::string text((bytes.size() + 2) / 3 * 4, '\0');
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                    static_cast<int>(bytes.size()));
    return text;
}

std::string from_base64(std::string_view text) {
    std::string bytes(text.size(), '\0');
    const std::unique_ptr<EVP_ENCODE_CTX, void (*)(EVP_ENCODE_CTX*)> decoder(EVP_ENCODE_CTX_new(), EVP_ENCODE_CTX_free);
    auto* const out = reinterpret_cast<unsigned char*>(bytes.data());
    int size = 0;
    int rest = 0;
    EVP_DecodeInit(decoder.get());
    if (EVP_DecodeUpdate(decoder.get(), out, &size, reinterpret_cast<const unsigned char*>(text.data()),
                         static_cast<int>(text.size())) < 0 ||
        EVP_DecodeFinal(decoder.get(), out + size, &rest) < 0) {
        throw error(errc::invalid_arguments, "it is not base64");
    }
    bytes.resize(static_cast<std::size_t>(size) + static_cast<std::size_t>(rest));
    return bytes;
}

}  // namespace whilst
