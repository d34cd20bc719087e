from tracer.js import *
@async_function
async def async1():
    print('async1 start')
    await async2()
    print('async1 end')
@async_function
async def async2():
    print('async2')
print('script start')
set_timeout(lambda: print('setTimeout'), 0)
async1()
def executor(resolve):
    print('promise1')
    resolve()
Promise(executor).then(lambda: print('promise2'))
print('script end')
