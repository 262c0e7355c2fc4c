"""Isolation on Linux. The process locks itself in, before it runs a learner's code.

Landlock decides which files it may open. Landlock covers more in each new Linux, so we count only
on what its first version does (Linux 5.13). For all the rest, seccomp allows a short list of
system calls. So these are missing on purpose: sockets, new processes, `truncate`, `ptrace`,
io_uring, shared memory, keyrings, and whatever Linux adds later.
"""

import ctypes
import errno
import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

_ALLOWED = """
    read write readv writev pread64 pwrite64 preadv pwritev lseek sendfile copy_file_range
    close close_range dup dup2 dup3 pipe pipe2 flock fsync fdatasync ftruncate fadvise64
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
    readlink readlinkat getdents64 getcwd chdir fchdir umask
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 link linkat
    brk mmap munmap mremap mprotect madvise msync mbind membarrier
    futex set_robust_list set_tid_address rseq sched_yield sched_getaffinity getcpu
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
    sigaltstack restart_syscall pause alarm setitimer getitimer exit exit_group
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    sendto recvfrom getsockname getsockopt
    getpid getppid gettid getuid geteuid getgid getegid getgroups getrlimit getrusage
    getrandom uname sysinfo
"""
# Landlock does not guard a file's mode and dates. These calls report success and do nothing, so
# that `shutil.copy` still works in the learner's own folder.
_IGNORED = "chmod fchmod fchmodat utimensat listxattr llistxattr"
# The rest seem not to exist, which makes libraries try an older call. These get a clearer error.
_REFUSED = "socket fork vfork execve"
_CLONE_THREAD = 0x10000
_CAPABILITY_VERSION = 0x20080522


def lock_in(readable: Sequence[str], listable: Sequence[str], own_folder: str) -> None:
    """There is no way back."""
    if len(list(Path("/proc/self/task").iterdir())) > 1:
        raise OSError("a thread has started already, and it would stay free")
    import pyseccomp  # it starts a program to find its library, so it comes before the locks

    _limit_files(readable, listable, own_folder)
    _drop_capabilities()
    calls = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.ENOSYS))
    calls.set_attr(pyseccomp.Attr.ACT_BADARCH, pyseccomp.KILL_PROCESS)
    for action, name, *conditions in _rules():
        if pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name) >= 0:  # Arm lacks the old calls
            calls.add_rule(action, name, *conditions)
    calls.load()


def _limit_files(readable: Sequence[str], listable: Sequence[str], own_folder: str) -> None:
    from landlock import FSAccess, Ruleset

    ctypes.set_errno(0)  # the library takes an earlier call's error for its own
    rules = Ruleset()
    for path in [*readable, "/proc/self"]:
        listing = FSAccess.READ_DIR if Path(path).is_dir() else 0
        rules.allow(path, rules=FSAccess.READ_FILE | listing)
    rules.allow(*listable, rules=FSAccess.READ_DIR)
    rules.allow(os.devnull, rules=FSAccess.READ_FILE | FSAccess.WRITE_FILE)
    # Only files and folders. A link could lead the marker elsewhere when it clears them away.
    special = FSAccess.MAKE_SYM | FSAccess.MAKE_FIFO | FSAccess.MAKE_SOCK
    devices = FSAccess.MAKE_CHAR | FSAccess.MAKE_BLOCK
    rules.allow(own_folder, rules=FSAccess.all() & ~(special | devices))
    rules.apply()


def _drop_capabilities() -> None:
    """Root's powers, in case root is marking."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    none = (ctypes.c_uint32 * 6)()
    if ctypes.CDLL(None, use_errno=True).capset(header, none):
        raise OSError(ctypes.get_errno(), "root's powers could not be dropped")


def _rules() -> Iterator[tuple]:
    """An action, a system call, and the conditions on its arguments."""
    import fcntl
    import termios

    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg

    yield from ((ALLOW, name) for name in _ALLOWED.split())
    yield from ((ERRNO(0), name) for name in _IGNORED.split())
    yield from ((ERRNO(errno.EPERM), name) for name in _REFUSED.split())
    # Before Linux 6.2, Landlock lets O_TRUNC empty a file that is not opened for writing.
    for name, flags in [("open", 1), ("openat", 2)]:
        yield ALLOW, name, Arg(flags, MASKED_EQ, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY)
        yield ALLOW, name, Arg(flags, MASKED_EQ, os.O_ACCMODE, os.O_WRONLY)
        yield ALLOW, name, Arg(flags, MASKED_EQ, os.O_ACCMODE, os.O_RDWR)
    # Threads, but no processes. Signals and limits, but only its own.
    yield ALLOW, "clone", Arg(0, MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD)
    yield ALLOW, "kill", Arg(0, EQ, os.getpid())
    yield ALLOW, "tgkill", Arg(0, EQ, os.getpid())
    yield ALLOW, "prlimit64", Arg(0, EQ, 0)
    # asyncio talks to itself through a pair of streams. Datagrams could be sent to anyone.
    stream = Arg(1, MASKED_EQ, 0xF, socket.SOCK_STREAM)
    yield ALLOW, "socketpair", Arg(0, EQ, socket.AF_UNIX), stream
    # Other commands of these two change a file's flags, or have a signal sent to another process.
    for command in ["DUPFD", "DUPFD_CLOEXEC", "GETFD", "SETFD", "GETFL", "SETFL", "GETLK", "SETLK"]:
        yield ALLOW, "fcntl", Arg(1, EQ, getattr(fcntl, f"F_{command}"))
    for command in ["TCGETS", "TIOCGWINSZ", "FIONBIO", "FIONREAD", "FIOCLEX", "FIONCLEX"]:
        yield ALLOW, "ioctl", Arg(1, EQ, getattr(termios, command))
