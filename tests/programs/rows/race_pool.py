from tracer.js import *
LIMIT = 2
def sleep(ms): return Promise(lambda resolve: set_timeout(resolve, ms))
@async_function
async def job(name, ms):
    await sleep(ms)
    print('done', name)
    return name
@async_function
async def async_pool(limit, items):
    ret = []
    executing = set()
    for name, ms in items:
        p = job(name, ms)
        ret.append(p)
        executing.add(p)
        p.finally_((lambda p: lambda: executing.discard(p))(p))
        if len(executing) >= limit:
            await Promise.race(executing)
    return await Promise.all(ret)
async_pool(LIMIT, [('a',300),('b',100),('c',100),('d',50)]).then(print)
