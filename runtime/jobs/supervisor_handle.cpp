#include "jobs/supervisor_impl.hpp"

#include <whilst/error.hpp>

// The public class is a handle. Each coroutine takes the state by value, so an operation outlives the handle safely.
namespace whilst {

awaitable<void> execution::type(std::string /*text*/) {
    throw error(errc::background_job_state, "this kind of job takes no input");
}

supervisor::supervisor(const asio::any_io_executor& executor, supervisor_options options)
    : executor_(executor), state_(std::make_shared<impl>(executor, std::move(options))) {}

awaitable<job_record> supervisor::submit(state self, job_spec spec) {
    co_return co_await self->submit(std::move(spec));
}

awaitable<job_record> supervisor::run(state self, job_spec spec, foreground_options how) {
    co_return co_await self->run(std::move(spec), how);
}

awaitable<job_record> supervisor::wait(state self, std::string id) {
    co_return co_await self->wait(std::move(id));
}

awaitable<job_record> supervisor::cancel(state self, std::string id) {
    co_return co_await self->cancel(std::move(id));
}

awaitable<output_slice> supervisor::read(state self, std::string id, std::optional<std::uint64_t> offset,
                                         std::size_t limit) {
    co_return co_await self->read(std::move(id), offset, limit);
}

awaitable<void> supervisor::type(state self, std::string id, std::string text) {
    co_await self->type(std::move(id), std::move(text));
}

awaitable<void> supervisor::close(state self, close_mode mode) {
    co_await ignore_cancellation();
    co_await self->close(mode);
}

void supervisor::adopt(job_record known) {
    state_->adopt(std::move(known));
}

bool supervisor::promote() {
    return state_->promote();
}

std::optional<job_record> supervisor::find(const std::string& id) const {
    return state_->find(id);
}

std::vector<job_record> supervisor::running() const {
    return state_->running();
}

}  // namespace whilst
