// "# TOPIC", then "WORD...: gloss". A keyword's topic is the block that it stands in.
R"(
# top
cordon: The edition of the language that this file is written in.
use: Makes the policies of another file available. The path is relative to this file.
param: A value that `--set NAME=VALUE` gives, used in strings as `${NAME}`. Without a default it is required.
under: The param's value must lie strictly beneath this folder.
main: Marks the policy that this file stands for, when it has several.
policy: What a workload may do. What no rule grants is refused.
extends: Adds the parents' rules. A parent's deny cannot be lifted.
within: A ceiling. It adds no rules; the checker proves that the policy grants nothing beyond it.
test: Expected verdicts, which `cordon test` checks.
for: The policy that this test is about.

# policy
isolation: The weakest isolation level that this policy accepts.
workdir: Where the workload starts, as it sees the path.
hostname: The name of the workload's machine.
terminal: What the workload's output may do to your terminal. It is `filtered` unless set.
user: Who the workload seems to be.
id: The user's number.
root: A host folder or a local OCI image, in place of the host's system files.
digest: The digest that the image must have.
waive: Accepts what a lint warns of, and gives the reason.
capabilities: The Linux capabilities that the workload holds.
syscalls: Which system calls may be made. The strictest matching rule wins.
mounts: The files that the workload sees.
network: The hosts that the workload may reach.
resources: Limits. An omitted one is unbounded.
env: The workload's environment variables.
audit: What is observed, and what raises an alert.
minimum: The oldest version of a runtime, or of the guest's kernel, that a run may use.
vm: The virtual machine of level `microvm`.
mcp: The tools that may be called, if the workload is an MCP server on standard input and output.
python: What Python code may use, at levels `language`, `process` and `namespace`.

# capabilities
allow: Grants these capabilities.
deny: Withholds these capabilities, whatever allows them.

# syscalls
default: The action for a call that no rule matches. It is `deny` unless set.
allow: Lets the call through.
log: Lets the call through, and logs it.
trace: Hands the call to a tracer.
ask: A person decides at run time.
deny: Fails the call with EPERM, or with the errno after `with`.
trap: Sends SIGSYS to the thread.
kill-thread: Ends the thread that made the call.
kill: Ends the process that made the call.
with: The errno that a denied call returns.
quiet: The denial is expected, so it is not a violation.
if: The rule matches only when its arguments meet this condition.
and: Both conditions hold.
or: Either condition holds.
not: The condition does not hold.
in: The argument equals one of these constants.

# mounts
read: Shows a host path, read-only.
write: Shows a host path, writable.
overlay: Shows a host folder whose changes are kept apart from it.
tmpfs: An empty folder in memory, gone when the run ends.
keep: A private folder that Cordon keeps between runs, for this policy and project.
device: Grants a device file.
socket: Grants connecting to a Unix socket. With "$NAME", the caller's variable names it.
file: A file with this very content.
hide: Makes what matches unreadable, in any mount.
protect: Makes what matches read-only, in any mount.
at: Where the workload sees the mount. Without it, at the same path as on the host.
optional: The path may be absent.
noexec: Nothing in the mount can be executed.
size: The most that the tmpfs, or the overlay's changes, may hold.

# network
allow: Grants connections to these hosts; with no port, to 80 and 443.
ask: A person decides at run time.
deny: Refuses these hosts, whatever allows them; with no port, on every port.
private: The name may resolve to an address that is not public.
quiet: The refusal is expected, so it is journalled and is not a violation.
secret: The workload holds a stand-in, which Cordon replaces in requests to these hosts.
for: The hosts that get the secret.
header: The header that carries the secret. It is Authorization unless named.
query: The query parameter that carries the secret.
sigv4: The secret is an AWS secret access key, with which Cordon signs requests again.
until read: The grant lapses once the workload has read a file that matches.
upload: The most bytes that the run may send to the host.
rate per: The most requests that the host gets in any stretch of this time.
publish: Makes this port reachable from the host's loopback.

# http
allow: Grants requests with these methods and paths.
ask: A person decides on such requests at run time.
deny: Refuses such requests, whatever allows them.
quiet: The refusal is expected, so it is journalled and is not a violation.
fetch: Cloning and fetching these git repositories.
push: Creating and moving refs of these git repositories.
to: The refs, written in full.
delete: Deleting these git refs.
from: The repositories.
tool: Calling these MCP tools.
at: The path of the MCP server. Without it, every path.

# mcp
allow: Grants these tools.
ask: A person decides on each call at run time.
deny: Refuses these tools, whatever allows them.
tool: Calling these tools.
quiet: The refusal is expected, so it is journalled and is not a violation.

# resources
memory: The memory of all processes.
swap: Swap on top of `memory`.
cpu: Processor time, in cores.
pids: Processes and threads.
files: Open descriptors in each process.
io: Bytes a second read from disks, and bytes a second written to them.
file-size: The size of each file that is written.
output: Standard output and standard error together.
time: The length of the run.

# env
pass: Gives the workload the caller's value of these variables.
set: Gives the workload a variable with a fixed value.

# audit
files: Which uses of files are observed.
alert: Raises an alert on matching events.
on: The kinds of event, or the anomalies, that raise the alert.
verdict: Only events with one of these verdicts.
matching: Only events whose target matches one of these globs.
rate per: Only once there are so many events within that time.
to: The sinks that are told. The operator binds each name.
stop: Ends the run.
checkpoints: Sends the journal's signed checkpoints to sinks.

# vm
kernel: The guest's kernel, as a file on the host.
initrd: The initial RAM disk, for a kernel whose drivers are modules.
image: The guest's system files, as a disk image on the host.
digest: The SHA-256 digest that the file must have.
cpus: The guest's processors.
memory: The guest's memory, its kernel included.
disk: Room for all that the guest may write.
bandwidth: Bytes a second to the network, and bytes a second from it.

# python
allow: Grants these names.
deny: Withholds these names, whatever allows them.
import: Modules, each with its submodules.
builtin: Names of the `builtins` module.
attribute: Attributes, of any object.

# component
firecracker: The Firecracker VMM, at level `microvm`.
qemu: QEMU, at level `microvm`.
kernel: The guest's kernel, at level `microvm`.
runsc: gVisor's runtime, at level `gvisor`.

# test
allow log trace ask deny trap kill-thread kill: The verdict that is expected.
read: Reading these paths, as the workload sees them.
write: Writing these paths, as the workload sees them.
execute: Executing these paths, as the workload sees them.
connect: Connecting to these hosts.
http: A request, by its method and URL.
fetch: Fetching the git repository at this URL.
push to: A push to these refs of the git repository at this URL.
delete from: Deleting these refs of the git repository at this URL.
tool: Calling these MCP tools.
at: The URL of the MCP server. Without it, the server is the workload.
after: The workload has read these files before.
upload: So many bytes are sent in all.
rate per: So many requests are sent, evenly over this time.
syscall: A system call, with its arguments.
import: Importing these modules in Python.
builtin: Using these builtins in Python.
attribute: Using these attributes in Python.
with: The errno that is expected.
quiet: The denial is expected to be quiet.

# level
microvm: A kernel of its own, in a virtual machine. The default.
gvisor: A kernel in user space.
namespace: Namespaces, Landlock, seccomp and cgroups, on the host's kernel.
process: Landlock and seccomp alone, for hosts that forbid user namespaces.
language: A subset of Python. It is no security boundary.

# terminal
filtered: Output may draw, and ask what a full-screen program needs to know. The default.
clipboard: Output may also set your clipboard.
unfiltered: Every byte reaches your terminal, so output can make it type.

# method
GET HEAD POST PUT PATCH DELETE OPTIONS: An HTTP method.

# depth
off: No use of a file is observed.
writes: Attempts to change files are observed.
denied: Each use that is refused is observed. The default.
all: Every use is observed.

# subject
any: Events of every kind.
lifecycle exec syscall file dns connect http resource approval alert tool secret: Events of this kind.
new-host: A host that earlier runs did not reach.
new-program: A program that earlier runs did not execute.
more-bytes-out: Far more bytes sent than in earlier runs.

# verdict
allow deny kill: Events with this verdict.

# group
aio: The kernel's older asynchronous I/O.
basic-io: Reading and writing descriptors that are already open.
clock-set: Setting the system's clock.
credentials: Changing user ids, group ids and capabilities.
debug: Looking into and changing other processes.
events: Waiting for descriptors.
file-io: Opening, reading, writing and managing files. The mounts decide which files.
io-uring: io_uring, whose operations no syscall rule sees.
ipc: System V and POSIX message queues, semaphores and shared memory.
keyring: The kernel's key store.
memory: Mapping and managing the process's own memory.
module: Loading and removing kernel modules.
mount: Changing mounts and the root.
numa: Placing memory on NUMA nodes.
process: Starting, ending and scheduling processes, and asking about them.
raw-io: Access to I/O ports.
reboot: Rebooting, and loading another kernel.
sandbox: A program confining itself further.
signals: Sending and handling signals.
sockets: Using sockets that already exist.
swap: Turning swap on and off.
time: Clocks, sleeping and timers.

# syscall
accept accept4: Takes the next connection from a listening socket.
access faccessat faccessat2: Asks whether a file may be used.
acct: Turns process accounting on or off.
add_key request_key keyctl: Uses the kernel's key store.
adjtimex clock_adjtime: Tunes the system's clock, or reads its tuning.
_sysctl afs_syscall create_module epoll_ctl_old epoll_wait_old get_kernel_syms getpmsg putpmsg lookup_dcookie nfsservctl query_module security tuxcall vserver: Has a number, but current kernels do not implement it.
alarm getitimer setitimer: Sets or reads a timer that sends a signal.
arch_prctl set_thread_area get_thread_area: Sets or reads processor state, such as where a thread's own storage is.
bind: Gives a socket its local address.
bpf: Loads programs into the kernel, and manages their maps.
brk: Moves the end of the heap.
cachestat mincore: Asks which pages are in memory.
capget: Reads a thread's capabilities.
capset: Changes the calling thread's capabilities.
chdir fchdir: Changes the working folder.
chmod fchmod fchmodat fchmodat2: Changes a file's permissions.
chown fchown fchownat lchown: Changes a file's owner or group.
chroot pivot_root: Changes the root folder.
clock_getres clock_gettime gettimeofday time: Reads a clock, or its resolution.
clock_nanosleep nanosleep: Sleeps.
clock_settime settimeofday: Sets the system's clock.
clone: Starts a thread or process, perhaps in new namespaces.
clone3: Starts a thread or process. Its flags are in memory, where no rule can test them.
close close_range: Closes descriptors.
connect: Connects a socket to an address.
copy_file_range sendfile splice tee: Copies data between descriptors inside the kernel.
creat open openat: Opens or creates a file.
openat2: Opens or creates a file. Its flags are in memory, where no rule can test them.
delete_module: Removes a kernel module.
init_module finit_module: Loads a kernel module.
dup dup2 dup3: Copies a descriptor.
epoll_create epoll_create1 epoll_ctl: Makes or changes a set of descriptors to wait for.
epoll_pwait epoll_pwait2 epoll_wait poll ppoll select pselect6: Waits until a descriptor is ready.
eventfd eventfd2: Makes a descriptor that counts events.
execve execveat: Replaces the process with another program.
exit: Ends the thread.
exit_group: Ends the process.
fadvise64 readahead: Tells the kernel how a file will be read.
fallocate: Reserves or frees space in a file.
fanotify_init fanotify_mark: Watches, and can veto, the use of files.
fcntl: Reads or changes a descriptor's flags, locks and other settings.
fdatasync fsync sync syncfs sync_file_range msync: Writes changes out to the disk.
getxattr lgetxattr fgetxattr getxattrat listxattr llistxattr flistxattr listxattrat: Reads a file's extended attributes.
setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat: Changes a file's extended attributes.
file_getattr: Reads the flags that a file system keeps for a file.
file_setattr: Changes the flags that a file system keeps for a file.
flock: Locks or unlocks a whole file.
fork vfork: Starts a process.
fsconfig fsmount fsopen fspick: Sets up a file system for mounting.
mount move_mount mount_setattr open_tree open_tree_attr: Makes, copies, moves or changes a mount.
umount2: Removes a mount.
listmount statmount: Asks about mounts.
listns: Lists namespaces.
stat lstat fstat newfstatat statx: Reads a file's size, times, owner and mode.
statfs fstatfs ustat sysfs: Asks about file systems.
truncate ftruncate: Sets a file's length.
futex futex_requeue futex_wait futex_waitv futex_wake: Waits for or wakes other threads; locks are built on it.
utime utimes utimensat futimesat: Sets a file's times.
get_mempolicy set_mempolicy set_mempolicy_home_node mbind: Reads or sets which NUMA nodes memory comes from.
migrate_pages move_pages: Moves a process's memory between NUMA nodes.
get_robust_list set_robust_list: Reads or sets the list of locks to release when a thread dies.
getcpu: Asks which processor the thread is on.
getcwd: Reads the working folder's path.
getdents getdents64: Lists a folder.
getuid geteuid getresuid getgid getegid getresgid getgroups: Reads the process's user or group ids.
setuid setreuid setresuid setfsuid setgid setregid setresgid setfsgid setgroups: Changes the process's user or group ids.
getpeername getsockname: Reads the address of one end of a socket.
getpid getppid gettid getpgid getpgrp getsid: Reads the id of a thread, process, process group or session.
setpgid setsid: Moves a process into another process group or session.
getpriority setpriority ioprio_get ioprio_set: Reads or sets a priority for the processor or the disks.
getrandom: Reads random bytes.
getrlimit setrlimit prlimit64: Reads or sets a process's resource limits.
getrusage times: Reads the resources that the process has used.
getsockopt setsockopt: Reads or sets an option of a socket.
inotify_add_watch inotify_init inotify_init1 inotify_rm_watch: Watches files for changes.
io_cancel io_destroy io_getevents io_pgetevents io_setup io_submit: Reads and writes without waiting, by the kernel's older interface.
io_uring_enter io_uring_register io_uring_setup: Uses a ring through which files and sockets are opened and used, unseen by syscall rules.
ioctl: Sends a request to the device, terminal or file behind a descriptor.
ioperm iopl: Grants access to I/O ports.
kcmp: Asks whether two processes share a kernel object.
kexec_file_load kexec_load: Loads another kernel to boot into.
kill tkill tgkill pidfd_send_signal rt_sigqueueinfo rt_tgsigqueueinfo: Sends a signal.
landlock_add_rule landlock_create_ruleset landlock_restrict_self: Confines the process further with Landlock.
link linkat: Makes a hard link.
symlink symlinkat: Makes a symbolic link.
readlink readlinkat: Reads where a symbolic link leads.
listen: Lets a socket take connections.
lseek: Moves the position in a file.
lsm_get_self_attr lsm_list_modules lsm_set_self_attr: Asks about security modules, or sets the process's label.
madvise: Tells the kernel how memory will be used, or gives it back.
process_madvise process_mrelease: Advises on or frees another process's memory.
map_shadow_stack: Maps a stack of return addresses that the processor guards.
membarrier: Orders memory accesses across threads.
memfd_create memfd_secret: Makes a file in memory that has no path.
mkdir mkdirat: Makes a folder.
mknod mknodat: Makes a device file, named pipe, socket or plain file.
mlock mlock2 mlockall munlock munlockall: Keeps memory out of swap, or stops doing so.
mmap mremap munmap remap_file_pages: Maps, moves or unmaps memory and files.
modify_ldt: Reads or changes the process's x86 segments.
mprotect pkey_mprotect: Sets whether memory can be read, written and executed.
pkey_alloc pkey_free: Takes or returns a memory protection key.
mseal: Makes a mapping unchangeable.
mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink: Uses a POSIX message queue.
msgctl msgget msgrcv msgsnd: Uses a System V message queue.
semctl semget semop semtimedop: Uses System V semaphores.
shmat shmctl shmdt shmget: Uses System V shared memory.
name_to_handle_at: Gets a handle for a file.
open_by_handle_at: Opens a file by its handle, with no path and so past the mounts.
pause rt_sigsuspend rt_sigtimedwait: Waits for a signal.
perf_event_open: Counts or samples what processors and the kernel do.
personality: Changes how programs are run, such as without random addresses.
pidfd_getfd: Copies a descriptor out of another process.
pidfd_open: Gets a descriptor for a process.
pipe pipe2: Makes a pipe.
prctl: Reads or changes one of the many settings of a process.
read readv pread64 preadv preadv2: Reads from a descriptor.
write writev pwrite64 pwritev pwritev2: Writes to a descriptor.
process_vm_readv: Reads another process's memory.
process_vm_writev: Writes another process's memory.
ptrace: Takes control of another process, as a debugger does.
quotactl quotactl_fd: Manages disk quotas.
reboot: Reboots or halts the machine.
recvfrom recvmmsg recvmsg: Receives from a socket.
sendmmsg sendmsg sendto: Sends on a socket.
rename renameat renameat2: Renames or moves a file.
restart_syscall: Resumes a call that a stop interrupted.
rmdir unlink unlinkat: Removes a file or an empty folder.
rseq rseq_slice_yield: Uses restartable sequences, for data that is kept for each processor.
rt_sigaction rt_sigpending rt_sigprocmask sigaltstack: Sets or asks how signals are handled.
rt_sigreturn: Returns from a signal's handler.
signalfd signalfd4: Makes a descriptor from which signals are read.
sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval: Asks how threads are scheduled.
sched_setaffinity sched_setattr sched_setparam sched_setscheduler: Changes how, or on which processors, a thread is scheduled.
sched_yield: Lets another thread run.
seccomp: Adds a syscall filter to the process.
set_tid_address: Sets the word that is cleared when the thread ends.
setdomainname sethostname: Sets the machine's name.
setns: Joins another namespace.
unshare: Moves the process into new namespaces.
shutdown: Ends sending or receiving on a connection.
socket: Makes a socket.
socketpair: Makes two sockets that are connected to each other.
swapoff swapon: Turns swap on or off.
sysinfo uname: Asks about the system and its kernel.
syslog: Reads or clears the kernel's log.
timer_create timer_delete timer_getoverrun timer_gettime timer_settime: Uses a POSIX timer.
timerfd_create timerfd_gettime timerfd_settime: Uses a timer that is read as a descriptor.
umask: Sets the permissions that new files lack.
uprobe uretprobe: Enters a tracing probe. Linux runs it without asking any filter.
uselib: Loads a library in an obsolete format.
userfaultfd: Lets the process handle its own page faults, and so stall the kernel at will.
vhangup: Hangs up the terminal.
vmsplice: Moves memory into or out of a pipe.
wait4 waitid: Waits for a child process.
)"
