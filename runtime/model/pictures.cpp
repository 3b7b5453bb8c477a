#include "runtime/model/pictures.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

namespace whilst {

std::string_view picture_type_of(std::string_view bytes) {
    if (bytes.starts_with("\x89PNG\r\n")) return "image/png";
    if (bytes.starts_with("\xFF\xD8\xFF")) return "image/jpeg";
    if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
    return bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP" ? "image/webp" : "";
}

std::string picture_parts(const message& item, picture_format format) {
    std::string parts;
    for (const picture& one : item.pictures) {
        std::ostringstream bytes;
        bytes << std::ifstream(one.file, std::ios::binary).rdbuf();
        const std::string_view type = picture_type_of(bytes.view());
        const std::string data = to_base64(bytes.view());
        if (type.empty()) {
            parts += fmt::format(R"({{"type":"{}","text":"[the picture has been removed]"}},)",
                                 format == picture_format::responses ? "input_text" : "text");
        } else if (format == picture_format::anthropic) {
            parts += fmt::format(R"({{"type":"image","source":{{"type":"base64","media_type":"{}","data":"{}"}}}},)",
                                 type, data);
        } else if (format == picture_format::chat) {
            parts += fmt::format(R"({{"type":"image_url","image_url":{{"url":"data:{};base64,{}"}}}},)", type, data);
        } else {
            parts +=
                fmt::format(R"({{"type":"input_image","detail":"auto","image_url":"data:{};base64,{}"}},)", type, data);
        }
    }
    return parts;
}

bool has_pictures(std::span<const message_ptr> history) {
    return std::ranges::any_of(history, [](const message_ptr& item) { return !item->pictures.empty(); });
}

namespace {

struct picture_load {
    std::size_t count = 0;
    std::uintmax_t bytes = 0;
};

picture_load load_of(const message& item) {
    picture_load load{item.pictures.size()};
    for (const picture& one : item.pictures) {
        std::error_code gone;
        const auto size = std::filesystem::file_size(one.file, gone);
        load.bytes += gone ? 0 : size;
    }
    return load;
}

/// The first message that keeps its pictures. Dropping any changes the prefix that the provider has cached, so it is
/// done seldom, down to half the limits, and at points that later messages do not move.
std::size_t first_with_pictures(std::span<const message_ptr> history, std::size_t most) {
    constexpr std::uintmax_t most_bytes = 15'000'000;
    std::vector<picture_load> loads;
    picture_load kept;
    std::size_t first = 0;
    std::size_t first_unseen = 0;
    const auto is_over = [&](std::size_t share) {
        return kept.count > most / share || kept.bytes > most_bytes / share;
    };
    const auto make_room = [&] {
        if (!is_over(1)) return;
        // Those that the model has yet to see go only if they are too much by themselves.
        for (; is_over(first < first_unseen ? 2 : 1); ++first)
            kept = {kept.count - loads[first].count, kept.bytes - loads[first].bytes};
    };
    for (const message_ptr& item : history) {
        if (item->role == role::assistant) {
            make_room();
            first_unseen = loads.size();
        }
        loads.push_back(load_of(*item));
        kept = {kept.count + loads.back().count, kept.bytes + loads.back().bytes};
    }
    make_room();
    return first;
}

}  // namespace

std::vector<message_ptr> with_fewer_pictures(std::span<const message_ptr> history, std::size_t most) {
    std::vector<message_ptr> kept(history.begin(), history.end());
    for (message_ptr& item : std::span(kept).first(first_with_pictures(history, most))) {
        if (item->pictures.empty()) continue;
        message bare = *item;
        bare.pictures.clear();
        bare.text += most == 0 ? "\n[The picture is not shown, since this model refused it.]"
                               : "\n[The picture is no longer shown, to make room.]";
        item = std::make_shared<const message>(std::move(bare));
    }
    return kept;
}

}  // namespace whilst
