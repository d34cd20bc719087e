from tracer.js import *
class AbortSignal:
    def __init__(self): self.aborted=False; self.listeners=[]
class AbortController:
    def __init__(self): self.signal=AbortSignal()
    def abort(self):
        self.signal.aborted=True
        for f in self.signal.listeners: f()
def sleep(ms, signal):
    def ex(resolve, reject):
        t = set_timeout(resolve, ms)
        def on_abort():
            clear_timeout(t)
            reject(Exception('AbortError'))
        signal.listeners.append(on_abort)
    return Promise(ex)
@async_function
async def flaky():
    raise Exception('503')
@async_function
async def retry(fn, signal):
    for attempt in range(5):
        try:
            return await fn()
        except Exception as e:
            await sleep(100 * 2**attempt, signal)
ac = AbortController()
set_timeout(ac.abort, 500)
retry(flaky, ac.signal).catch(lambda e: print('gave up', e))
