from tracer.js import *
def first():
    print(0)
    return Promise.resolve(4)
Promise.resolve().then(first).then(lambda r: print(r))
(Promise.resolve()
  .then(lambda: print(1))
  .then(lambda: print(2))
  .then(lambda: print(3))
  .then(lambda: print(5))
  .then(lambda: print(6)))
