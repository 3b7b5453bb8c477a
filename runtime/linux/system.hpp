#pragma once

#include "store/base/descriptor.hpp"

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <dirent.h>
#include <sys/types.h>

/// What whilst needs beyond POSIX. runtime/linux implements it. An empty descriptor means a failure, with its cause in
/// `errno`, and no descriptor is inherited by a program that is started.
namespace whilst::os {

using store::descriptor;

/// Tells the user that a system call is missing.
std::string lacking(std::string_view call);

/// Fails with `ELOOP` if any part of the absolute path `name` is a symbolic link. Throws if the system cannot do that.
descriptor open_without_links(const std::filesystem::path& name, int flags, unsigned mode = 0);
/// Whether `name` itself, and not a link to it, is what `file` refers to.
bool is_same_file(int file, const std::filesystem::path& name);

/// An empty file with no name, which is never on a disk.
descriptor file_in_memory(const char* purpose);
/// As `file_in_memory`, for a program. Fails with `EACCES` where that is forbidden.
descriptor program_in_memory(const char* purpose);

/// A new file on the disk of `folder`, which has no name until `link_file` gives it one.
descriptor nameless_file(int folder, unsigned mode);
bool link_file(int file, int folder, const char* name);
/// Gives `to` the extended attributes of `from`, access lists among them, and no others.
bool copy_attributes(int from, int to);

/// A folder's entries, apart from `.` and `..`.
class folder_stream {
public:
    /// If `folder` is empty or cannot be read, the stream is false and has no entries.
    explicit folder_stream(descriptor folder);

    explicit operator bool() const { return stream_ != nullptr; }
    int number() const { return ::dirfd(stream_.get()); }
    /// Null at the end. It is valid until the next call.
    const dirent* next();

private:
    std::unique_ptr<DIR, int (*)(DIR*)> stream_;
};

/// Fewer than `size` bytes only at the file's end. Nothing on failure.
std::optional<std::string> read_at(int file, std::uint64_t offset, std::size_t size);
/// All that is left to read.
std::string read_rest(int file);
/// A path that opens, or runs, what one of this process's descriptors refers to.
std::string path_of_descriptor(int number);
inline constexpr const char* own_program = "/proc/self/exe";
/// For bash: the program of its parent.
inline constexpr const char* parent_program = "/proc/$PPID/exe";
void close_descriptors_from(int lowest);
/// Readable whilst `watched` is ready. Unlike Asio, this leaves its flags alone. Empty for a regular file.
descriptor watch_readiness(int watched, bool for_writing);

/// Sockets that have a name but no file. They do not block, and are connected only to the same user's processes.
descriptor listen_on(std::string_view name, int backlog);
descriptor connect_to(std::string_view name);
descriptor accept_from(int listener);
/// Whether the other end of a socket has closed, even if what it sent is still unread.
bool has_hung_up(int socket);

inline constexpr std::size_t largest_piece = 4096;
/// One message on a Unix socket, with a descriptor unless that is -1. Sending does not wait.
bool send_with_descriptor(int socket, std::string_view bytes, int passed);
/// `bytes` is left empty if the other end has closed, or if there was a failure, such as `EAGAIN` for `MSG_DONTWAIT`.
descriptor receive_with_descriptor(int socket, std::string& bytes, int flags);

/// The kernel's Landlock ABI, or 0.
int landlock_level();

/// Readable once any of these sockets has hung up.
descriptor watch_hang_ups(std::span<const int> sockets);

/// Locks that belong to the open file, and go with it. `lock_byte` is false if another holds the byte.
bool lock_byte(int file, std::uint64_t offset);
/// One of `count` bytes that another has locked.
std::optional<std::uint64_t> locked_byte(int file, std::uint64_t offset, std::uint64_t count);

/// Has orphaned descendants become this process's children, and names it for `ps`.
void become_reaper(const char* name);

/// All zero if the process has gone.
struct process_facts {
    pid_t parent = 0;
    pid_t group = 0;
};

process_facts facts_of(pid_t process);
std::vector<pid_t> children_of(pid_t parent);
/// The process's arguments, with spaces between them.
std::string command_line_of(pid_t process);

/// Whether this process or an ancestor holds the pipe open for writing, so that its end may never come. An ancestor
/// that cannot be inspected counts as holding it, unless a nearer one has neither end: then the pipe was not handed
/// down from there. Without that exception, init would count for every user but root.
bool may_ancestor_write_to(int pipe);

/// Has the kernel send SIGKILL to a process group once these close, as they do however this process ends. The kernel
/// holds the group itself, not its number, so no later group can be hit.
std::array<descriptor, 2> kill_group_on_close(pid_t group);

/// Refers to one process, whatever later gets its id. It is readable once that process has exited.
descriptor open_process(pid_t process);
void signal_by_descriptor(int pidfd, int signal);

/// Turns signals into input, and blocks them. After a fork, the same descriptor gives the child's own signals.
class signal_reader {
public:
    explicit signal_reader(std::initializer_list<int> signals);

    int number() const { return descriptor_.get(); }
    /// The next pending signal, or 0.
    int next() const;

private:
    descriptor descriptor_;
};

}  // namespace whilst::os
