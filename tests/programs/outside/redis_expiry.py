# prints: b'here' None
import sys
import time

import redis

cache = redis.Redis("127.0.0.1", int(sys.argv[2]))
cache.set(sys.argv[1], "here", px=700)
first = cache.get(sys.argv[1])
time.sleep(0.8)
print(first, cache.get(sys.argv[1]))
