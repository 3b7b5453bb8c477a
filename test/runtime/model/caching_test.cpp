#include "runtime/model/pictures.hpp"
#include "test/runtime/model/wire_rig.hpp"

namespace whilst::test {
namespace {

struct caching_rig : wire_rig {
    caching_rig(model_api api, cache_lifetime lifetime, const std::string& url, std::string_view model)
        : wire_rig(api) {
        options.cache_lifetime = lifetime;
        format = make_wire(options, parse_endpoint(url), model);
        tools.push_back({"f"});
        add({.text = "hi"});
    }
};

TEST_CASE("OpenAI's long cache is asked for in the new way, then in the old, and then said to be missing") {
    for (const model_api api : {model_api::chat, model_api::responses}) {
        const caching_rig rig(api, cache_lifetime::hour, "https://api.openai.com/v1", "gpt");
        CHECK(rig.sent().at("prompt_cache_options").at("ttl") == "12h");
        CHECK(rig.adapts(400, R"({"error":{"message":"not supported","param":"prompt_cache_options"}})"));
        CHECK(rig.sent().at("prompt_cache_retention") == "24h");
        CHECK(rig.format->take_notice().empty());
        CHECK(rig.adapts(400, R"({"error":{"message":"prompt_cache_retention is not supported"}})"));
        CHECK_FALSE(contains(rig.bytes(), "prompt_cache_"));
        CHECK(contains(rig.format->take_notice(), "no long cache"));
        CHECK(rig.format->take_notice().empty());
    }
}

TEST_CASE("by default only Claude's long cache is bought, under whatever name a gateway has for it") {
    model_request request{.may_idle = true};
    const caching_rig openai(model_api::responses, cache_lifetime::automatic, "https://api.openai.com/v1", "gpt");
    request.tools = openai.tools;
    CHECK_FALSE(contains(openai.format->encode(request), "cache"));
    CHECK(openai.format->take_notice().empty());

    const caching_rig claude(model_api::chat, cache_lifetime::automatic, "https://example.org", "eu.Claude-9");
    CHECK(contains(claude.format->encode(request), R"("ttl":"1h")"));
    CHECK_FALSE(claude.format->caching().short_cache_for(request));
    request.may_idle = false;
    CHECK(claude.format->caching().short_cache_for(request) == std::chrono::minutes(5));
    CHECK_FALSE(openai.format->caching().short_cache_for(request));
    const caching_rig fixed(model_api::anthropic, cache_lifetime::five_minutes, "https://example.org", "m");
    CHECK_FALSE(fixed.format->caching().short_cache_for(request));
}

TEST_CASE("a provider with no long cache is not asked for one, and the user is told") {
    const caching_rig rig(model_api::chat, cache_lifetime::hour, "https://api.deepseek.com", "m");
    CHECK_FALSE(contains(rig.bytes(), "cache"));
    CHECK(contains(rig.format->take_notice(), "no long cache"));
}

TEST_CASE("the user is told when Claude's cache is given up, which only a refusal of whilst's own field brings about") {
    caching_rig rig(model_api::chat, cache_lifetime::hour, "https://example.org", "claude");
    CHECK_FALSE(rig.adapts(400, R"({"error":{"message":"little is left of your allowance"}})"));
    CHECK(rig.adapts(400, R"({"error":{"message":"cache_control.ttl is not permitted"}})"));
    CHECK(contains(rig.format->take_notice(), "no long cache"));
    CHECK(rig.adapts(400, R"({"error":{"message":"unknown field cache_control"}})"));
    CHECK(contains(rig.format->take_notice(), "billed in full"));
    CHECK(rig.format->take_notice().empty());

    rig.options.extra_body["cache_control"] = "wrong";
    rig.format = make_wire(rig.options, parse_endpoint("https://example.org"), "claude");
    CHECK_FALSE(rig.adapts(400, R"({"error":{"message":"cache_control must be an object"}})"));
}

TEST_CASE("old pictures go ten or more at a time, and never one that the model has yet to see") {
    std::vector<message_ptr> history;
    const auto add_round = [&](std::size_t pictures) {
        history.push_back(std::make_shared<const message>(message{.role = role::assistant}));
        for (std::size_t i = 0; i < pictures; ++i)
            history.push_back(
                std::make_shared<const message>(message{.role = role::tool, .pictures = {{"image/png", "/none"}}}));
        return std::ranges::count_if(with_fewer_pictures(history, 20),
                                     [](const auto& one) { return !one->pictures.empty(); });
    };
    for (int round = 1; round <= 60; ++round) CHECK(add_round(1) == (round <= 20 ? round : 10 + (round - 21) % 11));
    CHECK(add_round(15) == 15);
    CHECK(add_round(25) == 20);
}

TEST_CASE_FIXTURE(client_rig, "a reply costs what the provider reports, or else what the prices make it") {
    const auto cost_of = [&](const std::string& more) {
        const std::string usage = R"({"usage":{"prompt_tokens":1000000,"completion_tokens":100000,)"
                                  R"("prompt_tokens_details":{"cached_tokens":600000,"cache_write_tokens":200000})" +
                                  more + "}}";
        server.responses.push_back({http_reply(200, stream_of({usage}) + chat_events("a"))});
        const auto priced = make_http_model(events.executor(), options);
        return events.run(priced->complete(request)).usage.cost_usd;
    };
    options.base_url = server.url();
    CHECK_FALSE(cost_of(""));
    options.prices[options.model] = {.input = 3, .output = 15, .cache_read = 0.5};
    CHECK(cost_of("").value() == doctest::Approx(0.6 + 1.5 + 0.3 + 0.6));
    CHECK(cost_of(R"(,"cost":0.25)") == 0.25);
    CHECK(cost_of(R"(,"cost":0.25,"is_byok":true,"cost_details":{"upstream_inference_cost":2})") == 2.25);
}

}  // namespace
}  // namespace whilst::test
