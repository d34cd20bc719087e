"""In which order do the letters print?

The script runs to its end. Then come the next-ticks, the microtasks, and only then a timer.
"""

from tracer.js import Promise, async_function, next_tick, set_timeout


@async_function
async def greet() -> None:
    print("A")  # An async function runs from its call up to its first `await`.
    await Promise.resolve()
    print("B")


def first_timer() -> None:
    print("C")
    Promise.resolve().then(lambda: print("D"))  # Microtasks run between two timers too.


set_timeout(first_timer, 0)
set_timeout(lambda: print("E"), 0)
Promise.resolve().then(lambda: print("F")).then(lambda: print("G"))
greet()
next_tick(lambda: print("H"))
print("I")
