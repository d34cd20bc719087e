from tracer.js import *
def debounce(fn, wait):
    timer = None
    def debounced(*args):
        nonlocal timer
        clear_timeout(timer)
        timer = set_timeout(lambda: fn(*args), wait)
    return debounced
search = debounce(lambda q: print('search', q), 300)
for at, text in [(0,'h'),(100,'he'),(200,'hel'),(900,'hello')]:
    set_timeout(search, at, text)
