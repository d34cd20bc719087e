"""Every attribute of the standard library that tracer replaces, and why.

`LOOP_PATCHES` are in place while one of our event loops is open, and `PROGRAM_PATCHES` as well
while a program is installed. The rows at the end get their replacements from each traced run.

The date is the one exception: time-machine replaces the C functions behind `time.time` and
`datetime.now` (see `clocks.virtual_date`).
"""

from tracer.loop.patches import (
    blocking,
    clocks,
    concurrency,
    contacts,
    files,
    locks,
    loops,
    randomness,
    task_order,
)
from tracer.loop.patches.mechanism import Patch, PatchSet

# fmt: off
LOOP_PATCHES = PatchSet(
    # The order of tasks.
    Patch("asyncio", "Task tasks.Task Future all_tasks tasks.all_tasks", task_order.stand_in,
          "Sets of tasks and futures must not be ordered by memory address", aliases=True),
    Patch("asyncio", "tasks._GatheringFuture", task_order.gathering_future,
          "The same, for the future that `gather` returns"),
    Patch("asyncio", "eager_task_factory.__closure__.0.cell_contents", task_order.task,
          "The same, for eager tasks, whose factory holds the class in its closure"),
    Patch("asyncio", "tasks.set", task_order.set_in_given_order,
          "`wait` and `as_completed` must start their arguments in the order given"),
    Patch("asyncio", "taskgroups.set", task_order.task_set,
          "A `TaskGroup` must cancel its tasks in the order of their creation"),
    Patch("asyncio", "runners._cancel_all_tasks", task_order.announcing_shutdown,
          "The observer must see the tasks that are left before they are cancelled"),

    # Work that goes on in real time. The clock must not jump while the program waits for it.
    Patch("threading", "Thread.start", concurrency.start_thread,
          "A thread belongs to the program that starts it"),
    Patch("_thread", "start_new_thread", concurrency.start_bare_thread,
          "The same, for a thread that has no `Thread` object"),
    Patch("concurrent.futures.thread", "ThreadPoolExecutor.submit", concurrency.submit,
          "A pool's thread belongs to the program only while it does the program's work"),
    Patch("threading", "Condition.notify", concurrency.notify,
          "The same, for a library's own pool that is older than the run, such as anyio's"),
    Patch("subprocess", "Popen.__init__", concurrency.popen,
          "A child process is a contact, and is outstanding until it ends"),
    Patch("multiprocessing.process", "BaseProcess.start", concurrency.start_process, "The same"),
    Patch("os", "fork", concurrency.fork, "The same"),
    Patch("signal", "signal", concurrency.set_signal_handler,
          "A program with a signal handler can be woken at any time"),
)

PROGRAM_PATCHES = PatchSet(
    # Clocks.
    Patch("time", "monotonic perf_counter clock_gettime", clocks.in_seconds,
          "The program reads the virtual clock", aliases=True),
    Patch("time", "monotonic_ns perf_counter_ns clock_gettime_ns", clocks.in_nanoseconds,
          "The same", aliases=True),
    Patch("time", "sleep", clocks.sleep, "A blocking sleep moves the virtual clock", aliases=True),
    Patch("logging", "_startTime", clocks.LogStart,
          "`%(relativeCreated)d` counts from the start of the run"),
    Patch("_time_machine", "original_time_ns", lambda _: clocks.date,
          "A program's own use of time-machine ticks with the virtual clock"),

    # Blocking waits. One that times out has used up its timeout on the virtual clock too.
    Patch("threading", "Condition.wait", blocking.condition_wait,
          "Events, queues, semaphores and futures wait here, and may time out or deadlock"),
    Patch("threading", "Lock", locks.lock_class, "A deadlock is reported with each lock's holder"),
    Patch("selectors", "DefaultSelector.select", blocking.falsy_on_timeout, "It may time out"),
    Patch("select", "select", blocking.select, "The same"),
    Patch("socket", "socket.accept socket.connect socket.recv socket.recv_into socket.recvfrom"
          " socket.recvfrom_into", blocking.raising_on_timeout, "The same"),

    # Event loops.
    Patch("asyncio", "new_event_loop events.new_event_loop", loops.new_event_loop,
          "`asyncio.run` gets our loop", aliases=True),
    Patch("asyncio", "get_event_loop events.get_event_loop events._get_event_loop",
          loops.get_event_loop, "The program's current loop is not its host's", aliases=True),
    Patch("asyncio", "set_event_loop events.set_event_loop", loops.set_event_loop,
          "The same", aliases=True),
    Patch("asyncio", "BaseEventLoop.__new__", loops.construct,
          "uvicorn and `loop_factory=` call a loop's class by name", permanent=True),
    Patch("uvloop", "Loop.__new__", loops.construct, "The same", permanent=True),
    Patch("sys", "set_asyncgen_hooks", loops.set_asyncgen_hooks,
          "Every loop calls it as it starts, trio's too, which reveals a loop that is not ours"),
    Patch("uvloop", "Loop.run_forever", loops.run_forever, "The same, for a subclass of uvloop's"),

    # Event-loop policies, until Python 3.15. Only a program that uses them needs these rows.
    Patch("asyncio", "events.BaseDefaultEventLoopPolicy.get_event_loop"
          " events._BaseDefaultEventLoopPolicy.get_event_loop", loops.get_event_loop,
          "A policy must agree with `asyncio.get_event_loop`"),
    Patch("asyncio", "events.BaseDefaultEventLoopPolicy.set_event_loop"
          " events._BaseDefaultEventLoopPolicy.set_event_loop", loops.set_event_loop, "The same"),
    Patch("asyncio", "events._event_loop_policy", lambda policy: policy,
          "A policy that the program sets ends with its run"),

    # Randomness.
    Patch("random", "random _inst.random", randomness.unseeded_in_imports("random"),
          "What a library draws as it is imported must not shift the program's numbers"),
    Patch("random", "getrandbits _inst.getrandbits", randomness.unseeded_in_imports("getrandbits"),
          "The same. All the generator's other methods call these two"),
    Patch("random", "Random.seed", lambda _: randomness.seed,
          "A generator without a seed gets one from the run"),
    Patch("random", "seed", randomness.global_seed, "The same, for the global generator"),
    Patch("uuid", "uuid1 uuid6 uuid7 uuid8", randomness.unseeded,
          "These are made of the date and of `random`, and must stay unique", aliases=True),

    # Contacts. The seal must hear of each before it happens.
    Patch("socket", "socket.connect socket.connect_ex socket.listen socket.accept socket.send"
          " socket.sendall socket.sendto socket.sendmsg socket.recv socket.recv_into"
          " socket.recvfrom socket.recvfrom_into socket.recvmsg socket.recvmsg_into",
          contacts.socket, "Any use of a socket is a contact"),
    Patch("ssl", "SSLSocket.read SSLSocket.send", contacts.socket, "These bypass those methods"),
    Patch("psycopg", "connect Connection.connect AsyncConnection.connect", contacts.socket,
          "It connects in C, and may close the socket before the next scan for one"),
    Patch("psycopg2", "_connect", contacts.socket, "The same"),
    Patch("MySQLdb", "connect", contacts.socket, "The same"),
    Patch("pyodbc", "connect", contacts.socket, "The same"),
    Patch("sqlite3", "connect dbapi2.connect", contacts.database, "A database file is a contact"),
    Patch("dbm", "open", contacts.database, "The same"),
    Patch("duckdb", "connect", contacts.database, "The same"),
    Patch("os", "system forkpty posix_spawn posix_spawnp execv execve", contacts.process,
          "Starting a process is a contact", aliases=True),
    Patch("os", "kill killpg", contacts.signal,
          "A signal to another process is a contact", aliases=True),

    # Files.
    Patch("builtins", "open", files.open_file, "It looks at a path or writes to it", aliases=True),
    Patch("os", "open", files.open_descriptor, "The same", aliases=True),
    Patch("os", "stat lstat access listdir scandir", files.look,
          "A second look at a path, after the clock has jumped, is a contact", aliases=True),
    Patch("pathlib", "Path.glob Path.rglob", files.look,
          "The same. From Python 3.13 on they keep their own `scandir`"),
    Patch("os", "chmod chown mkfifo truncate", files.write,
          "A write is an effect, which a search must not repeat", aliases=True),
    Patch("os", "utime", files.set_date, "The same. A date that is given stays", aliases=True),
    Patch("os", "mkdir", files.make_folder, "The same, unless the folder exists", aliases=True),
    Patch("os", "link symlink", files.link, "The same, at the second path", aliases=True),
    Patch("os", "remove unlink rmdir", files.delete, "Deleting is a contact", aliases=True),
    Patch("os", "rename replace", files.rename, "Renaming is a contact", aliases=True),
    Patch("fcntl", "flock lockf", files.lock,
          "Finding a file locked is a contact, as its holder lets go in real time", aliases=True),
)

# The runner, which gives a run what a process of its own would have.
EXIT = Patch("os", "_exit", None, "It must end the run and keep its trace, not end the process")
CTRL_C = Patch("asyncio", "Runner._on_sigint", None, "A blocked loop would never hear Ctrl-C")
AT_EXIT = Patch("atexit", "register unregister", None, "Exit handlers are due when the run ends")
FINALIZE = Patch("weakref", "finalize.__init__", None, "The same, for finalizers")
MAIN_THREAD = Patch("threading", "_main_thread.join _main_thread.is_alive", None,
                    "To the program's threads, the main thread ends with the script")
IMPORT = Patch("builtins", "__import__", None,
               "The user's `queue.py` must not shadow the module that tracer needs")
INPUT = Patch("builtins", "input", None,
              "A prompt must show though output is captured, and a rerun needs the answers")

# The recorder and the findings.
SHARED_STATE = Patch("asyncio", "Lock._locked Semaphore._value Event._value Condition._lock"
                     " Barrier._parties Queue._queue Queue._maxsize Queue._unfinished_tasks", None,
                     "A descriptor sees each change of a lock or a queue", adds=True)
QUEUE_ITEMS = Patch("asyncio", "Queue._get Queue._put LifoQueue._get LifoQueue._put"
                    " PriorityQueue._get PriorityQueue._put", None, "Items move in untraced code")
SETTLING = Patch("asyncio", "Future.set_result Future.set_exception Future.cancel"
                 " tasks._GatheringFuture.set_result tasks._GatheringFuture.set_exception", None,
                 "A future's state changes in C, and a lost exception needs the line that set it")
NEVER_AWAITED = Patch("warnings", "_warn_unawaited_coroutine", None,
                      "The interpreter calls it for a dropped coroutine, whatever the filters say")
THREAD_FUTURES = Patch("concurrent.futures", "Future.__init__ Future.result Future.exception"
                       " Future.cancel", None, "They log nothing when an exception is lost")
EXECUTOR = Patch("tracer.loop.event_loop", "EventLoop.run_in_executor", None,
                 "A library's function fails with none of the user's lines in its traceback")
LOOP_BINDING = Patch("asyncio", "mixins.RuntimeError", None,
                     "A lock raises it on a second loop, and the program may catch it", adds=True)
FORK = Patch("os", "fork", None, "It would warn of the thread that watches for blocking calls")
CHILD_WAIT = Patch("subprocess", "Popen.wait", None, "The child may be blocked on a full pipe")

# A search.
ASYNC_MOCK = Patch("unittest.mock", "AsyncMockMixin._execute_mock_call", None,
                   "A mock that stands for I/O must be slow, and one that does not is pointed out")
# fmt: on
