from tracer.js import *
async def gen():
    yield 1
    yield 2
@async_function
async def main():
    async for x in gen():
        print('got', x)
    print('done')
main()
Promise.resolve().then(lambda: print('m1')).then(lambda: print('m2')).then(lambda: print('m3')).then(lambda: print('m4'))
print('sync')
