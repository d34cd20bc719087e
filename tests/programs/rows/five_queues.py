from tracer.js import *
set_timeout(lambda: print('timeout'), 0)
set_immediate(lambda: print('immediate'))
next_tick(lambda: print('nextTick'))
Promise.resolve().then(lambda: print('promise'))
queue_microtask(lambda: print('microtask'))
print('sync')
